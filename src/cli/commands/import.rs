//! `gateway import`

use std::process::ExitCode;

use crate::cli::editing::FileArgs;
use crate::cli::failure::Outcome;
use crate::cli::output::{self, YELLOW};
use crate::install;
use crate::os::terminal::one_line;

/// Print a host's config as the gateway's own TOML
///
/// References to variables are kept, not expanded. A secret that the host's file holds as plain
/// text is printed as plain text too.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway import .mcp.json > gateway.toml
  gateway import --host codex")]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// Print the TOML and the notes on it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let imported = install::import(&self.file.open()?)?;
        if self.json {
            output::json(&imported);
        } else {
            output::bytes(imported.toml.as_bytes());
            for note in &imported.notes {
                output::note(format_args!("{YELLOW}note{YELLOW:#}: {}", one_line(note)));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
