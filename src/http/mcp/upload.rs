//! Reads a request's body, within a size and a time.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::StreamExt;
use hyper::body::Incoming;
use tokio::time::timeout;

use super::rejection::Rejection;

const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// A client that is still sending when we close gets a reset in place of our answer.
const LINGER: Duration = Duration::from_secs(2);

pub async fn read(body: Incoming, limit: usize) -> Result<Bytes, Rejection> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let mut stream = Body::new(body).into_data_stream();
    let (mut pieces, mut length) = (Vec::new(), 0);
    while declared.max(length) <= limit {
        let Some(piece) = next(&mut stream).await? else {
            return Ok(match pieces.as_slice() {
                [only] => Bytes::clone(only),
                pieces => pieces.concat().into(),
            });
        };
        length += piece.len();
        pieces.push(piece);
    }
    drop(pieces);
    let _ = timeout(LINGER, async { while let Some(Ok(_)) = stream.next().await {} }).await;
    let message =
        format!("LIMIT_EXCEEDED: the message is larger than limits.host_message ({limit} bytes)");
    Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

async fn next(stream: &mut BodyDataStream) -> Result<Option<Bytes>, Rejection> {
    let piece = timeout(LONGEST_SILENCE, stream.next()).await.map_err(|_| {
        Rejection::new(StatusCode::REQUEST_TIMEOUT, "The rest of the body did not arrive")
    })?;
    piece.transpose().map_err(|error| {
        Rejection::new(StatusCode::BAD_REQUEST, format!("The body cannot be read: {error}"))
    })
}
