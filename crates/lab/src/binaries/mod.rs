//! Finds the servers and kubectl.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

const PROGRAMS: [&str; 5] = ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"];

/// The folder that holds every program.
pub(crate) fn locate() -> Result<PathBuf> {
    let folder = std::env::var_os("KUBEBUILDER_ASSETS");
    let folder = folder.with_context(|| format!("set KUBEBUILDER_ASSETS to a folder with {}", PROGRAMS.join(", ")))?;
    let folder = std::path::absolute(folder)?;
    for program in PROGRAMS {
        ensure!(folder.join(program).is_file(), "KUBEBUILDER_ASSETS: {} is missing", folder.join(program).display());
    }
    Ok(folder)
}
