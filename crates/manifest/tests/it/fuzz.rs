//! Seeded damage to every input that Tenon parses itself. `TENON_FUZZ_ROUNDS` makes the runs longer.

use std::{env, fs, panic, sync::Arc};

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tenon_inventory::{DefaultSpread, Inputs};
use tenon_manifest::Reader;
use tenon_model::{Plan, Quantity, Resources};

/// Runs every seed, so that one report lists each input that panics.
fn for_each_seed<T>(damage: impl Fn(&mut ChaCha8Rng) -> (T, String), check: impl Fn(&T)) {
    let rounds = env::var("TENON_FUZZ_ROUNDS").map_or(250, |rounds| rounds.parse().unwrap());
    let fails = |seed: u64| {
        let (input, description) = damage(&mut ChaCha8Rng::seed_from_u64(seed));
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| check(&input)));
        outcome.is_err().then(|| format!("seed {seed}: {description}"))
    };
    let failures: Vec<_> = (0..rounds).filter_map(fails).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Mostly an extreme of the same type, which gets past the parser.
fn replacement(old: &Value, random: &mut ChaCha8Rng) -> Value {
    let choices = match old {
        _ if random.random_ratio(1, 12) => json!([null, [], {}, "", "é", true, -1]),
        Value::Number(number) if number.is_f64() => json!([0.0, 1e-300, 1e12, 1e300]),
        Value::Number(_) => json!([0, 1, 100, 300, i32::MAX, i32::MIN, u32::MAX]),
        Value::String(text) if text.ends_with('%') => json!(["-100%", "+0", format!("+{}%", "9".repeat(400))]),
        Value::String(text) if text.parse::<Quantity>().is_ok() => {
            json!(["0", "1n", "1", "8Ei", "4Ei", "1P", "1.1Gi", i64::MAX.to_string(), i64::MIN.to_string()])
        }
        Value::Array(items) => json!([[], ([items.clone(), items.clone()].concat())]),
        _ => json!([old, "kubernetes.io/hostname", "DoNotSchedule", "NotIn", "reserved", "team"]),
    };
    choices.as_array().unwrap().choose(random).unwrap().clone()
}

fn damage_values(sample: &Value, random: &mut ChaCha8Rng) -> (Value, String) {
    let (mut damaged, mut changes) = (sample.clone(), Vec::new());
    let all = crate::pointers(sample, "");
    let is_amount =
        |value: &Value| value.is_number() || value.as_str().is_some_and(|text| text.parse::<Quantity>().is_ok());
    let amounts: Vec<_> = all.iter().filter(|at| sample.pointer(at).is_some_and(is_amount)).cloned().collect();
    for _ in 0..random.random_range(1..5) {
        let pointer = if random.random_ratio(3, 4) { &amounts } else { &all }.choose(random).unwrap();
        if let Some(value) = damaged.pointer_mut(pointer) {
            *value = replacement(value, random);
            changes.push(format!("{pointer} = {value}"));
        }
    }
    (damaged, changes.join("; "))
}

fn damage_text(samples: &[&str], random: &mut ChaCha8Rng) -> (String, String) {
    let pieces = ["", "9", "99999999999999999999", "0", "-", "+", ".", "e", "Ei", "h", "µs", "{", "[", ":", "*a", "\n"];
    let mut text = samples.choose(random).unwrap().to_string();
    for _ in 0..random.random_range(1..4) {
        let start = text.floor_char_boundary(random.random_range(0..=text.len()));
        let end = text.ceil_char_boundary(start + random.random_range(0..3));
        text.replace_range(start..end, pieces.choose(random).unwrap());
    }
    (text.clone(), text)
}

fn catalog() -> Value {
    let offering = |capacity_type: &str, price: f64| {
        let zones = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a", "b", "c"]});
        let market = json!({"key": "karpenter.sh/capacity-type", "operator": "In", "values": [capacity_type]});
        json!({"Price": price, "ReservationCapacity": 1, "Requirements": [zones, market]})
    };
    let instance_type = |(cpus, capacity_type): (u32, &str)| {
        json!({
            "name": format!("c{cpus}"), "architecture": "amd64", "operatingSystems": ["linux"],
            "resources": {"cpu": cpus.to_string(), "memory": format!("{}Gi", cpus * 4), "pods": "20"},
            "offerings": [offering("on-demand", f64::from(cpus)), offering(capacity_type, 0.5)],
        })
    };
    json!([(2, "reserved"), (4, "spot"), (16, "spot")].map(instance_type))
}

/// `None` if the input is refused.
fn plan(input: &Value) -> Option<Plan> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input["catalog"].to_string()).unwrap();
    let catalogs = [("default".into(), Arc::new(tenon_kwok::catalog::from_file(&file).ok()?))].into();
    let mut reader = Reader::default();
    reader.read_text("sample.json", &input["objects"].to_string()).ok()?;
    let inputs = Inputs { catalogs, node_overlay: true, capacity_buffer: true, ..Inputs::default() };
    let snapshot = reader.finish().ok()?.inventory.snapshot(&inputs);
    let plan = tenon_planner::plan(&snapshot);
    let groups = plan.launch.iter().map(|launch| &launch.pods).chain(plan.place.iter().map(|place| &place.pods));
    let planned = groups.map(Vec::len).sum::<usize>() + plan.unschedulable.len();
    assert_eq!(planned, snapshot.pending.len() + snapshot.ignored.len(), "a pod is lost or doubled");
    assert!(plan.cost.after.is_finite() && plan.cost.lower_bound.is_finite(), "{:?}", plan.cost);
    assert!(plan.launch.iter().all(|launch| launch.claim.requests.fits_in(&launch.claim.allocatable)));
    assert!(plan.unschedulable.iter().all(|pod| !pod.reason.to_string().is_empty()));
    Some(plan)
}

#[test]
fn damaged_manifests_and_catalogs_are_refused_or_planned() {
    let objects: Value = serde_saphyr::from_str(include_str!("fuzz.yaml")).unwrap();
    let sample = json!({"objects": objects, "catalog": catalog()});
    assert_eq!(plan(&sample).unwrap().unschedulable, []);
    for_each_seed(|random| damage_values(&sample, random), |input| drop(plan(input)));
}

#[test]
fn a_damaged_quantity_is_refused_or_reads_back() {
    let samples = ["1181116006400m", "8Ei", "-1.5e3", "+.5Ki", "1e-2147483648"];
    let check = |text: &String| match text.parse::<Quantity>() {
        Ok(quantity) => {
            let written = Resources::quantity_text("memory", quantity.units());
            assert_eq!(written.parse::<Quantity>().unwrap().units(), quantity.units());
        }
        Err(error) => assert!(error.to_string().contains("quantity")),
    };
    for_each_seed(|random| damage_text(&samples, random), check);
}

#[test]
fn a_damaged_duration_or_scheduler_config_is_read_or_refused_in_words() {
    let config =
        "podTopologySpread: {defaultConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}";
    let check = |text: &String| {
        assert!(tenon_api::parse_duration(text).err().is_none_or(|error| !error.to_string().is_empty()));
        assert!(text.parse::<DefaultSpread>().err().is_none_or(|error| !error.to_string().is_empty()));
    };
    for_each_seed(|random| damage_text(&["2562047h47m16.854775807s", "1h30m", "-.5us", config], random), check);
}
