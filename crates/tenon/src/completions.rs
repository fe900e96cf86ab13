//! `tenon completions`.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that the script is for
    shell: Shell,
}

/// `cli` has the providers' flags, so the script does too.
pub fn run(args: Args, mut cli: Command) -> Result<()> {
    // A program built with other providers has a name of its own.
    let program = cli.get_bin_name().unwrap_or(cli.get_name()).to_owned();
    // The generators panic if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, program, &mut script);
    Ok(terminal::print(|out| out.write_all(&script))?)
}
