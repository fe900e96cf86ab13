//! The election, between candidates that share one store of Leases.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tenon_inventory::Kind;

use super::world::{World, config};
use crate::{Elector, Engine, Lease, Standing, Write};

#[derive(Default)]
struct Store(BTreeMap<&'static str, Lease>);

struct Candidate(&'static str, Elector);

fn candidate(namespace: &'static str, identity: &str) -> Candidate {
    Candidate(namespace, Elector::new("lease", namespace, identity))
}

impl Candidate {
    fn leads(&self, second: u64) -> bool {
        matches!(self.1.standing(Duration::from_secs(second)), Standing::Leading { .. })
    }
}

impl Store {
    fn list(&self) -> Vec<Lease> {
        self.0.values().cloned().collect()
    }

    fn round(&mut self, candidate: &mut Candidate, second: u64) {
        self.round_on(&self.list(), candidate, second);
    }

    fn round_on(&mut self, list: &[Lease], Candidate(namespace, elector): &mut Candidate, second: u64) {
        let (now, time) = (Duration::from_secs(second), Timestamp::from_second(second as i64).unwrap());
        if let Some(Write::Create(body) | Write::Patch(body)) = elector.observe(list, now, time) {
            self.0.insert(namespace, Lease(json!({"metadata": {"namespace": namespace}, "spec": body["spec"]})));
            elector.written(now);
        }
    }
}

#[test]
fn a_silent_leader_stops_before_a_standby_starts_even_if_the_lease_is_deleted() {
    for (namespace, deleted) in [("a", false), ("a", true), ("b", false)] {
        let (mut store, mut leader, mut standby) = (Store::default(), candidate("a", "1"), candidate(namespace, "2"));
        store.round(&mut leader, 0);
        store.round(&mut leader, 0);
        assert!(leader.leads(9) && !leader.leads(10));
        for second in 0..=16 {
            store.round(&mut standby, second);
            assert_eq!(standby.leads(second), second == 16);
            store.0.retain(|_, lease| !(deleted && lease.holder() == Some("1")));
        }
    }
}

#[test]
fn a_late_renewal_does_not_bring_a_leader_back() {
    let (mut store, mut leader) = (Store::default(), candidate("a", "1"));
    store.round(&mut leader, 0);
    store.round(&mut leader, 0);
    assert!(leader.1.observe(&store.list(), Duration::from_secs(9), Timestamp::UNIX_EPOCH).is_some());
    leader.1.written(Duration::from_secs(11));
    store.round(&mut leader, 12);
    assert_eq!(leader.1.standing(Duration::from_secs(12)), Standing::Lost(None));
}

#[test]
fn of_two_that_acquire_at_once_in_different_namespaces_one_leads() {
    let (mut store, mut first, mut second) = (Store::default(), candidate("a", "1"), candidate("b", "2"));
    store.round_on(&[], &mut first, 0);
    store.round_on(&[], &mut second, 0);
    for time in 0..40 {
        store.round(&mut first, time);
        store.round(&mut second, time);
        assert_eq!((first.leads(time), second.leads(time)), (time > 0, false));
    }
}

#[test]
fn a_standby_acts_only_once_it_leads_and_has_seen_the_last_leaders_claims() {
    let mut world = World::new();
    world.add_pending_pod("web");
    world.add_pending_pod("db");
    let leader = std::mem::replace(&mut world.engine, Engine::standby(config(true, 99)));
    world.engine.watched_kinds().into_iter().for_each(|kind| world.list(kind));
    let backlog = std::mem::take(&mut world.backlog);
    world.requests.clear();
    world.wait(30);
    assert!(world.requests.is_empty() && world.engine.is_synced() && world.engine.next_wake().is_none());

    // The leader plans one of the pods, and dies before the standby's watches show the claim.
    let standby = std::mem::replace(&mut world.engine, leader);
    world.backlog.extend(backlog.into_iter().take(1));
    world.wait(2);
    assert_eq!(world.names(Kind::NodeClaim).len(), 1);
    world.engine = standby;
    world.requests.clear();
    world.engine.lead(world.now);
    world.wait(30);
    assert!(world.requests.is_empty());

    Engine::RELISTED_TO_LEAD.into_iter().for_each(|kind| world.list(kind));
    world.wait(2);
    assert_eq!(world.names(Kind::NodeClaim).len(), 2);
}
