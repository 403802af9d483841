//! `gateway tools`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::catalog::Tool;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::label::LabelArgs;
use crate::cli::output;
use crate::cli::runtime::block_on;
use crate::cli::terminal::{Terminal, with_servers};
use crate::config::{self, Config};
use crate::downstream::{Grace, Server, Status};
use crate::results::estimate_tokens;
use crate::wire::Raw;
use crate::wire::json::Object;

#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  gateway tools gateway.toml\n  gateway tools gateway.toml --json"
)]
pub struct Tools {
    /// The gateway's TOML file, or a host's own config
    config: PathBuf,
    /// Print JSON, with each tool's whole definition
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    tools: Vec<ToolRow>,
    servers: Vec<ServerRow>,
}

#[derive(Serialize)]
struct ToolRow {
    name: String,
    server: String,
    tool: String,
    price: Option<Box<RawValue>>,
    tokens: u64,
    definition: Option<Box<RawValue>>,
    #[serde(skip)]
    price_line: String,
    #[serde(skip)]
    summary: String,
}

#[derive(Serialize)]
struct ServerRow {
    name: String,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    tools: usize,
    tokens: u64,
}

impl Tools {
    pub fn run(self) -> Outcome {
        let services = LabelArgs::default().services(config::load(&self.config)?);
        if let Some(why) = services.policy().error() {
            return Err(Failure::failed(format_args!(
                "the policy is invalid, so calls would be refused: {why}"
            )));
        }
        let skipped = skipped_rows(services.config());
        block_on(async {
            let mut listing =
                with_servers(services, Raw::empty_object(), Grace::BRISK, async |terminal, _| {
                    list(terminal).await
                })
                .await?;
            let is_whole = listing.servers.iter().all(|server| server.reason.is_none());
            listing.servers.extend(skipped);
            if self.json {
                output::json(&listing)
            } else {
                print(&listing)
            }
            Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        })
    }
}

async fn list(terminal: &Terminal) -> Listing {
    let catalog = &terminal.catalog;
    catalog.servers().wait_until_live().await;
    terminal.calls.note_definitions();
    let tools: Vec<_> = catalog.tools().listed().iter().map(|tool| tool_row(tool)).collect();
    let server_row = |server: &Arc<Server>| {
        let own = || tools.iter().filter(|tool| tool.server == server.name());
        let (status, reason) = match server.status() {
            Status::Down { detail, .. } => ("down", Some(detail)),
            _ => ("up", None),
        };
        ServerRow {
            name: server.name().to_owned(),
            status,
            reason,
            tools: own().count(),
            tokens: own().map(|tool| tool.tokens).sum(),
        }
    };
    Listing { servers: catalog.servers().all().iter().map(server_row).collect(), tools }
}

/// The entries that are not started, unless another entry of the same name is.
fn skipped_rows(config: &Config) -> Vec<ServerRow> {
    (config.servers.iter())
        .filter(|entry| config.usable_servers().all(|usable| usable.name != entry.name))
        .map(|entry| ServerRow {
            name: entry.name.clone(),
            status: "skipped",
            reason: entry.skipped.clone(),
            tools: 0,
            tokens: 0,
        })
        .collect()
}

fn tool_row(tool: &Tool) -> ToolRow {
    let (line, price) = tool.policy.price_notice().unzip();
    let description =
        Object::or_empty(Some(&tool.original)).string("description").unwrap_or_default();
    ToolRow {
        name: tool.published.clone(),
        server: tool.server.name().to_owned(),
        tool: tool.name.clone(),
        price: price.and_then(|price| price.to_serde().ok()),
        tokens: estimate_tokens(&tool.definition),
        definition: tool.definition.to_serde().ok(),
        price_line: line.map_or_else(
            || "free".to_owned(),
            |line| line.trim_matches(['[', ']', ' ']).to_owned(),
        ),
        summary: format!("{:.60}", description.trim().lines().next().unwrap_or_default()),
    }
}

fn print(listing: &Listing) {
    let tool = |tool: &ToolRow| {
        vec![
            tool.name.clone(),
            tool.price_line.clone(),
            tool.tokens.to_string(),
            tool.summary.clone(),
        ]
    };
    output::table(&["TOOL", "PRICE", ">TOKENS", "DESCRIPTION"], listing.tools.iter().map(tool));
    output::line("");
    let server = |server: &ServerRow| {
        let status = server.reason.as_ref().map_or_else(
            || server.status.to_owned(),
            |reason| format!("{}: {reason}", server.status),
        );
        vec![server.name.clone(), server.tools.to_string(), server.tokens.to_string(), status]
    };
    output::table(&["SERVER", ">TOOLS", ">TOKENS", "STATUS"], listing.servers.iter().map(server));
}
