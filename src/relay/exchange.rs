//! One request of the host, as the lower parts see it: the way to send progress and to ask.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Outlet, Session};
use crate::era::{Era, LogLevel, Profile};
use crate::wire::{Cancellation, HostLink, Message, Unanswered, id_key};

pub struct Exchange {
    pub(super) this: Weak<Self>,
    session: Weak<Session>,
    pub(super) profile: Arc<Profile>,
    /// As it first came.
    pub(super) request: Message,
    pub(super) cancellation: Cancellation,
    state: Mutex<State>,
    resumed: Notify,
}

#[derive(Default)]
struct State {
    /// `None` while a modern host is away between rounds, and at the end.
    leg: Option<Leg>,
    is_over: bool,
    has_asked: bool,
    progress: Option<f64>,
}

/// A request on the wire that waits for its reply. A modern host makes a new one for each round.
pub struct Leg {
    /// Raw.
    id: String,
    /// Raw.
    progress_token: Option<String>,
    outlet: Arc<dyn Outlet>,
}

impl Leg {
    pub fn new(id: &str, progress_token: Option<&str>, outlet: Arc<dyn Outlet>) -> Self {
        Self { id: id.to_owned(), progress_token: progress_token.map(str::to_owned), outlet }
    }

    pub async fn reply(self, reply: &Message) {
        self.outlet.send(reply.with_id(&self.id));
        // The request counts as in flight until the host reads, which bounds the queue.
        self.outlet.room().await;
    }
}

impl Exchange {
    pub fn open(
        session: &Arc<Session>,
        profile: Arc<Profile>,
        request: Message,
        leg: Leg,
    ) -> Arc<Self> {
        let exchange = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            session: Arc::downgrade(session),
            profile,
            request,
            cancellation: Cancellation::default(),
            state: Mutex::default(),
            resumed: Notify::new(),
        });
        exchange.attach(session, leg);
        exchange
    }

    pub(super) fn attach(&self, session: &Session, leg: Leg) {
        session.open.lock().insert(id_key(&leg.id).into_owned(), self.cancellation.clone());
        self.state.lock().leg = Some(leg);
        self.resumed.notify_waiters();
    }

    /// Sends the final reply, once the host is there to take it. A cancelled request gets none.
    pub async fn finish(&self, reply: Message) {
        self.state.lock().is_over = true;
        self.resumed.notify_waiters();
        if let Some(leg) = self.take_leg(true).await.filter(|_| !self.cancellation.is_cancelled()) {
            leg.reply(&reply).await;
        }
    }

    /// Takes the right to reply. Between rounds that means waiting for the host's retry.
    pub(super) async fn take_leg(&self, is_final: bool) -> Option<Leg> {
        let leg = loop {
            let resumed = self.resumed.notified();
            {
                let mut state = self.state.lock();
                if state.is_over && !is_final {
                    return None;
                }
                if let Some(leg) = state.leg.take() {
                    break leg;
                }
            }
            tokio::select! {
                () = resumed => {}
                _ = self.cancellation.cancelled() => return None,
            }
        };
        if let Some(session) = self.session.upgrade() {
            let (mut open, key) = (session.open.lock(), id_key(&leg.id));
            // A host that reuses an id has put another request under it.
            if open.get(&*key).is_some_and(|open| open.is(&self.cancellation)) {
                open.remove(&*key);
            }
        }
        Some(leg)
    }

    /// The request's own way to the host, while it is open.
    pub(super) fn outlet(&self) -> Option<Arc<dyn Outlet>> {
        self.state.lock().leg.as_ref().map(|leg| leg.outlet.clone())
    }

    /// The progress as the host must get it, if it is to get it.
    fn progress(&self, progress: Message) -> Option<Message> {
        let mut state = self.state.lock();
        let params = progress.body();
        // A server counts each round from the start, but the host must see the values rise.
        let value = params.get("progress").and_then(|value| value.parse().ok());
        if state.has_asked && self.profile.era() == Era::Legacy && value <= state.progress {
            return None;
        }
        state.progress = value;
        let token = match &state.leg {
            Some(leg) => leg.progress_token.as_deref()?,
            // A legacy task reports under the token of the call that made it.
            None => self
                .request
                .body()
                .meta()
                .get("progressToken")
                .filter(|_| self.profile.era() == Era::Legacy)?,
        };
        let is_same = params.get("progressToken").is_some_and(|own| id_key(own) == id_key(token));
        Some(if is_same {
            progress.clone()
        } else {
            progress.edit(&[("progressToken", Some(token))])
        })
    }

    /// A modern host gets only the log messages that its request asked for.
    fn wants_log(&self, log: &Message) -> bool {
        let level = log.body().get("level").and_then(LogLevel::parse);
        self.profile.era() == Era::Legacy
            || self.profile.log_level.is_some_and(|least| level >= Some(least))
    }
}

#[async_trait]
impl HostLink for Exchange {
    async fn notify(&self, server: &str, notification: Message) {
        let Some(session) = self.session.upgrade().filter(|_| !self.cancellation.is_cancelled())
        else {
            return;
        };
        let notification = match notification.method() {
            "notifications/progress" => self.progress(notification),
            _ => self.wants_log(&notification).then_some(notification),
        };
        let outlet = self
            .outlet()
            .or_else(|| (self.profile.era() == Era::Legacy).then(|| session.outlet.clone()));
        if let (Some(notification), Some(outlet)) = (notification, outlet) {
            outlet.send(session.as_from(server, notification));
            outlet.room().await;
        }
    }

    async fn ask(&self, server: Option<&str>, request: Message) -> Result<Message, Unanswered> {
        let session = self.session.upgrade().ok_or(Unanswered::Ended)?;
        if self.profile.era() == Era::Modern {
            return self.ask_in_rounds(&session, server, request).await;
        }
        let outlet = self.outlet().ok_or(Unanswered::Ended)?;
        tokio::select! {
            biased;
            answer = session.ask_legacy_host(&outlet, server, request) => answer,
            _ = self.cancellation.cancelled() => Err(Unanswered::Cancelled),
        }
    }

    async fn ask_round(
        &self,
        server: &str,
        requests: Option<&str>,
    ) -> Result<Option<String>, Unanswered> {
        let session = self.session.upgrade().ok_or(Unanswered::Ended)?;
        if self.profile.era() == Era::Modern {
            return self
                .park(&session, requests.map(|requests| session.round_as_from(server, requests)))
                .await;
        }
        self.state.lock().has_asked = true;
        session.ask_round_of_legacy_host(self, server, requests).await
    }
}
