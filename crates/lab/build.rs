//! Looks up the address of the conda-forge channel. Doing it here keeps the conda library out of the program.

use rattler_conda_types::{Channel, ChannelConfig, Subdir};

fn main() {
    let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir("/".into()));
    println!("cargo::rustc-env=PACKAGES_URL={}", channel.platform_url(Subdir::Linux64));
    println!("cargo::rerun-if-changed=build.rs");
}
