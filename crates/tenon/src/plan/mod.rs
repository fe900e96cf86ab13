//! `tenon plan`: the planner on files or on a cluster.

mod evictions;
mod html;
mod json;
mod moves;
mod outlook;
mod table;

pub use self::outlook::Outlook;
use crate::{input::InputArgs, providers::Providers, terminal};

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
    Html,
}

pub fn run(args: Args, providers: &Providers) -> anyhow::Result<()> {
    let (snapshot, disruption_input, evictions) = args.input.load(providers)?.into_views();
    let outlook = Outlook::of(&snapshot, &disruption_input);
    Ok(terminal::print(|out| match args.output {
        Format::Table => table::write(&outlook, out).and_then(|()| evictions::write(&evictions, out)),
        Format::Json => json::write(&outlook, &evictions, out),
        Format::Html => html::write(&outlook, &evictions, out),
    })?)
}
