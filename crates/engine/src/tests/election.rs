//! The election, between candidates that share one store of Leases.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tenon_inventory::Kind;

use super::world::{World, config};
use crate::{Elector, Engine, Leadership, Lease};

#[derive(Default)]
struct Store(BTreeMap<&'static str, Lease>);

struct Candidate(&'static str, Elector);

fn candidate(namespace: &'static str, identity: &str) -> Candidate {
    Candidate(namespace, Elector::new("lease", namespace, identity, &["a".into(), "b".into()]))
}

impl Candidate {
    fn leads(&self, second: u64) -> bool {
        matches!(self.1.leadership(Duration::from_secs(second)), Leadership::Leading { .. })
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
        elector.observe_others(list, now, time);
        if let Some(lease) = elector.observe(list.iter().find(|it| it.namespace() == *namespace), now, time) {
            self.0.insert(namespace, lease);
            elector.written(now);
        }
    }

    /// Someone else's Lease, which claims to last an hour.
    fn put(&mut self, namespace: &'static str, renewed: i64) {
        let time = Timestamp::from_second(renewed).unwrap();
        let spec = json!({"holderIdentity": "other", "leaseDurationSeconds": 3600, "renewTime": time});
        self.0.insert(namespace, Lease(json!({"metadata": {"namespace": namespace}, "spec": spec})));
    }
}

const LONG_AGO: i64 = -86_400;

#[test]
fn a_lease_that_nobody_renews_delays_a_candidate_by_15_seconds_at_most() {
    for (namespace, renewed, leads_at) in [("b", LONG_AGO, 1), ("b", 0, 16), ("a", LONG_AGO, 16), ("tenant", 0, 1)] {
        let (mut store, mut candidate) = (Store::default(), candidate("a", "1"));
        store.put(namespace, renewed);
        for second in 0..40 {
            store.round(&mut candidate, second);
            assert_eq!(candidate.leads(second), second >= leads_at, "{namespace}, renewed at {renewed}, at {second}");
        }
    }
}

#[test]
fn a_leader_yields_only_to_a_lease_that_is_renewed_in_a_rival_namespace() {
    for (namespace, is_renewed, yields) in [("b", true, true), ("b", false, false), ("tenant", true, false)] {
        let (mut store, mut leader) = (Store::default(), candidate("a", "1"));
        for second in 0..40 {
            if second == 5 || (second > 5 && is_renewed) {
                store.put(namespace, second as i64);
            }
            store.round(&mut leader, second);
            assert_eq!(leader.leads(second), second > 0 && !(yields && second > 5), "{namespace} at {second}");
        }
    }
}

#[test]
fn a_live_lease_that_does_not_count_is_reported_once() {
    let (mut store, Candidate(_, mut elector)) = (Store::default(), candidate("a", "1"));
    let reports = [0, 30, 60].map(|second| {
        store.put("tenant", second);
        elector.observe_others(&store.list(), Duration::from_secs(second as u64), Timestamp::UNIX_EPOCH).len()
    });
    assert_eq!(reports, [0, 1, 0]);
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
    assert!(leader.1.observe(store.0.get("a"), Duration::from_secs(9), Timestamp::UNIX_EPOCH).is_some());
    leader.1.written(Duration::from_secs(11));
    store.round(&mut leader, 12);
    assert_eq!(leader.1.leadership(Duration::from_secs(12)), Leadership::Lost(None));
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
    assert!(world.requests.is_empty() && world.engine.is_synced() && world.engine.next_timer().is_none());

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
