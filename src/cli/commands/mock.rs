//! `gateway mock`: a server that a fixture describes, and making a fixture from a real one.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use tokio::net::TcpListener;

use crate::cli::failure::{Failure, Outcome};
use crate::cli::output;
use crate::cli::runtime::block_on;
use crate::mock::{self, Fixture, Server};
use crate::scenario::record::{self, Sample};
use crate::scenario::throw_away_gateway;

/// Run a mock MCP server from a TOML file (a fixture), or record one from a real server
#[derive(Debug, clap::Args)]
#[command(override_usage = "gateway mock [OPTIONS] <FIXTURE>
       gateway mock --record [--call <'TOOL JSON'>]... -- <CMD>...")]
#[command(after_help = r#"Examples:
  gateway mock search.toml
  gateway mock search.toml --listen 127.0.0.1:0
  gateway mock --record --call 'web_search {"query": "tides"}' -- npx -y search-server > search.toml"#)]
pub struct Args {
    /// The TOML file that describes the mock's tools and replies
    #[arg(required_unless_present = "record")]
    fixture: Option<PathBuf>,
    /// Serve HTTP on this loopback address, and print the URL. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = loopback)]
    listen: Option<SocketAddr>,
    /// Append every line received to this file
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Start the real server CMD, and print a fixture with its tools, prompts and resources
    #[arg(long, requires = "command", conflicts_with_all = ["fixture", "listen", "journal"])]
    record: bool,
    /// While recording, make this call to the real server and keep its reply. May be repeated
    #[arg(long, value_name = "'TOOL JSON'", value_parser = sample, conflicts_with = "fixture")]
    call: Vec<Sample>,
    /// The command that starts the server to record
    #[arg(last = true, value_name = "CMD", conflicts_with = "fixture")]
    command: Vec<String>,
}

pub fn run(args: Args) -> Outcome {
    let Some(path) = &args.fixture else { return print_recording(&args.command, &args.call) };
    let unusable = |error| Failure::unusable(format_args!("{}: {error}", path.display()));
    let mut fixture = Fixture::load(path).map_err(unusable)?;
    if let Some(journal) = &args.journal {
        fixture.set_journal(journal);
    }
    let server = Server::new(fixture).map_err(unusable)?;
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

fn print_recording(server: &[String], samples: &[Sample]) -> Outcome {
    let folder = tempfile::tempdir().map_err(Failure::failed)?;
    let policy = folder.path().join("unchanged.toml");
    std::fs::write(&policy, "[results]\npage_out_above = false\n").map_err(Failure::failed)?;
    let mut gateway = throw_away_gateway(folder.path()).map_err(Failure::failed)?;
    gateway.args(["wrap", "--log-level", "warn", "--policy"]).arg(policy).arg("--").args(server);
    output::bytes(record::record(&mut gateway, samples).map_err(Failure::failed)?.as_bytes());
    Ok(ExitCode::SUCCESS)
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback());
    address.ok_or("expected a loopback address and a port, such as 127.0.0.1:8080")
}

fn sample(text: &str) -> Result<Sample, String> {
    let (tool, arguments) = text.split_at(text.find('{').unwrap_or(text.len()));
    serde_json::from_str(if arguments.is_empty() { "{}" } else { arguments })
        .map(|arguments| (tool.trim().to_owned(), arguments))
        .map_err(|error| format!("expected a tool's name and then a JSON object: {error}"))
}
