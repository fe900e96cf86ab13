//! The process itself.

use std::{
    fs,
    time::{Duration, Instant, SystemTime},
};

use super::{DURATIONS, Metrics, Page, declare};

/// The commit that this binary was built from, if the build was told.
pub const COMMIT: &str = match option_env!("TENON_COMMIT") {
    Some(commit) => commit,
    None => "unknown",
};
/// Linux reports CPU time in these on every architecture that Tenon is built for.
const TICKS_PER_SECOND: f64 = 100.0;

declare! { "The process";
    /// Always 1. The commit is the value of `TENON_COMMIT` at build time, or `unknown`
    BUILD: Stable Gauge "karpenter_build_info" ["version", "goarch", "commit"];
    /// 1 on the leader, 0 on a standby
    LEADING: Stable Gauge "leader_election_master_status" ["name"];
    /// 1 while every kind of object is listed and watched
    SYNCED: Stable Gauge "karpenter_cluster_state_synced" [];
    /// How long some list has been unfinished, or some watch interrupted
    UNSYNCED: Stable Gauge "karpenter_cluster_state_unsynced_time_seconds" [];
    /// Runs of the planner: plans (`provisioner`) and searches for moves (`disruption`)
    RUNS: Stable Counter "controller_runtime_reconcile_total" ["controller", "result"];
    /// Those that failed
    FAILURES: Stable Counter "controller_runtime_reconcile_errors_total" ["controller"];
    /// Time that each took
    RUN_TIME: Stable Histogram(DURATIONS) "controller_runtime_reconcile_time_seconds" ["controller"];
    /// When the process started, in Unix time
    STARTED: Stable Gauge "process_start_time_seconds" [];
    /// User and system CPU time. Linux only, like the four below
    CPU: Stable Counter "process_cpu_seconds_total" [];
    /// Resident memory
    RESIDENT: Stable Gauge "process_resident_memory_bytes" [];
    /// Virtual memory
    VIRTUAL: Stable Gauge "process_virtual_memory_bytes" [];
    /// Open file descriptors
    OPEN: Stable Gauge "process_open_fds" [];
    /// The limit on those
    MOST_OPEN: Stable Gauge "process_max_fds" [];
}

impl Metrics {
    pub fn planner_ran(&self, controller: &str, took: Duration, has_failed: bool) {
        self.add(&RUNS, [controller, if has_failed { "error" } else { "success" }], 1.0);
        self.add(&FAILURES, [controller], u8::from(has_failed).into());
        self.observe(&RUN_TIME, [controller], took.as_secs_f64());
    }
}

pub fn write(page: &mut Page, metrics: &Metrics, unsynced_since: Option<Instant>) {
    page.write(&BUILD, [env!("CARGO_PKG_VERSION"), architecture(), COMMIT], 1.0);
    page.write(&LEADING, [&metrics.lease_name], u8::from(metrics.is_leading()).into());
    page.write(&SYNCED, [], u8::from(unsynced_since.is_none()).into());
    page.write(&UNSYNCED, [], unsynced_since.map_or(0.0, |since| since.elapsed().as_secs_f64()));
    let [stat, status, limits] =
        ["stat", "status", "limits"].map(|name| fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default());
    // The command's name, which may hold spaces, ends at the last parenthesis.
    let ticks = |index| stat.rsplit(')').next()?.split_whitespace().nth(index)?.parse::<f64>().ok();
    let figures = [
        (STARTED, metrics.start_time.duration_since(SystemTime::UNIX_EPOCH).ok().map(|time| time.as_secs_f64())),
        (CPU, ticks(11).zip(ticks(12)).map(|(user, system)| (user + system) / TICKS_PER_SECOND)),
        (RESIDENT, number_after(&status, "VmRSS:").map(|kibibytes| kibibytes * 1024.0)),
        (VIRTUAL, number_after(&status, "VmSize:").map(|kibibytes| kibibytes * 1024.0)),
        (OPEN, fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as f64)),
        (MOST_OPEN, number_after(&limits, "Max open files")),
    ];
    for (metric, value) in figures {
        value.inspect(|value| page.write(&metric, [], *value));
    }
}

fn number_after(text: &str, heading: &str) -> Option<f64> {
    text.split_once(heading)?.1.split_whitespace().next()?.parse().ok()
}

/// In Kubernetes' spelling.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}
