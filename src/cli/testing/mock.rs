//! `gateway mock`: a server that a fixture describes.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::block_on;
use crate::cli::failure::{Failure, Outcome};
use crate::mock::{self, Fixture, Server};

/// Run a mock MCP server that a TOML fixture describes
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway mock search.toml
  gateway wrap --price 0.01 -- gateway mock search.toml")]
pub struct Args {
    /// The server's tools and replies
    fixture: PathBuf,
}

pub fn run(args: Args) -> Outcome {
    let server = Fixture::load(&args.fixture)
        .and_then(Server::new)
        .map_err(|error| Failure::unusable(format_args!("{}: {error}", args.fixture.display())))?;
    block_on(async { Ok(ExitCode::from(mock::stdio::serve(server).await)) })
}
