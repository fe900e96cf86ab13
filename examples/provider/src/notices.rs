//! The source of interruptions: a folder with a file for each server that Acme recalls.

use std::{fs, io, path::PathBuf, sync::Mutex, time::Duration};

use tenon::provider::{Error, Interruption, Response};

const POLL: Duration = Duration::from_secs(1);

pub struct Notices {
    folder: PathBuf,
    delivered: Mutex<Vec<PathBuf>>,
}

impl Notices {
    pub fn new(folder: &str) -> Self {
        Self { folder: folder.into(), delivered: Mutex::default() }
    }

    pub async fn next(&self) -> Result<Vec<Interruption>, Error> {
        tokio::time::sleep(POLL).await;
        self.exchange().map_err(|error| Error::Other(format!("--acme-notices {}: {error}", self.folder.display())))
    }

    /// A notice stays until Tenon asks again, so a crash loses none.
    fn exchange(&self) -> io::Result<Vec<Interruption>> {
        let mut delivered = self.delivered.lock().expect("nothing panics under this lock");
        delivered.drain(..).try_for_each(fs::remove_file)?;
        let files = fs::read_dir(&self.folder)?.collect::<io::Result<Vec<_>>>()?;
        delivered.extend(files.iter().map(fs::DirEntry::path));
        let recall = |file: &fs::DirEntry| Interruption {
            instance: file.file_name().to_string_lossy().into(),
            reason: "ServerRecalled",
            message: "Acme wants this server back".into(),
            response: Response::Drain,
            ..Interruption::default()
        };
        Ok(files.iter().map(recall).collect())
    }
}
