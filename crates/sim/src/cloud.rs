//! A cloud, and the thinnest provider that it allows.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_api::keys;
use tenon_engine::{ProviderCall, Reply};
use tenon_model::{Catalog, InstanceType, Labels, Offering, Resources, Taint, Text};
use tenon_provider::{Claim, Error, Instance, Market};

use crate::{Fault, Sabotage, clock::seconds, gangs::INSTANCE_TYPES, world::World};

/// A launch that repeats a token later than this buys another instance. Real clouds remember for longer.
const TOKEN_WINDOW: SignedDuration = SignedDuration::from_mins(12);

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// Launched for the claim with this UID.
    Claim(Text),
    /// It has the cluster's tags, and never had a claim.
    Orphan,
    Foreign,
}

/// When a Node becomes Ready and when it loses its startup taint, counted from when it joins. `None` is never.
#[derive(Clone, Copy, Debug)]
pub struct Boot {
    pub ready: Option<SignedDuration>,
    pub started: Option<SignedDuration>,
}

impl Boot {
    pub const USUAL: Self = Self { ready: Some(seconds(3)), started: Some(seconds(8)) };

    pub fn ends(self) -> bool {
        self.ready.is_some() && self.started.is_some()
    }
}

pub struct Machine {
    /// Also its Node's name.
    pub name: String,
    pub instance: Instance,
    pub origin: Origin,
    pub launched: Timestamp,
    /// It ended without the engine asking.
    pub was_killed: bool,
    /// The cloud has warned that it will end.
    pub is_interrupted: bool,
    pub joins: Option<Timestamp>,
    pub has_joined: bool,
    pub boot: Boot,
    pub taints: Vec<Value>,
    /// When its kubelet went silent, and when the cloud stops showing it.
    pub stopped: Option<Timestamp>,
    pub ends: Option<Timestamp>,
}

impl Machine {
    pub fn exists_at(&self, time: Timestamp) -> bool {
        self.launched <= time && self.ends.is_none_or(|end| time < end)
    }

    pub fn kill(&mut self, now: Timestamp) {
        self.was_killed |= self.stopped.is_none();
        self.stop(now, seconds(0));
    }

    pub fn stop(&mut self, now: Timestamp, lingers: SignedDuration) {
        self.stopped.get_or_insert(now);
        self.ends.get_or_insert(now + lingers);
    }
}

pub struct Cloud {
    catalog: Arc<Catalog>,
    /// Every instance there has ever been.
    pub machines: Vec<Machine>,
    /// Until when.
    sold_out: BTreeMap<Market, Timestamp>,
}

fn instance_type(name: &str, cpus: i64, price_factor: f64) -> InstanceType {
    let label = |(key, value): (&str, &str)| (Text::from(key), Text::from(value));
    let offering = |(zone, price)| Offering {
        labels: Arc::new([(keys::ZONE, zone), (keys::CAPACITY_TYPE, keys::ON_DEMAND)].map(label).into_iter().collect()),
        price: price * cpus as f64 * price_factor,
        available: true,
        ..Offering::default()
    };
    let size: Resources =
        [(keys::CPU, cpus * 1000), (keys::MEMORY, cpus << 32), (keys::PODS, 20)].into_iter().collect();
    InstanceType {
        name: name.into(),
        labels: [(keys::INSTANCE_TYPE, name), (keys::OS, "linux"), (keys::ARCH, "amd64")]
            .map(label)
            .into_iter()
            .collect(),
        capacity: size.clone(),
        allocatable: size,
        offerings: [("a", 0.04), ("b", 0.05)].map(offering).into(),
        ..InstanceType::default()
    }
}

impl Cloud {
    pub fn new() -> Self {
        let catalog = Catalog {
            types: vec![instance_type("small", 2, 1.0), instance_type("large", 4, 1.0)],
            ..Catalog::default()
        };
        Self { catalog: catalog.into(), machines: Vec::new(), sold_out: BTreeMap::new() }
    }

    pub fn add_gang_types(&mut self) {
        let types = INSTANCE_TYPES.into_iter().zip([10.0, 20.0]).map(|(name, factor)| instance_type(name, 4, factor));
        Arc::make_mut(&mut self.catalog).types.extend(types);
    }

    pub fn machine(&self, provider_id: &str) -> Option<&Machine> {
        self.machines.iter().find(|machine| machine.instance.provider_id == provider_id)
    }

    /// The instance that a deletion or a search is aimed at.
    pub fn position_of(&self, claim: &Claim) -> Option<usize> {
        self.machines.iter().rposition(|Machine { instance, .. }| match &claim.provider_id {
            Some(id) => instance.provider_id == *id,
            None => instance.claim_uid.as_ref() == Some(&claim.uid),
        })
    }

    /// Starts an instance of the cheapest offering without any claim.
    pub fn add_unclaimed(&mut self, origin: Origin, joins: bool, now: Timestamp) {
        let (_, mut instance) = self.choices(&Claim::default()).swap_remove(0);
        let is_orphan = origin == Origin::Orphan;
        instance.claim_uid = is_orphan.then(|| format!("forgotten-{}", self.machines.len()).into());
        let taints = Vec::from_iter(is_orphan.then(unregistered));
        self.add(instance, origin, taints, joins.then_some(now), now);
    }

    fn add(
        &mut self,
        mut instance: Instance,
        origin: Origin,
        taints: Vec<Value>,
        joins: Option<Timestamp>,
        now: Timestamp,
    ) -> Instance {
        let name = format!("node-{}", self.machines.len());
        instance.provider_id = format!("sim://{name}").into();
        // Not every cloud records it.
        instance.created = self.machines.len().is_multiple_of(2).then(|| now.into());
        self.machines.push(Machine {
            name,
            instance: instance.clone(),
            origin,
            launched: now,
            was_killed: false,
            is_interrupted: false,
            joins,
            has_joined: false,
            boot: Boot::USUAL,
            taints,
            stopped: None,
            ends: None,
        });
        instance
    }

    /// Cheapest first.
    fn choices(&self, claim: &Claim) -> Vec<(Market, Instance)> {
        let offerings =
            self.catalog.types.iter().flat_map(|size| size.offerings.iter().map(move |offer| (size, offer)));
        let choices = offerings.filter_map(|(size, offering)| {
            let labels: Labels = size.labels.clone().into_iter().chain((*offering.labels).clone()).collect();
            let mut requirements = claim.requirements.iter().map(|wanted| &wanted.requirement);
            let is_allowed = requirements.all(|wanted| !labels.contains_key(&wanted.key) || wanted.matches(&labels));
            let market = Market { instance_type: size.name.clone(), zone: offering.zone().into(), ..Market::default() };
            let (capacity, allocatable) = (size.capacity.clone(), size.allocatable.clone());
            let instance = Instance { labels, capacity, allocatable, ..Instance::default() };
            (is_allowed && claim.requests.fits_in(&size.allocatable)).then_some((market, instance))
        });
        choices.collect()
    }
}

fn unregistered() -> Value {
    json!({"key": keys::UNREGISTERED_TAINT, "effect": "NoExecute"})
}

impl World {
    /// `owner` is the UID of the claim that a launch is really for, whatever its token says.
    pub fn call_cloud(&mut self, call: &ProviderCall, owner: &Text) -> Reply {
        let now = self.now;
        match call {
            ProviderCall::Catalog(_) => Reply::Catalog(Ok(self.cloud.catalog.clone().into())),
            ProviderCall::Create(claim, _) => Reply::Create(self.launch(claim, owner).map(Box::new)),
            ProviderCall::Delete(claim) => {
                let machine = self.cloud.position_of(claim).map(|position| &mut self.cloud.machines[position]);
                let machine = machine.filter(|machine| machine.exists_at(now)).ok_or(Error::NotFound);
                Reply::Delete(machine.map(|machine| machine.stop(now, self.dice.seconds(0..12))))
            }
            ProviderCall::Get(provider_id) => {
                let machine = self.cloud.machine(provider_id).filter(|machine| machine.exists_at(now));
                Reply::Get(machine.map(|machine| machine.instance.clone().into()).ok_or(Error::NotFound))
            }
            ProviderCall::Find(claim) => {
                let machine = self.cloud.position_of(claim).map(|position| &self.cloud.machines[position]);
                let machine = machine.filter(|machine| machine.exists_at(now));
                Reply::Find(machine.map(|machine| machine.instance.clone().into()).ok_or(Error::NotFound))
            }
            ProviderCall::Drift(..) => Reply::Drift(Ok(None)),
            ProviderCall::Update(..) => Reply::Update(Ok(Labels::new())),
            ProviderCall::Resolve(_) => Reply::Resolve(Ok(Box::default())),
            ProviderCall::Release(_) => Reply::Release(Ok(())),
            ProviderCall::Interruptions => Reply::Interruptions(Ok(Vec::new())),
            ProviderCall::List => Reply::List(self.list_instances()),
        }
    }

    fn launch(&mut self, claim: &Claim, owner: &Text) -> Result<Instance, Error> {
        let (now, token) = (self.now, Some(claim.uid.clone()));
        let is_repeated =
            |machine: &&Machine| machine.instance.claim_uid == token && now < machine.launched + TOKEN_WINDOW;
        if let Some(machine) = self.cloud.machines.iter().find(is_repeated) {
            return Ok(machine.instance.clone());
        }
        let choices = self.cloud.choices(claim);
        if self.rolls(Fault::SoldOut) {
            let until = now + self.dice.seconds(10..200);
            self.cloud.sold_out.extend(choices.iter().take(2).map(|(market, _)| (market.clone(), until)));
        }
        let is_on_sale =
            |market| self.cloud.sold_out.get(market).is_none_or(|until| *until <= now) && !self.is_short_of(market);
        let Some((_, instance)) = choices.iter().find(|(market, _)| is_on_sale(market)) else {
            self.count(Fault::SoldOut);
            self.note_sold_out(owner);
            let sold_out = choices.into_iter().map(|(market, _)| market).collect();
            return Err(Error::InsufficientCapacity { message: "sold out".to_owned(), sold_out });
        };
        let instance = Instance { claim_uid: token, ..instance.clone() };
        let as_json = |taint: &Taint| json!({"key": taint.key, "effect": taint.effect});
        let taints = claim.taints.iter().chain(&claim.startup_taints).map(as_json).chain([unregistered()]).collect();
        let joins = (!self.strikes(Fault::NodeNeverJoins)).then(|| now + self.dice.seconds(0..25));
        let instance = self.cloud.add(instance, Origin::Claim(owner.clone()), taints, joins, now);
        self.hinder_boot(claim);
        Ok(instance)
    }

    fn list_instances(&mut self) -> Result<Vec<Instance>, Error> {
        if self.strikes(Fault::FailedListing) {
            return Err(Error::Other("the listing failed".to_owned()));
        }
        let lag = if self.rolls(Fault::LaggingListing) { self.dice.seconds(5..180) } else { seconds(0) };
        let lists_all = self.options.sabotage == Some(Sabotage::ListForeignInstances);
        let as_of = |time| -> Vec<_> {
            let tagged = self.cloud.machines.iter().filter(|machine| lists_all || machine.origin != Origin::Foreign);
            tagged.filter(|machine| machine.exists_at(time)).map(|machine| machine.instance.clone()).collect()
        };
        let mut instances = as_of(self.now - lag);
        if !lag.is_zero() && instances != as_of(self.now) {
            self.count(Fault::LaggingListing);
        }
        if !instances.is_empty() && self.strikes(Fault::PartialListing) {
            instances.truncate(self.dice.number(0..instances.len()));
        }
        Ok(instances)
    }
}
