//! The pods that a greedy pass has yet to pack, filed so that filling a node never looks at all of them.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{
    Load,
    workload::{Job, JobId, ReachId, Workload},
};
use crate::{OrderedMap, OrderedSet, amounts::Amounts};

pub type PileId = usize;
pub type GroupId = usize;

/// A fill scores every bucket at each step, so similar sizes share one once a group has more sizes than this.
const BUCKETS_PER_GROUP: usize = 128;
/// Bits dropped from a size as an `f32`: none, then all but 8, 4, 2 and 1 steps for each doubling, and so on.
const COARSENESS: [u32; 7] = [0, 20, 21, 22, 23, 24, 26];

/// What is left of one job.
pub struct Pile<'w> {
    pub id: JobId,
    pub job: &'w Job<'w>,
    pub left: u32,
    pub group: GroupId,
    bucket: usize,
}

/// Piles with the same reach.
pub struct Group {
    pub reach: ReachId,
    pub demand: Amounts,
    pub buckets: Vec<usize>,
    /// The groups, itself included, that it shares a lane with.
    pub neighbours: Vec<GroupId>,
    /// Sets of piles that limit each other on a node, each with the number of their pods that one node takes.
    pub crowds: Vec<(Vec<PileId>, u32)>,
}

pub struct Stock<'w> {
    /// In the order in which they start nodes: the largest first, within those of narrowest reach if the style says so.
    pub piles: Vec<Pile<'w>>,
    pub groups: Vec<Group>,
    /// Piles of about one size; the last is taken first.
    pub buckets: Vec<Vec<PileId>>,
    /// By bucket.
    pub pods: Vec<u32>,
}

impl<'w> Stock<'w> {
    pub fn new(workload: &'w Workload<'w>, load: &Load, narrow_first: bool) -> Self {
        let mut reaches = OrderedSet::default();
        let pile = |&(id, left): &(JobId, u32)| {
            let job = &workload.jobs[id];
            Pile { id, job, left, group: reaches.insert_full(job.reach).0, bucket: 0 }
        };
        let mut piles: Vec<_> = load.iter().map(pile).collect();
        let width = |pile: &Pile| narrow_first.then_some(workload.reaches[pile.job.reach].width);
        piles.sort_by_cached_key(|pile| (width(pile), Reverse(pile.job.alone.bulk())));

        let lanes = |reach: &ReachId| &workload.reaches[*reach].lanes;
        let group = |reach: &ReachId| Group {
            reach: *reach,
            demand: Amounts::zero(workload.jobs[0].alone.len()),
            buckets: Vec::new(),
            neighbours: (0..reaches.len()).filter(|other| !lanes(reach).is_disjoint(lanes(&reaches[*other]))).collect(),
            crowds: Vec::new(),
        };
        let mut stock =
            Self { groups: reaches.iter().map(group).collect(), piles, buckets: Vec::new(), pods: Vec::new() };
        let mut crowds = OrderedMap::<_, Vec<_>>::default();
        for (id, pile) in stock.piles.iter().enumerate() {
            stock.groups[pile.group].demand.add(&pile.job.footprint.requests, pile.left.into());
            pile.job.cap.into_iter().for_each(|cap| crowds.entry((pile.group, cap)).or_default().push(id));
        }
        crowds.into_iter().for_each(|((group, (_, cap)), piles)| stock.groups[group].crowds.push((piles, cap)));
        stock.file();
        stock
    }

    fn file(&mut self) {
        let mut keys = OrderedSet::default();
        for coarseness in COARSENESS {
            keys.clear();
            let is_last = coarseness == COARSENESS[COARSENESS.len() - 1];
            let all_filed = self.piles.iter_mut().all(|pile| {
                let size = pile.job.alone.iter().map(|amount| (*amount as f32).to_bits() >> coarseness);
                pile.bucket = keys.insert_full((pile.group, size.collect::<SmallVec<[u32; 6]>>())).0;
                is_last || keys.len() <= BUCKETS_PER_GROUP * self.groups.len()
            });
            if all_filed {
                break;
            }
        }
        keys.iter().enumerate().for_each(|(bucket, (group, _))| self.groups[*group].buckets.push(bucket));
        self.buckets = vec![Vec::new(); keys.len()];
        self.piles.iter().enumerate().rev().for_each(|(id, pile)| self.buckets[pile.bucket].push(id));
        self.pods = self.buckets.iter().map(|bucket| bucket.iter().map(|pile| self.piles[*pile].left).sum()).collect();
        // Pods that need a node each go early, while there are many nodes to come.
        self.buckets.iter_mut().for_each(|bucket| bucket.sort_by_key(|pile| self.piles[*pile].job.cap.is_some()));
    }

    pub fn remove(&mut self, id: PileId, pods: u32) {
        let pile = &mut self.piles[id];
        pile.left -= pods;
        self.pods[pile.bucket] -= pods;
        self.groups[pile.group].demand.add(&pile.job.footprint.requests, -i64::from(pods));
        let bucket = &mut self.buckets[pile.bucket];
        if pile.left == 0
            && let Some(at) = bucket.iter().rposition(|other| *other == id)
        {
            bucket.remove(at);
        }
    }

    /// What a group and all that could share its nodes still ask for.
    pub fn shared_demand(&self, group: GroupId) -> Amounts {
        let mut demand = Amounts::zero(self.groups[group].demand.len());
        self.groups[group].neighbours.iter().for_each(|other| demand.add(&self.groups[*other].demand, 1));
        demand
    }

    /// The nodes that a crowd's pods need at the least.
    pub fn nodes_for(&self, (piles, cap): &(Vec<PileId>, u32)) -> f64 {
        f64::from(piles.iter().map(|pile| self.piles[*pile].left).sum::<u32>()) / f64::from(*cap)
    }
}
