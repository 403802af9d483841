//! Streamable HTTP in both eras: headers, streams, sizes and cancellation.

use axum::response::IntoResponse;
use serde_json::json;

use super::server::{Server, Streams, events, text};
use super::{WORK, command, config, connect, serve, spent};
use crate::support::{Host, LEGACY, MODERN, Sandbox, eventually};

#[test]
fn a_reply_arrives_byte_for_byte_as_json_or_as_an_event() {
    const RESULT: &str = r#"{"content":[], "x":[1.10,"\ud83d",123456789012345678901234567890]}"#;
    for is_stream in [false, true] {
        let server = Server::start(move |seen| {
            let reply =
                format!(r#"{{"jsonrpc":"2.0","id":{},"result":{RESULT}}}"#, seen.body["id"]);
            seen.is_call().then(|| match is_stream {
                true => events(format!("id: 0\ndata:\n\ndata: {reply}\n\n")),
                false => ([("content-type", "application/json")], reply + "\n").into_response(),
            })
        });
        let sandbox = Sandbox::new();
        sandbox.config(&format!("[mcp_servers.api]\nurl = '{}'", server.url("/mcp")));
        assert_eq!(connect(&sandbox, &[]).call(WORK, json!({})).raw_at(&["result"]), RESULT);
    }
}

#[test]
fn every_request_carries_the_entrys_headers_and_the_agreed_revision() {
    let (server, sandbox) = (Server::start(|_| None), Sandbox::new());
    let headers = "headers = { Authorization = 'Bearer ${KEY}', Mcp-Session-Id = 'mine' }";
    sandbox.config(&config(&server.url("/mcp?team=7"), headers));
    assert_eq!(connect(&sandbox, &[("KEY", "k-123")]).call(WORK, json!({})).text(), "done");
    for seen in server.seen() {
        assert_eq!(seen.uri, "/mcp?team=7");
        assert_eq!(seen.header("authorization"), Some("Bearer k-123"));
        assert_eq!(seen.header("mcp-session-id"), None);
        let agreed = (seen.method() != "initialize").then_some(LEGACY);
        assert_eq!(seen.header("mcp-protocol-version"), agreed);
    }
}

#[test]
fn a_modern_server_gets_headers_that_mirror_the_renamed_call() {
    for revision in [LEGACY, MODERN] {
        let (server, sandbox) = (Server::modern(|_| None), Sandbox::new());
        sandbox.config(&config(&server.url("/mcp"), ""));
        let mut host = Host::spawn(command(&sandbox, &["run", "gateway.toml"]));
        host.open(revision, json!({}));
        assert_eq!(host.call(WORK, json!({ "region": "a\r\nb" })).text(), "done");
        let call = &server.received("tools/call")[0];
        assert_eq!(call.header("mcp-protocol-version"), Some(MODERN));
        assert_eq!(call.header("mcp-method"), Some("tools/call"));
        assert_eq!(call.header("mcp-name"), Some("work"));
        assert_eq!(call.header("mcp-param-region"), Some("=?base64?YQ0KYg==?="));
        host.close();
        assert!(server.seen().iter().all(|seen| seen.verb == "POST"));
    }
}

#[test]
fn progress_and_questions_on_a_calls_stream_reach_the_host() {
    let streams = Streams::default();
    let opener = streams.clone();
    let server = Server::start(move |seen| seen.is_call().then(|| opener.open()));
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "");
    let id = host.start("tools/call", json!({ "name": WORK, "_meta": { "progressToken": "p" } }));
    let stream = streams.take();
    let schema = json!({ "type": "object", "properties": {} });
    stream.send(&json!([
        { "jsonrpc": "2.0", "method": "notifications/progress", "params": { "progressToken": "p", "progress": 1 } },
        { "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": { "message": "Sure?", "requestedSchema": schema } },
    ]));
    assert_eq!(host.wait_for("notifications/progress")["params"]["progress"], 1);
    let question = host.wait_for("elicitation/create");
    host.answer(&question, json!({ "action": "decline" }));
    let answer = &server.wait_for("POST", 1)[0].body;
    assert_eq!((&answer["id"], &answer["result"]["action"]), (&json!("q"), &json!("decline")));
    stream.send(&server.received("tools/call")[0].reply(text("after all")));
    assert_eq!(host.reply(id).text(), "after all");
}

#[test]
fn a_modern_call_is_cancelled_by_closing_its_stream() {
    let streams = Streams::default();
    let opener = streams.clone();
    let server = Server::modern(move |seen| seen.is_call().then(|| opener.open()));
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "");
    let id = host.start_call(WORK, json!({}));
    let stream = streams.take();
    host.cancel(id);
    eventually("the stream to be closed", || stream.is_abandoned().then_some(()));
    eventually("the charge", || (spent(&mut host) == 1.0).then_some(()));
    host.close();
    assert!(server.received("notifications/cancelled").is_empty());
}

#[test]
fn a_legacy_call_is_cancelled_by_a_notice_and_its_late_reply_corrects_the_charge() {
    let streams = Streams::default();
    let opener = streams.clone();
    let server = Server::start(move |seen| seen.is_call().then(|| opener.open()));
    let rule = "[[rules]]\ntools = 'api/*'\nactual = { path = '$.cost' }";
    let (_sandbox, mut host) = serve(&server.url("/mcp"), rule);
    let id = host.start_call(WORK, json!({}));
    let stream = streams.take();
    host.cancel(id);
    let call = &server.received("tools/call")[0];
    let notice = &server.wait_for("notifications/cancelled", 1)[0];
    assert_eq!(notice.body["params"]["requestId"], call.body["id"]);
    stream.send(&call.reply(text(r#"{"cost":0.25}"#)));
    eventually("the correction", || (spent(&mut host) == 0.25).then_some(()));
}

#[test]
fn a_message_over_the_limit_fails_only_its_own_call() {
    let server = Server::start(|seen| {
        let large = text(&"x".repeat(100_000));
        match seen.body["params"]["arguments"]["region"].as_str()? {
            "json" => Some(seen.answer(large)),
            _ => Some(events(format!("id: 1\ndata:\n\ndata: {}\n\n", seen.reply(large)))),
        }
    });
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "[limits]\nserver_message = '64KiB'");
    for form in ["json", "events"] {
        let reply = host.call(WORK, json!({ "region": form }));
        assert!(reply.text().contains("limits.server_message"), "{reply:?}");
    }
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    assert_eq!((spent(&mut host), server.received("initialize").len()), (3.0, 1));
}
