//! Starts a config's servers for the lints that judge what they really offer.

use super::failure::Failure;
use super::listing::{self, ALL_CAPABILITIES};
use crate::config::Config;
use crate::lint::{self, Live, LiveServer};

pub async fn connect(config: &Config) -> Result<Live, Failure> {
    let config = lint::startable(config);
    let listing = listing::list(&config, ALL_CAPABILITIES).await?;
    let servers = config.servers.into_iter().zip(listing.servers);
    Ok(Live {
        servers: servers
            .map(|(entry, server)| LiveServer {
                entry,
                tools: server.tools,
                repairs: server.repairs,
            })
            .collect(),
        clashes: listing.clashes,
        published: listing.published,
    })
}
