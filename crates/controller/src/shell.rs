//! The loop that owns the engine.

use std::{pin::pin, sync::Arc, time::Duration};

use jiff::Timestamp;
use tenon_engine::{Engine, Output, Request};
use tenon_inventory::Resource;
use tenon_model::Snapshot;
use tenon_provider::{NodeClassKind, Provider};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    task::{JoinSet, spawn_blocking},
    time::{Instant, sleep, timeout},
};

use crate::{
    Error, Input, Options, api::Api, cloud::Cloud, limiter::Limiter, log, metrics::Metrics, server, watch::Watcher,
};

/// Watches wait when this many inputs are unread, which bounds memory during a burst.
const QUEUE: usize = 64;
/// Within the 30 s that a pod gets by default.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

struct Shell {
    engine: Engine,
    api: Arc<Api>,
    cloud: Arc<Cloud>,
    metrics: Arc<Metrics>,
    sender: mpsc::Sender<Input>,
    inputs: mpsc::Receiver<Input>,
    tasks: JoinSet<()>,
}

/// Runs the controller until SIGTERM or SIGINT, then releases what it holds.
pub async fn run(
    client: kube::Client,
    provider: Arc<dyn Provider>,
    engine: Engine,
    options: Options,
) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    let NodeClassKind { group, version, kind, plural } = provider.node_class_kind();
    let limiter = Limiter::new(options.writes_per_second, options.burst);
    let (sender, inputs) = mpsc::channel(QUEUE);
    let mut shell = Shell {
        engine,
        api: Arc::new(Api { client, limiter, node_class: Resource { group, version, kind, plural } }),
        cloud: Arc::new(Cloud::new(provider)),
        metrics: Arc::new(Metrics::new()),
        sender,
        inputs,
        tasks: JoinSet::new(),
    };
    server::start(&options, &shell.metrics, &shell.sender, &mut shell.tasks).await?;
    shell.start_watches();
    tracing::info!(version = env!("CARGO_PKG_VERSION"), node_class = kind, "started");
    tokio::select! {
        () = shell.serve() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    shell.engine.stop();
    timeout(SHUTDOWN_TIMEOUT, shell.serve()).await.map_err(|_| Error::Unreleased)
}

impl Shell {
    fn start_watches(&mut self) {
        for kind in self.engine.watched_kinds() {
            let (client, resource, inputs) = (self.api.client.clone(), self.api.resource(kind), self.sender.clone());
            self.tasks.spawn(Watcher { client, kind, resource, inputs }.run());
        }
    }

    /// Returns once the engine has stopped. Dropping it loses nothing.
    async fn serve(&mut self) {
        let mut batch = Vec::with_capacity(QUEUE);
        let (mut alarm, mut alarm_time) = (pin!(sleep(Duration::ZERO)), None);
        loop {
            let now = Timestamp::now();
            for input in batch.drain(..) {
                self.accept(input, now);
            }
            for output in self.engine.step(now) {
                self.carry_out(output, now);
            }
            self.metrics.set_synced(self.engine.is_synced());
            if self.engine.has_stopped() {
                return;
            }
            while let Some(finished) = self.tasks.try_join_next() {
                // A lost reply would leave its object waiting for ever; a restart recovers from the API server.
                finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            }
            let wake = self.engine.next_wake();
            if let Some(time) = wake.filter(|_| wake != alarm_time || alarm.is_elapsed()) {
                alarm.as_mut().reset(Instant::now() + now.duration_until(time).try_into().unwrap_or(Duration::ZERO));
            }
            alarm_time = wake;
            tokio::select! {
                _ = self.inputs.recv_many(&mut batch, QUEUE) => {}
                () = &mut alarm, if wake.is_some() => {}
            }
        }
    }

    fn accept(&mut self, input: Input, now: Timestamp) {
        match input {
            Input::Observed(observation) => self.engine.observe(observation, now),
            Input::Replied(target, reply) => self.engine.reply(&target, reply, now),
            Input::Planned(plan) => self.engine.execute(plan.inspect(log::plan), now),
            Input::Scrape(scraper) => drop(scraper.send(self.metrics.render(&self.engine.gauges()))),
        }
    }

    fn carry_out(&mut self, output: Output, now: Timestamp) {
        let api = self.api.clone();
        match output {
            Output::Request(target, Request::Api(write)) => self.answer(async move {
                let reply = api.write(&target, write).await;
                Input::Replied(target, reply)
            }),
            Output::Request(target, Request::Read(read)) => {
                self.answer(async move { Input::Replied(target, crate::read::answer(&api.client, read).await) });
            }
            Output::Request(target, Request::Provider(call)) => {
                let cloud = self.cloud.clone();
                self.answer(async move { Input::Replied(target, cloud.call(call).await) });
            }
            Output::Plan(snapshot) => self.answer(plan(snapshot, self.metrics.clone())),
            Output::Event(event) => drop(self.tasks.spawn(async move { api.publish(event, now).await })),
            Output::Fact(fact) => {
                log::fact(&fact);
                self.metrics.count(&fact);
            }
        }
    }

    fn answer(&mut self, work: impl Future<Output = Input> + Send + 'static) {
        let (sender, work) = (self.sender.clone(), Box::pin(work));
        self.tasks.spawn(async move { drop(sender.send(work.await).await) });
    }
}

/// On a thread of its own, so that probes, watches and the lifecycle go on meanwhile.
async fn plan(snapshot: Box<Snapshot>, metrics: Arc<Metrics>) -> Input {
    let planning = spawn_blocking(move || {
        let started = Instant::now();
        let plan = tenon_planner::plan(&snapshot);
        metrics.planned_in(started.elapsed());
        plan
    });
    Input::Planned(planning.await.inspect_err(|error| tracing::error!(%error, "the planner failed")).ok())
}
