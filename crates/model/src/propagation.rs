//! Cluster API's rules for keeping a Node's taints in step with a wanted list. NodePools follow them too.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{Effect, Taint, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Propagation {
    /// Kept on the Node for as long as it is wanted, and removed after.
    Always,
    /// Set once, when the Node is initialized, and then left to others.
    OnInitialization,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wanted {
    pub taint: Taint,
    pub propagation: Propagation,
}

/// The taints that their writer owns, by key and effect. It is stored on the Node as `key:Effect,key:Effect`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tracked(BTreeSet<(Text, Effect)>);

impl Tracked {
    /// A damaged entry is skipped, so it costs the ownership of one taint and no more.
    pub fn parse(text: &str) -> Self {
        let entry = |entry: &str| {
            let (key, effect) = entry.trim().split_once(':')?;
            let effects = [Effect::NoSchedule, Effect::PreferNoSchedule, Effect::NoExecute];
            Some((key.into(), effects.into_iter().find(|known| format!("{known:?}") == effect)?))
        };
        text.split(',').filter_map(entry).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Text, Effect)> {
        self.0.iter()
    }

    pub fn contains(&self, taint: &Taint) -> bool {
        self.0.contains(&identity(taint))
    }
}

impl FromIterator<(Text, Effect)> for Tracked {
    fn from_iter<I: IntoIterator<Item = (Text, Effect)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl fmt::Display for Tracked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Sorted as text, which is how Cluster API writes its own list.
        let entries: BTreeSet<_> = self.iter().map(|(key, effect)| format!("{key}:{effect:?}")).collect();
        f.write_str(&Vec::from_iter(entries).join(","))
    }
}

fn identity(taint: &Taint) -> (Text, Effect) {
    (taint.key.clone(), taint.effect)
}

fn is_same(a: &Taint, b: &Taint) -> bool {
    a.key == b.key && a.effect == b.effect
}

/// A Node's next taints, and those that are then tracked. `tracked` is `None` until the Node has been initialized.
///
/// Taints that stay keep their order, and new ones follow them. Of two wanted taints with one key and effect, the
/// first counts.
pub fn propagate(wanted: &[Wanted], current: &[Taint], tracked: Option<&Tracked>) -> (Vec<Taint>, Tracked) {
    let mut seen = BTreeSet::new();
    let wanted: Vec<_> = wanted.iter().filter(|each| seen.insert(identity(&each.taint))).collect();
    let is_dropped = |taint: &&Taint| tracked.is_some_and(|it| it.contains(taint)) && !seen.contains(&identity(taint));
    let mut next: Vec<_> = current.iter().filter(|taint| !is_dropped(taint)).cloned().collect();
    let is_always = |each: &&&Wanted| each.propagation == Propagation::Always;
    for Wanted { taint, .. } in wanted.iter().filter(|each| tracked.is_none() || is_always(each)) {
        match next.iter_mut().find(|present| is_same(present, taint)) {
            Some(present) => present.value = taint.value.clone(),
            None => next.push(taint.clone()),
        }
    }
    (next, wanted.iter().filter(is_always).map(|each| identity(&each.taint)).collect())
}

/// The taints of `next` that may evict pods which `current` let stay. A toleration can name a value.
pub fn new_evictors<'a>(current: &'a [Taint], next: &'a [Taint]) -> impl Iterator<Item = &'a Taint> {
    next.iter().filter(|taint| taint.effect == Effect::NoExecute && !current.contains(taint))
}

#[cfg(test)]
mod tests;
