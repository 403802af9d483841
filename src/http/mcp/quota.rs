//! What one principal may hold of the gateway: open requests, and replies that it has not read.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::rejection::Rejection;
use crate::config::Limits;
use crate::http::slots::Claim;

/// A connection gets copies of this size, so one that is stuck holds no whole reply.
const CHUNK: usize = 64 << 10;
/// How long a host may read nothing of a response that is waiting for it.
const PATIENCE: Duration = Duration::from_secs(30);
/// The same, while its principal has more unread than it may.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);

pub struct Quota {
    uploads: Tally,
    requests: Tally,
    unread: Tally,
}

#[derive(Clone)]
struct Tally {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// Counts against a quota until it is dropped.
pub struct Held {
    used: Arc<AtomicUsize>,
    amount: usize,
}

impl Quota {
    pub fn new(limits: &Limits) -> Self {
        let tally = |limit| Tally { used: Arc::default(), limit };
        Self {
            uploads: tally(limits.principal_requests),
            requests: tally(limits.principal_requests),
            unread: tally(limits.principal_unread),
        }
    }

    /// Counted apart from requests, so that an answer or a cancellation can still end one of those.
    pub fn begin_upload(&self) -> Result<Held, Rejection> {
        self.uploads.ensure_room("messages are still arriving (limits.principal_requests)")?;
        Ok(self.uploads.hold(1))
    }

    pub fn begin_request(&self) -> Result<Held, Rejection> {
        self.requests.ensure_room("requests are open (limits.principal_requests)")?;
        self.unread.ensure_room("bytes of replies are unread (limits.principal_unread)")?;
        Ok(self.requests.hold(1))
    }

    /// The same response, which is broken off if its host stops reading. `request` is held for as
    /// long as the connection is busy with it.
    pub fn meter(&self, response: Response, request: Option<Held>, claim: Claim) -> Response {
        let length = HttpBody::size_hint(response.body()).exact();
        if length.is_some_and(|length| length <= CHUNK as u64) {
            return response;
        }
        let (mut head, body) = response.into_parts();
        if let Some(length) = length {
            head.headers.insert(CONTENT_LENGTH, length.into());
        }
        let (sender, receiver) = mpsc::channel(1);
        let feeding = tokio::spawn(feed(body, sender, self.unread.clone(), claim));
        let chunks = stream::unfold(Some((receiver, feeding, request)), |state| async move {
            let (mut receiver, feeding, request) = state?;
            if let Some(chunk) = receiver.recv().await {
                return Some((Ok(chunk), Some((receiver, feeding, request))));
            }
            let is_whole = feeding.await.unwrap_or(false);
            (!is_whole).then(|| (Err(io::Error::from(io::ErrorKind::TimedOut)), None))
        });
        Response::from_parts(head, Body::from_stream(chunks))
    }
}

/// Whether all of `body` was taken. This is a task of its own, since nothing polls the body of a
/// connection that is stuck.
async fn feed(body: Body, connection: mpsc::Sender<Bytes>, unread: Tally, claim: Claim) -> bool {
    let mut pieces = body.into_data_stream();
    loop {
        let next = tokio::select! {
            next = pieces.next() => next,
            () = connection.closed() => return false,
        };
        let Some(next) = next else { return true };
        let Ok(piece) = next else { return false };
        let _held = unread.hold(piece.len());
        for chunk in piece.chunks(CHUNK) {
            let since = Instant::now();
            let room = loop {
                match timeout(SHORT_PATIENCE, connection.reserve()).await {
                    Ok(Ok(room)) => break room,
                    Ok(Err(_)) => return false,
                    Err(_) if unread.is_full() || since.elapsed() >= PATIENCE => {
                        tracing::warn!("dropped a response that its host did not read");
                        claim.close_connection();
                        return false;
                    }
                    Err(_) => {}
                }
            };
            room.send(Bytes::copy_from_slice(chunk));
        }
    }
}

impl Tally {
    fn is_full(&self) -> bool {
        self.used.load(Ordering::Relaxed) >= self.limit
    }

    fn ensure_room(&self, what: &str) -> Result<(), Rejection> {
        if !self.is_full() {
            return Ok(());
        }
        let message =
            format!("LIMIT_EXCEEDED: {} {what}. Nothing was sent. Retry later.", self.limit);
        Err(Rejection::new(StatusCode::TOO_MANY_REQUESTS, message))
    }

    fn hold(&self, amount: usize) -> Held {
        self.used.fetch_add(amount, Ordering::Relaxed);
        Held { used: self.used.clone(), amount }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.used.fetch_sub(self.amount, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use axum::body::to_bytes;
    use futures_util::FutureExt;
    use tokio::time::sleep;

    use super::*;
    use crate::http::slots::Slots;

    const SIZE: usize = 10 * CHUNK;

    /// Whether a reply arrives whole at a host that first reads nothing for `pause`.
    async fn survives(principal_unread: usize, pause: Duration) -> bool {
        let quota = Quota::new(&Limits { principal_unread, ..Limits::default() });
        let slot = Arc::<Slots>::default().open();
        let response = quota.meter(Response::new(Body::from(vec![b'x'; SIZE])), None, slot.claim());
        sleep(SHORT_PATIENCE / 2).await;
        assert_eq!(quota.begin_request().is_ok(), principal_unread > SIZE);
        sleep(pause).await;
        let held = quota.unread.used.load(Ordering::Relaxed);
        let is_whole = to_bytes(response.into_body(), SIZE).await.is_ok_and(|it| it.len() == SIZE);
        assert_eq!(held, if is_whole { SIZE } else { 0 });
        assert_eq!(slot.cut_off().now_or_never().is_none(), is_whole);
        assert!(quota.begin_request().is_ok());
        is_whole
    }

    #[tokio::test(start_paused = true)]
    async fn an_unread_reply_is_dropped_in_time_and_sooner_past_the_limit() {
        assert!(survives(2 * SIZE, PATIENCE / 2).await);
        assert!(!survives(2 * SIZE, PATIENCE * 2).await);
        assert!(survives(SIZE / 2, Duration::ZERO).await);
        assert!(!survives(SIZE / 2, SHORT_PATIENCE * 2).await);
    }
}
