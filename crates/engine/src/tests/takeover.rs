//! What Karpenter needs to find when it takes over.

use tenon_inventory::Kind;

use super::world::World;
use crate::{Output, ProviderCall, Reply, Request};

impl World {
    /// Stops the engine while the provider is at work on a launch. Returns the claim and that call.
    fn stop_during_launch(&mut self) -> (String, Output) {
        let is_launch = |request: &Request| matches!(request, Request::Provider(ProviderCall::Create(..)));
        let error = tenon_provider::Error::Other("try again".into());
        self.sabotage = Box::new(move |_, request| is_launch(request).then(|| Reply::Create(Err(error.clone()))));
        let [claim] = self.claims_for(["web"]);
        self.sabotage = Box::new(|_, _| None);
        self.now += jiff::SignedDuration::from_secs(1);
        let (mut launches, others): (Vec<_>, _) = (self.engine.run(self.now).into_iter())
            .partition(|output| matches!(output, Output::Request(_, request) if is_launch(request)));
        others.into_iter().for_each(|output| self.carry_out(output));
        self.engine.stop();
        (claim, launches.pop().expect("the launch is tried again"))
    }
}

#[test]
fn a_launch_under_way_is_recorded_before_the_engine_stops() {
    let mut world = World::new();
    let (claim, launch) = world.stop_during_launch();
    world.wait(5);
    assert!(!world.engine.has_stopped());
    world.carry_out(launch);
    world.wait(0);
    assert!(world.engine.has_stopped());
    assert_eq!(world.get(Kind::NodeClaim, &claim)["status"]["providerID"], format!("test://{claim}"));
}

#[test]
fn a_launch_that_hangs_delays_the_stop_only_briefly() {
    let mut world = World::new();
    world.stop_during_launch();
    world.wait(14);
    assert!(!world.engine.has_stopped());
    world.wait(1);
    assert!(world.engine.has_stopped());
}
