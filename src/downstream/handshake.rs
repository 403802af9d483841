//! Finds out which era a server speaks, and opens the conversation in it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::inbox::Expectation;
use super::stderr::for_log;
use super::{Cause, Connection, ForwardError, Ticket};
use crate::era::{Era, Revision, key, requests};
use crate::wire::json::{self, Object};
use crate::wire::{Kind, Message};

/// What a server says about itself.
#[derive(Debug)]
pub struct Greeting {
    pub revision: Revision,
    /// Its reply to `initialize` or `server/discover`.
    pub reply: Message,
}

impl Greeting {
    /// Raw.
    pub fn capabilities(&self) -> &str {
        Object::or_empty(self.reply.body().get("capabilities")).text()
    }

    pub fn offers(&self, capability: &str) -> bool {
        Object::or_empty(Some(self.capabilities()))
            .get(capability)
            .is_some_and(|value| value != "null")
    }

    /// Whether the capability at this path is `true` or an object.
    pub fn offers_at(&self, path: &[&str]) -> bool {
        let value =
            path.iter().try_fold(self.capabilities(), |raw, key| Object::parse(raw)?.get(key));
        value.is_some_and(|value| value == "true" || value.starts_with('{'))
    }

    /// Raw.
    pub fn server_info(&self) -> Option<&str> {
        let result = self.reply.body();
        result.get("serverInfo").or(result.meta().get(key::SERVER_INFO))
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Approach {
    /// The config names the revision.
    Only(Revision),
    /// Try this era, then the other.
    First(Era),
}

/// Silence may mean a legacy server, or one that is still starting.
const PROBE_PATIENCE: Duration = Duration::from_secs(3);

impl Connection {
    pub(super) async fn greet(
        self: &Arc<Self>,
        approach: Approach,
    ) -> Result<Arc<Greeting>, Cause> {
        let offer = self.inbox.around.profile.revision.min(Revision::LATEST_LEGACY);
        let greeting = match approach {
            Approach::Only(revision) if revision.era() == Era::Legacy => {
                self.initialize(revision).await?
            }
            Approach::Only(_) => self.discovered(self.probe()?.reply().await)?,
            Approach::First(Era::Legacy) => match self.initialize(offer).await {
                Ok(greeting) => greeting,
                Err(cause) => self.second_try(self.probe()?, cause).await?,
            },
            Approach::First(Era::Modern) => {
                let mut probe = self.probe()?;
                match timeout(PROBE_PATIENCE, probe.reply())
                    .await
                    .map(|reply| self.discovered(reply))
                {
                    Ok(Ok(greeting)) => greeting,
                    Ok(Err(_)) => self.initialize(offer).await?,
                    Err(_) => match self.initialize(offer).await {
                        Ok(greeting) => greeting,
                        Err(cause) => self.second_try(probe, cause).await?,
                    },
                }
            }
        };
        self.transport.agreed(greeting.revision);
        if greeting.revision.era() == Era::Legacy {
            self.tell(Message::bare_notification("notifications/initialized"));
        }
        Ok(self.greeting.get_or_init(|| Arc::new(greeting)).clone())
    }

    /// If the probe fails too, the refused handshake is the better explanation.
    async fn second_try(&self, mut probe: Ticket, refused: Cause) -> Result<Greeting, Cause> {
        let reply = timeout(PROBE_PATIENCE, probe.reply()).await.ok();
        reply.and_then(|reply| self.discovered(reply).ok()).ok_or(refused)
    }

    async fn initialize(self: &Arc<Self>, offer: Revision) -> Result<Greeting, Cause> {
        let request = requests::initialize(offer, &self.inbox.around.profile);
        let reply = self.accepted(self.send_opening(request)?.reply().await)?;
        // A revision that we do not know is older or newer than ours; either way we relay it.
        let revision =
            reply.body().string("protocolVersion").and_then(|version| Revision::parse(&version));
        Ok(Greeting { revision: revision.unwrap_or(offer).min(Revision::LATEST_LEGACY), reply })
    }

    fn probe(self: &Arc<Self>) -> Result<Ticket, Cause> {
        let request = Message::request("server/discover", "{}");
        self.send_opening(requests::for_server_in(
            Revision::LATEST,
            request,
            &self.inbox.around.profile,
        ))
    }

    fn send_opening(self: &Arc<Self>, request: Message) -> Result<Ticket, Cause> {
        self.send(request, Expectation::default(), None).map_err(|error| error.cause().clone())
    }

    fn discovered(&self, reply: Result<Message, ForwardError>) -> Result<Greeting, Cause> {
        let reply = self.accepted(reply)?;
        let versions = reply.body().array("supportedVersions").unwrap_or_default();
        let newest =
            versions.into_iter().filter_map(|raw| Revision::parse(&json::string(raw)?)).max();
        match newest.filter(|revision| revision.era() == Era::Modern) {
            Some(revision) => Ok(Greeting { revision, reply }),
            None => Err(Cause::Broken(format!("it does not speak revision {}", Revision::LATEST))),
        }
    }

    fn accepted(&self, reply: Result<Message, ForwardError>) -> Result<Message, Cause> {
        let reply = reply.map_err(|error| error.cause().clone())?;
        if reply.kind() == Kind::Result {
            return Ok(reply);
        }
        let message = reply.body().string("message").unwrap_or_default();
        Err(Cause::Broken(format!(
            "it refused the handshake: {}",
            for_log(self.inbox.entry(), message.as_bytes())
        )))
    }
}
