//! One node, existing or planned, and the filters that look at no other.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{
    DaemonSet, Effect, InstanceType, Labels, Node, NodeStage, NodeTerm, ObjectName, Offering, Pod, PodSpec, Resources,
    Taint, Text, Volume, keys,
};

use crate::{Rule, Violation};

#[derive(Clone)]
pub(crate) struct Machine<'a> {
    pub name: Text,
    pub labels: Labels,
    taints: Vec<Taint>,
    allocatable: &'a Resources,
    volume_limits: &'a BTreeMap<Text, u32>,
    is_new: bool,
    pub residents: &'a [Pod],
    /// The DaemonSets' pods that are yet to come. They are bound before any newcomer.
    pub daemons: Vec<Pod>,
    pub newcomers: Vec<&'a Pod>,
}

/// The labels of a node launched from an offering, once it is running.
pub(crate) fn launched_labels(name: &str, own: &Labels, instance_type: &InstanceType, offering: &Offering) -> Labels {
    let mut labels = own.clone();
    labels.extend(instance_type.labels.clone());
    labels.extend(Labels::clone(&offering.labels));
    labels.insert(keys::HOSTNAME.into(), name.into());
    labels.extend(labels_after_boot());
    labels
}

fn labels_after_boot() -> [(Text, Text); 2] {
    [keys::REGISTERED, keys::INITIALIZED].map(|key| (key.into(), "true".into()))
}

impl<'a> Machine<'a> {
    pub fn existing(node: &'a Node, newcomers: Vec<&'a Pod>) -> Self {
        let mut labels = Labels::clone(&node.labels);
        // A claim gets its hostname only when it registers.
        labels.entry(keys::HOSTNAME.into()).or_insert_with(|| node.name.clone());
        if node.stage == NodeStage::Booting {
            labels.extend(labels_after_boot());
        }
        Self {
            name: node.name.clone(),
            labels,
            taints: node.taints.clone(),
            allocatable: &node.allocatable,
            volume_limits: &node.volume_limits,
            is_new: false,
            residents: &node.pods,
            daemons: Vec::new(),
            newcomers,
        }
    }

    pub fn planned(labels: Labels, taints: &'a [Taint], shape: &'a InstanceType, newcomers: Vec<&'a Pod>) -> Self {
        let label = |key| labels.get(key).map_or("", Text::as_str);
        let name = format!(
            "{} ({} {} in {})",
            label(keys::HOSTNAME),
            label(keys::CAPACITY_TYPE),
            shape.name,
            label(keys::ZONE)
        );
        Self {
            name: name.into(),
            labels,
            taints: shape.taints_with(taints),
            allocatable: &shape.allocatable,
            volume_limits: &shape.volume_limits,
            is_new: true,
            residents: &[],
            daemons: Vec::new(),
            newcomers,
        }
    }

    pub fn with_daemons(mut self, daemon_sets: &[DaemonSet]) -> Self {
        let pod = |daemon: &DaemonSet| Pod {
            name: ObjectName::new(daemon.name.namespace.clone(), format!("{}-{}", daemon.name.name, self.name)),
            labels: daemon.labels.clone(),
            spec: PodSpec { daemon_set: Some(daemon.name.name.clone()), ..PodSpec::clone(&daemon.spec) }.into(),
            ..Pod::default()
        };
        self.daemons = self.awaited(daemon_sets).into_iter().map(pod).collect();
        self
    }

    /// The pods that are there before any newcomer.
    pub fn earlier_pods(&self) -> impl Iterator<Item = &Pod> {
        self.residents.iter().chain(&self.daemons)
    }

    pub fn is_selected_by(&self, spec: &PodSpec) -> bool {
        self.meets(&spec.node_selector)
            && (spec.required_node_terms.is_empty() || spec.required_node_terms.iter().any(|term| self.meets(term)))
    }

    pub fn is_tolerated_by(&self, spec: &PodSpec) -> bool {
        let mut binding = self.taints.iter().filter(|taint| taint.effect != Effect::PreferNoSchedule);
        binding.all(|taint| spec.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
    }

    fn meets(&self, term: &NodeTerm) -> bool {
        term.iter().all(|requirement| requirement.matches_node(&self.name, &self.labels))
    }

    /// The DaemonSets that belong here and have no pod here yet.
    pub fn awaited<'d>(&self, daemon_sets: &'d [DaemonSet]) -> Vec<&'d DaemonSet> {
        let has_arrived = |daemon: &DaemonSet| {
            self.pods().any(|pod| {
                pod.name.namespace == daemon.name.namespace && pod.spec.daemon_set.as_ref() == Some(&daemon.name.name)
            })
        };
        let belongs = |daemon: &DaemonSet| self.is_selected_by(&daemon.spec) && self.is_tolerated_by(&daemon.spec);
        daemon_sets.iter().filter(|daemon| belongs(daemon) && !has_arrived(daemon)).collect()
    }

    /// What everything that will run here requests, with a `pods` count.
    pub fn requests(&self, daemon_sets: &[DaemonSet]) -> Resources {
        let mut total = Resources::default();
        let daemons = self.awaited(daemon_sets);
        for spec in self.pods().map(|pod| &pod.spec).chain(daemons.iter().map(|daemon| &daemon.spec)) {
            total.add(&spec.requests);
        }
        total.set(keys::PODS, (self.pods().count() + daemons.len()) as i64);
        total
    }

    fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.residents.iter().chain(self.newcomers.iter().copied())
    }

    pub fn check(&self, daemon_sets: &[DaemonSet]) -> Result<(), Violation> {
        if self.newcomers.is_empty() {
            return Ok(());
        }
        for pod in &self.newcomers {
            let detail = || format!("{} cannot run on {}", pod.name, self.name);
            Rule::NodeAffinity.demands(self.is_selected_by(&pod.spec), detail)?;
            Rule::Taints.demands(self.is_tolerated_by(&pod.spec), detail)?;
            let mut volumes = pod.volumes.iter().flat_map(|volumes| &volumes.topology);
            let reachable = volumes.all(|terms| terms.is_empty() || terms.iter().any(|term| self.meets(term)));
            Rule::VolumeTopology.demands(reachable, detail)?;
        }
        self.check_resources(daemon_sets)?;
        self.check_ports(daemon_sets)?;
        self.check_attachments()
    }

    fn check_resources(&self, daemon_sets: &[DaemonSet]) -> Result<(), Violation> {
        for (resource, amount) in self.requests(daemon_sets).iter() {
            // kube-scheduler overlooks a shortage of something that the incoming pod does not ask for.
            let matters = self.is_new
                || resource == keys::PODS
                || self.newcomers.iter().any(|pod| pod.spec.requests.get(resource) > 0);
            let room = self.allocatable.get(resource);
            Rule::Resources.demands(!matters || amount <= room, || {
                format!("{} needs {amount} {resource} and has {room}", self.name)
            })?;
        }
        Ok(())
    }

    fn check_ports(&self, daemon_sets: &[DaemonSet]) -> Result<(), Violation> {
        let daemons = self.awaited(daemon_sets).into_iter().map(|daemon| &daemon.spec);
        let earlier = self.residents.iter().map(|pod| &pod.spec).chain(daemons);
        let mut taken: Vec<_> = earlier.flat_map(|spec| &spec.host_ports).collect();
        for pod in &self.newcomers {
            for port in &pod.spec.host_ports {
                Rule::HostPorts.demands(!taken.iter().any(|other| port.clashes_with(other)), || {
                    format!("{} needs {port}, which is taken on {}", pod.name, self.name)
                })?;
            }
            taken.extend(&pod.spec.host_ports);
        }
        Ok(())
    }

    fn check_attachments(&self) -> Result<(), Violation> {
        for (driver, limit) in self.volume_limits {
            let before = attached(self.residents.iter(), driver).len();
            let after = attached(self.pods(), driver).len();
            Rule::VolumeLimits.demands(after == before || after <= *limit as usize, || {
                format!("{} would attach {after} volumes of {driver}, over its limit of {limit}", self.name)
            })?;
        }
        Ok(())
    }
}

fn attached<'a>(pods: impl Iterator<Item = &'a Pod>, driver: &str) -> BTreeSet<&'a Volume> {
    let volumes = pods.flat_map(|pod| &pod.volumes).flat_map(|volumes| &volumes.attachments);
    volumes.filter(|volume| volume.driver == driver).collect()
}
