//! Finds and opens the state, for the commands that read it: `--config` and the ledger.

use std::path::PathBuf;

use super::failure::{Failure, Outcome};
use super::runtime::block_on;
use crate::config::{self, Config, Finding, LoadError};
use crate::ledger::{Ledger, LedgerError};

#[derive(Debug, clap::Args)]
pub struct StateArgs {
    /// Use the state folder and the ledger that this config or policy file names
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

/// Opens the config's ledger for `work`, and closes it afterwards.
pub fn with_ledger(config: &Config, work: impl AsyncFnOnce(&Ledger) -> Outcome) -> Outcome {
    block_on(async {
        let ledger = Ledger::open(&config.ledger, &config.state_dir);
        let outcome = work(&ledger).await;
        ledger.close().await;
        outcome
    })
}

impl From<LedgerError> for Failure {
    fn from(error: LedgerError) -> Self {
        match error.hint() {
            Some(hint) => Self::failed(error).hint(hint),
            None => Self::failed(error),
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
