//! `tenon catalog`, and its files.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use tenon_aws_mock::MockAws;
use tenon_azure_mock::Azure;

use super::{aks_class, assert_says, ec2_class, exits, json_of, pool_of, tiny_pods, write};
use crate::tenon;

#[test]
fn the_list_follows_a_class() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "all.json", json!([pool_of(&ec2_class(0)), ec2_class(12), aks_class(13)]));
    for (provider, name, pods) in [("aws", "m5.large", "12"), ("azure", "Standard_D2s_v5", "13")] {
        let command = format!("catalog --provider {provider} --built-in -f all.json");
        let list = json_of(folder.path(), &command);
        let listed = list["types"].as_array().unwrap().iter().find(|listed| listed["name"] == name).unwrap();
        assert_eq!((&listed["capacity"]["cpu"], &listed["allocatable"]["pods"]), (&json!("2"), &json!(pods)));
        let (table, notes) = exits(0, folder.path(), &command);
        let row = table.lines().find(|row| row.trim_start().starts_with(name)).unwrap();
        assert_says(row, &["amd64", &format!(" {pods} "), "0.0960"]);
        assert_says(&notes, &["built-in"]);
    }
    assert_says(&exits(2, folder.path(), "catalog --provider kwok -f all.json").1, &["holds no KWOKNodeClass"]);
}

#[test]
fn a_plan_has_the_spot_prices_that_the_cloud_gave() -> Result<()> {
    let (folder, aws, azure) = (tempfile::tempdir()?, MockAws::start()?, Azure::start()?);
    let folder = folder.path();
    for (provider, class) in [("aws", ec2_class(20)), ("azure", aks_class(20))] {
        let mut command = tenon();
        command.current_dir(folder).envs(aws.env()).envs(azure.env());
        let output = command.args(["catalog", "--provider", provider, "--save=saved.json", "-o=json"]).output()?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let list: Value = serde_json::from_slice(&output.stdout)?;

        let mut pool = pool_of(&class);
        pool["spec"]["template"]["spec"]["requirements"] =
            json!([{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]}]);
        write(folder, "app.json", json!([class, pool, tiny_pods(30)]));
        let plan = json_of(folder, "plan -f app.json --catalog saved.json");
        let [node, _] = plan["launch"].as_array().unwrap().as_slice() else { panic!("maxPods is 20: {plan}") };
        let listed = list["types"].as_array().unwrap().iter().find(|it| it["name"] == node["instanceType"]).unwrap();
        let price = |capacity_type: &str| {
            let mut offerings = listed["offerings"].as_array().unwrap().iter();
            offerings.find(|it| it["zone"] == node["zone"] && it["capacityType"] == capacity_type)?["pricePerHour"]
                .as_f64()
        };
        assert!(
            node["pricePerHour"].as_f64() == price("spot") && price("spot") < price("on-demand"),
            "{node} {listed}"
        );
    }
    Ok(())
}

#[test]
fn a_saved_catalog_names_its_provider_and_is_checked() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write(folder, "app.json", json!([pool_of(&ec2_class(0)), tiny_pods(1)]));
    exits(0, folder, "catalog --provider azure --built-in --save saved.json");
    assert_eq!(
        json_of(folder, "plan -f app.json --catalog saved.json"),
        json_of(folder, "plan -f app.json --catalog azure")
    );
    assert_says(&exits(2, folder, "catalog --provider aws --from saved.json").1, &["no catalog of aws"]);

    let saved = fs::read_to_string(folder.join("saved.json")).unwrap();
    let with = |field: &str, value: Value| {
        let mut file: Value = serde_json::from_str(&saved).unwrap();
        file[field] = value;
        file.to_string()
    };
    for (text, problem) in [
        (saved[..saved.len() / 2].to_owned(), "save the catalog again"),
        (with("apiVersion", json!("tenon.sh/v2")), "upgrade Tenon"),
        (with("kind", json!("List")), "JSON array"),
        (with("provider", json!("nimbus")), "lacks \"nimbus\""),
        (with("takenAt", json!("today")), "takenAt"),
        (with("survey", json!(7)), "catalog"),
        (saved.clone() + &" ".repeat(64 << 20), "at most 64 MiB"),
    ] {
        write(folder, "bad.json", text);
        assert_says(&exits(2, folder, "plan -f app.json --catalog bad.json").1, &["bad.json", problem]);
    }
    let (_, refusal) = exits(2, folder, "catalog --provider cluster-api --save saved.json");
    assert!(refusal.contains("MachineDeployments") && !refusal.contains("--catalog"), "{refusal}");
    assert_eq!(fs::read_to_string(folder.join("saved.json")).unwrap(), saved);
}
