//! The entries that a person has allowed despite the screen, kept in the state folder.
//!
//! Each is one file, named by the entry's digest, so trust lapses when the entry changes.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::config::Launch;
use crate::os::files;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    server: String,
    trusted_at: jiff::Timestamp,
}

/// SHA-256 of everything that decides what an entry runs, after variable expansion.
pub fn digest(launch: &Launch) -> String {
    let Launch { program, args, env, inherit_env, cwd } = launch;
    let folder = cwd.as_ref().map(|folder| folder.to_string_lossy());
    hex::encode(Sha256::digest(json!([program, args, env, inherit_env, folder]).to_string()))
}

/// A record that is damaged, or from a newer gateway, grants nothing.
pub fn is_trusted(launch: &Launch, state_dir: &Path) -> bool {
    let record = fs::read(path(launch, state_dir)).ok();
    let record = record.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    record.is_some_and(|record| record.version == VERSION)
}

pub fn grant(launch: &Launch, server: &str, state_dir: &Path) -> io::Result<()> {
    let record =
        Record { version: VERSION, server: server.to_owned(), trusted_at: jiff::Timestamp::now() };
    let record = serde_json::to_vec_pretty(&record)?;
    // Behind `gateway wrap` the host applies the variables and the folder, and we see the command.
    let wrapped =
        Launch { env: Default::default(), inherit_env: true, cwd: None, ..launch.clone() };
    files::write_private(&path(&wrapped, state_dir), &record)?;
    files::write_private(&path(launch, state_dir), &record)
}

fn path(launch: &Launch, state_dir: &Path) -> PathBuf {
    state_dir.join("trusted").join(format!("{}.json", digest(launch)))
}
