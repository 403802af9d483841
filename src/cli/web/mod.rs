//! The commands that listen on a port.

mod address;
mod dashboard;
mod serve;

use clap::Subcommand;

use super::failure::Outcome;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Serve MCP over HTTP in front of every configured server
    Serve(serve::Serve),
    /// Show budgets, spend, calls and approvals in a browser
    Dashboard(dashboard::Dashboard),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Serve(command) => command.run(),
            Self::Dashboard(command) => command.run(),
        }
    }
}
