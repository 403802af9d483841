//! Starts a config's servers to see which tools they list.

use std::sync::Arc;

use crate::call::Services;
use crate::catalog::Catalog;
use crate::cli::failure::Failure;
use crate::cli::terminal::with_servers;
use crate::config::Config;
use crate::downstream::{Grace, ListKind, Server, Status};
use crate::wire::{Raw, RawBuf};

/// Sets of host capabilities that servers are known to tell apart, from the fewest to the most.
pub const CAPABILITY_SETS: [(&str, &str); 5] = [
    ("none", "{}"),
    ("roots", r#"{"roots":{"listChanged":true}}"#),
    ("elicitation", r#"{"elicitation":{}}"#),
    ("roots+elicitation", r#"{"roots":{"listChanged":true},"elicitation":{"form":{},"url":{}}}"#),
    ("all", ALL_CAPABILITIES),
];

pub const ALL_CAPABILITIES: &str = r#"{"roots":{"listChanged":true},"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}},"tasks":{"list":{},"cancel":{},"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#;

pub struct Listing {
    pub servers: Vec<ServerTools>,
    pub clashes: Vec<String>,
    /// The server and the published name of each tool that a host would be offered.
    pub published: Vec<(String, String)>,
}

/// The name and definition of each tool that an entry includes, or why its server is down.
pub type Tools = Result<Vec<(String, RawBuf)>, String>;

pub struct ServerTools {
    pub tools: Tools,
    /// A sentence for each repair that the gateway made to what it sent.
    pub repairs: Vec<String>,
}

/// Lists other than that of the tools only add to the repairs.
pub async fn list(config: &Config, capabilities: &str) -> Result<Listing, Failure> {
    with_tools_read(config, capabilities, read).await
}

/// Each server's name and tools. They are not published, so nothing warns of pins or names.
pub async fn list_tools(
    config: &Config,
    capabilities: &str,
) -> Result<Vec<(String, Tools)>, Failure> {
    with_tools_read(config, capabilities, async |catalog| {
        let servers = catalog.servers().all().iter();
        servers.map(|server| (server.name().to_owned(), tools_of(server))).collect()
    })
    .await
}

async fn with_tools_read<T>(
    config: &Config,
    capabilities: &str,
    look: impl AsyncFnOnce(&Catalog) -> T,
) -> Result<T, Failure> {
    let services = Services::new(config.clone(), None);
    let capabilities = Raw::parse(capabilities).map_err(Failure::failed)?;
    with_servers(services, capabilities, Grace::BRISK, async |terminal, _| {
        let servers = terminal.catalog.servers();
        servers.wait_until_live().await;
        // Some servers add tools just after the handshake, so the list is read once more.
        let since = std::time::Instant::now();
        let refresh = async |server: &Arc<Server>| server.refresh(ListKind::Tools, since).await;
        futures_util::future::join_all(servers.all().iter().map(refresh)).await;
        look(&terminal.catalog).await
    })
    .await
}

async fn read(catalog: &Catalog) -> Listing {
    let others = ListKind::ALL.iter().filter(|kind| **kind != ListKind::Tools);
    futures_util::future::join_all(others.map(|kind| catalog.servers().update(*kind))).await;
    let published = catalog.tools().listed();
    Listing {
        servers: (catalog.servers().all().iter())
            .map(|server| ServerTools { tools: tools_of(server), repairs: catalog.repairs(server) })
            .collect(),
        clashes: catalog.tools().clashes(),
        published: (published.iter())
            .map(|tool| (tool.server.name().to_owned(), tool.published.clone()))
            .collect(),
    }
}

fn tools_of(server: &Server) -> Tools {
    match server.status() {
        Status::Down { detail, .. } => return Err(detail),
        Status::Starting | Status::Stopped => return Err("it did not stay up".to_owned()),
        Status::Ready(_) | Status::Idle => {}
    }
    let offer = server.offer();
    let items = offer.list(ListKind::Tools).into_iter().flat_map(|list| &list.items);
    let included = items.filter(|(name, _)| server.entry().allows_tool(name));
    Ok(included.map(|(name, raw)| (name.clone(), raw.clone())).collect())
}
