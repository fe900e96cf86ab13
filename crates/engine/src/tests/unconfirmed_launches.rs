use serde_json::json;
use tenon_inventory::Kind;
use tenon_provider::{Error, Instance};

use super::world::World;
use crate::{ProviderCall, Read, Reply, Request};

impl World {
    fn claim_with_failed_launch(&mut self, error: Error) -> String {
        self.sabotage = Box::new(move |_, request| {
            matches!(request, Request::Provider(ProviderCall::Create(..))).then(|| Reply::Create(Err(error.clone())))
        });
        let [claim] = self.claims_for(["web"]);
        self.delete(Kind::Pod, "web");
        self.delete(Kind::NodeClaim, &claim);
        claim
    }

    fn roll_calls(&self) -> usize {
        self.requests.iter().filter(|(_, request)| matches!(request, Request::Read(Read::UnregisteredNodes))).count()
    }
}

#[test]
fn a_launch_that_lands_after_its_claim_was_deleted_goes_first_with_its_node() {
    let mut world = World::new();
    let claim = world.claim_with_failed_launch(Error::Other("timed out".into()));
    world.wait(59);
    let uid = world.get(Kind::NodeClaim, &claim)["metadata"]["uid"].as_str().unwrap().into();
    let provider_id = format!("test://{claim}");
    world.instances.push(Instance { provider_id: (&provider_id).into(), claim_uid: Some(uid), ..Instance::default() });
    world.join(&claim, json!({}));
    world.wait(2);
    assert_eq!(world.terminated(), [provider_id]);
    assert!(world.names(Kind::Node).is_empty() && world.names(Kind::NodeClaim).is_empty());
}

#[test]
fn a_refused_launch_holds_a_deleted_claim_only_for_a_successor() {
    for restarts in [false, true] {
        let mut world = World::new();
        let claim = world.claim_with_failed_launch(Error::Launch { reason: "Quota".into(), message: String::new() });
        if restarts {
            world.restart(true);
        }
        world.wait(59);
        assert_eq!(world.get(Kind::NodeClaim, &claim).is_object(), restarts);
        world.wait(2);
        assert!(world.get(Kind::NodeClaim, &claim).is_null());
    }
}

#[test]
fn a_claim_outlives_a_node_that_the_watch_has_yet_to_show() {
    let mut world = World::new();
    let [claim] = world.claims_for(["web"]);
    world.edit(Kind::Node, &claim, json!({"spec": {"providerID": format!("test://{claim}")}}));
    world.backlog.clear();
    world.delete(Kind::Pod, "web");
    world.delete(Kind::NodeClaim, &claim);
    world.wait(30);
    assert_eq!((world.terminated().len(), world.names(Kind::NodeClaim)), (1, vec![claim]));
    world.list(Kind::Node);
    world.wait(6);
    assert!(world.names(Kind::Node).is_empty() && world.names(Kind::NodeClaim).is_empty());
}

#[test]
fn unregistered_claims_share_their_reads_and_a_registered_one_needs_none() {
    let mut world = World::new();
    let node = world.running_node();
    world.delete(Kind::NodeClaim, &node);
    world.wait(7);
    assert_eq!((world.get(Kind::NodeClaim, &node).is_null(), world.roll_calls()), (true, 0));
    for claim in world.claims_for(["a", "b", "c", "d", "e"]) {
        world.delete(Kind::NodeClaim, &claim);
    }
    world.wait(0);
    assert_eq!((world.names(Kind::NodeClaim).len(), world.roll_calls()), (0, 2));
}
