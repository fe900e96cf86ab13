//! `tenon plan`: the planner on files or on a cluster.

mod json;
mod table;

use crate::{input::InputArgs, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let plan = tenon_planner::plan(&args.input.load()?.into_snapshot());
    Ok(terminal::print(|out| match args.output {
        Format::Table => table::write(&plan, out),
        Format::Json => json::write(&plan, out),
    })?)
}
