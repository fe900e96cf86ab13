//! Finding files and turning them into text.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, limits};

const STANDARD_INPUT: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The path itself, or the manifests anywhere below it in order of name.
pub fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if path == STANDARD_INPUT || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let file = entry.map_err(|error| Error::in_file(name(path), error))?.into_path();
        let extension = file.extension().unwrap_or_default();
        if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) && !file.is_dir() {
            files.push(file);
        }
    }
    if files.is_empty() {
        return Err(Error::in_file(name(path), "the directory holds no .yaml, .yml or .json file"));
    }
    Ok(files)
}

pub fn name(path: &Path) -> String {
    if path == STANDARD_INPUT { "standard input".into() } else { path.display().to_string() }
}

pub fn text(path: &Path) -> Result<String, Error> {
    let text = if path == STANDARD_INPUT {
        decode(io::stdin().lock(), 0)
    } else {
        File::open(path).and_then(|file| decode(&file, file.metadata()?.len()))
    };
    text.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Error::in_file(name(path), "it is not UTF-8 text; save it as UTF-8"),
        _ => Error::in_file(name(path), format!("cannot read it: {error}")),
    })
}

fn decode(bytes: impl Read, expected_length: u64) -> io::Result<String> {
    let check = |length| match length {
        ..=limits::FILE_BYTES => Ok(()),
        _ => Err(io::Error::other(format!("a file may hold at most {} GiB; split it", limits::FILE_BYTES >> 30))),
    };
    check(expected_length)?;
    let mut text = String::new();
    text.try_reserve(expected_length as usize)?;
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    check(decoded.take(limits::FILE_BYTES + 1).read_to_string(&mut text)? as u64)?;
    Ok(text)
}
