//! Reads a package from the channel, showing progress.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::Package;

const CHANNEL_URL: &str = "https://conda.anaconda.org/conda-forge/linux-64";
/// A mirror may fetch the whole package before it answers; a slow link is fine as long as bytes keep coming.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

pub(super) fn open(package: &Package) -> Result<impl Read + use<>> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, which a public, hash-checked file can spare")]
    let cryptography = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(cryptography)
        .build();
    let config = Agent::config_builder().tls_config(tls);
    let agent =
        config.timeout_connect(Some(LONGEST_SILENCE)).timeout_per_read(Some(LONGEST_SILENCE)).build().new_agent();

    eprintln!("Downloading {} ({} MB) from conda-forge", package.file, package.bytes / 1_000_000);
    let url = format!("{CHANNEL_URL}/{}", package.file);
    let response = agent.get(&url).call().with_context(|| format!("cannot fetch {url}"))?;
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let bar = ProgressBar::new(package.bytes).with_style(style).with_finish(ProgressFinish::AndClear);
    Ok(bar.wrap_read(response.into_body().into_reader()))
}
