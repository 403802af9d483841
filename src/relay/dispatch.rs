//! Decides who answers a request, and fits the answer to the host's revision.

use std::sync::Arc;

use super::exchange::Exchange;
use super::{Session, routed};
use crate::builtin;
use crate::call::{Calls, Ended};
use crate::downstream::{Caller, ListKind};
use crate::era::{Era, GATEWAY_INFO, key, replies};
use crate::wire::{Kind, Message, RpcError};

pub async fn answer(
    session: &Arc<Session>,
    calls: &Arc<Calls>,
    request: Message,
    caller: &Caller,
    exchange: &Exchange,
) -> Message {
    let (method, host) = (exchange.request.method(), &caller.profile);
    let mut ended = if method == "tools/call" {
        builtin::call(calls, request, caller).await
    } else {
        // Boxed to keep the task of a call small.
        Box::pin(answer_other(session, calls, request, caller, exchange)).await
    };
    if ended.refusal.is_some()
        && host.era() == Era::Legacy
        && method == "tools/call"
        && exchange.request.body().object("task").is_some()
    {
        ended = calls.refusal_as_task(ended);
    }
    if host.era() == Era::Legacy {
        let method = if method == "tasks/result" { "tools/call" } else { method };
        return replies::for_host(host.revision, ended.revision, method, ended.reply, "");
    }
    let reply = replies::for_host(
        host.revision,
        ended.revision,
        method,
        ended.reply,
        &calls.catalog.server_info(),
    );
    let names_a_server = reply.kind() == Kind::Result
        && reply.body().meta().get(key::SERVER_INFO).is_some_and(|info| info != GATEWAY_INFO);
    if names_a_server && !calls.services.config.is_wrap() {
        reply.edit_meta(&[(key::SERVER_INFO, Some(GATEWAY_INFO))])
    } else {
        reply
    }
}

async fn answer_other(
    session: &Arc<Session>,
    calls: &Arc<Calls>,
    request: Message,
    caller: &Caller,
    exchange: &Exchange,
) -> Ended {
    let catalog = &calls.catalog;
    let method = exchange.request.method();
    if let Some(key) = request.body().ambiguous_key(&["name", "uri"]) {
        return Ended::error(&RpcError::invalid_params(format!(
            "The key `{key}` must stand once in `params`, in lower case"
        )));
    }
    if let Some(kind) = ListKind::ALL.into_iter().find(|kind| kind.method() == method) {
        return session.list(calls, kind, request, caller).await;
    }
    match method {
        "initialize" => session.initialize(calls, &caller.profile).await,
        "prompts/get" => routed::get_prompt(catalog, request, caller).await,
        "resources/read" => routed::read_resource(catalog, request, caller).await,
        "resources/subscribe" | "resources/unsubscribe" => {
            routed::change_subscription(catalog, request).await
        }
        "completion/complete" => routed::complete(catalog, request, caller).await,
        "logging/setLevel" => session.set_log_level(calls, &request).await,
        "subscriptions/listen" => session.listen(calls, exchange).await,
        "tasks/get" | "tasks/result" | "tasks/update" | "tasks/cancel" => {
            calls.task_request(request, caller).await
        }
        "tasks/list" => calls.list_tasks().await,
        _ => match catalog.sole_server().filter(|_| !resembles_a_call(method)) {
            Some(server) => Ended::forwarded(server.name(), server.forward(request, caller).await),
            None => Ended::error(&RpcError::method_not_found(method)),
        },
    }
}

/// Whether a lenient server might take `method` for `tools/call`.
pub fn resembles_a_call(method: &str) -> bool {
    let letters: String = method.to_uppercase().chars().filter(char::is_ascii_alphabetic).collect();
    letters == "TOOLSCALL"
}
