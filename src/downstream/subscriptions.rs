//! What the host has asked a server to keep sending: resource updates, task updates and logs. Each
//! is asked for again after a restart, and as a `subscriptions/listen` where the server is modern.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::inbox::request_id;
use super::{Cause, Connection, ForwardError, Greeting, ListKind, Server, Ticket};
use crate::era::{Era, LogLevel, key};
use crate::wire::{Cancellation, Kind, Message, RpcError};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Resource(String),
    Task(String),
}

impl Topic {
    /// The member of a listen's filter that holds such topics, and this one's entry there.
    pub fn in_filter(&self) -> (&'static str, &str) {
        match self {
            Self::Resource(uri) => ("resourceSubscriptions", uri),
            Self::Task(id) => ("taskIds", id),
        }
    }
}

#[derive(Default)]
pub struct Interests {
    /// With the listen that serves each, where the server is modern.
    topics: HashMap<Topic, Option<AbortOnDropHandle<()>>>,
    lists: Option<AbortOnDropHandle<()>>,
    log_level: Option<LogLevel>,
}

impl Interests {
    pub fn has_topics(&self) -> bool {
        !self.topics.is_empty()
    }
}

impl Server {
    /// Gives a reply fit for a legacy `resources/subscribe`. `request` is the host's own, if any.
    pub async fn subscribe(self: &Arc<Self>, topic: Topic, request: Option<Message>) -> Message {
        let lease = match self.lease().await {
            Ok(lease) => lease,
            Err(why) => return Message::error(&RpcError::internal(why)),
        };
        let (reply, listen) = lease.connection.open_topic(&topic, request).await;
        if reply.kind() == Kind::Result {
            self.interests.lock().topics.insert(topic, listen);
        }
        reply
    }

    pub async fn unsubscribe(&self, topic: &Topic, request: Option<Message>) -> Message {
        self.interests.lock().topics.remove(topic);
        let (Some(connection), Topic::Resource(uri)) = (self.legacy_connection(), topic) else {
            return Message::result("{}");
        };
        let request = request.unwrap_or_else(|| {
            Message::request("resources/unsubscribe", &json!({ "uri": uri }).to_string())
        });
        connection.request(request).await.unwrap_or_else(|_| Message::result("{}"))
    }

    /// Gives the server's reply, if it was asked. A modern server gets the level with each request.
    pub async fn set_log_level(&self, level: LogLevel) -> Option<Message> {
        self.interests.lock().log_level = Some(level);
        self.legacy_connection()?.send_log_level(level)?.reply().await.ok()
    }

    /// Makes a legacy server send at least what a modern request asks for.
    pub(super) fn widen_log_level(&self, level: LogLevel) {
        let mut interests = self.interests.lock();
        if interests.log_level.is_none_or(|current| level < current) {
            interests.log_level = Some(level);
            self.legacy_connection().and_then(|connection| connection.send_log_level(level));
        }
    }

    /// Asks a server that has just started for everything that its predecessor was sending.
    pub(super) fn renew_interests(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        greeting: &Greeting,
    ) {
        let mut interests = self.interests.lock();
        if greeting.revision.era() == Era::Modern {
            interests.lists = connection.listen_for_list_changes(greeting);
        }
        for topic in interests.topics.keys().cloned() {
            let (server, connection) = (self.clone(), connection.clone());
            tokio::spawn(async move {
                let (_, listen) = connection.open_topic(&topic, None).await;
                server.interests.lock().topics.entry(topic).and_modify(|current| *current = listen);
            });
        }
    }

    /// Must follow the change to ready at once, or a level set in between would be lost.
    pub(super) fn renew_log_level(&self) {
        let level = self.interests.lock().log_level;
        if let Some((level, connection)) = level.zip(self.legacy_connection()) {
            connection.send_log_level(level);
        }
    }

    fn legacy_connection(&self) -> Option<Arc<Connection>> {
        self.connection().filter(|connection| connection.revision().era() == Era::Legacy)
    }
}

const ACKNOWLEDGED_WITHIN: Duration = Duration::from_secs(10);

impl Connection {
    fn send_log_level(self: &Arc<Self>, level: LogLevel) -> Option<Ticket> {
        self.greeting.get().filter(|greeting| greeting.offers("logging"))?;
        self.send_own(Message::request(
            "logging/setLevel",
            &format!(r#"{{"level":{}}}"#, level.to_raw()),
        ))
        .ok()
    }

    async fn open_topic(
        self: &Arc<Self>,
        topic: &Topic,
        request: Option<Message>,
    ) -> (Message, Option<AbortOnDropHandle<()>>) {
        let (member, name) = topic.in_filter();
        let failed = |error: ForwardError| {
            Message::error(&RpcError::internal(format!("The server did not answer: {error}")))
        };
        if self.revision().era() == Era::Legacy {
            let request = request.unwrap_or_else(|| {
                Message::request("resources/subscribe", &json!({ "uri": name }).to_string())
            });
            return (self.request(request).await.unwrap_or_else(failed), None);
        }
        let filter = json!({ member: [name] });
        match self.listen(&filter).await {
            Ok(listen)
                if listen.accepted.body().object("notifications").is_some_and(|accepted| {
                    accepted.array(member).is_some_and(|all| !all.is_empty())
                }) =>
            {
                let keeping = tokio::spawn(self.clone().keep_listening(filter, Some(listen)));
                (Message::result("{}"), Some(AbortOnDropHandle::new(keeping)))
            }
            Ok(_) => (Message::error(&RpcError::method_not_found("resources/subscribe")), None),
            Err(refused) => (refused.unwrap_or_else(failed), None),
        }
    }

    fn listen_for_list_changes(
        self: &Arc<Self>,
        greeting: &Greeting,
    ) -> Option<AbortOnDropHandle<()>> {
        let changing = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|list| greeting.offers_at(&[list, "listChanged"]));
        let filter: serde_json::Map<_, _> =
            changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
        (!filter.is_empty()).then(|| {
            AbortOnDropHandle::new(tokio::spawn(self.clone().keep_listening(filter.into(), None)))
        })
    }

    /// Opens the subscription again whenever it ends, until the server refuses it or is gone.
    async fn keep_listening(self: Arc<Self>, filter: serde_json::Value, mut open: Option<Listen>) {
        const FIRST_PAUSE: Duration = Duration::from_millis(250);
        let (mut pause, mut had_gap) = (FIRST_PAUSE, false);
        while !self.inbox.is_closed() {
            let listen = match open.take() {
                Some(listen) => Ok(listen),
                None => self.listen(&filter).await,
            };
            match listen {
                Err(Ok(refusal)) if refusal.kind() == Kind::Error => return,
                Err(_) => {}
                Ok(mut listen) => {
                    if had_gap {
                        self.inbox.note_changed(ListKind::ALL);
                    }
                    let opened = std::time::Instant::now();
                    let _ = listen.guard.ticket.reply().await;
                    pause = if opened.elapsed() > pause { FIRST_PAUSE } else { pause };
                }
            }
            tokio::time::sleep(pause).await;
            (pause, had_gap) = ((pause * 2).min(Duration::from_secs(60)), true);
        }
    }

    /// Waits for the acknowledgement. The error is whatever came in its place.
    async fn listen(
        self: &Arc<Self>,
        filter: &serde_json::Value,
    ) -> Result<Listen, Result<Message, ForwardError>> {
        let request = Message::request(
            "subscriptions/listen",
            &json!({ "notifications": filter }).to_string(),
        );
        let (acknowledge, acknowledged) = oneshot::channel();
        let mut guard = {
            // Held across the send, so that the acknowledgement cannot come before its entry.
            let mut listens = self.inbox.listens.0.lock();
            let ticket = self.send_own(request).map_err(Err)?;
            listens.insert(ticket.id, Some(acknowledge));
            ListenGuard { connection: self.clone(), ticket }
        };
        tokio::select! {
            biased;
            Ok(accepted) = acknowledged => Ok(Listen { guard, accepted }),
            reply = guard.ticket.reply() => Err(reply),
            () = tokio::time::sleep(ACKNOWLEDGED_WITHIN) => {
                Err(Err(ForwardError::PossiblySent(Cause::Silent(ACKNOWLEDGED_WITHIN), None)))
            }
        }
    }
}

struct Listen {
    guard: ListenGuard,
    accepted: Message,
}

/// Ends the subscription when it is dropped.
struct ListenGuard {
    connection: Arc<Connection>,
    ticket: Ticket,
}

impl Drop for ListenGuard {
    fn drop(&mut self) {
        self.connection.inbox.listens.0.lock().remove(&self.ticket.id);
        self.ticket.cancel(&Cancellation::notice("The subscription is no longer needed"));
    }
}

/// Our open `subscriptions/listen` requests, with whoever waits for each one's acknowledgement.
#[derive(Default)]
pub struct Listens(Mutex<HashMap<u64, Option<oneshot::Sender<Message>>>>);

impl Listens {
    pub fn contains(&self, id: u64) -> bool {
        self.0.lock().contains_key(&id)
    }

    pub fn acknowledge(&self, acknowledgement: &Message) {
        let id = acknowledgement.body().meta().get(key::SUBSCRIPTION).and_then(request_id);
        if let Some(waiting) = id.and_then(|id| self.0.lock().get_mut(&id)?.take()) {
            let _ = waiting.send(acknowledgement.clone());
        }
    }
}
