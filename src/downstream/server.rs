//! A configured server across its restarts, as its users see it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use super::connection::{Connection, HostRequest, Reply};
use super::context::ServerContext;
use super::failure::{Cause, Unavailable};
use super::lifecycle::{Lifecycle, Status};
use super::lists::ListKind;
use super::offer::{Offer, OfferCache};
use super::rounds;
use super::sharing::Member;
use super::subscriptions::{Subscriptions, Topic};
use super::supervisor::Supervisor;
use super::ticket::ForwardError;
use super::transport::Grace;
use super::usage::{Usage, UsageGuard};
use crate::config::ServerEntry;
use crate::era::{Era, LogLevel};
use crate::wire::{Kind, Message, Raw, RpcError};

pub struct Server {
    entry: Arc<ServerEntry>,
    context: Arc<ServerContext>,
    waiting_line: tokio::sync::Mutex<()>,
    lifecycle: Arc<Lifecycle>,
    usage: Arc<Usage>,
    offer: Arc<OfferCache>,
    subscriptions: Arc<Subscriptions>,
    /// In one session's view of a shared server.
    member: Option<Arc<Member>>,
}

/// A running server, which is not stopped as idle while this is held.
pub struct Lease {
    connection: Arc<Connection>,
    subscriptions: Arc<Subscriptions>,
    member: Option<Arc<Member>>,
    _in_use: UsageGuard,
}

impl Server {
    /// Starts the server now, unless it is lazy and its tools are known. It runs until
    /// [`Server::stop`].
    pub fn start(entry: Arc<ServerEntry>, context: Arc<ServerContext>, saved: Offer) -> Arc<Self> {
        let can_wait = entry.lazy && saved.greeting.is_some();
        let lifecycle =
            Arc::new(Lifecycle::new(if can_wait { Status::Idle } else { Status::Starting }));
        let usage = Arc::new(Usage::new(entry.lazy.then_some(entry.idle_timeout)));
        let offer = Arc::new(OfferCache::new(context.clone(), saved));
        let subscriptions = Arc::new(Subscriptions::new(lifecycle.clone()));
        let supervisor = Supervisor::new(
            entry.clone(),
            context.clone(),
            lifecycle.clone(),
            usage.clone(),
            offer.clone(),
            subscriptions.clone(),
        );
        tokio::spawn(supervisor.run());
        let waiting_line = tokio::sync::Mutex::default();
        Arc::new(Self {
            entry,
            context,
            waiting_line,
            lifecycle,
            usage,
            offer,
            subscriptions,
            member: None,
        })
    }

    /// The server as the session with this context sees it. One that is not shared has one view.
    pub fn join(self: &Arc<Self>, session: &Arc<ServerContext>) -> Arc<Self> {
        let Some(members) = self.context.members() else { return self.clone() };
        Arc::new(Self {
            entry: self.entry.clone(),
            context: self.context.clone(),
            waiting_line: tokio::sync::Mutex::default(),
            lifecycle: self.lifecycle.clone(),
            usage: self.usage.clone(),
            offer: self.offer.clone(),
            subscriptions: self.subscriptions.clone(),
            member: Some(members.join(session.clone())),
        })
    }

    /// Ends this view's requests and subscriptions, unless it is the last. True if it is, and the
    /// server should be stopped.
    pub fn leave(self: &Arc<Self>) -> bool {
        let (Some(members), Some(member)) = (self.context.members(), &self.member) else {
            return true;
        };
        if members.remove(member) {
            return true;
        }
        member.left.cancel();
        let topics = std::mem::take(&mut *member.topics.lock());
        for topic in topics {
            let server = self.clone();
            tokio::spawn(async move { server.unsubscribe(&topic, None).await });
        }
        false
    }

    pub fn is_shared(&self) -> bool {
        self.member.is_some()
    }

    pub fn entry(&self) -> &Arc<ServerEntry> {
        &self.entry
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Calls that wait for the server to start queue here, so that they reach it in their order.
    pub fn waiting_line(&self) -> &tokio::sync::Mutex<()> {
        &self.waiting_line
    }

    pub fn status(&self) -> Status {
        self.lifecycle.status()
    }

    pub fn offer(&self) -> Offer {
        self.offer.get()
    }

    pub fn era(&self) -> Option<Era> {
        self.offer.era()
    }

    pub fn restarts(&self) -> usize {
        self.lifecycle.restarts()
    }

    /// What its sandbox may have to do with `failure`, the text of a reply to work that began then.
    pub fn explain_failure(&self, began: Instant, failure: &str) -> Option<String> {
        self.context.sandboxes().explain(self.name(), began, failure)
    }

    pub fn connection(&self) -> Option<Arc<Connection>> {
        self.lifecycle.connection()
    }

    /// Waits for a server that is starting, and wakes a lazy one.
    pub async fn lease(&self) -> Result<Lease, Unavailable> {
        let in_use = self.usage.begin();
        let connection = match self.connection() {
            Some(connection) => connection,
            None => self.wait_until_ready().await?,
        };
        let (subscriptions, member) = (self.subscriptions.clone(), self.member.clone());
        Ok(Lease { connection, subscriptions, member, _in_use: in_use })
    }

    async fn wait_until_ready(&self) -> Result<Arc<Connection>, Unavailable> {
        let mut statuses = self.lifecycle.watch();
        loop {
            let status = statuses.borrow_and_update().clone();
            if let Some(connection) = status.open_connection() {
                return Ok(connection);
            }
            let server = self.name().to_owned();
            match status {
                Status::Down { summary, .. } => return Err(Unavailable::Down { server, summary }),
                Status::Stopped => return Err(Unavailable::Stopped { server }),
                Status::Idle => self.usage.wake(),
                Status::Starting | Status::Ready(_) => {}
            }
            let _ = statuses.changed().await;
        }
    }

    /// Forwards a request that needs no reservation.
    pub async fn forward(
        &self,
        request: Message,
        host: &HostRequest,
    ) -> Result<Reply, ForwardError> {
        let lease = tokio::select! {
            biased;
            lease = self.lease() => lease.map_err(|why| Cause::Broken(why.to_string())),
            _ = host.cancellation.cancelled() => Err(Cause::Cancelled),
        };
        lease.map_err(ForwardError::NeverSent)?.forward(request, host, None).await
    }

    /// Fetches a list again, unless a fetch that began at or after `since` has finished. A list
    /// that cannot be fetched stays as it was.
    pub async fn refresh(&self, kind: ListKind, since: Instant) {
        if let Some(connection) = self.connection() {
            self.offer.refresh(&connection, kind, since).await;
        }
    }

    /// Gives a reply fit for a legacy `resources/subscribe`. `request` is the host's own, if any.
    pub async fn subscribe(&self, topic: Topic, request: Option<Message>) -> Message {
        // Noted first, since an update may come before the reply.
        let noted = self.member.as_ref().filter(|it| it.topics.lock().insert(topic.clone()));
        let reply = match self.lease().await {
            Ok(lease) => {
                if let Some(member) = &self.member {
                    lease.connection.note_session(member.id);
                }
                self.subscriptions.subscribe(&lease.connection, topic.clone(), request).await
            }
            Err(why) => Message::error(&RpcError::internal(why.to_string())),
        };
        if let Some(member) = noted.filter(|_| reply.kind() != Kind::Result) {
            member.topics.lock().remove(&topic);
        }
        reply
    }

    pub async fn unsubscribe(&self, topic: &Topic, request: Option<Message>) -> Message {
        if let Some(member) = &self.member {
            member.topics.lock().remove(topic);
        }
        if self.context.members().is_some_and(|members| members.want(topic)) {
            return Message::result(Raw::empty_object());
        }
        self.subscriptions.unsubscribe(topic, request).await
    }

    /// Gives the server's reply, if it was asked. A modern server gets the level with each request.
    pub async fn set_log_level(&self, level: LogLevel) -> Option<Message> {
        if self.is_shared() {
            self.subscriptions.widen_log_level(level);
            return None;
        }
        self.subscriptions.set_log_level(level).await
    }

    pub async fn stop(&self, grace: Grace) {
        self.lifecycle.stop(grace).await;
    }
}

impl Lease {
    /// Forwards a host's request, and gives the final reply.
    ///
    /// Keep polling the future, or drop it: once the reply has come, the server's later
    /// notifications and questions wait until the future has taken it.
    pub async fn forward(
        &self,
        request: Message,
        host: &HostRequest,
        input_schema: Option<&Raw>,
    ) -> Result<Reply, ForwardError> {
        if let Some(level) = host.profile.log_level.filter(|_| host.profile.era() == Era::Modern) {
            self.subscriptions.widen_log_level(level);
        }
        match &self.member {
            None => rounds::forward(&self.connection, request, host, input_schema).await,
            // Boxed to keep the common path's future small.
            Some(member) => Box::pin(self.forward_as(member, request, host, input_schema)).await,
        }
    }

    async fn forward_as(
        &self,
        member: &Member,
        request: Message,
        host: &HostRequest,
        input_schema: Option<&Raw>,
    ) -> Result<Reply, ForwardError> {
        if host.profile.era() == Era::Legacy && host.profile.log_level.is_none() {
            self.subscriptions.lift_log_level();
        }
        let host = member.mark(host);
        let mut forwarding = pin!(rounds::forward(&self.connection, request, &host, input_schema));
        tokio::select! {
            biased;
            () = member.left.cancelled() => host.cancellation.cancel("The session ended"),
            outcome = &mut forwarding => return outcome,
        }
        forwarding.await
    }
}
