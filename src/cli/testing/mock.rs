//! `gateway mock`: a server that a fixture describes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use tokio::net::TcpListener;

use crate::cli::failure::{Failure, Outcome};
use crate::cli::{block_on, output};
use crate::mock::{self, Fixture, Server};

/// Run a mock MCP server that a TOML fixture describes
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway mock search.toml
  gateway mock search.toml --listen 127.0.0.1:0
  gateway wrap --price 0.01 -- gateway mock search.toml")]
pub struct Args {
    /// The server's tools and replies
    fixture: PathBuf,
    /// Serve HTTP on this loopback address, and print the URL. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = loopback)]
    listen: Option<SocketAddr>,
}

pub fn run(args: Args) -> Outcome {
    let server = Fixture::load(&args.fixture)
        .and_then(Server::new)
        .map_err(|error| Failure::unusable(format_args!("{}: {error}", args.fixture.display())))?;
    block_on(async {
        let Some(address) = args.listen else {
            return Ok(ExitCode::from(mock::stdio::serve(server).await));
        };
        let failure = |error| Failure::failed(format_args!("cannot listen on {address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(failure)?;
        let bound = listener.local_addr().map_err(failure)?;
        output::line(format_args!("http://{bound}{}", mock::http::PATH));
        mock::http::serve(server, listener).await.map(ExitCode::from).map_err(failure)
    })
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback());
    address.ok_or("expected a loopback address and a port, such as 127.0.0.1:8080")
}
