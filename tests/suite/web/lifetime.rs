//! How sessions and the process end.

use std::net::TcpStream;

use reqwest::Method;
use serde_json::json;

use super::client::{Events, Peer, Served};
use crate::support::{LEGACY, eventually, is_running};

const PRICED: &str = r#"
[[budgets]]
name = "all"
limit = 1
window = "total"

[[rules]]
tools = "data/reporting"
price = 0.25
"#;

/// Returns once the call is at the server.
fn start_held_call(host: &Peer) -> Events {
    Events::of(
        host.ask("tools/call", json!({ "name": "reporting", "_meta": { "progressToken": 1 } })),
    )
}

#[test]
fn an_idle_session_ends_with_its_server_and_a_busy_one_does_not() {
    let mut served = Served::start("", &["--idle-timeout", "400ms"]);
    let busy = start_held_call(&served.peer());
    let response = served.peer().initialize(LEGACY);
    let idle = served
        .peer()
        .with("mcp-session-id", response.headers()["mcp-session-id"].to_str().unwrap());
    served.process.wait_for_stderr("ended an idle session");
    assert_eq!(idle.ask("ping", json!({})).status(), 404);
    let running = || served.mock.pids().into_iter().filter(|pid| is_running(*pid)).count();
    eventually("the idle server's end", || (running() == 1).then_some(()));

    served.release();
    assert_eq!(busy.last().unwrap().text(), "released");
    let pid = served.mock.pids()[0];
    eventually("the other server's end", || (!is_running(pid)).then_some(()));
    assert_ne!(served.peer().call("pid", json!({})).text(), pid.to_string());
}

#[test]
fn a_host_that_vanishes_over_a_question_does_not_keep_its_server() {
    let served = Served::start("", &["--idle-timeout", "400ms"]);
    let asked = served.peer().call("asking", json!({}));
    assert_eq!(asked.result()["resultType"], "input_required");
    let pid = served.mock.pids()[0];
    eventually("the server's end", || (!is_running(pid)).then_some(()));
}

#[test]
fn sigterm_closes_the_port_and_lets_open_calls_finish() {
    let mut served = Served::start(PRICED, &[]);
    let host = served.peer().open();
    let mut standalone = Events::of(host.fetch(Method::GET, "/mcp"));
    let calls = [start_held_call(&host), start_held_call(&served.peer())];
    served.process.signal("TERM");
    served.process.wait_for_stderr("stopping");
    assert!(TcpStream::connect(&served.address).is_err());

    served.release();
    for call in calls {
        assert_eq!(call.last().unwrap().text(), "released");
    }
    assert!(standalone.next().is_none());
    served.process.wait().exits(0);
    assert!(!served.mock.pids().into_iter().any(is_running));
    let outcomes: Vec<_> = served.sandbox.log().iter().map(|row| row["outcome"].clone()).collect();
    assert_eq!(outcomes, ["success", "success"]);
}

#[test]
fn a_call_that_outlasts_the_drain_is_answered_and_charged_as_unknown() {
    let mut served = Served::start(PRICED, &["--drain-timeout", "10ms"]);
    let call = start_held_call(&served.peer());
    served.process.signal("TERM");
    assert_eq!(call.last().unwrap().refusal(), Some("OUTCOME_UNKNOWN"));
    served.process.wait().exits(0);
    let row = &served.sandbox.log()[0];
    assert_eq!((&row["outcome"], &row["charged"]), (&json!("unknown"), &json!("0.25")));
}
