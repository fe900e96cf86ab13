use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{InstanceType, keys};

fn named(name: &str) -> InstanceType {
    tenon_aws::catalog().types.into_iter().find(|instance_type| instance_type.name == name).expect(name)
}

#[test]
fn allocatable_matches_the_figures_that_karpenter_publishes() {
    for (name, millicores, mib) in [
        ("t4g.nano", 1930, 15),
        ("c7g.medium", 940, 1392),
        ("m5.large", 1930, 6903),
        ("g5.xlarge", 3920, 14_162),
        ("c5.9xlarge", 35_840, 65_269),
        ("p5.48xlarge", 191_450, 1_938_410),
    ] {
        let room = named(name).allocatable;
        let amounts = [keys::CPU, keys::MEMORY, keys::EPHEMERAL_STORAGE].map(|resource| room.get(resource));
        assert_eq!(amounts, [millicores, mib << 20, 17 << 30], "{name}");
    }
}

#[test]
fn labels_and_devices_describe_the_hardware() {
    let label = |name, key| named(name).labels.get(&*format!("karpenter.k8s.aws/instance-{key}")).cloned();
    assert_eq!(label("inf2.24xlarge", "category").unwrap(), "inf");
    assert_eq!(label("c7i-flex.large", "generation").unwrap(), "7");
    assert_eq!(label("m6id.2xlarge", "local-nvme").unwrap(), "474");
    assert_eq!(label("m6i.2xlarge", "local-nvme"), None);
    assert_eq!(named("inf2.24xlarge").allocatable.get("aws.amazon.com/neuroncore"), 12);
    assert_eq!(named("g6.12xlarge").allocatable.get("nvidia.com/gpu"), 4);
}

#[test]
#[ignore = "needs ../shared"]
fn every_type_agrees_with_the_shared_price_list() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/catalogs/aws-us-east-1.csv");
    let rows: Vec<BTreeMap<String, String>> =
        csv::Reader::from_path(path).expect(path).deserialize().map(Result::unwrap).collect();
    let types = tenon_aws::catalog().types;
    let families: BTreeSet<_> = types.iter().filter_map(|known| known.name.split('.').next()).collect();
    let listed: Vec<_> =
        rows.iter().filter(|row| families.contains(&*row["family"]) && !row["name"].contains("metal")).collect();
    assert_eq!(types.len(), listed.len());
    for row in listed {
        let ours = types.iter().find(|known| known.name == row["name"]).expect(&row["name"]);
        let label = |key| ours.labels.get(&*format!("karpenter.k8s.aws/instance-{key}")).map_or("", |value| value);
        let [gpus, pods] = ["nvidia.com/gpu", keys::PODS].map(|name| ours.allocatable.get(name).to_string());
        assert_eq!(
            [label("family"), &ours.labels[keys::ARCH], label("cpu"), label("memory"), &gpus, label("gpu-name"), &pods],
            ["family", "arch", "vcpu", "memory_mib", "gpus", "gpu_name", "max_pods"].map(|column| &*row[column]),
            "{}",
            ours.name
        );
        let price: f64 = row["on_demand_usd_per_hour"].parse().unwrap();
        assert!(ours.offerings.iter().all(|offering| (offering.price / price - 1.0).abs() < 0.002), "{}", ours.name);
    }
}
