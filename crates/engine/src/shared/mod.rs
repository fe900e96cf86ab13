//! The records that several controllers use. Each keeps its fields private, and changes only through its methods.
//!
//! Like a controller's own state, they are lost in a restart, which costs time or money but never safety.

pub mod assignments;
pub mod backlog;
pub mod batch;
pub mod buffers;
pub mod catalogs;
pub mod crd_guard;
pub mod devices;
pub mod evictions;
pub mod gangs;
pub mod holds;
pub mod interrupted;
pub mod launch_failures;
pub mod new_claims;
pub mod node_counts;
pub mod refusals;
pub mod registrations;
pub mod settling;
pub mod spot_losses;
pub mod taint_patches;
pub mod trends;

pub struct Shared {
    pub node_counts: node_counts::NodeCounts,
    pub assignments: assignments::Assignments,
    pub backlog: backlog::Backlog,
    pub batch: batch::Batch,
    pub buffers: buffers::Buffers,
    pub catalogs: catalogs::ClassCatalogs,
    pub crd_guard: crd_guard::CrdGuard,
    pub devices: devices::PoolDevices,
    pub evictions: evictions::RecentEvictions,
    pub gangs: gangs::Gangs,
    pub holds: holds::Holds,
    pub interrupted: interrupted::Interrupted,
    pub launch_failures: launch_failures::LaunchFailures,
    pub new_claims: new_claims::NewClaims,
    pub refusals: refusals::RefusedPods,
    pub registrations: registrations::Registrations,
    pub settling: settling::Settling,
    pub spot_losses: spot_losses::SpotLosses,
    pub taint_patches: taint_patches::TaintPatches,
    pub trends: trends::Trends,
}

impl Shared {
    /// `seed` decides the names of new claims.
    pub fn new(seed: u64) -> Self {
        Self {
            node_counts: Default::default(),
            assignments: Default::default(),
            backlog: Default::default(),
            batch: Default::default(),
            buffers: Default::default(),
            catalogs: Default::default(),
            crd_guard: Default::default(),
            devices: Default::default(),
            evictions: Default::default(),
            gangs: Default::default(),
            holds: Default::default(),
            interrupted: Default::default(),
            launch_failures: Default::default(),
            new_claims: new_claims::NewClaims::new(seed),
            refusals: Default::default(),
            registrations: Default::default(),
            settling: Default::default(),
            spot_losses: Default::default(),
            taint_patches: Default::default(),
            trends: Default::default(),
        }
    }
}
