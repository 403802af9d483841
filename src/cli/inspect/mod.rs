//! The commands that inspect a config and its servers, and record what a person has accepted.

mod check;
mod hidden;
mod listing;
mod masking;
mod pin;
mod trust;

use super::failure::Outcome;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Lint MCP configs: the gateway's own, or any host's
    Check(check::Check),
    /// Allow one entry that the screen refuses, until the entry changes
    Trust(trust::Trust),
    /// Record the servers' tool definitions in a lock file, and withhold any that change
    Pin(pin::Pin),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Check(command) => command.run(),
            Self::Trust(command) => command.run(),
            Self::Pin(command) => command.run(),
        }
    }
}
