//! What a plan may buy for a gang, and what it shows about one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::SignedDuration;
use tenon_inventory::{GangMark, Room, booked_unit};
use tenon_model::{GangId, GangKind, GangPlan, ObjectName, Plan, Reason, Shortfall, Snapshot, Text};

use super::{
    Attempt, GangController, Outlook, Record, awaits_confirmation, give_up, is_ready, marked_claims,
    progress::{self, Progress},
    release,
};
use crate::{
    context::Context,
    key::ReconcileKey,
    objects::{
        ApiObject,
        claim::{live_claim, planned_name},
    },
};

/// Each sold-out launch rules out more offerings, so a few plans may be needed to find one that works.
const MOST_REPLACEMENTS: u32 = 4;
/// The other nodes stand idle meanwhile. This allows for one node that never registers.
const LATEST_REPLACEMENT: SignedDuration = SignedDuration::from_mins(20);

/// By launch.
pub type Marks = BTreeMap<Text, GangMark>;

/// How things stood when the snapshot of the plan that is being made was taken.
#[derive(Default)]
pub struct PlanBasis {
    /// The unanswered requests, with their UIDs.
    requests: BTreeMap<ObjectName, Text>,
    /// Only if there are any.
    ready_nodes: BTreeSet<Text>,
    promises: BTreeMap<ObjectName, Room>,
}

impl PlanBasis {
    /// The plan is about this very request, and not one that has been accepted or created again since.
    fn covers(&self, cx: &Context, gang: &GangId) -> bool {
        let uid = cx.inventory.request_object(&gang.name).map(ApiObject::uid_text);
        gang.kind != GangKind::Request || uid.is_some_and(|uid| self.requests.get(&gang.name) == Some(&uid))
    }

    /// Some of these nodes are promised to another request, which the plan has moved or left out.
    fn breaks_promise(&self, gang: &GangId, nodes: &BTreeSet<Text>, rooms: &BTreeMap<ObjectName, Room>) -> bool {
        self.promises.iter().filter(|(request, _)| **request != gang.name).any(|(request, promised)| {
            let is_kept = |node: &Text| rooms.get(request).and_then(|room| room.0.get(node)) == promised.0.get(node);
            promised.0.keys().any(|node| nodes.contains(node) && !is_kept(node))
        })
    }
}

impl GangController {
    pub fn plan_started(&mut self, cx: &Context, snapshot: &Snapshot) {
        self.basis = PlanBasis { requests: cx.shared.gangs.unanswered_requests().clone(), ..PlanBasis::default() };
        if !self.basis.requests.is_empty() {
            let names = snapshot.nodes.iter().map(|node| planned_name(cx.inventory, &node.name));
            self.basis.ready_nodes = names.filter(|name| is_ready(cx, name)).collect();
            self.basis.promises = cx.shared.gangs.promises().map(|(name, room)| (name.clone(), room.clone())).collect();
        }
    }

    /// An error has the gangs that the plan buys for, and that must get nothing now. Another is then made without them.
    pub fn marks_for(&mut self, cx: &mut Context, plan: &Plan) -> Result<Marks, Vec<GangId>> {
        if plan.gangs.is_empty() {
            return Ok(Marks::new());
        }
        let launches: BTreeSet<_> = plan.launch.iter().map(|launch| &launch.name).collect();
        let buyers: Vec<_> =
            plan.gangs.iter().filter(|it| it.nodes.iter().any(|node| launches.contains(node))).collect();
        let progress = progress::of(cx, buyers.iter().map(|it| &it.id));
        let (mut attempts, mut refused, mut marked) = (Vec::new(), Vec::new(), marked_claims(cx));
        let places = plan.launch.iter().map(|it| &it.pods).chain(plan.place.iter().map(|it| &it.pods));
        let planned_pods: BTreeSet<_> = if buyers.is_empty() { BTreeSet::new() } else { places.flatten().collect() };
        for GangPlan { id, nodes, .. } in buyers {
            match progress[id] {
                Progress::Gathering { created } if self.basis.covers(cx, id) => {
                    let record = self.records.entry(id.clone()).or_insert_with(|| Record::new(cx.now));
                    record.identify(created);
                    // A gang that starts again elsewhere first gives back what it has.
                    let unused = left_behind(cx, marked.remove(id).unwrap_or_default(), nodes, &planned_pods);
                    if !unused.is_empty() {
                        record.surplus.extend(unused);
                        cx.enqueue(ReconcileKey::Gangs);
                        refused.push(id.clone());
                        continue;
                    }
                    match next_attempt(cx, id, record, nodes) {
                        Some(attempt) => attempts.push((id, nodes, attempt)),
                        None => refused.push(id.clone()),
                    }
                }
                // Members beyond its minimum are like any other pods.
                Progress::Started { .. } if id.kind != GangKind::Request => {}
                _ => {
                    cx.enqueue(ReconcileKey::ProvisioningRequests);
                    refused.push(id.clone());
                }
            }
        }
        if !refused.is_empty() {
            return Err(refused);
        }
        let (mut marks, rooms) = (Marks::new(), rooms(plan, Text::clone));
        for (gang, nodes, attempt) in attempts {
            self.records.entry(gang.clone()).and_modify(|record| record.attempt = Some(attempt));
            let room = if gang.kind == GangKind::Request { rooms.get(&gang.name) } else { None };
            for launch in nodes.iter().filter(|node| launches.contains(node)) {
                let units = room.and_then(|room| room.0.get(launch)).cloned().unwrap_or_default();
                marks.entry(launch.clone()).or_insert_with(|| attempt.mark(gang, units));
            }
        }
        Ok(marks)
    }

    /// For a plan that has been carried out. `claims` has the name of each launch's claim.
    pub fn follow_plan(&mut self, cx: &mut Context, plan: &Plan, claims: &BTreeMap<Text, Text>) {
        if plan.gangs.is_empty() && self.basis.requests.is_empty() {
            return;
        }
        for claim in claims.values() {
            cx.shared.gangs.confirm(claim.clone());
        }
        let inventory = cx.inventory;
        let name = |node: &Text| claims.get(node).cloned().unwrap_or_else(|| planned_name(inventory, node));
        // A request that the inventory has left out has no plan of its own.
        let left_out = plan.unschedulable.iter().filter_map(|it| {
            let id = GangId { kind: GangKind::Request, name: booked_unit(&it.pod)?.0 };
            Some((id.clone(), GangPlan { id, nodes: Vec::new(), obstacle: Some(it.reason.clone()) }))
        });
        let plans: BTreeMap<_, _> = left_out.chain(plan.gangs.iter().map(|it| (it.id.clone(), it.clone()))).collect();
        let (rooms, mut marked) = (rooms(plan, name), marked_claims(cx));
        for (gang, progress) in progress::of(cx, plans.keys()) {
            let Progress::Gathering { created } = progress else { continue };
            let record = self.records.entry(gang.clone()).or_insert_with(|| Record::new(cx.now));
            record.identify(created);
            if !self.basis.covers(cx, &gang) || record.is_backing_off(cx, &gang) {
                continue;
            }
            let GangPlan { nodes, obstacle, .. } = &plans[&gang];
            if let Some(obstacle) = obstacle {
                follow_obstacle(cx, &gang, record, obstacle);
                continue;
            }
            let own = marked.remove(&gang).unwrap_or_default();
            // Members that are about to be bound are not among a plan's pending pods.
            let awaited = own.iter().filter(|claim| has_planned_member(cx, claim, &gang)).cloned();
            record.nodes = nodes.iter().map(name).chain(awaited).collect();
            let is_ready = record.nodes.is_subset(&self.basis.ready_nodes);
            record.outlook = if !is_ready {
                Outlook::Starting
            } else if self.basis.breaks_promise(&gang, &record.nodes, &rooms) {
                Outlook::Confirming
            } else {
                Outlook::Ready
            };
            record.surplus.retain(|claim| !record.nodes.contains(claim));
            // Only these plans prove that a claim is of no use: in others, its member may have taken a sibling's place.
            // But a claim that has no instance yet cannot wait for such a plan.
            let buys = nodes.iter().any(|node| claims.contains_key(node));
            if is_ready || buys || own.iter().any(|claim| awaits_confirmation(cx, claim)) {
                record.surplus.extend(&own - &record.nodes);
            }
            if gang.kind == GangKind::Request {
                cx.shared.gangs.set_room(gang.name.clone(), rooms.get(&gang.name).cloned().unwrap_or_default());
                if record.outlook == Outlook::Ready {
                    cx.shared.gangs.promise(cx.inventory, &gang.name);
                }
            } else if !nodes.is_empty() {
                record.placed_at.get_or_insert(cx.now);
            }
        }
        cx.enqueue(ReconcileKey::Gangs);
    }
}

/// Those of a gang's claims that a plan with these nodes and pods would leave empty.
fn left_behind(
    cx: &Context,
    mut claims: BTreeSet<Text>,
    nodes: &[Text],
    planned_pods: &BTreeSet<&ObjectName>,
) -> BTreeSet<Text> {
    for node in nodes {
        claims.remove(&planned_name(cx.inventory, node));
    }
    // Pods that are about to be bound are in no plan.
    let awaits_pod = |claim: &Text| {
        cx.shared.settling.is_settling(claim, cx.now)
            && cx.shared.assignments.waiting(claim, cx.inventory).any(|pod| !planned_pods.contains(&pod.name))
    };
    claims.retain(|claim| !release::is_in_use(cx, claim) && !awaits_pod(claim));
    claims
}

/// The attempt that buys for a plan with these nodes. `None` if the gang backs off instead.
fn next_attempt(cx: &mut Context, gang: &GangId, record: &mut Record, nodes: &[Text]) -> Option<Attempt> {
    if record.is_backing_off(cx, gang) {
        return None;
    }
    let Some(Attempt { since, replacements }) = record.attempt else {
        return Some(Attempt { since: cx.now, replacements: 0 });
    };
    let nodes: BTreeSet<_> = nodes.iter().map(|node| planned_name(cx.inventory, node)).collect();
    let is_kept = |node: &Text| nodes.contains(node) || has_member(cx, node, gang);
    // After a restart, a claim that was never created looks like one that has failed. It costs a replacement too.
    let is_resumed = record.nodes.is_empty();
    if !is_resumed && record.nodes.iter().all(is_kept) {
        return record.attempt;
    }
    let is_late = !is_resumed && cx.now.duration_since(since) > LATEST_REPLACEMENT;
    if replacements >= MOST_REPLACEMENTS || is_late {
        give_up(cx, gang, record, "some of its nodes kept failing, or took too long to; see the NodePool's events");
        return None;
    }
    Some(Attempt { since, replacements: replacements + 1 })
}

fn follow_obstacle(cx: &mut Context, gang: &GangId, record: &mut Record, obstacle: &Arc<Reason>) {
    record.placed_at = None;
    match &**obstacle {
        // It says nothing new.
        Reason::Gang { shortfall: Shortfall::Untried, .. }
            if record.attempt.is_some() || matches!(record.outlook, Outlook::Blocked(_)) => {}
        // No launch has failed. What is missing may appear before the gang's deadline.
        Reason::Gang { shortfall: Shortfall::Members { .. }, .. } | Reason::Ignored { .. } => {
            record.outlook = Outlook::Blocked(obstacle.clone());
        }
        _ => {
            (record.outlook, record.nodes) = (Outlook::Blocked(obstacle.clone()), BTreeSet::new());
            if gang.kind == GangKind::Request {
                cx.shared.gangs.set_room(gang.name.clone(), Room::default());
            }
            give_up(cx, gang, record, &obstacle.to_string());
        }
    }
}

fn has_planned_member(cx: &Context, claim: &str, gang: &GangId) -> bool {
    let mut pods = cx.shared.assignments.pods_of(claim).filter_map(|pod| cx.inventory.pod(pod));
    pods.any(|pod| cx.inventory.is_member(pod, gang))
}

/// The claim is not being deleted, and a member runs on it or is planned to.
fn has_member(cx: &Context, claim: &str, gang: &GangId) -> bool {
    live_claim(cx.inventory, claim).is_some()
        && (release::runs_member(cx, claim, gang) || has_planned_member(cx, claim, gang))
}

/// By request, where the plan has its units. `name` gives the name that a node or a launch goes by.
fn rooms(plan: &Plan, name: impl Fn(&Text) -> Text) -> BTreeMap<ObjectName, Room> {
    let mut rooms = BTreeMap::<_, Room>::new();
    let launches = plan.launch.iter().map(|launch| (&launch.name, &launch.pods));
    for (node, pods) in launches.chain(plan.place.iter().map(|placement| (&placement.node, &placement.pods))) {
        for (request, set) in pods.iter().filter_map(booked_unit) {
            rooms.entry(request).or_default().add_unit(&name(node), set);
        }
    }
    rooms
}
