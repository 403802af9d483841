//! `[[sandboxes]]`: which servers are confined, and what each is granted.
//!
//! `table` reads one file's tables, `grants` joins them and narrows one file's by another's, and
//! `assign` gives each server its sandbox.

mod assign;
mod destination;
mod grants;
mod table;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(super) use assign::Sandboxes;
pub use destination::Destination;
pub use grants::Grants;

use super::{Config, Location};
use crate::policy::Glob;

/// How one server is confined.
#[derive(Debug, Clone, Default)]
pub struct Sandbox {
    pub grants: Grants,
    /// What one file grants and another does not, as it was written.
    pub withheld: Vec<String>,
    /// Why the grants cannot be known. The server must not start.
    pub fault: Option<String>,
    /// The folder that holds the server's private homes.
    pub homes: PathBuf,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub state_dir: PathBuf,
    /// The config, its policy files, packs and env files, and the hosts' files that declare the server.
    pub config_files: Vec<PathBuf>,
    /// A table that names the server.
    pub location: Location,
}

impl Config {
    /// Each item of `servers` in the `[[sandboxes]]` tables of every file, with the table's place.
    pub fn sandbox_patterns(&self) -> Vec<(Glob, Location)> {
        self.sandboxes.patterns()
    }
}
