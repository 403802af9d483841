//! A host's request, as a server of either era must get it.

use super::capabilities::for_server;
use super::{Era, LogLevel, Profile, Revision, key};
use crate::wire::Message;
use crate::wire::json::{self, Object};

/// Between peers of one era the request stays as it is.
pub fn for_server_in(server: Revision, request: Message, host: &Profile) -> Message {
    match (host.era(), server.era()) {
        (Era::Legacy, Era::Legacy) => request,
        (Era::Modern, Era::Modern) if request.body().meta().get(key::VERSION).is_some() => request,
        (Era::Modern, Era::Legacy) => {
            let params = request.body().edit(&[("inputResponses", None), ("task", None)]);
            let protocol_keys = [key::VERSION, key::CAPABILITIES, key::CLIENT_INFO, key::LOG_LEVEL];
            request.with_body(
                &Object::or_empty(Some(&params)).edit_meta(&protocol_keys.map(|key| (key, None))),
            )
        }
        (_, Era::Modern) => request.edit(&[("task", None)]).edit_meta(&[
            (key::VERSION, Some(&json::quote(server.as_str()))),
            (key::CLIENT_INFO, Some(&host.client_info)),
            (key::CAPABILITIES, Some(&for_server(host, Era::Modern))),
            (key::LOG_LEVEL, host.log_level.map(LogLevel::to_raw).as_deref()),
        ]),
    }
}

/// The handshake that offers `revision` to a legacy server on the host's behalf.
pub fn initialize(revision: Revision, host: &Profile) -> Message {
    let version = json::quote(revision.as_str());
    if let Some(own) = &host.initialize {
        return own.edit(&[("protocolVersion", Some(&version))]);
    }
    let capabilities = for_server(host, Era::Legacy);
    let params = [
        ("protocolVersion", &version),
        ("capabilities", &capabilities),
        ("clientInfo", &host.client_info),
    ];
    Message::request("initialize", &json::object(params))
}

/// Only these requests can be answered with `input_required`.
pub fn can_ask(method: &str) -> bool {
    matches!(method, "tools/call" | "prompts/get" | "resources/read")
}

/// Whether `method` exists only in the era that the host does not speak.
pub fn is_foreign(method: &str, host: Era) -> bool {
    match host {
        Era::Legacy => matches!(method, "subscriptions/listen" | "tasks/update"),
        Era::Modern => matches!(
            method,
            "initialize"
                | "ping"
                | "logging/setLevel"
                | "resources/subscribe"
                | "resources/unsubscribe"
                | "tasks/result"
                | "tasks/list"
        ),
    }
}
