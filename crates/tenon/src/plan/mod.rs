//! `tenon plan`: the planner on files.

use crate::{failure::bad_input, settings::SettingsArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    Err(bad_input("name the files to plan with -f"))
}
