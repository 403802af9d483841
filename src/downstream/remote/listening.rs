//! The streams that are opened with GET, above all the one for messages that belong to no request.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, StatusCode};
use tokio::time::{Timeout, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard, WaitForCancellationFutureOwned};

use super::fault::Fault;
use super::incoming::Incoming;
use super::link::Link;
use super::session::Session;
use crate::downstream::{Cause, ListKind};

/// Some servers send the headers of their stream only with its first event.
const STREAM_PATIENCE: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Link {
    /// Opens a stream with GET, after the last event of `earlier` if that had ids.
    pub async fn get(
        &self,
        session: &Session,
        earlier: Option<&Incoming>,
    ) -> Result<Incoming, Fault> {
        let mut headers = session.added_to(self.headers());
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        let last_id = earlier.and_then(|earlier| earlier.events.last_id.as_deref());
        if let Some(id) = last_id.and_then(|id| HeaderValue::from_bytes(id).ok()) {
            headers.insert("last-event-id", id);
        }
        let response = self.site.send(Method::GET, &self.site.url, headers, None).await?;
        let incoming = match earlier {
            Some(earlier) => Incoming::resuming(response, earlier),
            None => Incoming::new(response, self.inbox.message_limit()),
        };
        if incoming.is_stream {
            return Ok(incoming);
        }
        // A page in place of a stream says the same as the status for "no stream here".
        let answer = Some((StatusCode::METHOD_NOT_ALLOWED, bytes::Bytes::new()));
        Err(Fault { answer, ..Fault::new("it offers no event stream") })
    }

    /// Opens the stream of messages that belong to no request. The output waits until it is open.
    pub fn start_listening(
        self: &Arc<Self>,
        session: Session,
    ) -> Timeout<WaitForCancellationFutureOwned> {
        let (link, tried) = (self.clone(), CancellationToken::new());
        let trying = tried.clone().drop_guard();
        self.spawn(async move {
            let listening = session.replaced.run_until_cancelled(link.listen(&session, trying));
            if listening.await == Some(true) {
                let _ = link.renew(&session).await.map_err(|fault| link.note(fault));
            }
        });
        timeout(STREAM_PATIENCE, tried.cancelled_owned())
    }

    /// Ends when the server offers no stream, or with `true` when the session has expired.
    async fn listen(&self, session: &Session, trying: DropGuard) -> bool {
        let (mut trying, mut pause) = (Some(trying), FIRST_PAUSE);
        let (mut stream, mut was_open) = (None::<Incoming>, false);
        loop {
            let opened = self.get(session, stream.as_ref()).await;
            drop(trying.take());
            let is_resumed = stream.as_ref().is_some_and(|stream| stream.events.last_id.is_some());
            match opened {
                Ok(incoming) => {
                    if std::mem::replace(&mut was_open, true) && !is_resumed {
                        self.inbox.note_changed(ListKind::ALL);
                    }
                    self.has_own_stream.store(true, Ordering::Relaxed);
                    let began = Instant::now();
                    if let Cause::TooLarge(_) = self.relay(stream.insert(incoming)).await {
                        stream = None;
                    }
                    pause = if began.elapsed() > pause { FIRST_PAUSE } else { pause };
                }
                // Before the stream was ever open, a 404 only means that GET has no route.
                Err(fault) if was_open && session.has_expired(&fault, None) => return true,
                Err(fault) if fault.status() == Some(StatusCode::TOO_MANY_REQUESTS) => {}
                Err(fault) if fault.is_refusal() && !was_open => return false,
                Err(fault) if fault.is_refusal() => stream = None,
                Err(_) => {}
            }
            let asked = stream.as_mut().and_then(|stream| stream.events.retry.take());
            sleep(asked.map_or(pause, |asked| asked.max(FIRST_PAUSE))).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Delivers a stream's messages, and says why it ended.
    pub async fn relay(&self, incoming: &mut Incoming) -> Cause {
        loop {
            match incoming.next_message().await {
                Ok(Some(message)) => self.inbox.deliver(message, None).await,
                Ok(None) => return Cause::Broken("it closed its event stream".to_owned()),
                Err(fault) => return fault.cause,
            }
        }
    }
}
