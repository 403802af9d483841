//! `gateway run`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::LabelArgs;
use crate::cli::block_on;
use crate::cli::failure::{Failure, Outcome};
use crate::config::{self, Config};
use crate::relay;

#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  gateway run gateway.toml\n  gateway run ~/.cursor/mcp.json --label M-1042"
)]
pub struct Run {
    /// The gateway's TOML file, or a host's own config
    config: PathBuf,
    #[command(flatten)]
    label: LabelArgs,
}

impl Run {
    pub fn run(self) -> Outcome {
        serve_stdio(config::load(&self.config)?, self.label)
    }
}

pub fn serve_stdio(config: Config, label: LabelArgs) -> Outcome {
    block_on(async {
        relay::stdio::serve(label.services(config)).await.map_err(Failure::failed)?;
        Ok(ExitCode::SUCCESS)
    })
}
