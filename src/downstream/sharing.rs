//! The sessions that share one server, and which of them each of its messages may reach.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::connection::HostRequest;
use super::context::ServerContext;
use super::subscriptions::Topic;
use crate::era::{Era, LogLevel, key};
use crate::wire::{Caller, HostLink, Message, Raw, RawBuf, Unanswered};

/// As a link, it takes what belongs to no request.
#[derive(Default)]
pub struct Members(Mutex<Vec<Arc<Member>>>);

/// One session's part in a shared server.
pub struct Member {
    pub id: u64,
    /// The session's own.
    pub context: Arc<ServerContext>,
    pub topics: Mutex<HashSet<Topic>>,
    /// Raised when the session ends and the server runs on.
    pub left: CancellationToken,
}

impl Members {
    pub fn join(&self, context: Arc<ServerContext>) -> Arc<Member> {
        let (topics, left) = (Mutex::default(), CancellationToken::new());
        let member = Arc::new(Member { id: fresh_id(), context, topics, left });
        self.0.lock().push(member.clone());
        member
    }

    /// Whether it was the last one.
    pub fn remove(&self, member: &Member) -> bool {
        let mut members = self.0.lock();
        let was_last = matches!(members.as_slice(), [only] if only.id == member.id);
        members.retain(|other| other.id != member.id);
        was_last
    }

    pub fn all(&self) -> Vec<Arc<Member>> {
        self.0.lock().clone()
    }

    pub fn want(&self, topic: &Topic) -> bool {
        self.0.lock().iter().any(|member| member.topics.lock().contains(topic))
    }
}

impl Member {
    /// The same request, on a link that says whose it is.
    pub fn mark(&self, host: &HostRequest) -> HostRequest {
        let is_modern = host.profile.era() == Era::Modern;
        let caller =
            Caller { session: self.id, host: if is_modern { fresh_id() } else { self.id } };
        let link = MemberLink { link: host.link.clone(), caller, level: host.profile.log_level };
        HostRequest { link: Arc::new(link), ..host.clone() }
    }

    fn may_hear(&self, notification: &Message) -> bool {
        match notification.method() {
            "notifications/resources/updated" => {
                let uri = notification.body().string("uri").unwrap_or_default();
                self.topics.lock().iter().any(|topic| topic.covers(&uri))
            }
            // Only the session knows its tasks, so it drops the others' itself.
            "notifications/tasks" | "notifications/tasks/status" => {
                notification.body().string("taskId").is_some()
            }
            _ => false,
        }
    }
}

fn names_a_task(message: &Message) -> bool {
    let meta = message.body().meta();
    meta.object(key::RELATED_TASK).is_some_and(|task| task.string("taskId").is_some())
}

fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[async_trait]
impl HostLink for Members {
    async fn notify(&self, server: &str, notification: Message) {
        for member in self.all() {
            if member.may_hear(&notification) {
                member.context.host().notify(server, notification.clone()).await;
            }
        }
    }

    async fn ask(&self, server: Option<&str>, request: Message) -> Result<Message, Unanswered> {
        // Only the session knows its tasks, so it declines the others' itself.
        let candidates = if names_a_task(&request) { self.all() } else { Vec::new() };
        for member in candidates {
            match member.context.host().ask(server, request.clone()).await {
                Err(Unanswered::Unsupported(_) | Unanswered::Ended) => {}
                answer => return answer,
            }
        }
        let what = "anything that a shared server cannot tie to one session";
        Err(Unanswered::Unsupported(what.to_owned()))
    }

    async fn ask_round(&self, _: &str, _: Option<&Raw>) -> Result<Option<RawBuf>, Unanswered> {
        Err(Unanswered::Ended)
    }
}

struct MemberLink {
    link: Arc<dyn HostLink>,
    caller: Caller,
    /// The server sends whatever the most curious session asked for.
    level: Option<LogLevel>,
}

#[async_trait]
impl HostLink for MemberLink {
    fn caller(&self) -> Option<Caller> {
        Some(self.caller)
    }

    async fn notify(&self, server: &str, notification: Message) {
        let level = notification.body().get("level").and_then(LogLevel::parse);
        if level.is_none() || level >= self.level {
            self.link.notify(server, notification).await;
        }
    }

    async fn ask(&self, server: Option<&str>, request: Message) -> Result<Message, Unanswered> {
        self.link.ask(server, request).await
    }

    async fn ask_round(
        &self,
        server: &str,
        requests: Option<&Raw>,
    ) -> Result<Option<RawBuf>, Unanswered> {
        self.link.ask_round(server, requests).await
    }
}
