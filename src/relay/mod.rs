//! One host's connection, on any transport: ids, notifications and dispatch. Knows nothing of money.

mod asking;
mod dispatch;
mod exchange;
mod greeting;
mod inbound;
mod listens;
mod lists;
mod parking;
mod routed;
mod session_link;
pub mod stdio;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::call::{Calls, Services};
use crate::catalog::Audience;
use crate::config::Principal;
use crate::downstream::Grace;
use crate::era::Profile;
use crate::wire::{Cancellation, Message};

/// Where messages for the host go. Over stdio there is one; over HTTP each request has its own,
/// which the session drops when it has nothing more to say there.
#[async_trait]
pub trait Outlet: Send + Sync {
    /// False if the host will not get it.
    fn send(&self, message: Message) -> bool;

    /// Sends the raw array of replies to a JSON-RPC batch.
    fn send_batch(&self, replies: String);

    /// Waits while the host is behind with its reading.
    async fn room(&self);
}

/// A host and the servers that were started for it.
pub struct Session {
    services: Arc<Services>,
    principal: Option<Principal>,
    /// For messages that belong to no request.
    outlet: Arc<dyn Outlet>,
    /// Set by the first request that needs servers, since they must be told the host's capabilities.
    running: OnceLock<Running>,
    /// Set by `initialize`.
    legacy: Mutex<Option<Arc<Profile>>>,
    stage: watch::Sender<Stage>,
    /// Notifications that came before the host had its answer to `initialize`.
    early: Mutex<Vec<Message>>,
    /// The requests that the host can cancel by id.
    open: Mutex<HashMap<String, Cancellation>>,
    requests: TaskTracker,
    asked: asking::Asked,
    parked: parking::Parked,
    listens: listens::Listens,
    told: lists::Told,
}

struct Running {
    calls: Arc<Calls>,
    _announcing: AbortOnDropHandle<()>,
}

/// How far a legacy host's handshake has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    New,
    /// The host said `initialized` without waiting for our answer.
    Ahead,
    Answered,
    Initialized,
}

impl Session {
    /// Starts no server yet.
    pub fn new(
        services: Arc<Services>,
        principal: Option<Principal>,
        outlet: Arc<dyn Outlet>,
    ) -> Arc<Self> {
        Arc::new(Self {
            services,
            principal,
            outlet,
            running: OnceLock::new(),
            legacy: Mutex::default(),
            stage: watch::Sender::new(Stage::New),
            early: Mutex::default(),
            open: Mutex::default(),
            requests: TaskTracker::new(),
            asked: asking::Asked::default(),
            parked: parking::Parked::default(),
            listens: listens::Listens::default(),
            told: lists::Told::default(),
        })
    }

    /// `None` until a request has needed the servers.
    pub fn calls(&self) -> Option<&Arc<Calls>> {
        self.running.get().map(|running| &running.calls)
    }

    /// Whether a request or a task is still open.
    pub fn is_busy(&self) -> bool {
        !self.requests.is_empty() || self.calls().is_some_and(|calls| calls.open_tasks() > 0)
    }

    /// The first caller's profile is the one that the servers are told of.
    pub fn start_servers(self: &Arc<Self>, profile: &Arc<Profile>) -> Arc<Calls> {
        let running = self.running.get_or_init(|| {
            let link = Arc::new(session_link::SessionLink(Arc::downgrade(self)));
            let audience =
                Audience { profile: profile.clone(), principal: self.principal.clone(), link };
            let calls = Calls::start(self.services.clone(), audience);
            let announcing =
                tokio::spawn(lists::announce_changes(Arc::downgrade(self), calls.clone()));
            Running { calls, _announcing: AbortOnDropHandle::new(announcing) }
        });
        running.calls.clone()
    }

    /// The host will send nothing more. Ends what waits for it, and gives the other open requests
    /// `patience` to finish.
    pub async fn drain(&self, patience: Duration) {
        self.asked.close();
        self.parked.close();
        self.listens.close();
        self.requests.close();
        let _ = tokio::time::timeout(patience, self.requests.wait()).await;
    }

    /// Stops the servers, and lets the requests that this fails be settled and answered.
    pub async fn close(&self, grace: Grace) {
        const SETTLING: Duration = Duration::from_millis(100);
        if let Some(calls) = self.calls() {
            calls.stop(grace).await;
        }
        self.drain(SETTLING).await;
    }
}
