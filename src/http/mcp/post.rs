//! A POST to the MCP endpoint: its body, its era, and the session that takes it.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

use super::channel::Receiver;
use super::rejection::Rejection;
use super::reply::{self, Accepted, media_type};
use super::tenant::{Hosted, Tenant};
use super::upload;
use crate::catalog::{Catalog, own};
use crate::era::{Era, Profile, Revision, headers};
use crate::http::listener::Request;
use crate::http::slots::Claim;
use crate::relay::Outlet;
use crate::wire::{Kind, Message, Raw, json};

pub async fn answer(
    tenant: &Tenant,
    request: Request,
    claim: Claim,
    limit: usize,
) -> Result<Response, Rejection> {
    let (head, body) = request.into_parts();
    let headers = &head.headers;
    let accepted = negotiate(headers)?;
    let uploading = tenant.quota().begin_upload()?;
    let text = upload::read(body, limit).await?;
    drop(uploading);
    let post = Post { tenant, headers, accepted };
    if text.trim_ascii_start().starts_with(b"[") {
        let open = tenant.quota().begin_request()?;
        return Ok(tenant.quota().meter(post.pass_text(text).await?, Some(open), claim));
    }
    let message = match Message::read(text.clone()).await {
        Ok(message) => with_trace_context(message, headers),
        Err(malformed) => {
            // The server that asked must not wait for an answer that will never be readable.
            if malformed.is_response {
                let _ = post.pass_text(text).await;
            }
            return Err(malformed.into());
        }
    };
    let open = (message.kind() == Kind::Request).then(|| tenant.quota().begin_request());
    let open = open.transpose().map_err(|rejection| rejection.answering(&message))?;
    let response = if opens_session(&message) {
        post.initialize(&message).await
    } else if is_modern(&message, headers) {
        post.modern(&message).await
    } else {
        post.legacy(&message).await
    };
    let response = response.map_err(|rejection| rejection.answering(&message))?;
    Ok(tenant.quota().meter(response, open, claim))
}

struct Post<'a> {
    tenant: &'a Tenant,
    headers: &'a HeaderMap,
    accepted: Accepted,
}

impl Post<'_> {
    async fn initialize(&self, request: &Message) -> Result<Response, Rejection> {
        let (id, hosted) = self.tenant.begin()?;
        let mut unannounced = Unannounced { tenant: self.tenant, id: Some(id) };
        let (sender, mut receiver) = hosted.channels.open(false);
        hosted.session.receive(request.clone(), &(Arc::new(sender) as Arc<dyn Outlet>));
        let reply = receiver.next().await;
        let id =
            unannounced.id.take_if(|_| reply.as_ref().is_some_and(|it| it.error_code.is_none()));
        let mut response = match reply {
            Some(reply) if self.accepted.json => reply::plain(StatusCode::OK, reply.text),
            reply => reply::events(reply, receiver),
        };
        if let Some(id) = id.and_then(|id| HeaderValue::try_from(id).ok()) {
            response.headers_mut().insert(headers::SESSION, id);
        }
        Ok(response)
    }

    async fn legacy(&self, message: &Message) -> Result<Response, Rejection> {
        let hosted = self.tenant.find(session_id(self.headers)?)?;
        // A legacy host cancels with a notification: a connection may break for other reasons.
        let (outlet, receiver) = self.outlet(&hosted);
        hosted.session.receive(message.clone(), &outlet);
        drop(outlet);
        Ok(self.respond(message, receiver, Era::Legacy).await)
    }

    async fn modern(&self, message: &Message) -> Result<Response, Rejection> {
        match message.kind() {
            Kind::Request => {}
            // All of a principal's hosts share the session, so an id does not say whose request it is.
            Kind::Notification => return Ok(StatusCode::ACCEPTED.into_response()),
            Kind::Result | Kind::Error => {
                let why = "In this protocol revision a host sends no responses";
                return Err(Rejection::new(StatusCode::BAD_REQUEST, why));
            }
        }
        self.check_headers(message, None)?;
        let profile = Profile::of_modern(&message.body().meta()).map_err(Rejection::bad_request)?;
        let hosted = self.tenant.modern()?;
        let catalog = || hosted.session.catalog(&Arc::new(profile));
        match message.method() {
            "tools/call" => self.check_parameters(catalog(), message).await?,
            // This is no throw-away process, so the host can get what the servers really offer.
            "server/discover" => catalog().servers().wait_for_greetings().await,
            _ => {}
        }
        let (outlet, mut receiver) = self.outlet(&hosted);
        receiver.cancellation = hosted.session.receive(message.clone(), &outlet);
        drop(outlet);
        Ok(self.respond(message, receiver, Era::Modern).await)
    }

    /// A batch, or a response that only the session can make sense of.
    async fn pass_text(&self, text: Bytes) -> Result<Response, Rejection> {
        let hosted = self.tenant.find(session_id(self.headers)?)?;
        let (outlet, mut receiver) = self.outlet(&hosted);
        hosted.session.receive_text(text, &outlet).await;
        drop(outlet);
        if let Some(refusal) = receiver.take_error() {
            return Ok(reply::plain(StatusCode::BAD_REQUEST, refusal.text));
        }
        let response = reply::answer(receiver, self.accepted, Era::Legacy).await;
        Ok(response.unwrap_or_else(|| StatusCode::ACCEPTED.into_response()))
    }

    async fn respond(&self, message: &Message, receiver: Receiver, era: Era) -> Response {
        if message.kind() != Kind::Request {
            return StatusCode::ACCEPTED.into_response();
        }
        // A cancelled request gets no reply.
        let response = reply::answer(receiver, self.accepted, era).await;
        response.unwrap_or_else(|| reply::event_stream(Body::empty()))
    }

    fn outlet(&self, hosted: &Hosted) -> (Arc<dyn Outlet>, Receiver) {
        let (sender, receiver) = hosted.channels.open(self.accepted.events);
        (Arc::new(sender), receiver)
    }

    /// Which arguments are repeated in headers is in the tool's schema, so this waits for its server.
    async fn check_parameters(&self, catalog: &Catalog, call: &Message) -> Result<(), Rejection> {
        let name = call.body().string("name").filter(|name| !own::ALL.contains(&name.as_ref()));
        let Some(name) = name else { return Ok(()) };
        match catalog.route(&name).await {
            Ok((tool, _)) if headers::may_have_marks(&tool.input_schema) => {
                self.check_headers(call, Some(&tool.input_schema))
            }
            _ => Ok(()),
        }
    }

    fn check_headers(&self, request: &Message, schema: Option<&Raw>) -> Result<(), Rejection> {
        // Whoever routed the request may have read the other one of a repeated header.
        let only = |name: &str| {
            let mut values = self.headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
            let first = values.next()?;
            Some(if values.all(|other| other == first) { first } else { NOT_ASCII })
        };
        headers::check(request, schema, only).map_err(Rejection::bad_request)
    }
}

/// No header may have this value.
const NOT_ASCII: &[u8] = &[0xff];

/// Ends a session whose id the host never got, since nobody could use or end it.
struct Unannounced<'a> {
    tenant: &'a Tenant,
    id: Option<String>,
}

impl Drop for Unannounced<'_> {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            self.tenant.end(id);
        }
    }
}

/// Requiring JSON also stops the forms that any web page can post without asking.
fn negotiate(headers: &HeaderMap) -> Result<Accepted, Rejection> {
    let sent = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).map(media_type);
    if !sent.is_some_and(|sent| sent.eq_ignore_ascii_case("application/json")) {
        let message = "`Content-Type` must be application/json";
        return Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    Some(Accepted::of(headers)).filter(|accepted| accepted.json || accepted.events).ok_or_else(
        || {
            let message = "`Accept` must list application/json and text/event-stream";
            Rejection::new(StatusCode::NOT_ACCEPTABLE, message)
        },
    )
}

/// The session that a legacy request names.
pub fn session_id(headers: &HeaderMap) -> Result<&str, Rejection> {
    if headers.contains_key(headers::VERSION) && declared_revision(headers).is_none() {
        let supported = Revision::supported().join(", ");
        let message = format!("MCP-Protocol-Version must be one of {supported}");
        return Err(Rejection::new(StatusCode::BAD_REQUEST, message));
    }
    headers.get(headers::SESSION).and_then(|id| id.to_str().ok()).ok_or_else(|| {
        let message = "Send `initialize` first and then its Mcp-Session-Id, or put the protocol version and the client's capabilities in `_meta`";
        Rejection::new(StatusCode::BAD_REQUEST, message)
    })
}

fn opens_session(message: &Message) -> bool {
    message.kind() == Kind::Request
        && message.method() == "initialize"
        && message.body().get("protocolVersion").is_some()
}

fn is_modern(message: &Message, headers: &HeaderMap) -> bool {
    declared_revision(headers).is_some_and(|revision| revision.era() == Era::Modern)
        || (message.kind() == Kind::Request && Profile::is_in(&message.body().meta()))
}

fn declared_revision(headers: &HeaderMap) -> Option<Revision> {
    Revision::parse(headers.get(headers::VERSION)?.to_str().ok()?)
}

/// Tracing libraries put the context into headers. In `_meta` it reaches the server and the ledger.
fn with_trace_context(message: Message, headers: &HeaderMap) -> Message {
    let raw = |name: &str| Some(json::quote(headers.get(name)?.to_str().ok()?));
    let Some(parent) = raw("traceparent").filter(|_| message.method() == "tools/call") else {
        return message;
    };
    if message.body().is_empty() || message.body().meta().get("traceparent").is_some() {
        return message;
    }
    message
        .edit_meta(&[("traceparent", Some(&parent)), ("tracestate", raw("tracestate").as_deref())])
}
