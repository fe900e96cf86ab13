//! `tenon release`: clears holds, nominations and the taints of moves after a crash, since Karpenter would not.

use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};
use kube::Client;
use tenon_controller::{live_leader, release};
use tenon_inventory::Kind;

use crate::{run::LeaseName, terminal::say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lease: LeaseName,
    /// Go ahead without checking that no Tenon is leading
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = tenon_controller::connect().await?;
        if !args.force {
            let advice = "cannot tell whether Tenon is running; if it is not, pass --force";
            if let Some(leader) = live_leader(&client, &args.lease.leader_election_name).await.context(advice)? {
                bail!("Tenon is running: {leader}. Stop it, which also releases everything, or pass --force");
            }
        }
        release_all(&client).await
    })
}

async fn release_all(client: &Client) -> Result<()> {
    let (mut counts, mut failures) = ([0, 0], 0);
    let kinds = [(Kind::Node, "Lifted the hold on"), (Kind::Pod, "Cleared the nomination of")];
    for ((kind, action), count) in kinds.into_iter().zip(&mut counts) {
        let report = |outcome| match outcome {
            Ok(target) => {
                *count += 1;
                // A closed pipe must not leave the rest held.
                let _unsaid = writeln!(io::stdout(), "{action} {target}");
            }
            Err(problem) => {
                failures += 1;
                say("error", problem);
            }
        };
        release(client, kind, report).await.with_context(|| format!("cannot list each {}", kind.as_str()))?;
    }
    ensure!(failures == 0, "some objects were not released; mend the errors above and run `tenon release` again");
    match counts {
        [0, 0] => writeln!(io::stdout(), "Nothing to release.")?,
        [nodes, pods] => writeln!(io::stdout(), "Holds lifted: {nodes}. Nominations cleared: {pods}.")?,
    }
    Ok(())
}
