//! The commands that read and correct the ledger.

mod approve;
mod filter;
mod ledger;
mod log;
mod report;
mod status;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::failure::{Failure, Outcome};
use crate::config::Config;
use crate::ledger::{Ledger, LedgerError};
use crate::policy::Amount;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Status(status::Args),
    Log(log::Args),
    Report(report::Args),
    Ledger(ledger::Args),
    Approve(approve::Args),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Status(args) => args.run(),
            Self::Log(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Ledger(args) => args.run(),
            Self::Approve(args) => args.run(),
        }
    }
}

fn with_ledger(config: &Config, work: impl AsyncFnOnce(&Ledger) -> Outcome) -> Outcome {
    super::block_on(async {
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

fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn money(amount: Amount, currency: Option<&str>) -> String {
    currency.map_or_else(|| amount.to_string(), |currency| format!("{amount} {currency}"))
}
