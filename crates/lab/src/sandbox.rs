//! A private folder and a process group that both disappear with this process, however it ends.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::process::Process;

/// Leads the group. Its input closes when this process dies, and it then kills the group, itself included.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// Stays outside the group. Its input closes when the watchdog dies. It removes the folder twice, because a dying
/// server can still finish a write.
const SWEEPER: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#;

pub(crate) struct Sandbox {
    watchdog: Child,
    sweeper: Child,
    directory: TempDir,
}

impl Sandbox {
    pub(crate) fn create() -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("tenon-lab-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create the lab's folder; set TMPDIR to a writable folder")?;
        let (sweeper_input, watchdog_output) = std::io::pipe()?;
        let sweeper = shell(SWEEPER).arg(directory.path()).stdin(sweeper_input).spawn();
        let sweeper = sweeper.context("cannot run /bin/sh")?;
        let watchdog = shell(WATCHDOG).stdin(Stdio::piped()).stdout(watchdog_output).spawn();
        Ok(Self { watchdog: watchdog.context("cannot run /bin/sh")?, sweeper, directory })
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        command.process_group(Pid::from_child(&self.watchdog).as_raw_pid());
        Process::spawn(name, command, self.path().join(format!("{name}.log")))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A group's id cannot be reused before its leader is reaped, so these signals reach only our processes.
        for leader in [&mut self.sweeper, &mut self.watchdog] {
            let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
            let _ = leader.wait();
        }
    }
}

/// A script in a process group of its own, out of reach of the terminal's Ctrl-C.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "tenon-lab"]);
    command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    command
}
