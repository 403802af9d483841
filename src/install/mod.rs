//! Puts the gateway into a host's config, and takes it out again.
//!
//! Everything is planned first, as a list of [`Change`]s, so that it can be shown before it is done.

mod backups;
mod change;
mod edit;
mod host_file;
mod import;
mod merge;
mod starter;
mod toml_tables;
mod undo;
mod wrapping;
mod writer;

use std::path::{Path, PathBuf};

pub use backups::Backups;
pub use change::Change;
pub use host_file::{HostFile, discover};
pub use import::import;
pub use starter::Cap;
pub use undo::uninstall;

use crate::config::entries::{Declared, GatewayCall};
use crate::config::{Document, Environment, LoadError};
use crate::screen;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Unreadable(#[from] LoadError),
    #[error("{} is the gateway's own config, not a host's", .0.display())]
    NotAHost(PathBuf),
    #[error("{} cannot be edited safely, and was left alone: {why}", path.display())]
    Unsafe { path: PathBuf, why: String },
    #[error("cannot write {}: {error}", path.display())]
    Write { path: PathBuf, error: std::io::Error },
}

pub struct Options {
    /// The absolute path of this program.
    pub binary: String,
    pub state_dir: PathBuf,
    pub merge: bool,
    pub cap: Cap,
}

#[derive(Default)]
pub struct Plan {
    pub entries: Vec<EntryReport>,
    /// The gateway's own files. They are written first, as the host's file will name them.
    pub own_files: Vec<Change>,
    pub host_file: Option<Change>,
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
    fn new(name: &str, action: Action, reason: Option<String>) -> Self {
        Self { name: name.to_owned(), action, reason }
    }
}

pub fn install(file: &HostFile, options: &Options) -> Result<Plan, InstallError> {
    let policy = starter::path(&file.environment, &options.state_dir);
    let mut plan = Plan::default();
    let mut text = file.text.clone();
    if options.merge {
        text = merge::merge(file, options, &policy, &mut plan)?;
    }
    text = wrapping::wrap_all(file, &text, options, &policy, &mut plan.entries)?;
    plan.host_file = file.change(text)?;
    if plan.host_file.is_some() || options.cap.is_given() || file.text.contains(name_of(&policy)) {
        plan.own_files.splice(..0, starter::change(&policy, &options.state_dir, &options.cap)?);
        plan.policy = Some(policy);
    }
    Ok(plan)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Why the gateway should not be put in front of this entry, if it should not.
fn obstacle(
    entry: &Declared,
    document: &Document,
    environment: &Environment,
    state_dir: &Path,
) -> Option<(Action, String)> {
    let unchanged = |why: &str| Some((Action::Unchanged, why.to_owned()));
    if !entry.settings.enabled || entry.shadowed {
        return unchanged(entry.settings.skipped.as_deref().unwrap_or_default());
    }
    if let Some(fault) = &entry.fault {
        return Some((Action::Refused, fault.clone()));
    }
    match entry.gateway_call() {
        Some(GatewayCall::Run) => return unchanged("it runs the gateway already"),
        Some(GatewayCall::BadWrap(why)) => return Some((Action::Refused, why)),
        Some(GatewayCall::Wrap { .. }) | None => {}
    }
    let (server, _) = entry.resolve(document, environment, &mut Vec::new());
    if server.endpoint.is_none() {
        return unchanged("the host provides this server itself");
    }
    let refused = screen::admit(server.launch()?, state_dir).err()?;
    Some((Action::Refused, refused.to_string()))
}
