//! Sessions, as the revisions up to 2025-11-25 have them.

use std::thread;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Events, Served, failure, reply, request};
use crate::support::{eventually, is_running};

#[test]
fn a_lone_reply_is_plain_json_under_the_hosts_own_id() {
    let served = Served::start("", &[]);
    let call = r#"{"jsonrpc":"2.0","id":"a\u0062","method":"tools/call",
        "params":{"name":"echo","arguments":{"text":"hi","n":1.10}}}"#;
    let response = served.peer().open().post(call);
    assert_eq!(response.headers()["content-type"], "application/json");
    let reply = reply(response);
    assert_eq!((reply.raw_at(&["id"]), reply.text()), (r#""a\u0062""#, "hi"));
    assert_eq!(
        served.mock.calls()[0].raw_at(&["params", "arguments"]),
        r#"{"text":"hi","n":1.10}"#
    );
}

#[test]
fn progress_comes_on_the_requests_own_stream_before_its_reply() {
    let served = Served::start("", &[]);
    let (host, call) =
        (served.peer().open(), json!({ "name": "counting", "_meta": { "progressToken": "p" } }));
    let events: Vec<_> = Events::of(host.ask("tools/call", call.clone())).collect();
    let methods: Vec<_> = events.iter().map(|event| event.method.as_deref()).collect();
    assert_eq!(methods, [Some("notifications/progress"), Some("notifications/progress"), None]);

    let response = host.with("accept", "application/json").ask("tools/call", call);
    assert_eq!(response.headers()["content-type"], "application/json");
    assert_eq!(reply(response).text(), "counted");
}

#[test]
fn a_question_is_asked_on_the_stream_and_answered_by_another_post() {
    let served = Served::start("", &[]);
    let host = served.peer().open();
    let mut events = Events::of(host.start_call("asking", json!({})));
    let question = events.next().unwrap();
    assert_eq!(question["method"], "elicitation/create");
    let result = json!({ "action": "accept", "content": { "name": "blue" } });
    let answered = host.post(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }));
    assert_eq!(answered.status(), 202);
    assert_eq!(events.next().unwrap().text(), "blue");
}

#[test]
fn what_belongs_to_no_request_comes_on_the_newest_get_stream() {
    let served = Served::start("", &[]);
    let host = served.peer().open();
    reply(host.ask("tools/list", json!({}))).result();
    let mut first = Events::of(host.fetch(Method::GET, "/mcp"));
    let mut second = Events::of(host.fetch(Method::GET, "/mcp"));
    assert!(first.next().is_none());
    host.call("changing", json!({}));
    assert_eq!(second.next_method(), "notifications/tools/list_changed");
}

#[test]
fn a_cancelled_request_ends_its_stream_with_no_reply() {
    let served = Served::start("", &[]);
    let host = served.peer().open();
    thread::scope(|scope| {
        let call = scope.spawn(|| Events::of(host.start_call("held", json!({}))).count());
        served.mock.wait_for("tools/call", 1);
        let params = json!({ "requestId": 1 });
        host.post(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }),
        );
        assert_eq!(call.join().unwrap(), 0);
    });
    served.mock.wait_for("notifications/cancelled", 1);
}

#[test]
fn each_session_has_its_own_server_which_delete_stops() {
    let served = Served::start("", &[]);
    let hosts = [served.peer().open(), served.peer().open()];
    let [first, second] =
        hosts.each_ref().map(|host| host.call("pid", json!({})).text().parse().unwrap());
    assert_ne!(first, second);

    assert_eq!(hosts[0].fetch(Method::DELETE, "/mcp").status(), 200);
    assert_eq!(failure(hosts[0].ask("ping", json!({}))), (404, -32600));
    eventually("the server's end", || (!is_running(first)).then_some(()));
    assert_eq!(hosts[1].call("pid", json!({})).text(), second.to_string());
}

#[test]
fn a_request_needs_a_session_and_a_known_revision() {
    let served = Served::start("", &[]);
    let (peer, list) = (served.peer(), request("tools/list", json!({})));
    assert_eq!(failure(peer.post(&list)), (400, -32600));
    assert_eq!(failure(peer.with("mcp-session-id", "made-up").post(&list)), (404, -32600));
    assert_eq!(
        failure(peer.open().with("mcp-protocol-version", "1999").post(&list)),
        (400, -32600)
    );
    for method in [Method::GET, Method::DELETE, Method::PUT] {
        assert_eq!(peer.fetch(method, "/mcp").status(), 405);
    }
}

#[test]
fn batches_are_taken_only_in_the_revision_that_has_them() {
    let served = Served::start("", &[]);
    let mut batch = [1, 2].map(|_| request("tools/call", json!({ "name": "pid" })));
    batch[1]["id"] = 2.into();
    let (old, batch) = (served.peer().open_at("2025-03-26"), Value::from(batch));
    assert_eq!(reply(old.post(&batch)).as_array().unwrap().len(), 2);
    assert_eq!(old.post(json!([{ "jsonrpc": "2.0", "method": "notifications/x" }])).status(), 202);
    assert_eq!(failure(served.peer().open().post(&batch)), (400, -32600));
    assert_eq!(served.mock.calls().len(), 2);
}
