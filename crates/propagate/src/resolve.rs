//! Finds the lists that decide a Node's taints.
//!
//! Of the fields, and of the annotations, the highest list decides. Cluster API copies lists downwards, late and not
//! always to the end, so a list below must not take over merely because the one above it was removed. A copy is known
//! by its field manager. Where that says nothing, it is known by a mark that the Node keeps while the copy lasts.

use std::collections::BTreeSet;

use tenon_model::propagation::Wanted;

use crate::{
    hierarchy::Chain,
    level::{Level, List},
    list::is_same,
    object::{Kind, Object},
};

pub struct Sourced<'a> {
    pub wanted: &'a Wanted,
    pub object: &'a Object,
    pub list: &'a List,
    pub is_field: bool,
}

impl Sourced<'_> {
    pub fn source(&self) -> String {
        format!("{} {}", self.object, self.list.path)
    }
}

pub struct Resolved<'a> {
    pub taints: Vec<Sourced<'a>>,
    /// The marks to keep for the next time.
    pub copies: String,
}

/// `copies` are the marks from the last time. An error says why nothing may be written.
pub fn resolve<'a>(chain: &Chain<'a>, copies: &str) -> Result<Resolved<'a>, String> {
    if let Some((object, _)) = chain.levels.iter().find(|(object, _)| object.is_paused) {
        return Err(format!("{object} is paused"));
    }
    let (mut taints, mut marks) = (Vec::<Sourced>::new(), BTreeSet::new());
    // The field comes first, and so wins a clash.
    for is_field in [true, false] {
        let pick = |level: &'a Level| if is_field { level.field.as_ref() } else { level.annotation.as_ref() };
        let Some((object, list)) = deciding(chain, pick, copies, &mut marks) else { continue };
        for wanted in list.taints.as_ref().map_err(|problem| format!("{object} {} {problem}", list.path))? {
            if !taints.iter().any(|earlier| is_same(&earlier.wanted.taint, &wanted.taint)) {
                taints.push(Sourced { wanted, object, list, is_field });
            }
        }
    }
    Ok(Resolved { taints, copies: Vec::from_iter(marks).join(",") })
}

fn deciding<'a>(
    chain: &Chain<'a>,
    pick: impl Fn(&'a Level) -> Option<&'a List>,
    old_marks: &str,
    marks: &mut BTreeSet<String>,
) -> Option<(&'a Object, &'a List)> {
    let mut decider: Option<(&Object, &List)> = None;
    for (depth, &(object, level)) in chain.levels.iter().enumerate() {
        if depth == 0 || object.kind == Kind::ClusterClass {
            decider = decider.or(pick(level).map(|list| (object, list)));
            continue;
        }
        let mark = |list: &List| format!("{}/{}", object.kind, list.fingerprint);
        let list = pick(level).filter(|list| !list.is_copy);
        match (decider, list) {
            // The deciding list may be copied here and removed above before the next look.
            (Some((_, above)), _) => marks.extend(list.into_iter().chain([above]).map(mark)),
            (None, Some(list)) if old_marks.split(',').any(|old| old == mark(list)) => marks.extend([mark(list)]),
            (None, _) => decider = list.map(|list| (object, list)),
        }
    }
    decider
}
