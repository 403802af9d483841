//! What the tasks of one HTTP connection share, and how each message's journey ends.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use reqwest::Method;
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::departure::Departure;
use super::fault::Fault;
use super::incoming::Incoming;
use super::session::{Session, Setup};
use super::site::Site;
use crate::config::Remote;
use crate::downstream::inbox::Inbox;
use crate::downstream::stderr::for_log;
use crate::downstream::{Cause, ForwardError};
use crate::era::{Era, Revision, headers};
use crate::wire::Message;

pub struct Link {
    pub inbox: Arc<Inbox>,
    pub site: Site,
    pub revision: OnceLock<Revision>,
    pub is_declared_sse: bool,
    /// Where messages go, if the server speaks HTTP+SSE.
    pub endpoint: OnceLock<Url>,
    /// Locked while an expired session is being replaced.
    pub session: tokio::sync::Mutex<Session>,
    pub setup: Mutex<Setup>,
    /// The server has given us a stream for messages that belong to no request.
    pub has_own_stream: AtomicBool,
    pub stopped: CancellationToken,
    last_fault: Mutex<Option<String>>,
}

/// A message that is ready to go.
pub struct Post {
    pub message: Message,
    pub headers: HeaderMap,
    pub departure: Departure,
}

impl Post {
    pub fn new(message: Message, mut headers: HeaderMap) -> Self {
        let both = HeaderValue::from_static("application/json, text/event-stream");
        let _ = headers.try_insert(ACCEPT, both);
        Self { message, headers, departure: Departure::default() }
    }
}

impl Link {
    pub fn new(remote: &Remote, inbox: Arc<Inbox>) -> Result<Self, String> {
        let site = Site::new(&inbox.entry().name, remote)?;
        Ok(Self {
            site: site.with_stored_login(&inbox.around.state_dir, remote),
            inbox,
            revision: OnceLock::new(),
            is_declared_sse: remote.sse,
            endpoint: OnceLock::new(),
            session: tokio::sync::Mutex::default(),
            setup: Mutex::default(),
            has_own_stream: AtomicBool::new(false),
            stopped: CancellationToken::new(),
            last_fault: Mutex::default(),
        })
    }

    /// `None` during the handshake.
    pub fn era(&self) -> Option<Era> {
        self.revision.get().map(|revision| revision.era())
    }

    pub fn prepare(&self, message: Message, input_schema: Option<&str>) -> Post {
        let mut all =
            if message.method() == "initialize" { HeaderMap::new() } else { self.headers() };
        if self.era() == Some(Era::Modern) || message.method() == "server/discover" {
            for (name, value) in headers::for_message(&message, input_schema) {
                if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into()) {
                    let _ = all.try_insert(name, value);
                }
            }
        }
        Post::new(message, all)
    }

    /// The headers of every request.
    pub fn headers(&self) -> HeaderMap {
        let version =
            self.revision.get().map(|revision| HeaderValue::from_static(revision.as_str()));
        version
            .map(|version| (HeaderName::from_static(headers::VERSION), version))
            .into_iter()
            .collect()
    }

    /// Sends a request, and sees to it that the inbox gets its reply or its failure.
    pub async fn request(self: &Arc<Self>, id: u64, post: Post) {
        let outcome = match post.message.method() {
            _ if self.endpoint.get().is_some() => self.post_to_endpoint(&post).await,
            "initialize" => self.initialize(id, &post).await,
            "server/discover" if self.is_declared_sse => {
                Err(Fault::new("HTTP+SSE carries only the revisions that have a handshake"))
            }
            _ => self.exchange(id, &post).await,
        };
        let Err(fault) = outcome else { return };
        if fault.is_refusal() {
            post.departure.turned_away();
        }
        let cause = self.note(fault);
        let error = match post.departure.withdraw() {
            true => ForwardError::NeverSent(cause),
            false => ForwardError::PossiblySent(cause, None),
        };
        self.inbox.fail(id, error);
    }

    /// Sends a notification or a response.
    pub async fn notify(self: &Arc<Self>, post: Post) {
        let session = self.session.lock().await.clone();
        if let Err(fault) = self.post(&post, &session).await {
            self.note(fault);
        }
        if post.message.method() == "notifications/initialized" && self.endpoint.get().is_none() {
            let _ = self.start_listening(session).await;
        }
    }

    /// Gives the answer and the session id that came with it.
    pub async fn post(
        &self,
        post: &Post,
        session: &Session,
    ) -> Result<(Incoming, Option<HeaderValue>), Fault> {
        let url = self.endpoint.get().unwrap_or(&self.site.url);
        let headers = session.added_to(post.headers.clone());
        let response = self.site.send(Method::POST, url, headers, Some(post)).await?;
        post.departure.arrive();
        let session = response.headers().get(headers::SESSION).cloned();
        Ok((Incoming::new(response, self.inbox.message_limit()), session))
    }

    /// Runs `work` until it ends or the connection is closed.
    pub fn spawn(&self, work: impl Future<Output: Send + 'static> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(work));
    }

    pub fn close(&self, cause: Cause) {
        self.stopped.cancel();
        self.inbox.close(cause);
    }

    /// Keeps the fault's detail for the log, and gives what the model may know.
    pub fn note(&self, fault: Fault) -> Cause {
        if fault.detail.is_empty() {
            return fault.cause;
        }
        let entry = self.inbox.entry();
        let detail = for_log(entry, self.site.secrets().mask(&fault.detail).as_bytes());
        let is_news = self.last_fault.lock().replace(detail.clone()).as_ref() != Some(&detail);
        // The supervisor reports a handshake that failed.
        if is_news && self.era().is_some() {
            tracing::warn!(server = entry.name, "{}: {detail}", fault.cause);
        }
        fault.cause
    }

    pub fn diagnosis(&self) -> String {
        match &*self.last_fault.lock() {
            Some(detail) => format!("last HTTP failure: {detail}"),
            None => "it is reached over HTTP".to_owned(),
        }
    }
}
