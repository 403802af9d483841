//! Commands for trying the gateway and testing a config.

mod mock;

use super::failure::Outcome;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Mock(mock::Args),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Mock(args) => mock::run(args),
        }
    }
}
