//! `tenon crds`.

use anyhow::Result;
use clap::ValueEnum;

use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Also print this provider's NodeClass
    #[arg(long, value_name = "NAME")]
    provider: Option<Provider>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Provider {
    Kwok,
    ClusterApi,
}

pub fn run(args: Args) -> Result<()> {
    let definitions = match args.provider {
        None => tenon_api::core_crds(),
        Some(Provider::Kwok) => tenon_api::crds(),
        Some(Provider::ClusterApi) => tenon_api::cluster_api_crds(),
    };
    let documents = definitions.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
    Ok(terminal::print(|out| documents.iter().try_for_each(|document| write!(out, "---\n{document}")))?)
}
