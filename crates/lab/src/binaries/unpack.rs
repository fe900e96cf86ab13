//! Takes programs out of the two conda package formats.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use bzip2::read::MultiBzDecoder;
use ruzstd::decoding::StreamingDecoder;
use zip::ZipArchive;

use super::Package;

/// Writes the package's programs, and nothing else, into `folder`.
pub(super) fn programs(package: &Package, archive: File, folder: &Path) -> Result<()> {
    let Some(stem) = package.file.strip_suffix(".conda") else {
        return from_tar(package, MultiBzDecoder::new(archive), folder);
    };
    let mut zip = ZipArchive::new(BufReader::new(archive))?;
    let payload = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
    from_tar(package, StreamingDecoder::new(payload)?, folder)
}

fn from_tar(package: &Package, tar: impl Read, folder: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(tar);
    let mut entries = archive.entries()?;
    let mut missing = package.programs.to_vec();
    while let Some(first_missing) = missing.first() {
        let mut entry = entries.next().with_context(|| format!("it has no bin/{first_missing}"))??;
        let path = entry.path()?;
        if let Some(index) = missing.iter().position(|program| path == Path::new("bin").join(program)) {
            let target = folder.join(missing.remove(index));
            let mut program = File::options().write(true).create_new(true).mode(0o755).open(target)?;
            io::copy(&mut entry, &mut program)?;
            program.sync_all()?;
        }
    }
    Ok(())
}
