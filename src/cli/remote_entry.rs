//! The remote entry that `gateway login` and `gateway logout` are about.

use std::path::PathBuf;

use super::failure::Failure;
use crate::config::{self, Endpoint, Remote, ServerEntry};
use crate::install::Installed;

#[derive(Debug, clap::Args)]
pub struct RemoteEntryArgs {
    /// The gateway's TOML file, or a host's own config
    config: PathBuf,
    /// The name of a remote server in that config: one that has a `url`
    server: String,
}

pub struct RemoteEntry {
    pub entry: ServerEntry,
    pub remote: Remote,
    pub state_dir: PathBuf,
}

impl RemoteEntryArgs {
    pub fn load(&self) -> Result<RemoteEntry, Failure> {
        let (mut config, name) = (config::load(&self.config)?, &self.server);
        // `install --merge` may have moved the server out of a host's file.
        for (_, merged) in Installed::in_file(&self.config).merged {
            if config.position_of(name).is_none() {
                config = config::load(&merged)?;
            }
        }
        let entry = config.server(name)?;
        match (&entry.endpoint, entry.skipped.as_ref().filter(|_| entry.enabled)) {
            (_, Some(why)) => Err(Failure::unusable(format!("`{name}` cannot be used: {why}"))),
            (Some(Endpoint::Remote(remote)), None) => Ok(RemoteEntry {
                entry: entry.clone(),
                remote: remote.clone(),
                state_dir: config.state_dir.clone(),
            }),
            _ => Err(Failure::unusable(format!("`{name}` has no `url`, so it takes no login"))),
        }
    }
}

impl RemoteEntry {
    /// The name that its login is filed under. A wrapper looks its login up by its `--name`.
    pub fn login_name(&self) -> &str {
        self.entry.wrapped_as.as_ref().unwrap_or(&self.entry.name)
    }
}
