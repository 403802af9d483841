//! A modern POST: it stands alone, its headers mirror its body, and closing it cancels it.

use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Site, body};
use crate::mock::rpc::{
    HEADER_MISMATCH, METHOD_NOT_FOUND, MISSING_CAPABILITY, Reply, UNSUPPORTED_VERSION, VERSION_KEY,
};
use crate::mock::session::Output;
use crate::wire::json::Object;

pub async fn post(site: &Site, headers: &HeaderMap, message: &str) -> Response {
    let session = site.connect().session;
    let request = Object::or_empty(Some(message));
    let Some(id) = request.get("id") else { return site.post(&session, message).await };
    if let Some(name) = mismatched_header(headers, &request) {
        let error = Reply::error(HEADER_MISMATCH, &format!("{name} does not match the body"));
        return body::json(StatusCode::BAD_REQUEST, error.into_message(id));
    }
    let mut outputs = site.start(&session, message);
    outputs.cancels = Some((session.clone(), id.to_owned()));
    let first = outputs.next().await;
    if let Some(Output::Message(reply)) = &first
        && let Some(status) = error_status(reply)
    {
        return body::json(status, Some(reply.clone()));
    }
    if request.string("method").is_some_and(|method| method == "subscriptions/listen") {
        return outputs.into_events(first);
    }
    site.respond(&session, outputs, first).await
}

fn mismatched_header(headers: &HeaderMap, request: &Object) -> Option<&'static str> {
    let params = Object::or_empty(request.get("params"));
    // A request of the other era is refused for its version, not for its headers.
    let version = params.meta().string(VERSION_KEY)?;
    let subject = ["name", "uri", "taskId"].into_iter().find_map(|key| params.string(key));
    let mirrored = [
        ("MCP-Protocol-Version", Some(version)),
        ("Mcp-Method", request.string("method")),
        ("Mcp-Name", subject),
    ];
    mirrored.into_iter().find_map(|(name, expected)| {
        let sent = headers.get(name).and_then(|value| decode(value.to_str().ok()?));
        (sent.as_deref() != Some(&*expected?)).then_some(name)
    })
}

fn decode(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

fn error_status(reply: &str) -> Option<StatusCode> {
    match Object::parse(reply)?.object("error")?.get("code")?.parse().ok()? {
        METHOD_NOT_FOUND => Some(StatusCode::NOT_FOUND),
        HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION => Some(StatusCode::BAD_REQUEST),
        _ => None,
    }
}
