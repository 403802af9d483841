//! A configured server across all of its lives: whether it is up, and what it is known to offer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::subscriptions::Interests;
use super::{Caller, Cause, Connection, ForwardError, Grace, Greeting, List, ListKind, Reply};
use crate::config::{Limits, ServerEntry};
use crate::era::{Era, Profile};
use crate::wire::{HostLink, Kind, Message};

pub struct Server {
    pub entry: Arc<ServerEntry>,
    /// Calls that wait for the server to start queue here, so that they reach it in their order.
    pub waiting_line: tokio::sync::Mutex<()>,
    pub(super) around: Arc<Surroundings>,
    pub(super) status: watch::Sender<Status>,
    pub(super) known: Mutex<Known>,
    pub(super) interests: Mutex<Interests>,
    /// Wakes a lazy server.
    pub(super) wanted: Notify,
    pub(super) stop: watch::Sender<Option<Grace>>,
    pub(super) leases: AtomicUsize,
    pub(super) last_used: Mutex<Instant>,
    pub(super) restarts: AtomicUsize,
    /// For each list, when its last finished reading began. Held while it is being read.
    readings: [tokio::sync::Mutex<Option<Instant>>; 4],
}

/// What all the servers of one host share.
pub struct Surroundings {
    /// The host that they are started for.
    pub profile: Arc<Profile>,
    /// For messages that belong to no request.
    pub host: Arc<dyn HostLink>,
    pub limits: Limits,
    pub state_dir: PathBuf,
    /// Counts the changes to any server's status or lists.
    pub changes: watch::Sender<u64>,
    /// The servers' own list-change notifications that the host has not heard of, one a method.
    pub change_notices: Mutex<HashMap<String, Message>>,
}

#[derive(Clone)]
pub enum Status {
    /// Lazy, and not needed now.
    Idle,
    Starting,
    Ready(Arc<Connection>),
    /// `summary` is for the model, `detail` for a person.
    Down {
        summary: String,
        detail: String,
    },
    Stopped,
}

/// From the running server, or saved from an earlier run.
#[derive(Clone, Default)]
pub struct Known {
    pub greeting: Option<Arc<Greeting>>,
    pub lists: [Option<Arc<List>>; 4],
}

impl Known {
    pub fn list(&self, kind: ListKind) -> Option<&Arc<List>> {
        self.lists[kind as usize].as_ref()
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.greeting.as_ref().is_some_and(|greeting| greeting.offers(capability))
    }
}

/// A running server, which is not stopped as idle while this is held.
pub struct Lease {
    pub connection: Arc<Connection>,
    in_use: Use,
}

struct Use(Arc<Server>);

impl Server {
    /// Starts the server now, unless it is lazy and its tools are known.
    pub fn start(entry: Arc<ServerEntry>, around: Arc<Surroundings>, saved: Known) -> Arc<Self> {
        let can_wait = entry.lazy && saved.greeting.is_some();
        let server = Arc::new(Self {
            entry,
            waiting_line: tokio::sync::Mutex::default(),
            around,
            status: watch::Sender::new(if can_wait { Status::Idle } else { Status::Starting }),
            known: Mutex::new(saved),
            interests: Mutex::default(),
            wanted: Notify::new(),
            stop: watch::Sender::new(None),
            leases: AtomicUsize::new(0),
            last_used: Mutex::new(Instant::now()),
            restarts: AtomicUsize::new(0),
            readings: Default::default(),
        });
        tokio::spawn(server.clone().supervise());
        server
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub fn known(&self) -> Known {
        self.known.lock().clone()
    }

    pub fn era(&self) -> Option<Era> {
        self.known.lock().greeting.as_ref().map(|greeting| greeting.revision.era())
    }

    pub fn restarts(&self) -> usize {
        self.restarts.load(Ordering::Relaxed)
    }

    pub fn connection(&self) -> Option<Arc<Connection>> {
        match &*self.status.borrow() {
            Status::Ready(connection) if !connection.inbox.is_closed() => Some(connection.clone()),
            _ => None,
        }
    }

    /// Waits for a server that is starting, and wakes a lazy one. The error is for the model.
    pub async fn lease(self: &Arc<Self>) -> Result<Lease, String> {
        self.leases.fetch_add(1, Ordering::Relaxed);
        let in_use = Use(self.clone());
        if let Some(connection) = self.connection() {
            return Ok(Lease { connection, in_use });
        }
        let mut status = self.status.subscribe();
        loop {
            match &*status.borrow_and_update() {
                Status::Ready(connection) if !connection.inbox.is_closed() => {
                    return Ok(Lease { connection: connection.clone(), in_use });
                }
                Status::Down { summary, .. } => {
                    return Err(format!("Server {} is down: {summary}", self.name()));
                }
                Status::Stopped => return Err(format!("Server {} was stopped", self.name())),
                Status::Idle => self.wanted.notify_one(),
                Status::Starting | Status::Ready(_) => {}
            }
            let _ = status.changed().await;
        }
    }

    /// Forwards a request that needs no reservation.
    pub async fn forward(
        self: &Arc<Self>,
        request: Message,
        caller: &Caller,
    ) -> Result<Reply, ForwardError> {
        let lease = tokio::select! {
            biased;
            lease = self.lease() => lease.map_err(|why| ForwardError::NeverSent(Cause::Broken(why)))?,
            _ = caller.cancellation.cancelled() => return Err(ForwardError::NeverSent(Cause::Cancelled)),
        };
        lease.forward(request, caller, None).await
    }

    /// Reads a list again, unless a reading that began at or after `since` has finished. A list
    /// that cannot be read stays as it was.
    pub async fn refresh(&self, kind: ListKind, since: Instant) {
        if let Some(connection) = self.connection()
            && let Err(error) = self.read_list(&connection, kind, since).await
        {
            tracing::warn!(server = self.name(), "{} failed: {error}", kind.method());
        }
    }

    pub(super) async fn read_list(
        &self,
        connection: &Arc<Connection>,
        kind: ListKind,
        since: Instant,
    ) -> Result<(), ForwardError> {
        let mut began = self.readings[kind as usize].lock().await;
        if began.is_some_and(|began| began >= since) {
            return Ok(());
        }
        let now = Instant::now();
        let list = connection.fetch(kind).await?;
        *began = Some(now);
        let mut known = self.known.lock();
        let is_news =
            known.list(kind).is_none_or(|old| old.reply.raw_body() != list.reply.raw_body());
        let hides_a_good_list = list.reply.kind() == Kind::Error
            && known.list(kind).is_some_and(|old| !old.items.is_empty());
        if is_news && !hides_a_good_list {
            known.lists[kind as usize] = Some(Arc::new(list));
            drop(known);
            self.announce_change();
        }
        Ok(())
    }

    pub async fn stop(&self, grace: Grace) {
        self.stop.send_replace(Some(grace));
        let _ = self.status.subscribe().wait_for(|status| matches!(status, Status::Stopped)).await;
    }

    pub(super) fn announce_change(&self) {
        self.around.changes.send_modify(|count| *count += 1);
    }
}

impl Lease {
    pub async fn forward(
        &self,
        request: Message,
        caller: &Caller,
        input_schema: Option<&str>,
    ) -> Result<Reply, ForwardError> {
        if let Some(level) =
            caller.profile.log_level.filter(|_| caller.profile.era() == Era::Modern)
        {
            self.in_use.0.widen_log_level(level);
        }
        self.connection.forward(request, caller, input_schema).await
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        if self.0.entry.lazy {
            *self.0.last_used.lock() = Instant::now();
        }
        self.0.leases.fetch_sub(1, Ordering::Relaxed);
    }
}
