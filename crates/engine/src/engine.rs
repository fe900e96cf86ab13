//! The engine's face: takes inputs, runs the jobs that they concern, and hands back outputs.

use std::sync::Arc;

use jiff::Timestamp;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tenon_api::NodeClaim;
use tenon_inventory::{Kind, NodeRecord, Object, PodRecord};
use tenon_model::{Catalog, Disruption, EvictionPlan, Plan};
use tenon_provider::Error;

use crate::{
    Config, Fact, ObjectRef, Observation, Output, Reply, View,
    agenda::Job,
    buffer,
    changes::Before,
    collection, definition, disruption, in_place, inquiry, interruption, lifecycle,
    mirror::{Mirror, stored_version, version_of},
    node_class, notes,
    outbox::{Outcome, Sent},
    overlay, pool, provision, resolution, static_pool, steering,
    step::{Memory, Step, Subject},
    witness::Witness,
};

/// Call [`Engine::step`] after any inputs, and again at [`Engine::next_wake`].
pub struct Engine {
    config: Config,
    mirror: Mirror,
    memory: Memory,
    witness: Witness,
    random: ChaCha8Rng,
    /// Every kind has been listed once. Until then no job runs.
    started: bool,
    /// Another process may be leading.
    standing_by: bool,
}

impl Engine {
    pub fn new(config: Config) -> Self {
        let (mut mirror, random) = (Mirror::new(config.watched_kinds()), ChaCha8Rng::seed_from_u64(config.seed));
        if !config.taint_propagation {
            mirror.inventory.change_nothing_in_place();
        }
        let (memory, witness) = Default::default();
        Self { config, mirror, memory, witness, random, started: false, standing_by: false }
    }

    /// An engine that observes, but runs no job until [`Self::lead`].
    pub fn standby(config: Config) -> Self {
        Self { standing_by: true, ..Self::new(config) }
    }

    /// From now on, a change of a condition's status and the removal of a finalizer each give an Event.
    pub fn record_condition_events(&mut self) {
        self.witness.records_events = true;
    }

    /// The watches of these kinds may lag behind a former leader's last writes.
    pub const RELISTED_TO_LEAD: [Kind; 4] = [Kind::NodeClaim, Kind::Node, Kind::NodePool, Kind::NodeClass];

    /// Ends the standby. Jobs run once each of [`Self::RELISTED_TO_LEAD`] has been listed again; from now on, those
    /// kinds' observations must come only from lists that were asked for after the Lease was won.
    pub fn lead(&mut self, now: Timestamp) {
        self.standing_by = false;
        self.mirror.mark_stale(Self::RELISTED_TO_LEAD);
        let inventory = &self.mirror.inventory;
        for pod in inventory.unbound_pods() {
            Before::Nothing.wake_jobs(inventory, &mut self.memory, &pod.target(), now);
        }
    }

    /// The kinds that must be listed and watched.
    pub fn watched_kinds(&self) -> Vec<Kind> {
        self.config.watched_kinds()
    }

    /// Every kind is listed and watched. Otherwise nothing is planned, and no move starts or goes on.
    pub fn is_synced(&self) -> bool {
        self.mirror.is_synced()
    }

    pub fn observe(&mut self, observation: Observation, now: Timestamp) {
        match observation {
            Observation::ListStarted(kind, version) => {
                self.mirror.begin_list(kind, version);
                for name in self.memory.requested.keys().filter(|_| kind == Kind::NodeClaim) {
                    self.mirror.inventory.keep(kind, &ObjectRef::cluster_wide(kind, name).name);
                }
            }
            Observation::ListFinished(kind) => {
                for name in self.mirror.end_list(kind) {
                    self.change(&ObjectRef { kind, name }, None, now);
                }
                self.wake_jobs_that_need_sync();
            }
            Observation::WatchInterrupted(kind) => self.mirror.mark_stale([kind]),
            Observation::WatchResumed(kind) => {
                self.mirror.mark_synced(kind);
                self.wake_jobs_that_need_sync();
            }
            Observation::Applied(object) => {
                let target = ObjectRef { kind: object.kind(), name: object.name() };
                if self.mirror.admits_event(&target, version_of(&object), false) {
                    self.change(&target, Some(object), now);
                }
            }
            Observation::Deleted(target, version) => {
                if self.mirror.admits_event(&target, version, true) {
                    self.change(&target, None, now);
                }
            }
        }
    }

    fn wake_jobs_that_need_sync(&mut self) {
        self.memory.agenda.wake(Job::Provision);
        self.memory.agenda.wake(Job::Collection);
        self.memory.agenda.wake(Job::Moves);
        self.memory.agenda.wake(Job::DisruptionInput);
        self.memory.agenda.wake(Job::Rollout);
        self.memory.agenda.wake(Job::StaticPools);
        self.memory.agenda.wake(Job::Buffers);
        self.memory.agenda.wake(Job::Interruptions);
    }

    /// Replaces or removes an object, and wakes the jobs that depend on it.
    fn change(&mut self, target: &ObjectRef, object: Option<Object>, now: Timestamp) {
        let status = |engine: &Self| engine.started.then(|| engine.view().status(target))?;
        let old_status = status(self);
        let inventory = &mut self.mirror.inventory;
        if self.started
            && target.kind == Kind::Pod
            && let Some(fact) = self.witness.pod_changes(inventory, &target.name, object.as_ref())
        {
            self.memory.outbox.report(fact);
        }
        let before = Before::of(inventory, target);
        let glance = self.memory.disruption.reviews.glance(inventory, target);
        self.memory.outbox.object_changed(target, object.is_some());
        if target.kind == Kind::NodeClaim {
            self.memory.requested.remove(&target.name.name);
        }
        match object.map(|object| inventory.apply(object)) {
            Some(Ok(())) => {}
            Some(Err(error)) => self.report_problem(target, error),
            None => inventory.delete(target.kind, &target.name),
        }
        let statuses = [old_status, status(self)];
        self.witness.compare(&mut self.memory, target, statuses, now);
        if self.started
            && let Some(node) = before.node_with_pod_event(&self.mirror.inventory, target)
        {
            lifecycle::note_pod_event(&self.mirror.inventory, &mut self.memory, &node, now);
            if self.mirror.inventory.pod(&target.name).is_some_and(PodRecord::is_active) {
                self.memory.disruption.pod_arrived(&node);
            }
        }
        self.memory.disruption.reviews.compare(glance, &self.mirror.inventory, target, &mut self.memory.agenda);
        before.wake_jobs(&self.mirror.inventory, &mut self.memory, target, now);
    }

    fn report_problem(&mut self, about: &ObjectRef, message: impl ToString) {
        self.memory.outbox.report(Fact::Problem { about: about.clone(), message: message.to_string() });
    }

    /// Answers an [`Output::Request`].
    pub fn reply(&mut self, target: &ObjectRef, reply: Reply, now: Timestamp) {
        let Some(sent) = self.memory.outbox.in_flight_for(target) else { return };
        if let Reply::Catalog(answer) = reply {
            return self.catalog_came(target, answer, now);
        }
        if inquiry::is_one(target) {
            let result = inquiry::record(&mut self.memory, target, reply, now);
            self.memory.outbox.settle(target, if result.is_ok() { Outcome::Progress } else { Outcome::Failed }, now);
            return result.unwrap_or_else(|problem| self.report_problem(&inquiry::subject(target), problem));
        }
        let name = &target.name.name;
        if target.kind == Kind::NodeClass && matches!(reply, Reply::Stored(_) | Reply::Accepted) {
            resolution::written(&mut self.memory, name);
        }
        let outcome = match reply {
            Reply::Stored(object) => {
                if self.mirror.admits_reply(target, version_of(&object)) {
                    self.change(target, Some(object), now);
                }
                self.written(target, sent)
            }
            Reply::Accepted => {
                if sent.is_eviction {
                    let (config, inventory) = (&self.config, &self.mirror.inventory);
                    let mut step = Step { job: Job::Steering, now, config, inventory, memory: &mut self.memory };
                    lifecycle::evicted(&mut step, &target.name);
                }
                self.written(target, sent)
            }
            Reply::Failed { status: Some(404 | 409), .. } => self.written(target, Sent { fact: None, ..sent }),
            Reply::Failed { status, message } => self.refused(target, &sent, status, message, now),
            reply => {
                if let Some(error) = self.memory.calls.get_mut(name).and_then(|calls| calls.record(reply, now)) {
                    self.report_problem(target, format_args!("the provider failed: {error}"));
                }
                Outcome::Progress
            }
        };
        self.settle(target, outcome, now);
    }

    fn catalog_came(&mut self, question: &ObjectRef, answer: Result<Arc<Catalog>, Error>, now: Timestamp) {
        let class = ObjectRef::cluster_wide(Kind::NodeClass, &question.name.name);
        self.memory.outbox.settle(question, if answer.is_ok() { Outcome::Progress } else { Outcome::Failed }, now);
        if let Err(error) = node_class::record(&mut self.memory, &class.name.name, answer, now) {
            self.report_problem(&class, format_args!("cannot list its instance types: {error}"));
        }
        Before::Nothing.wake_jobs(&self.mirror.inventory, &mut self.memory, &class, now);
    }

    /// Answers an [`Output::Request`] that was dropped before it was sent.
    pub fn withdraw(&mut self, target: &ObjectRef, now: Timestamp) {
        self.settle(target, Outcome::Progress, now);
    }

    fn settle(&mut self, target: &ObjectRef, outcome: Outcome, now: Timestamp) {
        self.memory.outbox.settle(target, outcome, now);
        Before::of(&self.mirror.inventory, target).wake_jobs(&self.mirror.inventory, &mut self.memory, target, now);
    }

    /// Until the object is seen to have changed, its job would only repeat the write.
    fn written(&mut self, target: &ObjectRef, sent: Sent) -> Outcome {
        if let Some(fact) = sent.fact {
            self.memory.outbox.report(fact);
        }
        if stored_version(&self.mirror.inventory, target) == sent.version { Outcome::Stale } else { Outcome::Progress }
    }

    fn refused(
        &mut self,
        target: &ObjectRef,
        sent: &Sent,
        status: Option<u16>,
        message: String,
        now: Timestamp,
    ) -> Outcome {
        let inventory = &self.mirror.inventory;
        if sent.is_eviction && status.is_some() {
            let node = inventory.pod(&target.name).and_then(|pod| inventory.node(pod.node.as_ref()?));
            let mut step = Step { job: Job::Steering, now, config: &self.config, inventory, memory: &mut self.memory };
            node.inspect(|node| step.warn(*node, "FailedDraining", || format!("Cannot evict {target}: {message}")));
        }
        if status.is_some_and(|status| status != 429) {
            self.memory.outbox.record_refusal(target, &message);
        }
        // A budget's refusal is routine.
        if !(sent.is_eviction && status == Some(429)) {
            self.report_problem(target, format_args!("a write failed: {message}"));
        }
        let is_requested = target.kind == Kind::NodeClaim && self.memory.requested.contains_key(&target.name.name);
        if is_requested && matches!(status, Some(400 | 403 | 422)) {
            let inventory = &self.mirror.inventory;
            if let Some(claim) = inventory.claim(&target.name.name) {
                let step =
                    &mut Step { job: Job::Provision, now, config: &self.config, inventory, memory: &mut self.memory };
                notes::record_rejection(step, claim, &message);
            }
            self.change(target, None, now);
        } else if is_requested || stored_version(&self.mirror.inventory, target).is_some() {
            return Outcome::Failed;
        }
        Outcome::Progress
    }

    /// Answers an [`Output::Plan`]. `None` means that planning failed; it is tried again later.
    pub fn execute(&mut self, plan: Option<Plan>, now: Timestamp) {
        self.memory.batch.planned(&mut self.memory.agenda, now);
        self.memory.buffers.planned(&mut self.memory.agenda, now);
        let Some(mut plan) = plan.filter(|_| !self.memory.stopping) else { return };
        let (config, inventory) = (&self.config, &self.mirror.inventory);
        let mut step = Step { job: Job::Provision, now, config, inventory, memory: &mut self.memory };
        if provision::refusals::check_plan(&mut step, &plan) {
            return step.memory.batch.close(&mut step.memory.agenda, now);
        }
        disruption::note_purchases(&mut step, &plan);
        provision::postpone(&mut step, &mut plan);
        let claims = provision::execute(&mut step, &plan, &mut self.random);
        self.add_requested(claims);
    }

    /// Answers an [`Output::DisruptionInput`]. `None` means that the planner failed.
    pub fn reviewed(&mut self, answer: Option<Disruption>, now: Timestamp) {
        let (answer, config, inventory) = (answer.filter(|_| self.is_synced()), &self.config, &self.mirror.inventory);
        disruption::admit(
            &mut Step { job: Job::DisruptionInput, now, config, inventory, memory: &mut self.memory },
            answer,
        );
    }

    /// Answers an [`Output::Conduct`]. `None` means that the planner failed.
    pub fn conducted(&mut self, courses: Option<Vec<EvictionPlan>>, now: Timestamp) {
        let (config, inventory) = (&self.config, &self.mirror.inventory);
        disruption::follow(&mut Step { job: Job::Moves, now, config, inventory, memory: &mut self.memory }, courses);
    }

    /// Whether the fleet's cost may have changed since the last books. New ones are drawn up only if `may_start`.
    pub fn appraise(&mut self, may_start: bool, now: Timestamp) -> disruption::Appraisal {
        let may_start = may_start && self.started && self.is_synced() && !self.memory.stopping;
        let (config, inventory) = (&self.config, &self.mirror.inventory);
        let step = &mut Step { job: Job::DisruptionInput, now, config, inventory, memory: &mut self.memory };
        disruption::appraise(step, may_start)
    }

    fn add_requested(&mut self, claims: Vec<NodeClaim>) {
        for claim in claims {
            let target = claim.target();
            self.memory.agenda.wake(Job::Claim(target.name.name.clone()));
            if let Err(error) = self.mirror.inventory.apply(Object::NodeClaim(claim.into())) {
                self.report_problem(&target, error);
            }
        }
    }

    /// Runs every job that is due.
    pub fn step(&mut self, now: Timestamp) -> Vec<Output> {
        if self.standing_by {
            // Jobs would pile up for every object that ever existed. Taking the lead wakes those that matter.
            let forgotten = std::mem::take(&mut self.memory);
            self.memory.stopping = forgotten.stopping;
            return forgotten.outbox.outputs;
        }
        if !self.started && self.is_synced() {
            self.started = true;
            self.memory.assignments = provision::restore(&self.mirror.inventory);
            self.memory.refused = provision::RefusedPods::restore(&self.mirror.inventory);
            lifecycle::doubt_inherited_launches(&self.mirror.inventory, &mut self.memory, now);
        }
        self.memory.agenda.ring_alarms(now);
        while self.started
            && let Some(job) = self.memory.agenda.take()
        {
            self.run(job, now);
        }
        std::mem::take(&mut self.memory.outbox.outputs)
    }

    fn run(&mut self, job: Job, now: Timestamp) {
        let (synced, stopping) = (self.is_synced(), self.memory.stopping);
        self.memory.is_synced = synced;
        let is_requested = matches!(&job, Job::Claim(name) if self.memory.requested.contains_key(name));
        let (config, inventory) = (&self.config, &self.mirror.inventory);
        let step = &mut Step { job: job.clone(), now, config, inventory, memory: &mut self.memory };
        match &job {
            Job::Claim(name) if !is_requested => lifecycle::step(step, name),
            Job::Node(name) => lifecycle::release_unclaimed(step, name),
            Job::Nomination(pod) => steering::tidy(step, pod),
            _ if stopping => {}
            Job::Claim(name) => {
                if !provision::create(step, name) {
                    self.change(&ObjectRef::cluster_wide(Kind::NodeClaim, name), None, now);
                }
            }
            Job::Resolution(name) => resolution::step(step, name),
            Job::Interruptions => interruption::step(step),
            Job::NodeClass(name) => node_class::step(step, name),
            Job::Pool(name) => pool::step(step, name),
            Job::Verdicts => {
                lifecycle::verdicts::step(step);
                lifecycle::updates::step(step);
            }
            Job::Overlays => overlay::step(step),
            Job::Steering => steering::step(step),
            Job::Provision if synced => provision::step(step),
            Job::Collection if synced => collection::step(step),
            Job::StaticPools if synced && config.static_capacity => {
                let claims = static_pool::step(step, &mut self.random);
                self.add_requested(claims);
            }
            Job::Buffers if synced => buffer::step(step),
            Job::StaticPools | Job::Buffers => {}
            Job::Moves if synced => {
                let claims = disruption::advance(step, &mut self.random);
                self.add_requested(claims);
            }
            Job::DisruptionInput if synced => disruption::review(step),
            Job::Rollout if synced => in_place::rollout::step(step),
            Job::Moves | Job::DisruptionInput | Job::Rollout => {}
            Job::Definition => definition::step(step),
            Job::Provision | Job::Collection => {}
        }
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        self.memory.agenda.next_alarm()
    }

    /// From now on, only opens held nodes, and clears nominations and the marks of moves.
    pub fn stop(&mut self) {
        self.memory.stopping = true;
        self.memory.disruption.stop(&mut self.memory.agenda);
        let inventory = &self.mirror.inventory;
        let nodes = inventory.nodes().filter(|node| node.is_held() || disruption::is_marked(inventory, node));
        let nodes = nodes.map(|node| Job::of_node(inventory, node));
        let pods = inventory.unbound_pods().filter(|pod| steering::is_marked(pod));
        let pods = pods.map(|pod| Job::Nomination(pod.name.clone()));
        let launches = self.memory.calls.keys().cloned().map(Job::Claim);
        nodes.chain(pods).chain(launches).for_each(|job| self.memory.agenda.wake(job));
    }

    /// After [`Self::stop`]: nothing is left that would hinder a successor.
    pub fn has_stopped(&self) -> bool {
        let inventory = &self.mirror.inventory;
        let is_ours =
            |node: &NodeRecord| (node.is_held() || disruption::is_marked(inventory, node)) && self.config.manages(node);
        let is_busy = || {
            self.memory.outbox.in_flight().any(|target| matches!(target.kind, Kind::Pod | Kind::Node))
                || self.memory.calls.values().any(lifecycle::Calls::delays_stop)
                || inventory.nodes().any(is_ours)
                || inventory.unbound_pods().any(steering::is_marked)
        };
        self.memory.stopping && !(self.started && is_busy())
    }

    pub fn view(&self) -> View<'_> {
        View { inventory: &self.mirror.inventory, config: &self.config, memory: &self.memory }
    }
}
