//! A request's way to the API server or the cloud, and its reply's way back.

use jiff::Timestamp;
use serde_json::json;
use tenon_api::keys;
use tenon_engine::{ClaimIdentity, ObjectRef, PodIdentity, ProviderCall, Read, Reply, Request, Write};
use tenon_inventory::Kind;
use tenon_model::Text;
use tenon_provider::Error;

use crate::{
    Fault, Violation,
    invariants::check_guard,
    process::Id,
    server::{Record, text},
    world::{Event, World},
};

pub struct Envelope {
    pub sender: Id,
    pub sent: Timestamp,
    pub target: ObjectRef,
    pub request: Request,
    /// For a launch, the claim's UID.
    pub owner: Text,
    /// The sender has been told that no answer came.
    has_timed_out: bool,
}

fn failure(request: &Request, status: Option<u16>, message: &str) -> Reply {
    let (message, error) = (message.to_owned(), Error::Other(message.to_owned()));
    match request {
        Request::Api(_) | Request::Read(_) | Request::PatchDeployment(..) => Reply::Failed { status, message },
        Request::Provider(ProviderCall::Catalog(_)) => Reply::Catalog(Err(error)),
        Request::Provider(ProviderCall::Create(..)) => Reply::Created(Err(error)),
        Request::Provider(ProviderCall::Delete(_)) => Reply::Deleted(Err(error)),
        Request::Provider(ProviderCall::Get(_)) => Reply::Found(Err(error)),
        Request::Provider(ProviderCall::Find(_)) => Reply::Located(Err(error)),
        Request::Provider(ProviderCall::Drift(..)) => Reply::Drift(Err(error)),
        Request::Provider(ProviderCall::Update(..)) => Reply::Updated(Err(error)),
        Request::Provider(ProviderCall::Resolve(_)) => Reply::Resolved(Err(error)),
        Request::Provider(ProviderCall::Release(_)) => Reply::Released(Err(error)),
        Request::Provider(ProviderCall::Interruptions) => Reply::Interruptions(Err(error)),
        Request::Provider(ProviderCall::List) => Reply::Listed(Err(error)),
    }
}

fn changes_something(request: &Request) -> bool {
    matches!(request, Request::Api(_) | Request::Provider(ProviderCall::Create(..) | ProviderCall::Delete(_)))
}

impl World {
    pub fn send(&mut self, sender: Id, target: ObjectRef, mut request: Request) -> Result<(), Violation> {
        check_guard(&target, &request)?;
        let owner = match &request {
            // The simulated cloud gives no warnings, so the question waits for ever.
            Request::Provider(ProviderCall::Interruptions) => return Ok(()),
            Request::Provider(ProviderCall::Create(claim, _)) => claim.uid.clone(),
            _ => Text::default(),
        };
        if changes_something(&request) && !self.expires_a_note(&target, &request) {
            self.last_write = Some((self.now, target.clone()));
        }
        self.options.sabotage.inspect(|sabotage| sabotage.tamper(&target, &mut request, self.serial));
        let mut delay = self.dice.milliseconds(1..60);
        let is_throttled = self.strikes(Fault::Throttling);
        if is_throttled || self.strikes(Fault::LostRequest) {
            self.note(|| format!("#{sender} {target}: {} is dropped", describe_request(&request)));
            let reply = failure(&request, is_throttled.then_some(429), "dropped on the way");
            self.after(delay, Event::Answer(sender, target, reply));
            return Ok(());
        }
        let mut has_timed_out = false;
        if self.strikes(Fault::DelayedRequest) {
            self.note(|| format!("#{sender} {target}: {} is delayed", describe_request(&request)));
            has_timed_out = self.dice.chance(0.5);
            if has_timed_out {
                self.after(delay, Event::Answer(sender, target.clone(), failure(&request, None, "timed out")));
            }
            delay += self.dice.seconds(1..30);
        }
        self.after(
            delay,
            Event::Arrive(Envelope { sender, sent: self.now, target, request, owner, has_timed_out }.into()),
        );
        Ok(())
    }

    pub fn arrive(&mut self, envelope: Envelope) -> Result<(), Violation> {
        let Envelope { sender, target, request, .. } = &envelope;
        if matches!(request, Request::Api(Write::Patch(_) | Write::PatchStatus(_))) && self.rolls(Fault::Conflict) {
            self.write_first(target);
            self.publish(None)?;
        }
        let verdict = self.check_termination(&envelope);
        let machines = self.cloud.machines.len();
        let mut reply = match request {
            Request::Api(write) => self.write(target, write),
            Request::Read(read) => self.read(read),
            Request::PatchDeployment(..) => failure(request, Some(404), "the simulated cluster has no Deployments"),
            Request::Provider(call) => self.call_cloud(call, &envelope.owner),
        };
        self.note(|| format!("#{sender} {target}: {} -> {}", describe_request(request), describe_reply(&reply)));
        verdict?;
        if self.cloud.machines.len() > machines {
            self.check_launch(&envelope)?;
        }
        self.publish(Some(&envelope))?;
        if changes_something(request) {
            self.wake_cluster();
        }
        if !envelope.has_timed_out {
            if self.strikes(Fault::LostReply) {
                reply = failure(request, None, "the connection broke");
                self.cut_watch_too(*sender, target.kind);
            }
            let delay = self.dice.milliseconds(1..100);
            self.after(delay, Event::Answer(*sender, target.clone(), reply));
        }
        Ok(())
    }

    fn write_first(&mut self, target: &ObjectRef) {
        let Some(object) = self.server.get(target.kind, &target.name.name).cloned() else { return };
        self.count(Fault::Conflict);
        if target.kind == Kind::Node {
            self.toggle_taint(&object);
        } else {
            let patch = json!({"metadata": {"annotations": {"example.com/touched": self.serial.to_string()}}});
            self.server.edit(target.kind, object.name(), &patch);
        }
    }

    fn write(&mut self, target: &ObjectRef, write: &Write) -> Reply {
        match self.server.write(target, write, self.now) {
            // The controller passes on a reply that it cannot read as merely accepted; pods stand for that case.
            Ok(Some(record)) if target.kind != Kind::Pod => Reply::Stored(record.object()),
            Ok(_) => Reply::Accepted,
            Err(status) => Reply::Failed { status: Some(status), message: format!("status {status}") },
        }
    }

    fn read(&self, read: &Read) -> Reply {
        let identity = |claim: &Record| ClaimIdentity {
            uid: claim.uid().into(),
            provider_id: claim.status("providerID").as_str().map(Text::from),
        };
        match read {
            Read::ClaimDefinition => Reply::Definition { deleting: false },
            Read::PodsOn(node) => Reply::Pods(
                self.server
                    .all(Kind::Pod)
                    .filter(|pod| pod.node() == node)
                    .map(|pod| PodIdentity::of(&pod.json))
                    .collect(),
            ),
            Read::UnregisteredNodes => {
                let nodes = self.server.all(Kind::Node);
                let nodes = nodes.filter(|node| node.metadata("labels")[keys::REGISTERED].is_null());
                Reply::Nodes(nodes.map(|node| text(node.spec("providerID")).into()).collect())
            }
            Read::DeploymentOf(_) => Reply::Deployment(json!(null)),
            Read::Claims => Reply::Claims(self.server.all(Kind::NodeClaim).map(|claim| identity(claim)).collect()),
        }
    }
}

fn describe_request(request: &Request) -> String {
    match request {
        Request::Api(Write::Create(object)) => format!("create {object}"),
        Request::Api(Write::Patch(patch)) => format!("patch {patch}"),
        Request::Api(Write::PatchStatus(patch)) => format!("patch status {patch}"),
        Request::Api(write) => format!("{write:?}"),
        Request::Read(read) => format!("read {read:?}"),
        Request::PatchDeployment(name, patch) => format!("patch Deployment {name} {patch}"),
        Request::Provider(ProviderCall::Catalog(_)) => "get the catalog".to_owned(),
        Request::Provider(ProviderCall::Create(claim, _)) => format!("launch for {}", claim.uid),
        Request::Provider(ProviderCall::Delete(claim)) => format!("terminate {:?} of {}", claim.provider_id, claim.uid),
        Request::Provider(ProviderCall::Find(claim)) => format!("find the instance of {}", claim.uid),
        Request::Provider(ProviderCall::Drift(claim, _)) => format!("ask whether {} has drifted", claim.uid),
        Request::Provider(ProviderCall::Update(claim, _)) => format!("update the instance of {}", claim.uid),
        Request::Provider(ProviderCall::Resolve(_)) => "resolve the class".to_owned(),
        Request::Provider(call) => format!("{call:?}"),
    }
}

fn describe_reply(reply: &Reply) -> String {
    match reply {
        Reply::Stored(object) => format!("version {}", object.resource_version()),
        Reply::Failed { message, .. } => message.clone(),
        Reply::Catalog(Ok(_)) => "done".to_owned(),
        Reply::Created(Ok(instance)) | Reply::Found(Ok(instance)) | Reply::Located(Ok(instance)) => {
            instance.provider_id.to_string()
        }
        Reply::Listed(Ok(instances)) => format!("{:?}", Vec::from_iter(instances.iter().map(|one| &one.provider_id))),
        other => format!("{other:?}"),
    }
}
