//! Private files and folders, and replacing a file in one step.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;

use super::{random, system};

/// Creates a folder and its missing parents. Folders that exist keep their permissions.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    system::restrict_folder(&mut builder);
    builder.recursive(true).create(path)
}

/// The user's own folder for files that can be made again.
pub fn cache_dir() -> io::Result<PathBuf> {
    let folders = etcetera::base_strategy::choose_native_strategy();
    folders.map(|it| it.cache_dir()).map_err(|error| io::Error::new(io::ErrorKind::NotFound, error))
}

/// Options under which a newly created file is private. The caller adds the access modes.
pub fn private_options() -> OpenOptions {
    let mut options = File::options();
    system::restrict_file(&mut options);
    options
}

/// Replaces a file in one step, so that a reader sees the old contents or the new, never a part.
pub fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        create_private_dir(folder)?;
    }
    replace(path, contents, private_options())
}

/// Like [`write_private`], for a file that is meant to be shared.
pub fn write_shared(path: &Path, contents: &[u8]) -> io::Result<()> {
    replace(path, contents, File::options())
}

fn replace(path: &Path, contents: &[u8], mut options: OpenOptions) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.tmp", random::token()));
    let written = options.write(true).create_new(true).open(&draft).and_then(|mut file| {
        file.write_all(contents)?;
        file.sync_data()?;
        rename_when_free(&draft, path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}

/// On Windows, even a moment's reading by another gateway or a virus scanner makes a rename fail.
fn rename_when_free(from: &Path, to: &Path) -> io::Result<()> {
    for _ in 0..50 {
        match fs::rename(from, to) {
            Err(error) if may_be_held_open(&error) => std::thread::sleep(Duration::from_millis(20)),
            done => return done,
        }
    }
    fs::rename(from, to)
}

/// Whether a write may have failed only because another program has the file open.
pub fn may_be_held_open(error: &io::Error) -> bool {
    // Replacing an open file gives ERROR_ACCESS_DENIED. The others are for sharing and for locks.
    cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32 | 33))
}

/// What tells one file from another that took its name, where the system has that.
pub fn identity(metadata: &fs::Metadata) -> Option<(u64, u64)> {
    system::file_identity(metadata)
}

/// Names the other process that has locked this byte of a file for writing, where the system tells.
pub fn lock_holder(path: &Path, byte: u8) -> Option<String> {
    system::lock_holder(path, byte)
}

/// The bytes that are free on the disk that holds `path`, or will hold it. `None` if it does not say.
pub fn free_space(path: &Path) -> Option<u64> {
    let disk = path.ancestors().find_map(|folder| fs4::statvfs(folder).ok())?;
    (disk.total_space() > 0).then(|| disk.available_space())
}

/// Empty if the path ends in no name, or in one that is not Unicode.
pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
