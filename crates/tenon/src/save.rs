//! Writing a file so that an earlier one is replaced only once the new one is whole.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::failure::bad_input;

/// `flag` is what named the path.
pub fn whole<T>(flag: &str, path: &Path, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let refused =
        |error: io::Error| bad_input(format!("{flag} {}: cannot write there: {}", path.display(), error.kind()));
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        // A pipe or a device must be written to, not replaced.
        return write(&File::create(path).map_err(refused)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(refused)?;
    let draft = NamedTempFile::new_in(target.parent().unwrap_or(&target)).map_err(refused)?;
    let not_saved = || format!("{} was not written", path.display());
    let outcome = write(draft.as_file()).map_err(|error| error.context(not_saved()))?;
    draft.as_file().sync_all().with_context(not_saved)?;
    draft.persist(target).with_context(not_saved)?;
    Ok(outcome)
}
