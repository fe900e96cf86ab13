use tenon_inventory::Kind;

use super::*;
use crate::{Output, agenda::Job, inquiry, outbox, step::Memory};

/// The pod `web-1-a` on the node `old`, and the server's side of its Deployment.
struct Bench {
    inventory: Inventory,
    memory: Memory,
    state: State,
    now: Timestamp,
    pod: Value,
    deployment: Value,
    refusal: Option<u16>,
    restarts: usize,
    evictions: usize,
}

impl Bench {
    fn new() -> Self {
        let pod = json!({
            "metadata": {
                "namespace": "shop", "name": "web-1-a", "uid": "a", "labels": {"pod-template-hash": "1"},
                "annotations": {SURGE: "true"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "web-1", "controller": true}],
            },
            "spec": {"nodeName": "old"},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}});
        let deployment = json!({
            "metadata": {"name": "web", "generation": 1, "resourceVersion": "7"},
            "spec": {"replicas": 1, "strategy": strategy, "paused": false},
            "status": {
                "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
            },
        });
        let (inventory, memory, state, now) = Default::default();
        Self { inventory, memory, state, now, pod, deployment, refusal: None, restarts: 0, evictions: 0 }
    }

    fn apply(&mut self, kind: Kind, object: &Value) {
        self.inventory.apply(kind.parse_json(&object.to_string()).unwrap()).unwrap();
    }

    fn record(&mut self) -> PodRecord {
        self.apply(Kind::Pod, &self.pod.clone());
        self.inventory.pod(&ObjectName::new("shop", "web-1-a")).unwrap().clone()
    }

    fn obstacle(&mut self) -> String {
        let pod = self.record();
        self.inventory.surge_obstacle(&pod, self.now).unwrap_or_default().into()
    }

    /// Steps once a second until there is an outcome.
    fn run(&mut self, seconds: u32) -> Outcome {
        let config = crate::tests::world::config(true, 0);
        for _ in 0..seconds {
            self.record();
            let (now, inventory, memory) = (self.now, &self.inventory, &mut self.memory);
            let turn = &mut Step { job: Job::Steering, now, config: &config, inventory, memory };
            let outcome = step(turn, &mut self.state, &["old".into()]);
            if outcome != Outcome::Waiting {
                return outcome;
            }
            for output in std::mem::take(&mut self.memory.outbox.outputs) {
                let Output::Request(target, request) = output else { continue };
                let reply = self.answer(request);
                self.memory.outbox.settle(&target, outbox::Outcome::Progress, now);
                if inquiry::is_one(&target) {
                    inquiry::record(&mut self.memory, &target, reply, now).unwrap();
                }
            }
            self.now += SignedDuration::from_secs(1);
        }
        Outcome::Waiting
    }

    fn answer(&mut self, request: Request) -> Reply {
        match (request, self.refusal) {
            (Request::Read(_), _) => return Reply::Deployment(self.deployment.clone()),
            (Request::PatchDeployment(..), Some(_)) => {
                return Reply::Failed { status: self.refusal.take(), message: "refused".into() };
            }
            (Request::PatchDeployment(_, patch), None) => {
                assert_eq!(patch["metadata"]["resourceVersion"], "7");
                self.deployment["spec"]["template"] = patch["spec"]["template"].clone();
                self.restarts += 1;
            }
            (Request::Api(Write::Patch(patch)), _) => {
                self.pod["metadata"]["annotations"][SURGE_FAILED] =
                    patch["metadata"]["annotations"][SURGE_FAILED].clone();
            }
            _ => {
                self.evictions += 1;
                self.pod["metadata"]["deletionTimestamp"] = json!(self.now);
            }
        }
        Reply::Accepted
    }
}

#[test]
fn a_conflict_and_a_crash_still_make_one_restart() {
    let mut bench = Bench { refusal: Some(409), ..Bench::new() };
    assert_eq!(bench.run(20), Outcome::Waiting);
    (bench.state, bench.memory) = Default::default();
    assert_eq!(bench.run(20), Outcome::Waiting);
    bench.pod["metadata"]["deletionTimestamp"] = json!(bench.now);
    assert_eq!((bench.run(1), bench.restarts, bench.evictions), (Outcome::Done, 1, 0));
}

#[test]
fn a_timeout_keeps_the_pod_out_of_moves_for_an_hour() {
    let mut bench = Bench::new();
    assert_eq!((bench.run(299), bench.run(5)), (Outcome::Waiting, Outcome::Failed));
    assert!(bench.obstacle().starts_with("after 5m, its successor is not available"));
    bench.now += REST;
    assert_eq!((bench.obstacle().as_str(), bench.evictions), ("", 0));
}

#[test]
fn a_rollout_that_could_leave_a_gap_is_not_started() {
    for (field, value, why) in [
        ("/spec/paused", json!(true), "is paused"),
        ("/spec/strategy/type", json!("Recreate"), "RollingUpdate"),
        ("/spec/strategy/rollingUpdate/maxSurge", json!("0%"), "maxSurge"),
        ("/spec/strategy/rollingUpdate/maxUnavailable", json!(1), "maxUnavailable"),
        ("/spec/strategy/rollingUpdate/maxUnavailable", json!("100%"), "maxUnavailable"),
        ("/status/replicas", json!(2), "another rollout"),
        ("/metadata/generation", json!(2), "another rollout"),
    ] {
        let mut bench = Bench::new();
        *bench.deployment.pointer_mut(field).unwrap() = value;
        assert_eq!((bench.run(310), bench.restarts, bench.evictions), (Outcome::Failed, 0, 0), "{field}");
        assert!(bench.obstacle().contains(why), "{field}");
    }
    let mut bench = Bench { refusal: Some(403), ..Bench::new() };
    assert_eq!((bench.run(10), bench.restarts), (Outcome::Failed, 0));
}

#[test]
fn a_pod_that_only_looked_lone_or_is_down_is_evicted() {
    let [mut several, mut down] = [Bench::new(), Bench::new()];
    several.deployment["spec"]["replicas"] = 3.into();
    down.deployment["status"]["readyReplicas"] = 0.into();
    down.pod["status"]["conditions"][0]["status"] = "False".into();
    for mut bench in [several, down, Bench { deployment: Value::Null, ..Bench::new() }] {
        assert_eq!((bench.run(10), bench.restarts, bench.evictions), (Outcome::Done, 0, 1));
    }
}

#[test]
fn a_pod_with_a_sibling_or_without_the_annotation_is_not_handled() {
    let mut bench = Bench::new();
    let (pod, mut other) = (bench.record(), bench.pod.clone());
    for (name, owner, is_handled) in [("web-1-2-b", "web-1-2", true), ("web-1-b", "web-1", false)] {
        other["metadata"]["name"] = name.into();
        other["metadata"]["ownerReferences"][0]["name"] = owner.into();
        bench.apply(Kind::Pod, &other);
        assert_eq!(handles(&bench.inventory, &pod), is_handled, "{name}");
    }
    let mut bench = Bench::new();
    bench.pod["metadata"]["annotations"][SURGE] = "false".into();
    assert_eq!((bench.run(1), bench.evictions), (Outcome::Done, 0));
}

#[test]
fn only_a_volume_for_many_nodes_allows_a_surge() {
    for (mode, is_obstacle) in [("ReadWriteOnce", true), ("ReadWriteOncePod", true), ("ReadWriteMany", false)] {
        let mut bench = Bench::new();
        let claim = json!({"metadata": {"namespace": "shop", "name": "data"}, "spec": {"accessModes": [mode]}});
        bench.apply(Kind::PersistentVolumeClaim, &claim);
        bench.pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
        assert_eq!(bench.obstacle().contains("PersistentVolumeClaim data"), is_obstacle, "{mode}");
        assert_eq!(bench.run(10) == Outcome::Failed, is_obstacle, "{mode}");
    }
}
