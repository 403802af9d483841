//! Tells that a file is unchanged without reading it.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// What a write, a rename or a new target of a link changes about a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and the time of its last change, which a copy that keeps times does not keep.
    #[cfg(unix)]
    inode: (u64, i64, i64),
    pub is_file: bool,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        Some(Self {
            length: found.len(),
            modified: found.modified().ok(),
            #[cfg(unix)]
            inode: {
                use std::os::unix::fs::MetadataExt;
                (found.ino(), found.ctime(), found.ctime_nsec())
            },
            is_file: found.is_file(),
        })
    }

    /// For how long after one write another may leave the same stamp. Some file systems keep
    /// times only to two seconds, and the others to a tick of the clock.
    pub fn resolution(self) -> Duration {
        let time = self.modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        match time {
            Some(time) if time.subsec_nanos() > 0 => Duration::from_millis(30),
            _ => Duration::from_secs(2),
        }
    }
}

/// The stamps of files whose text is known.
pub struct Stamps(pub(super) Vec<(PathBuf, Option<Stamp>)>);

impl Stamps {
    /// Whether no file has changed. It makes one system call for each.
    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

/// The file system that holds `path`, or would hold it, where the system says so.
pub(super) fn device(path: &Path) -> Option<u64> {
    let real = path.ancestors().find_map(|path| path.canonicalize().ok())?;
    // In a container's overlay, only the folders agree on their device.
    device_of(&real.ancestors().find(|path| path.is_dir())?.metadata().ok()?)
}

#[cfg(unix)]
fn device_of(found: &Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::dev(found))
}

#[cfg(not(unix))]
fn device_of(_: &Metadata) -> Option<u64> {
    None
}
