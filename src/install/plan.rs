//! What an install is asked to do, and the changes that it would make.

use std::path::PathBuf;

use super::{Cap, Change};

pub struct Options {
    /// The absolute path by which hosts start the gateway.
    pub binary: String,
    pub state_dir: PathBuf,
    pub merge: bool,
    /// Also wrap the remote entries that may depend on the host's login.
    pub remote: bool,
    pub lazy: bool,
    /// Confine the servers whose pack says what they need.
    pub sandbox: bool,
    pub cap: Cap,
}

impl Options {
    /// Those of an install with no flags.
    pub fn plain(binary: String, state_dir: PathBuf) -> Self {
        Self {
            binary,
            state_dir,
            merge: false,
            remote: false,
            lazy: false,
            sandbox: false,
            cap: Cap::default(),
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub entries: Vec<EntryReport>,
    /// The gateway's own files. They are written first, as the host's file will name them.
    pub own_files: Vec<Change>,
    pub host_file: Option<Change>,
    /// The rules that go into the host's settings, or come out of them.
    pub settings: super::SettingsEdit,
    pub policy: Option<PathBuf>,
}

#[derive(Debug, serde::Serialize)]
pub struct EntryReport {
    pub name: String,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Wrapped,
    Merged,
    Restored,
    Unchanged,
    /// It stays outside the gateway because something is wrong with it.
    Refused,
}

impl EntryReport {
    pub(super) fn new(name: &str, action: Action, reason: Option<String>) -> Self {
        Self { name: name.to_owned(), action, reason }
    }
}
