//! `tenon snapshot`: a cluster's scheduling state as one file.

mod format;

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tempfile::NamedTempFile;

pub use self::format::Mark;
use crate::{
    cluster::ClusterArgs,
    failure::bad_input,
    terminal::{count, say},
};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(Args { output, cluster }: Args) -> Result<()> {
    let Some(path) = output.filter(|path| path != Path::new("-")) else {
        return write(&cluster, io::stdout().lock()).map(drop);
    };
    if ["json", "yaml"].iter().any(|format| path == Path::new(format)) {
        return Err(bad_input("-o names a file, such as cluster.json; a snapshot is always JSON"));
    }
    let objects = save(&cluster, &path)?;
    say("note", format!("wrote {} to {}", count(objects, "object"), path.display()));
    Ok(())
}

/// An earlier file is replaced only once the new one is whole.
fn save(cluster: &ClusterArgs, path: &Path) -> Result<usize> {
    let refused = |error: io::Error| bad_input(format!("-o {}: cannot write there: {}", path.display(), error.kind()));
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        // A pipe or a device must be written to, not replaced.
        return write(cluster, File::create(path).map_err(refused)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(refused)?;
    let draft = NamedTempFile::new_in(target.parent().unwrap_or(&target)).map_err(refused)?;
    let not_saved = || format!("{} was not written", path.display());
    let objects = write(cluster, draft.as_file()).map_err(|error| error.context(not_saved()))?;
    draft.as_file().sync_all().with_context(not_saved)?;
    draft.persist(target).with_context(not_saved)?;
    Ok(objects)
}

/// Returns the number of objects. Nothing is written until the cluster has answered.
fn write(cluster: &ClusterArgs, out: impl Write) -> Result<usize> {
    let (mut out, mut objects) = (BufWriter::new(out), 0);
    let mut taken_at = Some(Timestamp::now());
    let mut start = |out: &mut dyn Write| taken_at.take().map_or(Ok(()), |time| format::write_start(out, time));
    cluster.read(|object| {
        start(&mut out)?;
        objects += 1;
        Ok(format::write_object(&mut out, &object)?)
    })?;
    start(&mut out)?;
    format::write_end(&mut out)?;
    out.flush()?;
    Ok(objects)
}
