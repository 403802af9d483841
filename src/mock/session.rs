//! One connection to a mock, on any transport: what the host declared and what it waits for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::answer;
use super::exchange::Exchange;
use super::listing::Kind;
use super::rpc::{self, INVALID_REQUEST, PARSE_ERROR, Reply, SUBSCRIPTION_KEY};
use super::server::Server;
use crate::wire::json::{self, Object, quote};

#[derive(Debug)]
pub struct Session {
    pub server: Arc<Server>,
    /// For messages that belong to no request.
    pub outlet: Outlet,
    pub state: Mutex<State>,
    pub running: TaskTracker,
}

#[derive(Debug, Default)]
pub struct State {
    /// The host's raw capabilities, once it has sent `initialize`.
    pub capabilities: Option<String>,
    pub log_level: Option<String>,
    pub subscriptions: HashSet<String>,
    /// The raw filter and the outlet of each `subscriptions/listen`, by its raw id.
    pub listens: HashMap<String, (String, Outlet)>,
    /// The mock's own open requests, by raw id.
    pub questions: HashMap<String, oneshot::Sender<String>>,
    pub questions_asked: u64,
    pub has_expired: bool,
    in_flight: HashMap<String, CancellationToken>,
}

pub type Outlet = mpsc::Sender<Output>;

/// What a transport is asked to do, in order.
#[derive(Debug)]
pub enum Output {
    Message(String),
    /// Written as it is, with no framing.
    Noise(String),
    Exit(u8),
}

/// Something that hosts can ask to be told about.
#[derive(Debug, Clone, Copy)]
pub enum Change<'a> {
    List(Kind),
    Resource(&'a str),
    Task { id: &'a str, state: &'a str },
}

impl Session {
    pub fn new(server: Arc<Server>, outlet: Outlet) -> Self {
        Self { server, outlet, state: Mutex::default(), running: TaskTracker::new() }
    }

    /// Acts on one message. Whatever it causes goes to `outlet`, which is dropped when that is all.
    pub fn receive(self: &Arc<Self>, line: String, outlet: Outlet) {
        let message = json::validate(&line).map(|()| Object::parse(&line));
        let message = match message {
            Ok(Some(message)) => message,
            Ok(None) => return self.reject(Reply::error(INVALID_REQUEST, "Not an object"), outlet),
            Err(_) => return self.reject(Reply::error(PARSE_ERROR, "Parse error"), outlet),
        };
        let cancelled = CancellationToken::new();
        let id = message.get("id").map(str::to_owned);
        match (message.string("method").as_deref(), &id) {
            (None, id) => {
                let asker = id.as_ref().and_then(|id| self.state.lock().questions.remove(id));
                if let Some((asker, answer)) =
                    asker.zip(message.get("result").or(message.get("error")))
                {
                    let _ = asker.send(answer.to_owned());
                }
                return;
            }
            (Some("notifications/cancelled"), None) => {
                self.cancel(Object::or_empty(message.get("params")).get("requestId").unwrap_or(""));
            }
            (Some(_), Some(id)) => {
                self.state.lock().in_flight.insert(id.clone(), cancelled.clone());
            }
            (Some(_), None) => {}
        }
        let exchange = Exchange::new(self.clone(), message.text(), outlet, cancelled);
        let session = self.clone();
        self.running.spawn(async move {
            answer::answer(exchange).await;
            if let Some(id) = id {
                session.state.lock().in_flight.remove(&id);
            }
        });
    }

    /// Cancels the request with this raw id, and says whether it was still running.
    pub fn cancel(&self, id: &str) -> bool {
        let mut state = self.state.lock();
        state.listens.remove(id);
        state.in_flight.remove(id).inspect(|request| request.cancel()).is_some()
    }

    pub async fn announce(&self, change: Change<'_>) {
        let (method, params) = match change {
            Change::List(kind) => {
                (format!("notifications/{}/list_changed", kind.capability()), "{}".to_owned())
            }
            Change::Resource(uri) => {
                ("notifications/resources/updated".to_owned(), json::object([("uri", quote(uri))]))
            }
            Change::Task { state, .. } => ("notifications/tasks".to_owned(), state.to_owned()),
        };
        for (outlet, listen) in self.audience(change) {
            let params = Object::or_empty(Some(&params));
            let params = params.edit_meta(&[(SUBSCRIPTION_KEY, listen.as_deref())]);
            let _ = outlet.send(Output::Message(rpc::notification(&method, &params))).await;
        }
    }

    /// Where a change is wanted, each with the id of the listen that wants it.
    fn audience(&self, change: Change) -> Vec<(Outlet, Option<String>)> {
        let state = self.state.lock();
        let is_subscribed = match change {
            Change::List(_) => state.capabilities.is_some(),
            Change::Resource(uri) => state.subscriptions.contains(uri),
            Change::Task { .. } => false,
        };
        let listens = state.listens.iter().filter(|(_, (filter, _))| passes(filter, change));
        listens
            .map(|(id, (_, outlet))| (outlet.clone(), Some(id.clone())))
            .chain(is_subscribed.then(|| (self.outlet.clone(), None)))
            .collect()
    }

    fn reject(&self, error: Reply, outlet: Outlet) {
        let Some(message) = error.into_message("null") else { return };
        self.running.spawn(async move { outlet.send(Output::Message(message)).await });
    }
}

fn passes(filter: &str, change: Change) -> bool {
    let filter = Object::or_empty(Some(filter));
    let lists = |key, wanted: &str| {
        let listed = filter.array(key).unwrap_or_default();
        listed.into_iter().filter_map(json::string).any(|listed| listed == wanted)
    };
    match change {
        Change::List(kind) => filter.is_true(&format!("{}ListChanged", kind.capability())),
        Change::Resource(uri) => lists("resourceSubscriptions", uri),
        Change::Task { id, .. } => lists("taskIds", id),
    }
}
