//! Puts the gateway into a host's config, and takes it out again.
//!
//! Everything is planned first, as a list of [`Change`]s, so that it can be shown before it is done.

mod addition;
mod additions;
mod address;
mod backups;
pub mod binary;
mod bundled;
mod cap;
mod change;
pub mod claude;
mod command_layout;
mod confinement;
pub mod copies;
mod edit;
mod error;
mod git;
mod govern;
mod host_file;
mod import;
mod installed;
mod lasting_copy;
mod merge;
mod merged_config;
mod overlap;
mod own_entries;
mod plan;
mod priced;
mod remote;
mod remote_login;
mod rewrite;
mod rollout;
mod rules;
mod run_entry;
mod setup;
mod skip;
mod starter;
mod toml_tables;
mod tracked;
mod undo;
mod wrapping;
mod writer;

pub use additions::SettingsEdit;
pub use backups::Backups;
pub use cap::Cap;
pub use change::Change;
pub use error::InstallError;
pub use host_file::HostFile;
pub use import::import;
pub use installed::Installed;
pub use lasting_copy::{LastingCopy, THIS_VERSION};
pub use plan::{Action, EntryReport, Options, Plan};
pub use priced::Priced;
pub use rollout::{Rollout, Step};
pub use rules::HostRules;
pub use setup::Setup;
pub use starter::path as policy_path;
pub use undo::uninstall;

use crate::os::files::name_of;

pub fn install(file: &HostFile, options: &Options) -> Result<Plan, InstallError> {
    let policy = starter::path(&file.environment, &options.state_dir);
    let mut plan = Plan::default();
    govern::govern(file, options, &policy, &mut plan)?;
    if plan.host_file.is_some()
        || options.cap.is_given()
        || options.sandbox
        || file.text.contains(name_of(&policy))
    {
        plan.policy = Some(policy);
    }
    Ok(plan)
}
