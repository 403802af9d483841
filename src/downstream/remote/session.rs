//! A legacy session over Streamable HTTP: its opening, its renewal and its end.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::fault::Fault;
use super::link::{Link, Post};
use super::streamable::{answers, is_modern_error};
use crate::downstream::{Cause, ListKind};
use crate::era::{Revision, headers};
use crate::wire::{Kind, Message};

#[derive(Clone, Default)]
pub struct Session {
    id: Option<HeaderValue>,
    /// Fires when another session has taken this one's place.
    pub replaced: CancellationToken,
}

/// The requests that made the session what it is, to be made again in the next one.
#[derive(Default)]
pub struct Setup {
    initialize: Option<Message>,
    /// By the URI that is subscribed to; `None` for the log level.
    settings: IndexMap<Option<String>, Message>,
}

const RENEW_WITHIN: Duration = Duration::from_secs(30);

/// The word alone is not enough: a tool may have sessions of its own, and would run twice.
const EXPIRY_PHRASES: [&str; 5] =
    ["valid session", "session id", "session-id", "unknown session", "session not found"];

impl Session {
    pub fn added_to(&self, mut all: HeaderMap) -> HeaderMap {
        if let Some(id) = &self.id {
            let _ = all.try_insert(headers::SESSION, id.clone());
        }
        all
    }

    /// The specification asks for 404. Many servers answer 400 and name the session in words.
    pub fn has_expired(&self, fault: &Fault, request: Option<u64>) -> bool {
        let is_reply = fault.reply().zip(request).is_some_and(|(reply, id)| answers(&reply, id));
        let text = fault.detail.to_ascii_lowercase();
        self.id.is_some()
            && match fault.status() {
                Some(StatusCode::NOT_FOUND) => !is_reply || text.contains("\"session not found"),
                Some(StatusCode::BAD_REQUEST) => {
                    !is_reply && EXPIRY_PHRASES.iter().any(|phrase| text.contains(phrase))
                }
                _ => false,
            }
    }
}

impl Setup {
    pub fn record(&mut self, request: &Message) {
        let uri = || request.body().string("uri").map(String::from);
        match request.method() {
            "logging/setLevel" => drop(self.settings.insert(None, request.clone())),
            "resources/subscribe" => drop(self.settings.insert(uri(), request.clone())),
            "resources/unsubscribe" => drop(self.settings.swap_remove(&uri())),
            _ => {}
        }
    }
}

impl Link {
    /// Sends `initialize`, and so finds out which of the two transports the server speaks.
    pub async fn initialize(self: &Arc<Self>, id: u64, post: &Post) -> Result<(), Fault> {
        let suggests_other = |fault: &Fault| {
            fault.status().is_some_and(|status| matches!(status.as_u16(), 400 | 404 | 405))
                && !fault
                    .reply()
                    .is_some_and(|reply| answers(&reply, id) || is_modern_error(&reply))
        };
        if self.is_declared_sse {
            match self.open_endpoint().await {
                Ok(()) => return self.post_to_endpoint(post).await,
                Err(fault) if suggests_other(&fault) => {}
                Err(fault) => return Err(fault),
            }
        }
        match self.post(post, &Session::default()).await {
            Ok((incoming, session_id)) => {
                let session = Session { id: session_id, ..Session::default() };
                *self.session.lock().await = session.clone();
                self.setup.lock().initialize = Some(post.message.clone());
                self.follow(id, incoming, &session).await
            }
            Err(fault) if !self.is_declared_sse && suggests_other(&fault) => {
                match self.open_endpoint().await {
                    Ok(()) => self.post_to_endpoint(post).await,
                    Err(other) if suggests_other(&other) => Err(fault),
                    Err(other) => Err(other),
                }
            }
            Err(fault) => self.take_error_reply(id, fault).await,
        }
    }

    /// Replaces an expired session, once however many requests found it so.
    pub async fn renew(self: &Arc<Self>, expired: &Session) -> Result<Session, Fault> {
        let mut current = self.session.lock().await;
        if expired.replaced.is_cancelled() {
            return Ok(current.clone());
        }
        let opened = timeout(RENEW_WITHIN, self.open_again()).await;
        *current = opened.map_err(|_| Cause::Silent(RENEW_WITHIN))??;
        expired.replaced.cancel();
        let _ = self.start_listening(current.clone()).await;
        self.inbox.note_changed(ListKind::ALL);
        Ok(current.clone())
    }

    async fn open_again(&self) -> Result<Session, Fault> {
        let (initialize, settings) = {
            let setup = self.setup.lock();
            (setup.initialize.clone(), setup.settings.clone())
        };
        let initialize = initialize.ok_or_else(|| Fault::new("its session expired"))?;
        let (reply, id) = match self.repeat(initialize, &Session::default()).await {
            Err(fault)
                if fault.reply().is_some() && fault.status() == Some(StatusCode::BAD_REQUEST) =>
            {
                (None, None)
            }
            other => other?,
        };
        let revision = reply.filter(|reply| reply.kind() == Kind::Result).map(|reply| {
            reply.body().string("protocolVersion").and_then(|version| Revision::parse(&version))
        });
        if revision.is_none_or(|new| new.is_some_and(|new| Some(&new) != self.revision.get())) {
            // It is another server now, and only a whole new handshake can tell which.
            let fault = Fault::new("its session expired, and it would not open the same again");
            self.close(fault.cause.clone());
            return Err(fault);
        }
        let session = Session { id, ..Session::default() };
        let initialized = Message::bare_notification("notifications/initialized");
        self.post(&self.prepare(initialized, None), &session).await?;
        for setting in settings.into_values() {
            let _ = self.repeat(setting, &session).await;
        }
        Ok(session)
    }

    /// Makes a request of the setup again, under its old id, which the new session has not seen.
    async fn repeat(
        &self,
        request: Message,
        session: &Session,
    ) -> Result<(Option<Message>, Option<HeaderValue>), Fault> {
        let (mut incoming, id) = self.post(&self.prepare(request, None), session).await?;
        while let Some(bytes) = incoming.next_message().await? {
            let message = Message::read(bytes).await.ok();
            if let Some(reply) = message.filter(|message| message.method().is_empty()) {
                return Ok((Some(reply), id));
            }
        }
        Ok((None, id))
    }

    pub async fn end_session(&self) {
        let session = std::mem::take(&mut *self.session.lock().await);
        if session.id.is_some() {
            let headers = session.added_to(self.headers());
            let _ = self.site.send(Method::DELETE, &self.site.url, headers, None).await;
        }
    }
}
