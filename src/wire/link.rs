//! How the lower parts reach the host, whatever its transport and era.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use tokio::sync::Notify;

use super::Message;
use super::json::{Object, Raw, RawBuf, raw};

/// The way to the host: for one of its requests, or for whatever belongs to no request.
/// `server` names who is speaking; `None` is the gateway itself.
#[async_trait]
pub trait HostLink: Send + Sync {
    /// Tells apart the hosts that share a server. `None` where the server is not shared.
    fn caller(&self) -> Option<Caller> {
        None
    }

    /// Passes a notification on. Waits while the host is not reading.
    async fn notify(&self, server: &str, notification: Message);

    /// Puts a request to the host and gives its response. Dropping the future withdraws it.
    async fn ask(&self, server: Option<&str>, request: Message) -> Result<Message, Unanswered>;

    /// Puts one round of `inputRequests` to the host and gives the `inputResponses`.
    async fn ask_round(
        &self,
        server: &str,
        requests: Option<&Raw>,
    ) -> Result<Option<RawBuf>, Unanswered>;
}

/// Whose request a shared server is working on.
#[derive(Clone, Copy)]
pub struct Caller {
    pub session: u64,
    /// A legacy session has one host. Any two modern requests may come from different ones.
    pub host: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error("the host's request ended before the question was answered")]
    Ended,
    #[error("the host cancelled its request")]
    Cancelled,
    #[error("the host cannot be asked for {0}")]
    Unsupported(String),
    #[error("the host answered with an error: {0}")]
    Failed(String),
}

/// Tells a request's work that the host no longer waits for it.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<Signal>);

#[derive(Default)]
struct Signal {
    notice: OnceLock<Message>,
    raised: Notify,
}

impl Cancellation {
    /// Cancels with the host's own `notifications/cancelled`, which the server then gets.
    pub fn cancel_with(&self, notice: Message) {
        let _ = self.0.notice.set(notice);
        self.0.raised.notify_waiters();
    }

    pub fn cancel(&self, reason: &str) {
        self.cancel_with(Self::notice(reason));
    }

    /// A `notifications/cancelled` that still lacks its `requestId`.
    pub fn notice(reason: &str) -> Message {
        Message::notification("notifications/cancelled", &raw!({ "reason": reason }))
    }

    /// Whether both belong to the same request.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.notice.get().is_some()
    }

    /// Waits for the cancellation and gives its notice.
    pub async fn cancelled(&self) -> &Message {
        loop {
            let raised = self.0.raised.notified();
            match self.0.notice.get() {
                Some(notice) => return notice,
                None => raised.await,
            }
        }
    }
}

/// The link of a terminal command: there is no host to tell or to ask.
pub struct NoHost;

#[async_trait]
impl HostLink for NoHost {
    async fn notify(&self, _: &str, _: Message) {}

    async fn ask(&self, _: Option<&str>, request: Message) -> Result<Message, Unanswered> {
        match request.method() {
            "roots/list" => Ok(Message::result(&raw!({ "roots": [] }))),
            method => Err(Unanswered::Unsupported(method.to_owned())),
        }
    }

    async fn ask_round(
        &self,
        _: &str,
        requests: Option<&Raw>,
    ) -> Result<Option<RawBuf>, Unanswered> {
        if Object::or_empty(requests).is_empty() {
            Ok(None)
        } else {
            Err(Unanswered::Unsupported("input".to_owned()))
        }
    }
}
