//! The commands that put servers behind the gateway.

mod call;
mod run;
mod terminal;
mod tools;
mod wrap;

use std::sync::Arc;

use clap::{Args, Subcommand};

pub use run::serve_stdio;
pub use terminal::with_servers;

use super::failure::Outcome;
use crate::call::Services;
use crate::config::{Config, Level};
use crate::os::terminal::one_line;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Serve MCP on stdio in front of every configured server
    Run(run::Run),
    /// Serve MCP on stdio in front of one server, with no config
    Wrap(wrap::Wrap),
    /// List the tools that a host would get, with their prices and tokens
    Tools(tools::Tools),
    /// Call a tool from the terminal, under the same policy and ledger
    Call(call::Call),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Run(command) => command.run(),
            Self::Wrap(command) => command.run(),
            Self::Tools(command) => command.run(),
            Self::Call(command) => command.run(),
        }
    }
}

#[derive(Debug, Default, Args)]
pub struct LabelArgs {
    /// Book every call under this client or matter code, whatever the caller says
    #[arg(long, env = "GATEWAY_LABEL", value_name = "LABEL")]
    label: Option<String>,
}

impl LabelArgs {
    /// Logs what is wrong with the config, and opens what its calls need.
    pub fn services(self, config: Config) -> Arc<Services> {
        for finding in &config.findings {
            match finding.level {
                Level::Error => tracing::error!("{}", one_line(&finding.to_string())),
                Level::Warning => tracing::warn!("{}", one_line(&finding.to_string())),
                Level::Note => {}
            }
        }
        for (entry, why) in config
            .servers
            .iter()
            .filter(|entry| entry.enabled)
            .filter_map(|entry| Some((entry, entry.skipped.as_ref()?)))
        {
            tracing::warn!(server = entry.name, "skipped: {}", one_line(why));
        }
        Services::new(config, self.label.filter(|label| !label.is_empty()))
    }
}
