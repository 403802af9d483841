//! What the host has asked a server to keep sending: resource updates, task updates and logs. Each
//! is asked for again after a restart, and as a `subscriptions/listen` where the server is modern.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::greeting::Greeting;
use super::lifecycle::Lifecycle;
use super::listen::{Listen, ListenError, keep_listening};
use super::ticket::{ForwardError, Ticket};
use crate::era::{Era, LogLevel};
use crate::wire::{Kind, Message, Raw, RpcError, json};

/// Each is asked for again after every restart.
const MOST_TOPICS: usize = 10_000;

pub struct Subscriptions {
    lifecycle: Arc<Lifecycle>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With the task that listens for each, where the server is modern.
    topics: HashMap<Topic, Option<AbortOnDropHandle<()>>>,
    list_changes: Option<AbortOnDropHandle<()>>,
    log_level: Option<LogLevel>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Resource(String),
    Task(String),
}

impl Topic {
    /// Whether an update of `uri` belongs here. It may name a part of what was subscribed to.
    pub fn covers(&self, uri: &str) -> bool {
        let Self::Resource(own) = self else { return false };
        uri.strip_prefix(own.as_str()).is_some_and(|rest| {
            rest.is_empty() || own.ends_with('/') || rest.starts_with(['/', '#', '?'])
        })
    }

    /// The member of a listen's filter that holds such topics, and this one's entry there.
    pub fn in_filter(&self) -> (&'static str, &str) {
        match self {
            Self::Resource(uri) => ("resourceSubscriptions", uri),
            Self::Task(id) => ("taskIds", id),
        }
    }
}

impl Subscriptions {
    pub fn new(lifecycle: Arc<Lifecycle>) -> Self {
        Self { lifecycle, state: Mutex::default() }
    }

    pub fn has_topics(&self) -> bool {
        !self.state.lock().topics.is_empty()
    }

    pub fn clear(&self) {
        *self.state.lock() = State::default();
    }

    pub async fn subscribe(
        &self,
        connection: &Arc<Connection>,
        topic: Topic,
        request: Option<Message>,
    ) -> Message {
        let is_full =
            |topics: &HashMap<_, _>| topics.len() >= MOST_TOPICS && !topics.contains_key(&topic);
        if is_full(&self.state.lock().topics) {
            let why =
                format!("LIMIT_EXCEEDED: this server has {MOST_TOPICS} subscriptions already");
            return Message::error(&RpcError::internal(why));
        }
        let (reply, listening) = open_topic(connection, &topic, request).await;
        if reply.kind() == Kind::Result {
            self.state.lock().topics.insert(topic, listening);
        }
        reply
    }

    pub async fn unsubscribe(&self, topic: &Topic, request: Option<Message>) -> Message {
        self.state.lock().topics.remove(topic);
        let (Some(connection), Topic::Resource(uri)) = (self.legacy_connection(), topic) else {
            return Message::result(Raw::empty_object());
        };
        let request = request.unwrap_or_else(|| uri_request("resources/unsubscribe", uri));
        connection.request(request).await.unwrap_or_else(|_| Message::result(Raw::empty_object()))
    }

    pub async fn set_log_level(&self, level: LogLevel) -> Option<Message> {
        self.state.lock().log_level = Some(level);
        self.send_log_level(level)?.reply().await.ok()
    }

    /// Makes a legacy server send at least what a modern request asks for.
    pub fn widen_log_level(&self, level: LogLevel) {
        let mut state = self.state.lock();
        if state.log_level.is_none_or(|current| level < current) {
            state.log_level = Some(level);
            self.send_log_level(level);
        }
    }

    /// Undoes a level that another session has set. There is no way back to the server's default.
    pub fn lift_log_level(&self) {
        let is_set = self.state.lock().log_level.is_some();
        if is_set {
            self.widen_log_level(LogLevel::LOWEST);
        }
    }

    /// Asks a server that has just started for everything that it sent before the restart.
    pub fn renew(self: &Arc<Self>, connection: &Arc<Connection>, greeting: &Greeting) {
        let mut state = self.state.lock();
        if greeting.revision.era() == Era::Modern {
            state.list_changes = listen_for_list_changes(connection, greeting);
        }
        for topic in state.topics.keys().cloned() {
            let (subscriptions, connection) = (self.clone(), connection.clone());
            tokio::spawn(async move {
                let (_, listening) = open_topic(&connection, &topic, None).await;
                let mut state = subscriptions.state.lock();
                state.topics.entry(topic).and_modify(|current| *current = listening);
            });
        }
    }

    /// Must follow the change to ready at once, or a level set in between would be lost.
    pub fn renew_log_level(&self) {
        let level = self.state.lock().log_level;
        if let Some(level) = level {
            self.send_log_level(level);
        }
    }

    /// Sends nothing unless a legacy server that offers logging is running.
    fn send_log_level(&self, level: LogLevel) -> Option<Ticket> {
        let connection = self.legacy_connection().filter(|server| server.offers("logging"))?;
        let params = json::object([("level", level.to_raw())]);
        let request = connection.own_request(Message::request("logging/setLevel", &params));
        connection.send_as_is(request).ok()
    }

    fn legacy_connection(&self) -> Option<Arc<Connection>> {
        self.lifecycle.connection().filter(|connection| connection.revision().era() == Era::Legacy)
    }
}

/// Gives the reply for the host and, for a modern server, the task that keeps listening.
async fn open_topic(
    connection: &Arc<Connection>,
    topic: &Topic,
    request: Option<Message>,
) -> (Message, Option<AbortOnDropHandle<()>>) {
    let (member, name) = topic.in_filter();
    let failed = |error: ForwardError| {
        Message::error(&RpcError::internal(format!("The server did not answer: {error}")))
    };
    if connection.revision().era() == Era::Legacy {
        let request = request.unwrap_or_else(|| uri_request("resources/subscribe", name));
        return (connection.request(request).await.unwrap_or_else(failed), None);
    }
    let filter = json!({ member: [name] });
    match Listen::open(connection, &filter).await {
        Ok(listen) if listen.has_accepted(member) => {
            let listening = keep_listening(connection.clone(), filter, Some(listen));
            (
                Message::result(Raw::empty_object()),
                Some(AbortOnDropHandle::new(tokio::spawn(listening))),
            )
        }
        Ok(_) => (Message::error(&RpcError::method_not_found("resources/subscribe")), None),
        Err(ListenError::Replied(reply)) => (reply, None),
        Err(ListenError::Failed(error)) => (failed(error), None),
    }
}

fn listen_for_list_changes(
    connection: &Arc<Connection>,
    greeting: &Greeting,
) -> Option<AbortOnDropHandle<()>> {
    let changing = ["tools", "prompts", "resources"]
        .into_iter()
        .filter(|list| greeting.offers_at(&[list, "listChanged"]));
    let filter: serde_json::Map<_, _> =
        changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
    (!filter.is_empty()).then(|| {
        let listening = keep_listening(connection.clone(), filter.into(), None);
        AbortOnDropHandle::new(tokio::spawn(listening))
    })
}

fn uri_request(method: &str, uri: &str) -> Message {
    Message::request(method, &json::object([("uri", json::quote(uri))]))
}
