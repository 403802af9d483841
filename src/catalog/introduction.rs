//! What the gateway says about itself in `initialize` and `server/discover`.

use std::sync::Arc;

use super::{Catalog, names, saved, usable};
use crate::config::{Config, ServerEntry};
use crate::downstream::Greeting;
use crate::era::{GATEWAY_INFO, Profile, capabilities};
use crate::wire::json;

pub struct Introduction {
    /// The wrapped server's own, on which ours is modelled.
    pub wrapped: Option<Arc<Greeting>>,
    /// Raw.
    pub capabilities: String,
    /// Raw.
    pub instructions: Option<String>,
}

/// So that one server cannot fill the model's context.
const MOST_INSTRUCTION_CHARACTERS: usize = 16_000;

impl Introduction {
    /// From what earlier runs saved, starting nothing.
    pub fn from_saved(config: &Config, host: &Profile) -> Self {
        let servers = usable(config)
            .map(|entry| (entry, saved::load(&config.state_dir, entry, host).greeting));
        Self::of(config, host, &servers.collect::<Vec<_>>())
    }

    fn of(
        config: &Config,
        host: &Profile,
        servers: &[(&ServerEntry, Option<Arc<Greeting>>)],
    ) -> Self {
        let declared: Vec<_> = servers
            .iter()
            .map(|(_, greeting)| {
                greeting.as_ref().map(|greeting| (greeting.capabilities(), greeting.revision))
            })
            .collect();
        let wrapped =
            servers.first().filter(|_| config.is_wrap()).and_then(|(_, greeting)| greeting.clone());
        let sections: Vec<_> = servers
            .iter()
            .filter_map(|(entry, greeting)| section(entry, greeting.as_ref()?))
            .collect();
        let instructions = match &wrapped {
            Some(greeting) => greeting.reply.body().get("instructions").map(str::to_owned),
            None => (!sections.is_empty()).then(|| json::quote(&sections.join("\n\n"))),
        };
        Self { wrapped, capabilities: capabilities::for_host(host.era(), &declared), instructions }
    }
}

impl Catalog {
    /// From what is known now.
    pub fn introduction(&self, host: &Profile) -> Introduction {
        let servers = self.servers.iter().map(|server| (&*server.entry, server.known().greeting));
        Introduction::of(&self.config, host, &servers.collect::<Vec<_>>())
    }

    /// Waits for the servers' handshakes, as long as start-up may take.
    pub async fn wait_for_greetings(&self) {
        self.wait_for(|known| known.greeting.is_some()).await;
    }

    /// The raw name and version that the host is given: a wrapped server's own, or ours.
    pub fn server_info(&self) -> String {
        let wrapped = self
            .sole_server()
            .filter(|_| self.config.is_wrap())
            .and_then(|server| server.known().greeting);
        wrapped
            .as_ref()
            .and_then(|greeting| greeting.server_info())
            .unwrap_or(GATEWAY_INFO)
            .to_owned()
    }
}

fn section(entry: &ServerEntry, greeting: &Greeting) -> Option<String> {
    let text =
        greeting.reply.body().string("instructions").filter(|text| !text.trim().is_empty())?;
    let prefix = names::prefix(entry);
    let naming =
        if prefix.is_empty() { String::new() } else { format!(" (its tools start with {prefix})") };
    Some(format!("## {}{naming}\n\n{text:.MOST_INSTRUCTION_CHARACTERS$}", entry.name))
}
