//! Requests that name a prompt or a resource, and go to the server that owns it.

use std::sync::Arc;

use serde_json::json;

use crate::call::Ended;
use crate::catalog::Catalog;
use crate::downstream::{Caller, Greeting, Server, Topic};
use crate::era::Revision;
use crate::policy::excerpt;
use crate::wire::json::{self, Object};
use crate::wire::{Kind, Message, RpcError};

pub async fn get_prompt(catalog: &Catalog, request: Message, caller: &Caller) -> Ended {
    let name = request.body().string("name").unwrap_or_default();
    let Some(prompt) = catalog.route_prompt(&name).await else { return unknown_prompt(&name) };
    let request =
        prompt.raw_name.map_or(request.clone(), |name| request.edit(&[("name", Some(&name))]));
    forward(catalog, &prompt.server, request, caller).await
}

/// A URI that no server is known to own is tried on each that has resources, in order.
pub async fn read_resource(catalog: &Catalog, request: Message, caller: &Caller) -> Ended {
    let published = request.body().string("uri").unwrap_or_default();
    let (servers, uri) = catalog.route_resource(&published).await;
    let mut first_error = None;
    for server in servers {
        let ended = forward(catalog, &server, with_uri(&request, uri), caller).await;
        if ended.reply.kind() == Kind::Result {
            return ended;
        }
        first_error.get_or_insert(ended);
    }
    first_error.unwrap_or_else(|| Ended::own(not_found(&published)))
}

pub async fn change_subscription(catalog: &Catalog, request: Message) -> Ended {
    let published = request.body().string("uri").unwrap_or_default();
    let reply = match request.method() {
        "resources/subscribe" => subscribe(catalog, &published, Some(&request)).await,
        _ => unsubscribe(catalog, &published, Some(&request)).await,
    };
    Ended::own(reply)
}

/// `request` is a legacy host's own.
pub async fn subscribe(catalog: &Catalog, published: &str, request: Option<&Message>) -> Message {
    let (servers, uri) = catalog.route_resource(published).await;
    let mut replies = Vec::new();
    for server in servers {
        replies.push(
            server
                .subscribe(
                    Topic::Resource(uri.to_owned()),
                    request.map(|request| with_uri(request, uri)),
                )
                .await,
        );
    }
    best_of(replies).unwrap_or_else(|| not_found(published))
}

pub async fn unsubscribe(catalog: &Catalog, published: &str, request: Option<&Message>) -> Message {
    let (servers, uri) = catalog.route_resource(published).await;
    let mut replies = Vec::new();
    for server in servers {
        replies.push(
            server
                .unsubscribe(
                    &Topic::Resource(uri.to_owned()),
                    request.map(|request| with_uri(request, uri)),
                )
                .await,
        );
    }
    best_of(replies).unwrap_or_else(|| Message::result("{}"))
}

pub async fn complete(catalog: &Catalog, request: Message, caller: &Caller) -> Ended {
    let reference = Object::or_empty(request.body().get("ref"));
    let (server, renamed) = if let Some(published) = reference.string("uri") {
        let (servers, uri) = catalog.route_resource(&published).await;
        (
            servers.into_iter().next(),
            (uri != published).then(|| reference.with("uri", &json::quote(uri))),
        )
    } else {
        let name = reference.string("name").unwrap_or_default();
        let Some(prompt) = catalog.route_prompt(&name).await else { return unknown_prompt(&name) };
        (Some(prompt.server), prompt.raw_name.map(|name| reference.with("name", &name)))
    };
    // The first revision had completions, but no capability for them.
    let can_complete = |server: &Arc<Server>| {
        let completes =
            |it: Arc<Greeting>| it.offers("completions") || it.revision == Revision::V2024_11_05;
        catalog.sole_server().is_some() || server.known().greeting.is_some_and(completes)
    };
    let Some(server) = server.filter(can_complete) else {
        return Ended::result(r#"{"completion":{"values":[]}}"#);
    };
    let request =
        renamed.map_or(request.clone(), |reference| request.edit(&[("ref", Some(&reference))]));
    forward(catalog, &server, request, caller).await
}

async fn forward(
    catalog: &Catalog,
    server: &Arc<Server>,
    request: Message,
    caller: &Caller,
) -> Ended {
    let ended = Ended::forwarded(server.name(), server.forward(request.clone(), caller).await);
    Ended { reply: catalog.publish_uris(server.name(), request.method(), ended.reply), ..ended }
}

fn with_uri(request: &Message, uri: &str) -> Message {
    let is_same = request.body().string("uri").is_none_or(|own| own == uri);
    if is_same { request.clone() } else { request.edit(&[("uri", Some(&json::quote(uri)))]) }
}

/// The first success, else the first error.
fn best_of(replies: Vec<Message>) -> Option<Message> {
    replies.into_iter().min_by_key(|reply| reply.kind() == Kind::Error)
}

fn not_found(uri: &str) -> Message {
    Message::error(
        &RpcError::new(RpcError::RESOURCE_NOT_FOUND, "Resource not found")
            .with_data(json!({ "uri": uri })),
    )
}

fn unknown_prompt(name: &str) -> Ended {
    Ended::error(&RpcError::invalid_params(format!("Unknown prompt: {}", excerpt(name))))
}
