//! Ends a stream when the token that opened it stops being accepted.

use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method};
use axum::response::Response;
use futures_util::StreamExt;
use jsonwebtoken::get_current_timestamp;
use serde_json::Value;

use crate::era::headers;

/// By how many seconds the issuer's clock may differ from ours.
pub const LEEWAY: u64 = 60;

/// The first second, in Unix time, in which a token is refused. A host whose stream ended sooner
/// would only open it again with the same token.
#[derive(Clone, Copy)]
pub struct Expiry(u64);

impl Expiry {
    pub fn of(claims: &Value) -> Self {
        let stated = claims["exp"].as_f64().unwrap_or_default().ceil() as u64;
        Self(stated.saturating_add(LEEWAY + 1))
    }

    /// Whether the request asks for a stream that has no end of its own, as that of a call has.
    pub fn applies_to(method: &Method, sent: &HeaderMap) -> bool {
        // A modern request is refused unless this header has its method.
        method == Method::GET
            || sent.get(headers::METHOD).is_some_and(|name| name == "subscriptions/listen")
    }

    pub fn end_stream(self, response: Response) -> Response {
        if response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
            return response;
        }
        let left = Duration::from_secs(self.0.saturating_sub(get_current_timestamp()));
        let expired = tokio::time::sleep(left);
        response.map(|body| Body::from_stream(body.into_data_stream().take_until(expired)))
    }
}
