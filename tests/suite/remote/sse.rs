//! The older HTTP+SSE transport.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::server::{Server, Stream, status};
use super::{WORK, command, config, serve, spent};
use crate::support::{Host, LEGACY, MODERN, Sandbox};

/// Its stream is at `/sse`. A call with a `region` makes it close the stream.
fn older_server(endpoint: String) -> Server {
    let current = Arc::new(Mutex::new(None::<Stream>));
    Server::start(move |seen| match (seen.verb.as_str(), seen.uri.path()) {
        ("GET", "/sse") => {
            let (stream, response) = Stream::open();
            stream.write(&format!("event: endpoint\ndata: {endpoint}\n\n"));
            *current.lock() = Some(stream);
            Some(response)
        }
        ("POST", "/messages") => {
            let mut stream = current.lock();
            stream.take_if(|_| seen.body["params"]["arguments"]["region"].is_string());
            if let Some((stream, reply)) = stream.as_ref().zip(seen.plain_reply()) {
                stream.send(&reply);
            }
            Some(status(202))
        }
        _ => Some(status(405)),
    })
}

#[test]
fn it_is_used_where_declared_and_found_where_not() {
    for (revision, declared) in [(LEGACY, ""), (MODERN, ""), (MODERN, "type = 'sse'")] {
        let (server, sandbox) = (older_server("/messages?s=1".to_owned()), Sandbox::new());
        let entry = format!("headers = {{ X-Key = 'k' }}\n{declared}");
        sandbox.config(&config(&server.url("/sse"), &entry));
        let mut host = Host::spawn(command(&sandbox, &["run", "gateway.toml"]));
        host.open(revision, json!({}));
        assert_eq!(host.call(WORK, json!({})).text(), "done");
        assert_eq!(server.received("tools/call")[0].uri, "/messages?s=1");
        assert!(server.seen().iter().all(|seen| seen.header("x-key") == Some("k")));
        assert_eq!(server.seen()[0].verb == "GET", !declared.is_empty());
    }
}

#[test]
fn a_streamable_server_that_is_declared_as_sse_still_works() {
    let server = Server::start(|_| None);
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "type = 'sse'");
    assert_eq!(host.call(WORK, json!({})).text(), "done");
}

#[test]
fn a_closed_stream_charges_its_open_call_and_is_opened_again() {
    let server = older_server("messages".to_owned());
    let (_sandbox, mut host) = serve(&server.url("/sse"), "");
    assert_eq!(host.call(WORK, json!({ "region": "end" })).refusal(), Some("OUTCOME_UNKNOWN"));
    server.wait_for("initialize", 3);
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    assert_eq!((server.received("tools/call").len(), spent(&mut host)), (2, 2.0));
}

#[test]
fn an_endpoint_at_another_origin_gets_nothing() {
    let other = Server::start(|_| None);
    let server = older_server(other.url("/messages"));
    let (_sandbox, mut host) = serve(&server.url("/sse"), "headers = { X-Key = 'k' }");
    host.wait_for_stderr("points to another origin");
    assert!(other.seen().is_empty());
}
