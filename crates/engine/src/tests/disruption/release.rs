use super::*;
use crate::{Request, release, tests::world::target};

#[test]
fn release_lifts_the_hold_and_the_taints_of_an_unfinished_move() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let new = world.consolidate(&fleet);
    world.join(&new, json!({}));
    for node in [&fleet.old, &fleet.other, &new] {
        assert_eq!(world.taint_keys(node).len(), 1, "{node}");
        let write = |world: &World| release(Kind::Node.parse_json(&world.get(Kind::Node, node).to_string()).unwrap());
        let request = Request::Write(target(Kind::Node, node), write(&world).unwrap());
        world.answer(&target(Kind::Node, node), &request);
        assert!(world.taint_keys(node).is_empty() && write(&world).is_none(), "{node}");
    }
}
