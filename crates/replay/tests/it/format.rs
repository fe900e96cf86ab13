use std::sync::Arc;

use tenon_model::{
    Blocker, BudgetSource, Catalog, Drift, DriftDetail, DriftReason, IgnoredCode, InstanceType, Node, ObjectName, Pod,
    Pool, Reason, Snapshot, Unschedulable, WhyNoSurge, WhyUnplannable,
};
use tenon_replay::{Decision, Input, Output, ReadError, Saved};

use crate::cases;

const SECRET: &str = "111122223333";

fn file_of(snapshot: Snapshot) -> String {
    let output = Output::Provisioning(Default::default());
    Decision { input: Input::Provisioning { snapshot }, output }.into_file().unwrap()
}

fn read_snapshot(file: &str) -> Snapshot {
    Saved::read(file).unwrap().decision.input.snapshot().clone()
}

#[test]
fn floats_and_seeds_are_exact() {
    let prices = (1..2000).map(|step| f64::from(step).sqrt() / 7.0).chain([-0.0, 5e-324, f64::MAX, f64::INFINITY]);
    let nodes = prices.map(|price| Node { price, ..Node::default() }).collect();
    let snapshot = Snapshot { seed: u64::MAX - 1, nodes, ..Snapshot::default() };
    let read = read_snapshot(&file_of(snapshot.clone()));
    assert_eq!(read.seed, snapshot.seed);
    let bits = |snapshot: &Snapshot| snapshot.nodes.iter().map(|node| node.price.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&read), bits(&snapshot));
}

#[test]
fn what_was_shared_is_stored_once_and_shared_again() {
    let labels = Arc::new([("app".into(), "storefront".into())].into());
    let replica = Pod { labels, ..Pod::default() };
    let lookalike = Pod { labels: Arc::new((*replica.labels).clone()), ..replica.clone() };
    let pools = vec![Pool::default(); 2];
    let file = file_of(Snapshot { pending: vec![replica.clone(), replica, lookalike], pools, ..Snapshot::default() });
    assert_eq!(file.matches("storefront").count(), 2);
    let Snapshot { pending, pools, .. } = read_snapshot(&file);
    assert!(Arc::ptr_eq(&pending[0].labels, &pending[1].labels) && Arc::ptr_eq(&pending[0].spec, &pending[2].spec));
    assert!(!Arc::ptr_eq(&pending[0].labels, &pending[2].labels));
    assert!(Arc::ptr_eq(&pools[0].catalog, &pools[1].catalog));
}

#[test]
fn masking_hides_foreign_text_and_keeps_the_decision() {
    let refused =
        Arc::new(Reason::Ignored { code: IgnoredCode::RefusedByNodes, problem: SECRET.into(), fix: "".into() });
    let pod = ObjectName::new("default", "refused");
    for (path, Decision { mut input, .. }) in cases() {
        let (Input::Provisioning { snapshot } | Input::Disruption { snapshot, .. } | Input::Evictions { snapshot, .. }) =
            &mut input;
        snapshot.ignored.push(Unschedulable { pod: pod.clone(), reason: refused.clone() });
        let template_annotations = [("role".into(), SECRET.into())].into();
        let types = vec![InstanceType { template_annotations, ..InstanceType::default() }];
        let catalog = Catalog { types, ..Catalog::default() }.into();
        snapshot.pools.push(Pool { name: "annotated".into(), catalog, ..Pool::default() });
        let since = snapshot.now;
        if let Input::Disruption { disruption, .. } = &mut input {
            for budget in disruption.pools.values_mut().flat_map(|rules| &mut rules.budgets) {
                (budget.nodes, budget.source) = (0, BudgetSource::BadSetting(SECRET.into()));
            }
            let failed = WhyNoSurge::Failed { message: SECRET.into(), retry_at: since };
            let annotation =
                DriftDetail::Annotation { key: "role".into(), new: SECRET.into(), old: Some(SECRET.into()) };
            let faults = [
                (Blocker::CannotSurge { pod: pod.clone(), why: failed }, annotation),
                (
                    Blocker::Unplannable { pod: pod.clone(), why: WhyUnplannable::Ignored(refused.clone()) },
                    DriftDetail::Recorded(SECRET.into()),
                ),
            ];
            for (node, (blocker, detail)) in disruption.nodes.values_mut().zip(faults) {
                node.blocker = Some(blocker);
                node.drift = Some(Drift { reason: DriftReason::NodePoolDrifted, detail, since });
            }
        }
        let file = Decision { output: input.clone().decide(), input }.into_file().unwrap();
        assert!(!file.contains(SECRET), "{}", path.display());
        let Decision { input, output } = Saved::read(&file).unwrap().decision;
        assert!(!matches!(output, Output::Panicked(_)) && input.decide() == output, "{}", path.display());
    }
}

#[test]
fn a_file_survives_white_space_and_nothing_else() {
    let file = file_of(Snapshot { seed: 7, pending: vec![Pod::default()], ..Snapshot::default() });
    let read = |text: String| Saved::read(&text);
    assert!(read(file.replace('\n', "\r\n").replace(',', ",\n  ")).is_ok());
    for end in 0..file.trim_end().len() {
        let outcome = read(file[..end].into());
        assert!(matches!(outcome, Err(ReadError::CutShort | ReadError::Damaged(_))), "{}", &file[..end]);
    }
    assert!(matches!(read(file.replace(r#""seed":7"#, r#""seed":8"#)), Err(ReadError::Changed)));
    assert!(matches!(read(file.replace("Respect", "Respect ")), Err(ReadError::Changed)));
    assert!(matches!(read(file.replace("sha256", "sum")), Err(ReadError::Damaged(_))));
    assert!(matches!(read(r#"{"apiVersion":"tenon.sh/v2","kind":"Decision"}"#.into()), Err(ReadError::Format(_))));
}
