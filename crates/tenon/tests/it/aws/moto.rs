//! The provider against moto, which was written by others and so reads AWS's protocols independently of our mock.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};
use kube::api::DeleteParams;
use serde_json::{Value, json};
use tenon_aws_mock::{CLUSTER, CLUSTER_CA, QUEUE, REGION, ROLE};
use tenon_lab::{Lab, Options, Process, free_port};

use super::{Aws, class};
use crate::{
    cloud::{Cloud, label, own_crds, pool, provider_id},
    run::{KARPENTER, is_ready, name},
    tenon,
};

const IMAGE: &str = "ami-0123456789abcdef0";
const IMAGE_PARAMETER: &str = "/images/nodes";

struct Moto {
    endpoint: String,
    process: Process,
}

impl Moto {
    async fn start(lab: &Lab) -> Result<Self> {
        let program = std::env::var_os("MOTO_SERVER").context("set MOTO_SERVER to moto's moto_server; see .ci/run")?;
        let (mut command, port) = (Command::new(program), free_port()?);
        // moto's RegisterImage drops the architecture.
        let images = lab.directory().join("images.json");
        fs::write(&images, json!([{"ami_id": IMAGE, "name": "nodes", "architecture": "x86_64"}]).to_string())?;
        command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").env("MOTO_AMIS_PATH", images);
        let process = lab.spawn("moto", command.args(["--host=127.0.0.1", &format!("--port={port}")]))?;
        let moto = Self { endpoint: format!("http://127.0.0.1:{port}"), process };
        moto.process
            .wait_until("moto to answer", async || moto.query("ec2", "DescribeVpcs", &[]).map(|_| true))
            .await?;
        Ok(moto)
    }

    /// moto routes by the credential's scope, and checks no signature.
    fn post(&self, service: &str, path: &str) -> ureq::RequestBuilder<ureq::typestate::WithBody> {
        let credential = format!("AWS4-HMAC-SHA256 Credential=test/20260101/{REGION}/{service}/aws4_request");
        ureq::post(format!("{}{path}", self.endpoint)).config().proxy(None).build().header("Authorization", credential)
    }

    fn query(&self, service: &str, action: &str, parameters: &[(&str, &str)]) -> Result<String> {
        let form = parameters.iter().copied().chain([("Action", action)]);
        Ok(self.post(service, "/").send_form(form).context(action.to_owned())?.body_mut().read_to_string()?)
    }

    fn json(&self, service: &str, target: &str, body: Value) -> Result<Value> {
        let request = self.post(service, "/").header("X-Amz-Target", target).content_type("application/x-amz-json-1.1");
        let reply = request.send(body.to_string()).context(target.to_owned())?.body_mut().read_to_string()?;
        Ok(serde_json::from_str(&reply)?)
    }

    /// The text of each such element in the reply.
    fn ask(&self, service: &str, action: &str, parameters: &[(&str, &str)], element: &str) -> Result<Vec<String>> {
        let reply = self.query(service, action, parameters)?;
        let texts = reply
            .split(&format!("<{element}>"))
            .skip(1)
            .filter_map(|rest| rest.split('<').next().map(String::from))
            .collect();
        Ok(texts)
    }

    fn instances(&self, filters: &[(&str, &str)]) -> Result<Vec<String>> {
        let names: Vec<_> =
            (1..=filters.len()).map(|n| [format!("Filter.{n}.Name"), format!("Filter.{n}.Value.1")]).collect();
        let form =
            names.iter().zip(filters).flat_map(|([name, value], filter)| [(&**name, filter.0), (&**value, filter.1)]);
        self.ask("ec2", "DescribeInstances", &form.collect::<Vec<_>>(), "instanceId")
    }

    /// What a cluster's owner sets up. Returns the queue's URL.
    fn seed(&self) -> Result<Value> {
        let subnet = self.ask("ec2", "DescribeSubnets", &[], "subnetId")?.remove(0);
        let group = self.ask("ec2", "DescribeSecurityGroups", &[], "groupId")?.remove(0);
        for id in [&subnet, &group] {
            self.query(
                "ec2",
                "CreateTags",
                &[("ResourceId.1", id), ("Tag.1.Key", "karpenter.sh/discovery"), ("Tag.1.Value", CLUSTER)],
            )?;
        }
        self.json("ssm", "AmazonSSM.PutParameter", json!({"Name": IMAGE_PARAMETER, "Type": "String", "Value": IMAGE}))?;
        let role =
            self.ask("iam", "CreateRole", &[("RoleName", ROLE), ("AssumeRolePolicyDocument", "{}")], "Arn")?.remove(0);
        let cluster = json!({"name": CLUSTER, "roleArn": role, "resourcesVpcConfig": {}});
        self.post("eks", "/clusters").content_type("application/json").send(cluster.to_string())?;
        Ok(self.json("sqs", "AmazonSQS.CreateQueue", json!({"QueueName": QUEUE}))?["QueueUrl"].take())
    }

    fn run_tenon(&self, lab: &Lab) -> Result<Process> {
        let mut command = tenon();
        command.args(["run", "--provider=aws", "--disable-leader-election", "--aws-endpoint-url", &self.endpoint]);
        command.env("METRICS_PORT", free_port()?.to_string()).env("HEALTH_PROBE_PORT", free_port()?.to_string());
        command.envs([
            ("BIND_ADDRESS", "127.0.0.1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", REGION),
            ("CLUSTER_NAME", CLUSTER),
            ("CLUSTER_CA_BUNDLE", CLUSTER_CA),
            ("INTERRUPTION_QUEUE", QUEUE),
        ]);
        crate::chart::spawn(lab, "tenon", &["controller", "aws"], &mut command)
    }
}

fn instance_id(claim: &Value) -> &str {
    provider_id(claim).rsplit('/').next().unwrap_or_default()
}

/// moto has no GetProducts, so this also runs on the built-in prices.
#[tokio::test]
#[ignore = "needs moto"]
async fn shared_moto_sees_launches_an_interruption_and_a_clean_account() -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    let moto = Moto::start(&lab).await?;
    let queue = moto.seed()?;
    lab.apply_all(own_crds::<Aws>()?).await?;
    let mut class = class("default", "");
    class["spec"]["amiFamily"] = "AL2023".into();
    class["spec"]["amiSelectorTerms"] = json!([{"ssmParameter": IMAGE_PARAMETER}]);
    class["spec"]["tags"] = json!({"team": "R&D <core>=1+1"});
    lab.apply(&class).await?;
    let tenon = moto.run_tenon(&lab)?;
    let resolved = async || {
        let class = lab.list(Aws::CLASS.0, Aws::CLASS.1).await?.remove(0);
        ensure!(is_ready(&class), "{}", class["status"]);
        Ok(Some(class))
    };
    let status = tenon.wait_for("the class to be ready", resolved).await?["status"].take();
    assert_eq!(status["amis"][0]["id"], IMAGE);
    let profile = [("InstanceProfileName", status["instanceProfile"].as_str().unwrap())];
    assert_eq!(moto.ask("iam", "GetInstanceProfile", &profile, "RoleName")?, [ROLE]);

    for market in ["on-demand", "spot"] {
        let pool = lab.apply(&pool::<Aws>(market, "default", market)).await?;
        let metadata = json!({"name": market, "labels": {"karpenter.sh/nodepool": market}});
        let spec = &pool["spec"]["template"]["spec"];
        lab.apply(&json!({"apiVersion": KARPENTER, "kind": "NodeClaim", "metadata": metadata, "spec": spec})).await?;
    }
    let launched = async || {
        let claims = lab.list(KARPENTER, "NodeClaim").await?;
        ensure!(claims.len() == 2 && claims.iter().all(|claim| !provider_id(claim).is_empty()), "{}", json!(claims));
        Ok(Some(claims))
    };
    let claims = tenon.wait_for("two launches", launched).await?;
    for claim in &claims {
        assert_eq!(label(claim, "karpenter.sh/capacity-type"), name(claim));
        let filters = [
            ("tag:karpenter.sh/nodepool", name(claim)),
            ("tag:team", "R&D <core>=1+1"),
            ("image-id", IMAGE),
            ("instance-type", label(claim, "node.kubernetes.io/instance-type")),
            ("availability-zone", label(claim, "topology.kubernetes.io/zone")),
        ];
        assert_eq!(moto.instances(&filters)?, [instance_id(claim)], "{filters:?}");
    }

    let detail = json!({"instance-id": instance_id(&claims[1]), "instance-action": "terminate"});
    let event = json!({"version": "0", "source": "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", "detail": detail});
    moto.json("sqs", "AmazonSQS.SendMessage", json!({"QueueUrl": queue, "MessageBody": event.to_string()}))?;
    tenon.wait_until("the spot claim to go", async || Ok(lab.list(KARPENTER, "NodeClaim").await?.len() == 1)).await?;
    assert_eq!(moto.instances(&[("instance-state-name", "running")])?, [instance_id(&claims[0])]);

    lab.api(KARPENTER, "NodeClaim").await?.delete("on-demand", &DeleteParams::default()).await?;
    lab.api(Aws::CLASS.0, Aws::CLASS.1).await?.delete("default", &DeleteParams::default()).await?;
    tenon.wait_until("the class to go", async || Ok(lab.list(Aws::CLASS.0, Aws::CLASS.1).await?.is_empty())).await?;
    assert_eq!(moto.instances(&[("instance-state-name", "running")])?, [""; 0]);
    assert_eq!(moto.ask("ec2", "DescribeLaunchTemplates", &[], "launchTemplateName")?, [""; 0]);
    assert_eq!(moto.ask("iam", "ListInstanceProfiles", &[], "InstanceProfileName")?, [""; 0]);
    let counts = json!({"ApproximateNumberOfMessages": "0", "ApproximateNumberOfMessagesNotVisible": "0"});
    let request = json!({"QueueUrl": queue, "AttributeNames": counts.as_object().unwrap().keys().collect::<Vec<_>>()});
    assert_eq!(moto.json("sqs", "AmazonSQS.GetQueueAttributes", request)?["Attributes"], counts);
    Ok(())
}
