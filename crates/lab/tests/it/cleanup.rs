//! Runs a lab in a second copy of this test program, and ends that copy in each way that a program can end.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tenon_lab::{Lab, Options};

/// Set in the copy that runs the lab.
const IS_OWNER: &str = "TENON_LAB_TEST_OWNER";
const STARTED: &str = "the lab has started";

#[tokio::test]
async fn nothing_outlives_the_owner() -> Result<()> {
    if std::env::var_os(IS_OWNER).is_some() {
        let _lab = Lab::start(Options::default()).await?;
        println!("{STARTED}");
        std::io::stdin().read_line(&mut String::new())?;
        panic!("told to panic");
    }
    for signal in [Some(Signal::KILL), Some(Signal::INT), None] {
        let temporary = tempfile::tempdir()?;
        let mut owner = start_owner(temporary.path())?;
        let children = running(|_, parent| parent == owner.id())?;
        ensure!(children.len() >= 4, "expected the servers, found {children:?}");
        ensure!(temporary.path().read_dir()?.count() == 1, "expected the lab's folder");

        if let Some(signal) = signal {
            kill_process(Pid::from_child(&owner), signal)?;
        }
        // Waiting closes the owner's input, which makes it panic if it is still alive.
        ensure!(!owner.wait()?.success());

        let deadline = Instant::now() + Duration::from_secs(60);
        while let left @ [_, ..] = &running(|id, _| children.contains(&id))?[..] {
            ensure!(Instant::now() < deadline, "{left:?} outlived {signal:?}");
            std::thread::sleep(Duration::from_millis(100));
        }
        ensure!(temporary.path().read_dir()?.count() == 0, "files outlived {signal:?}");
    }
    Ok(())
}

fn start_owner(temporary: &Path) -> Result<Child> {
    let mut owner = Command::new(std::env::current_exe()?)
        .args(["--exact", "cleanup::nothing_outlives_the_owner", "--nocapture"])
        .env(IS_OWNER, "true")
        .env("TMPDIR", temporary)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let output = BufReader::new(owner.stdout.as_mut().context("no output")?);
    if output.lines().map_while(Result::ok).any(|line| line.ends_with(STARTED)) {
        return Ok(owner);
    }
    anyhow::bail!("the lab did not start: {}", String::from_utf8_lossy(&owner.wait_with_output()?.stderr))
}

/// The processes, zombies aside, whose id and parent's id are wanted.
fn running(wanted: impl Fn(u32, u32) -> bool) -> Result<Vec<u32>> {
    let table = process_table()?;
    let matching = table.iter().filter_map(|line| {
        let mut fields = line.split_whitespace();
        let (id, state, parent) = (fields.next()?.parse().ok()?, fields.next()?, fields.next()?.parse().ok()?);
        (!state.starts_with('Z') && wanted(id, parent)).then_some(id)
    });
    Ok(matching.collect())
}

/// A line of id, state and parent's id for each process. Small Linux images have no `ps`.
#[cfg(target_os = "linux")]
fn process_table() -> Result<Vec<String>> {
    let line = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        Some(format!("{} {}", entry.file_name().display(), stat.rsplit_once(')')?.1))
    };
    Ok(std::fs::read_dir("/proc")?.flatten().filter_map(line).collect())
}

#[cfg(not(target_os = "linux"))]
fn process_table() -> Result<Vec<String>> {
    let output = Command::new("ps").args(["-A", "-o", "pid=", "-o", "stat=", "-o", "ppid="]).output()?;
    Ok(String::from_utf8(output.stdout)?.lines().map(str::to_owned).collect())
}
