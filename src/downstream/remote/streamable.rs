//! One request over Streamable HTTP: its POST, and the stream that carries its reply.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use reqwest::StatusCode;
use tokio::time::sleep;

use super::fault::Fault;
use super::incoming::Incoming;
use super::link::{Link, Post};
use super::session::Session;
use crate::downstream::inbox::request_id;
use crate::downstream::{Cause, ForwardError, ListKind};
use crate::era::{Era, replies};
use crate::wire::json::{self, Object};
use crate::wire::{Message, RpcError};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LEAST_PAUSE: Duration = Duration::from_millis(10);
/// Attempts in a row that may fail to resume a stream.
const MOST_RESUMPTIONS: u32 = 5;

impl Link {
    pub async fn exchange(self: &Arc<Self>, id: u64, post: &Post) -> Result<(), Fault> {
        let mut session = self.session.lock().await.clone();
        let mut answer = self.post(post, &session).await;
        if answer.as_ref().is_err_and(|fault| session.has_expired(fault, Some(id))) {
            post.departure.turned_away();
            session = self.renew(&session).await?;
            answer = self.post(post, &session).await;
        }
        match answer {
            Ok((incoming, _)) => {
                self.setup.lock().record(&post.message);
                // Against the specification, some servers reply on their own stream instead.
                if incoming.status() == StatusCode::ACCEPTED
                    && !incoming.is_stream
                    && self.has_own_stream.load(Ordering::Relaxed)
                {
                    return Ok(());
                }
                self.follow(id, incoming, &session).await
            }
            Err(fault) if session.has_expired(&fault, Some(id)) => Err(fault),
            Err(fault) => self.take_error_reply(id, fault).await,
        }
    }

    /// A JSON-RPC reply to the request is the server's answer, whatever status it came with.
    pub async fn take_error_reply(&self, id: u64, fault: Fault) -> Result<(), Fault> {
        let is_about_access =
            fault.status() == Some(StatusCode::UNAUTHORIZED) || fault.challenge.is_some();
        let reply = fault.reply().filter(|reply| answers(reply, id) || is_modern_error(reply));
        let Some(reply) = reply.filter(|_| !is_about_access) else { return Err(fault) };
        let named = Object::or_empty(Some(reply.text())).with("id", &id.to_string());
        self.inbox.deliver(named.into(), Some(id)).await;
        if reply.error_code() == Some(RpcError::HEADER_MISMATCH) {
            // The tool may mark other properties now.
            self.inbox.note_changed([ListKind::Tools]);
        }
        let is_outdated = reply.error_code() == Some(RpcError::UNSUPPORTED_VERSION)
            && self.era() == Some(Era::Legacy);
        if is_outdated {
            self.close(Cause::Broken("it no longer speaks the agreed revision".to_owned()));
        }
        Ok(())
    }

    /// Delivers what comes on a request's stream, and resumes it if it ends before the reply.
    pub async fn follow(
        &self,
        id: u64,
        mut incoming: Incoming,
        session: &Session,
    ) -> Result<(), Fault> {
        let is_legacy = self.era() != Some(Era::Modern);
        let (mut has_reply, mut failures) = (false, 0);
        loop {
            let resumed_from = incoming.events.last_id.clone();
            let ended = loop {
                match incoming.next_message().await {
                    Ok(Some(bytes)) => match sort(bytes, id) {
                        Sorted::Reply(reply) => {
                            has_reply = true;
                            self.inbox.deliver(reply, Some(id)).await;
                        }
                        Sorted::Other(message) => self.inbox.deliver(message, Some(id)).await,
                        Sorted::Foreign(_) if incoming.is_stream => {}
                        Sorted::Foreign(start) => {
                            break Fault::new("its answer was not JSON-RPC").with_detail(start);
                        }
                    },
                    Ok(None) => break Fault::new("it ended its answer without a reply"),
                    Err(fault) => break fault,
                }
            };
            if has_reply {
                // This reaches the caller only if the inbox could make nothing of the reply.
                let cause = Cause::Broken("its answer was not an MCP reply".to_owned());
                self.inbox.fail(id, ForwardError::PossiblySent(cause, None));
                return Ok(());
            }
            let is_too_large = matches!(ended.cause, Cause::TooLarge(_));
            if !is_legacy || is_too_large || incoming.events.last_id.is_none() {
                return Err(ended);
            }
            // A server that names a delay is being polled, and may have nothing new for a while.
            if incoming.events.last_id != resumed_from || incoming.events.retry.is_some() {
                failures = 0;
            }
            incoming = loop {
                if failures == MOST_RESUMPTIONS {
                    return Err(ended);
                }
                let pause = incoming.events.retry.unwrap_or(FIRST_PAUSE * (1 << failures));
                sleep(pause.max(LEAST_PAUSE)).await;
                failures += 1;
                match self.get(session, Some(&incoming)).await {
                    Ok(resumed) => break resumed,
                    // That status is about the GET. The request itself may have run.
                    Err(fault) if fault.is_refusal() => return Err(ended),
                    Err(_) => {}
                }
            };
        }
    }
}

pub fn answers(reply: &Message, id: u64) -> bool {
    reply.id().and_then(request_id) == Some(id)
}

pub fn is_modern_error(reply: &Message) -> bool {
    reply.error_code().is_some_and(replies::is_modern_rejection)
}

enum Sorted {
    Reply(Bytes),
    /// A request or a notification.
    Other(Bytes),
    /// The start of something else, such as a proxy's page.
    Foreign(String),
}

/// Tells what came in answer to request `id` from its start alone. The inbox does the parsing.
fn sort(bytes: Bytes, id: u64) -> Sorted {
    const START: usize = 64 << 10;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(START)]);
    let first = start.trim_start().trim_start_matches('[');
    let has = |key| json::leading_member(first, key).is_some();
    if has("method") {
        Sorted::Other(bytes)
    } else if has("id") || (bytes.len() > START && first.starts_with('{')) {
        Sorted::Reply(bytes)
    } else if has("jsonrpc") && has("error") {
        Sorted::Reply(Object::or_empty(Some(&start)).with("id", &id.to_string()).into())
    } else {
        Sorted::Foreign(start.into_owned())
    }
}
