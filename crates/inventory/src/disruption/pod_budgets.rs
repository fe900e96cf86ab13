//! Finds the PodDisruptionBudgets of many pods without trying each budget on each pod.

use std::{rc::Rc, sync::Arc};

use rustc_hash::FxHashMap;
use tenon_model::{Labels, ObjectName, Operator, Requirement, Text};

use crate::{Inventory, PodRecord, disruption_budget::BudgetRecord};

type Named<'a> = (&'a ObjectName, &'a BudgetRecord);

/// One namespace's budgets, each under the rarest label that it demands.
#[derive(Default)]
struct Index<'a> {
    by_label: FxHashMap<(&'a str, &'a str), Vec<Named<'a>>>,
    others: Vec<Named<'a>>,
}

fn demands(budget: &BudgetRecord) -> impl Iterator<Item = &Requirement> {
    budget.selector.iter().flatten().filter(|requirement| requirement.operator == Operator::In)
}

fn labels_of(demand: &Requirement) -> impl Iterator<Item = (&str, &str)> {
    demand.values.iter().map(|value| (demand.key.as_str(), value.as_str()))
}

impl<'a> Index<'a> {
    fn new(inventory: &'a Inventory, namespace: &Text) -> Self {
        let from_first = inventory.budgets.range(ObjectName::new(namespace.clone(), "")..);
        let budgets = from_first.take_while(|(name, _)| name.namespace == *namespace);
        let mut uses = FxHashMap::<_, usize>::default();
        for label in budgets.clone().flat_map(|(_, budget)| demands(budget)).flat_map(labels_of) {
            *uses.entry(label).or_default() += 1;
        }
        let mut index = Self::default();
        for named in budgets {
            match demands(named.1).min_by_key(|demand| labels_of(demand).map(|label| uses[&label]).sum::<usize>()) {
                Some(rarest) => {
                    labels_of(rarest).for_each(|label| index.by_label.entry(label).or_default().push(named))
                }
                None => index.others.push(named),
            }
        }
        index
    }

    fn selecting(&self, pod: &'a PodRecord) -> Rc<[Named<'a>]> {
        let filed = pod.labels.iter().filter_map(|(key, value)| self.by_label.get(&(key.as_str(), value.as_str())));
        let mut found: Vec<_> =
            filed.flatten().chain(&self.others).copied().filter(|(_, budget)| budget.selects(pod)).collect();
        found.sort_by_key(|(name, _)| *name);
        found.dedup_by_key(|(name, _)| *name);
        found.into()
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    expected: u32,
    healthy: u32,
}

pub(super) struct PodBudgets<'a> {
    inventory: &'a Inventory,
    namespaces: FxHashMap<&'a Text, Index<'a>>,
    /// Replicas share their labels, whose address is stable while the inventory is borrowed.
    known: FxHashMap<(&'a Text, *const Labels), Rc<[Named<'a>]>>,
    tallies: Option<FxHashMap<&'a ObjectName, Tally>>,
}

impl<'a> PodBudgets<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        Self { inventory, namespaces: FxHashMap::default(), known: FxHashMap::default(), tallies: None }
    }

    /// The budgets for which an eviction would be refused now.
    pub fn holding(&mut self, pod: &'a PodRecord) -> Option<Vec<ObjectName>> {
        if self.inventory.budgets.is_empty() {
            return None;
        }
        let budgets = self.selecting(pod);
        let holds = match budgets[..] {
            [] => false,
            [(name, budget)] => !budget.exempts(pod) && !self.allows(name, budget),
            // The API server evicts no pod that has several budgets.
            _ => true,
        };
        holds.then(|| budgets.iter().map(|(name, _)| (*name).clone()).collect())
    }

    fn selecting(&mut self, pod: &'a PodRecord) -> Rc<[Named<'a>]> {
        let Self { inventory, namespaces, known, .. } = self;
        let namespace = &pod.name.namespace;
        let find = || namespaces.entry(namespace).or_insert_with(|| Index::new(inventory, namespace)).selecting(pod);
        known.entry((namespace, Arc::as_ptr(&pod.labels))).or_insert_with(find).clone()
    }

    fn allows(&mut self, name: &ObjectName, budget: &BudgetRecord) -> bool {
        let Some(spec) = &budget.unjudged else { return budget.allows_now };
        let tallies = self.tallies.take().unwrap_or_else(|| self.count_pods());
        let Tally { expected, healthy } = self.tallies.insert(tallies).get(name).copied().unwrap_or_default();
        let scaled = |amount: &Option<crate::object::Amount>| super::budgets::scaled(&amount.as_ref()?.0, expected);
        let needed = scaled(&spec.max_unavailable).map(|most| expected.saturating_sub(most));
        needed.or_else(|| scaled(&spec.min_available)).is_some_and(|needed| healthy > needed)
    }

    fn count_pods(&mut self) -> FxHashMap<&'a ObjectName, Tally> {
        let (inventory, mut tallies) = (self.inventory, FxHashMap::<_, Tally>::default());
        let replicas = inventory.replicas.values().map(|replicas| {
            let skipped = replicas.skipped.iter().filter(|ordinal| replicas.ordinals.contains(ordinal)).count();
            (&replicas.pod, (replicas.ordinals.len() - skipped) as u32)
        });
        for (pod, count) in inventory.pods().filter(|pod| pod.is_active()).map(|pod| (pod, 1)).chain(replicas) {
            let is_healthy = pod.node.is_some() && pod.ready != Some(false);
            for (name, _) in self.selecting(pod).iter() {
                let tally = tallies.entry(*name).or_default();
                tally.expected += count;
                tally.healthy += count * u32::from(is_healthy);
            }
        }
        tallies
    }
}

impl Inventory {
    /// The PodDisruptionBudgets for which an eviction of this one pod would be refused now.
    pub fn budgets_holding(&self, pod: &PodRecord) -> Option<Vec<ObjectName>> {
        PodBudgets::new(self).holding(pod)
    }
}
