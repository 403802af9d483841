//! `--config`, for the commands that use the state but take no config of their own.

use std::path::PathBuf;

use super::failure::Failure;
use crate::config::{self, Config, Finding, LoadError};

#[derive(Debug, clap::Args)]
pub struct StateArgs {
    /// A config or policy file that says where the state is (`state_dir`, the ledger's `url`)
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl StateArgs {
    pub fn load(&self) -> Result<Config, Failure> {
        let Some(path) = &self.config else { return Ok(config::without_file()?) };
        let config = config::load(path)?;
        // Going on with a setting missing could read, or adjust, the wrong ledger.
        match config.fault() {
            Some(fault) => Err(unusable(fault)),
            None => Ok(config),
        }
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        unusable(&error.finding)
    }
}

fn unusable(finding: &Finding) -> Failure {
    let failure = Failure::unusable(Finding { hint: None, ..finding.clone() });
    match &finding.hint {
        Some(hint) => failure.hint(hint),
        None => failure,
    }
}
