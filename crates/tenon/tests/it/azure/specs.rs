//! Holds the traffic of a whole story to Microsoft's OpenAPI specs, with their `oav`.

use std::{collections::BTreeSet, env, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tenon_azure_mock::Exchange;

use super::stories;

/// These have no spec: tokens, retail prices, and the links with which an operation is polled.
const UNSPECIFIED: [&str; 3] = ["/oauth2/", "/api/retail/prices", "/locations/eastus/operation"];

/// The writes, which oav must have recognized.
const WRITES: [&str; 6] = [
    "AgentPools_DeleteMachines",
    "Machines_CreateOrUpdate",
    "NetworkInterfaces_Delete",
    "NetworkInterfaces_UpdateTags",
    "VirtualMachines_Delete",
    "VirtualMachines_Update",
];

/// Tenon sends the read-only image on purpose, as Karpenter does. The mock, like AKS, leaves some errors unwrapped.
const KNOWN_FINDINGS: [&str; 3] = [
    r#"ReadOnly property "nodeImageVersion" cannot be sent in the request"#,
    "Machines_Get response OBJECT_ADDITIONAL_PROPERTIES Additional properties not allowed: code",
    "Machines_Get response OBJECT_ADDITIONAL_PROPERTIES Additional properties not allowed: message",
];

#[tokio::test]
#[ignore = "needs OAV and AZURE_SPECS"]
async fn requests_and_responses_meet_microsofts_specs() -> Result<()> {
    let oav = env::var("OAV").context("set OAV to the program of the npm package oav")?;
    let specs = env::var("AZURE_SPECS").context("set AZURE_SPECS to a folder of specs; see docs/azure.md")?;
    ensure_local(Path::new(&specs))?;
    let mut traffic = stories::on_pools_of_our_own().await?.traffic();
    traffic.retain(|exchange| !UNSPECIFIED.iter().any(|text| exchange.url.contains(text)));

    let (operations, findings) = validate(&oav, &specs, &traffic)?;
    let is_known = |finding: &String| KNOWN_FINDINGS.iter().any(|known| finding.ends_with(known));
    assert!(findings.iter().all(is_known), "{findings:#?}");
    assert!(WRITES.iter().all(|write| operations.contains(*write)), "{operations:?}");

    let mut wrong = traffic.into_iter().find(|exchange| exchange.status == 201).context("no machine was made")?;
    wrong.body["properties"]["kubernetes"]["maxPods"] = "many".into();
    wrong.body["properties"]["hardware"]["vmsize"] = "Standard_D2s_v3".into();
    wrong.response["properties"]["status"]["creationTimestamp"] = "yesterday".into();
    let (_, caught) = validate(&oav, &specs, &[wrong])?;
    let caught: Vec<_> = caught.difference(&findings).collect();
    for mistake in ["INVALID_TYPE", "vmsize", "yesterday"] {
        assert!(caught.iter().any(|finding| finding.contains(mistake)), "{mistake} is not in {caught:?}");
    }
    Ok(())
}

/// Returns the operations that oav recognized, and its findings.
fn validate(oav: &str, specs: &str, traffic: &[Exchange]) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("traffic"))?;
    let distinct: BTreeSet<_> = traffic.iter().map(|exchange| payload(exchange).to_string()).collect();
    for (index, payload) in distinct.iter().enumerate() {
        fs::write(folder.path().join(format!("traffic/{index}.json")), payload)?;
    }
    let mut command = Command::new(oav);
    command.args(["validate-traffic", "traffic"]).arg(fs::canonicalize(specs)?).args(["--jsonReport", "report.json"]);
    // The HTML report's template is missing from the package.
    command.args(["--report", ""]);
    // It keeps a log in the home folder.
    let output = command.current_dir(&folder).env("HOME", folder.path()).output().context("cannot run OAV")?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // The report leaves out a call that matches no spec, and a failure of oav's own.
    let is_trouble = |line: &&str| {
        ["Undefined operation", "ErrorStack", r#""runtimeExceptions":[{"#].iter().any(|it| line.contains(it))
    };
    let trouble: Vec<_> = printed.lines().filter(is_trouble).collect();
    ensure!(trouble.is_empty(), "oav said: {trouble:#?}");
    let report: Value = serde_json::from_slice(&fs::read(folder.path().join("report.json")).context(printed)?)?;

    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let errors = items(&report["errors"]);
    let passed = items(&report["passedOperationsList"]).into_iter().flat_map(|spec| items(&spec["operationIds"]));
    let operations = passed.chain(errors.iter().map(|error| error["operationId"].clone())).map(|id| text(&id));
    let finding = |error: &Value| {
        ["operationId", "issueSource", "errorCode", "errorMessage"].map(|field| text(&error[field])).join(" ")
    };
    Ok((operations.collect(), errors.iter().map(finding).collect()))
}

/// oav only parses the URL.
fn payload(exchange: &Exchange) -> Value {
    let mut url = format!("https://arm.tenon.test{}", exchange.url);
    // The spec lets `parentResourcePath` span segments, but oav does not.
    if url.contains("/Microsoft.Authorization/") {
        url = url.replace("/managedClusters/", "/managedClusters%2F");
    }
    let mut payload = json!({
        "liveRequest": {"method": exchange.method, "url": url, "headers": exchange.headers},
        "liveResponse": {"statusCode": exchange.status.to_string(), "headers": exchange.response_headers},
    });
    for (side, body) in [("liveRequest", &exchange.body), ("liveResponse", &exchange.response)] {
        if !body.is_null() {
            payload[side]["body"] = body.clone();
        }
    }
    payload
}

/// oav would download what a spec refers to by URL.
fn ensure_local(path: &Path) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| ensure_local(&entry?.path()));
    }
    let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text: String = String::from_utf8_lossy(&text).split_whitespace().collect();
    ensure!(!text.contains(r#""$ref":"http"#), "{} refers to a remote file", path.display());
    Ok(())
}
