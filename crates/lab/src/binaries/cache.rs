//! Installs packages into a folder that is either complete or absent.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::{Package, unpack};

/// Rides out a dropped connection, and still fails in seconds on a machine that is offline.
const DOWNLOAD_ATTEMPTS: usize = 3;

/// Makes sure that `folder` holds the programs of `packages`, reading any that are needed with `open`.
pub(super) fn install<R: Read>(
    folder: &Path,
    packages: &[Package],
    open: impl Fn(&Package) -> Result<R>,
) -> Result<()> {
    let programs = packages.iter().flat_map(|package| package.programs);
    let is_complete = || programs.clone().all(|program| folder.join(program).is_file());
    if is_complete() {
        return Ok(());
    }
    let _lock = lock(folder).with_context(|| format!("cannot write beside {}", folder.display()))?;
    if is_complete() {
        return Ok(());
    }

    let staging = folder.with_added_extension("partial");
    remove_if_present(&staging)?;
    fs::create_dir(&staging)?;
    for package in packages {
        let download = || verified_copy(package, open(package)?, &staging);
        let archive = (1..DOWNLOAD_ATTEMPTS).find_map(|_| download().ok()).map_or_else(download, Ok)?;
        unpack::programs(package, archive, &staging).with_context(|| format!("cannot unpack {}", package.file))?;
    }
    remove_if_present(folder)?;
    Ok(fs::rename(staging, folder)?)
}

/// Keeps other processes out until the file is closed, which a crash does too.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder.parent().unwrap_or(folder))?;
    let file = File::create(folder.with_added_extension("lock"))?;
    if file.try_lock().is_err() {
        eprintln!("Waiting for another lab to finish downloading");
        file.lock()?;
    }
    Ok(file)
}

/// Copies a package into a nameless file, so that nothing reads it before its hash is known to be right.
fn verified_copy(package: &Package, source: impl Read, folder: &Path) -> Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    let copied = io::copy(&mut source.take(package.bytes), &mut file);
    copied.with_context(|| format!("cannot download {}", package.file))?;
    file.rewind()?;
    let found = sha256(&file)?;
    ensure!(found == package.sha256, "{} has SHA-256 {found}, not {}", package.file, package.sha256);
    file.rewind()?;
    Ok(file)
}

fn sha256(mut source: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = source.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn remove_if_present(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use bzip2::write::BzEncoder;

    use super::*;

    /// Runs `test` with an absent folder, a package that pins one of its two programs, and the package's bytes.
    fn with_package(test: impl FnOnce(&Path, &[Package], &[u8])) {
        let mut tar = tar::Builder::new(BzEncoder::new(Vec::new(), bzip2::Compression::fast()));
        for path in ["bin/unwanted", "bin/server"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(path.len() as u64);
            tar.append_data(&mut header, path, path.as_bytes()).unwrap();
        }
        let archive = tar.into_inner().unwrap().finish().unwrap();
        let (sha256, bytes) = (&sha256(&archive[..]).unwrap(), archive.len() as u64);
        let packages = [Package { file: "server.tar.bz2", sha256, bytes, programs: &["server"] }];
        let (cache, folder) = (tempfile::tempdir().unwrap(), "tenon/server-1.0");
        let folder = cache.path().join(folder);

        test(&folder, &packages, &archive);

        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(folder.join("server")).unwrap(), "bin/server");
    }

    #[test]
    fn concurrent_installs_download_once() {
        with_package(|folder, packages, archive| {
            let downloads = AtomicUsize::new(0);
            let open = |_: &Package| {
                downloads.fetch_add(1, SeqCst);
                Ok(archive)
            };
            std::thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| install(folder, packages, open).unwrap());
                }
            });
            assert_eq!(downloads.into_inner(), 1);
        });
    }

    #[test]
    fn a_wrong_hash_installs_nothing_and_the_next_run_recovers() {
        with_package(|folder, packages, archive| {
            let error = install(folder, packages, |_| Ok(&b"<html>Sign in</html>"[..])).unwrap_err();
            assert!(error.to_string().contains("server.tar.bz2 has SHA-256"), "{error}");
            assert!(!folder.exists());
            fs::write(folder.with_added_extension("partial").join("server"), "left by a crash").unwrap();
            install(folder, packages, |_| Ok(archive)).unwrap();
        });
    }

    #[test]
    fn a_download_that_is_cut_short_is_tried_again() {
        with_package(|folder, packages, archive| {
            let downloads = AtomicUsize::new(0);
            let open = |_: &Package| Ok(if downloads.fetch_add(1, SeqCst) == 0 { &archive[..10] } else { archive });
            install(folder, packages, open).unwrap();
        });
    }

    #[test]
    fn a_deleted_program_is_installed_again() {
        with_package(|folder, packages, archive| {
            install(folder, packages, |_| Ok(archive)).unwrap();
            fs::remove_file(folder.join("server")).unwrap();
            install(folder, packages, |_| Ok(archive)).unwrap();
        });
    }
}
