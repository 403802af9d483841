//! Reads files within a size limit, and remembers each so that edits can be noticed.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Encoding, Finding, LoadError, Source};

const MAX_BYTES: u64 = 16 << 20;

/// Every file that was asked for. An error finishes the sentence "the file …".
#[derive(Debug, Clone, Default)]
pub struct Files(pub(super) IndexMap<PathBuf, Result<Arc<Source>, String>>);

impl Files {
    /// Reads a file that the user named, which may be a pipe.
    pub fn read(&mut self, path: &Path) -> Result<Arc<Source>, String> {
        self.0.entry(path.to_owned()).or_insert_with(|| read_source(path)).clone()
    }

    /// Reads a file that another file named. A pipe or a device could block for ever.
    pub fn read_regular(&mut self, path: &Path) -> Result<Arc<Source>, String> {
        self.0.entry(path.to_owned()).or_insert_with(|| read_regular(path)).clone()
    }
}

pub fn read_regular(path: &Path) -> Result<Arc<Source>, String> {
    match path.metadata() {
        Ok(found) if !found.is_file() && !found.is_dir() => Err("is not a regular file".into()),
        _ => read_source(path),
    }
}

fn read_source(path: &Path) -> Result<Arc<Source>, String> {
    read_text(path).map(|(text, _)| Source::new(path, text))
}

pub fn read_text(path: &Path) -> Result<(String, Encoding), String> {
    if path.is_dir() {
        return Err("is a folder, not a file".into());
    }
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(
        |error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename => "does not exist".to_owned(),
            _ => format!("cannot be read: {error}"),
        },
    )?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    Encoding::decode(&bytes).map_err(|error| error.to_string())
}

pub fn unreadable(path: &Path, why: &str) -> LoadError {
    Finding::error("unreadable", format!("{} {why}", path.display())).into()
}
