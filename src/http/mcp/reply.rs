//! Turns what a session says into a response: plain JSON if the reply comes first, else events.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use super::channel::{Outgoing, Receiver};
use crate::era::{Era, replies};
use crate::wire::RpcError;

/// A response that stays silent for longer is closed by some proxies and clients.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");

/// The forms of response that a request's `Accept` allows.
#[derive(Debug, Clone, Copy)]
pub struct Accepted {
    pub json: bool,
    pub events: bool,
}

impl Accepted {
    pub fn of(headers: &HeaderMap) -> Self {
        let allows = |ranges: [&str; 3]| {
            let lists = headers.get_all(ACCEPT).into_iter().filter_map(|list| list.to_str().ok());
            let mut given = lists.flat_map(|list| list.split(',')).map(media_type).peekable();
            given.peek().is_none()
                || given.any(|given| ranges.iter().any(|range| range.eq_ignore_ascii_case(given)))
        };
        Self {
            json: allows(["application/json", "application/*", "*/*"]),
            events: allows(["text/event-stream", "text/*", "*/*"]),
        }
    }
}

/// Without its parameters.
pub fn media_type(value: &str) -> &str {
    value.split(';').next().unwrap_or_default().trim()
}

/// The response to a POST. `None` if the session had nothing to say.
pub async fn answer(mut receiver: Receiver, accepted: Accepted, era: Era) -> Option<Response> {
    let first = if accepted.events {
        match timeout(KEEP_ALIVE, receiver.next()).await {
            Ok(first) => first?,
            Err(_) => return Some(events(None, receiver)),
        }
    } else {
        receiver.next().await?
    };
    let status = match first.error_code.filter(|_| era == Era::Modern) {
        Some(RpcError::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code) if replies::is_modern_rejection(code) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    };
    Some(if first.is_reply && (accepted.json || status != StatusCode::OK) {
        plain(status, first.text)
    } else {
        events(Some(first), receiver)
    })
}

pub fn plain(status: StatusCode, json: Bytes) -> Response {
    let mut response = Response::new(Body::from(json));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// A stream of events that ends after a reply, or when the session has nothing more to say.
pub fn events(first: Option<Outgoing>, receiver: Receiver) -> Response {
    // Some clients see the head of a response only together with the first bytes of its body.
    let opening = first.as_ref().map_or(vec![COMMENT], event);
    let receiver = first.is_none_or(|first| !first.is_reply).then_some(receiver);
    let rest = stream::unfold(receiver, async |receiver| {
        let mut receiver = receiver?;
        let Ok(next) = timeout(KEEP_ALIVE, receiver.next()).await else {
            return Some((vec![COMMENT], Some(receiver)));
        };
        let next = next?;
        Some((event(&next), (!next.is_reply).then_some(receiver)))
    });
    let pieces = stream::iter(opening).chain(rest.flat_map(stream::iter));
    event_stream(Body::from_stream(pieces.map(Ok::<_, Infallible>)))
}

pub fn event_stream(body: Body) -> Response {
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache, no-transform")];
    (headers, [("x-accel-buffering", "no")], body).into_response()
}

/// In pieces, so that a large message is not copied. A message holds no line break.
fn event(outgoing: &Outgoing) -> Vec<Bytes> {
    vec![
        Bytes::from_static(b"event: message\ndata: "),
        outgoing.text.clone(),
        Bytes::from_static(b"\n\n"),
    ]
}
