//! Starts a server, watches it, starts it again with back-off, and stops it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::handshake::Approach;
use super::{Cause, Connection, Grace, Known, ListKind, Server, StartError, Status};
use crate::era::{Era, Revision};
use crate::os::terminal::one_line;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Calls wait out a pause this short. After a longer one they are refused at once.
const BRIEF_PAUSE: Duration = Duration::from_secs(1);
/// A server that ran this long is not in a crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(10);

/// The state of one supervision.
struct Watch {
    /// Kept here, so that a stop at any point finds the process.
    connection: Option<Arc<Connection>>,
    /// The era that worked last.
    era: Option<Era>,
    has_run: bool,
}

impl Server {
    pub(super) async fn supervise(self: Arc<Self>) {
        let mut watch = Watch { connection: None, era: self.era(), has_run: false };
        let mut stop = self.stop.subscribe();
        tokio::select! {
            biased;
            _ = stop.wait_for(Option::is_some) => {}
            () = self.keep_running(&mut watch) => {}
        }
        let grace = stop.borrow().unwrap_or(Grace::ORDERLY);
        *self.interests.lock() = Default::default();
        if let Some(connection) = watch.connection {
            connection.close(grace).await;
        }
        self.status.send_replace(Status::Stopped);
    }

    async fn keep_running(self: &Arc<Self>, watch: &mut Watch) {
        let (mut pause, mut last_failure) = (FIRST_PAUSE, String::new());
        loop {
            while matches!(self.status(), Status::Idle) && self.leases.load(Ordering::Relaxed) == 0
            {
                self.wanted.notified().await;
            }
            if !matches!(self.status(), Status::Down { .. }) {
                self.set_status(Status::Starting);
            }
            let began = Instant::now();
            let (summary, detail) = match self.open(watch).await {
                Ok(connection) => match self.run(&connection).await {
                    Some(cause) => (cause.to_string(), cause.to_string()),
                    None => continue,
                },
                Err(error) => {
                    // What an earlier run saved is no longer on offer.
                    if !watch.has_run {
                        *self.known.lock() = Known::default();
                    }
                    pause = pause.max(BRIEF_PAUSE * 2);
                    (error.summary(), error.to_string())
                }
            };
            let connection = watch.connection.clone();
            let detail = connection
                .iter()
                .fold(detail, |detail, link| format!("{detail}; {}", link.transport.diagnosis()));
            let detail = one_line(&self.entry.secrets.mask(&detail)).into_owned();
            if std::mem::replace(&mut last_failure, summary.clone()) != summary
                || matches!(self.status(), Status::Ready(_))
            {
                tracing::error!(server = self.name(), "down: {detail}");
            }
            if matches!(self.status(), Status::Ready(_)) && began.elapsed() > STABLE_AFTER {
                pause = FIRST_PAUSE;
            }
            self.set_status(if pause <= BRIEF_PAUSE {
                Status::Starting
            } else {
                Status::Down { summary, detail }
            });
            if let Some(connection) = connection {
                connection.close(Grace::ORDERLY).await;
            }
            watch.connection = None;
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            self.restarts.fetch_add(1, Ordering::Relaxed);
        }
    }

    async fn open(self: &Arc<Self>, watch: &mut Watch) -> Result<Arc<Connection>, StartError> {
        let limit = self.entry.startup_timeout.unwrap_or(Duration::MAX);
        let silent = |_| StartError::Handshake(Cause::Silent(limit));
        timeout(limit, self.open_in_any_era(watch)).await.map_err(silent)?
    }

    async fn open_in_any_era(
        self: &Arc<Self>,
        watch: &mut Watch,
    ) -> Result<Arc<Connection>, StartError> {
        let first = watch.era.unwrap_or(self.around.profile.era());
        let approach = self.entry.protocol.map_or(Approach::First(first), Approach::Only);
        let mut connection =
            watch.connection.insert(Connection::open(&self.entry, &self.around)?).clone();
        let mut greeting = connection.greet(approach).await;
        if greeting.is_err() && matches!(approach, Approach::First(Era::Modern)) {
            // Some legacy servers quit when they are probed, or take no handshake afterwards.
            connection.close(Grace::HURRIED).await;
            connection =
                watch.connection.insert(Connection::open(&self.entry, &self.around)?).clone();
            let offer = self.around.profile.revision.min(Revision::LATEST_LEGACY);
            greeting = connection.greet(Approach::Only(offer)).await;
        }
        let greeting = greeting.map_err(StartError::Handshake)?;
        watch.era = Some(greeting.revision.era());
        self.known.lock().greeting = Some(greeting.clone());
        self.announce_change();
        self.renew_interests(&connection, &greeting);
        // Asked even without the capability, which some servers forget to declare.
        let listing = self.read_list(&connection, ListKind::Tools, Instant::now());
        let listed = if greeting.offers("tools") {
            listing.await
        } else {
            timeout(BRIEF_PAUSE, listing).await.unwrap_or(Ok(()))
        };
        listed.map_err(|error| StartError::Handshake(error.cause().clone()))?;
        watch.has_run = true;
        Ok(connection)
    }

    /// Serves until the server fails, or gives `None` once it was stopped as idle.
    async fn run(&self, connection: &Arc<Connection>) -> Option<Cause> {
        tracing::debug!(server = self.name(), "ready, in revision {}", connection.revision());
        *self.last_used.lock() = Instant::now();
        self.set_status(Status::Ready(connection.clone()));
        self.renew_log_level();
        connection.inbox.note_changed([
            ListKind::Prompts,
            ListKind::Resources,
            ListKind::Templates,
        ]);
        tokio::select! {
            cause = connection.inbox.closed() => return Some(cause),
            () = self.follow_list_changes(connection) => {}
            () = self.idle() => {}
        }
        self.set_status(Status::Idle);
        connection.close(Grace::ORDERLY).await;
        None
    }

    async fn follow_list_changes(&self, connection: &Connection) {
        const DEBOUNCE: Duration = Duration::from_millis(20);
        loop {
            let mut kinds = connection.inbox.changed_lists().await;
            // A list that nobody has asked for is not read: it may be long, slow or billed.
            kinds.retain(|kind| self.known.lock().list(*kind).is_some());
            let since = Instant::now();
            futures_util::future::join_all(kinds.into_iter().map(|kind| self.refresh(kind, since)))
                .await;
            self.announce_change();
            sleep(DEBOUNCE).await;
        }
    }

    /// Ends when a lazy server has gone unused for its `idle_timeout`.
    async fn idle(&self) {
        if !self.entry.lazy {
            return std::future::pending().await;
        }
        let limit = self.entry.idle_timeout;
        let mut left = limit;
        while !left.is_zero() {
            sleep(left).await;
            let is_in_use =
                self.leases.load(Ordering::Relaxed) > 0 || self.interests.lock().has_topics();
            left = if is_in_use {
                limit
            } else {
                limit.saturating_sub(self.last_used.lock().elapsed())
            };
        }
    }

    fn set_status(&self, status: Status) {
        self.status.send_replace(status);
        self.announce_change();
    }
}
