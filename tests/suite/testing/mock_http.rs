//! The mock over HTTP, as a plain HTTP client sees it.

use std::io::{BufRead, BufReader};

use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::{LEGACY, MODERN, Sandbox, eventually};

fn client() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

fn post(url: &str, method: &str, params: Value) -> RequestBuilder {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    client().post(url).body(request.to_string())
}

fn events(response: Response) -> impl Iterator<Item = String> {
    let lines = BufReader::new(response).lines().map_while(Result::ok);
    lines.filter_map(|line| Some(line.strip_prefix("data: ")?.to_owned()))
}

#[test]
fn a_legacy_session_lasts_until_a_step_ends_it() {
    let sandbox = Sandbox::new();
    let fixture = "tools = [{ name = 'last', text = 'bye', steps = [{ stop = 'session' }] }]";
    let served = sandbox.listen(&sandbox.mock("m", fixture));
    let call = || post(&served.url, "tools/call", json!({ "name": "last" }));
    assert_eq!(call().send().unwrap().status(), 400);
    let opened =
        post(&served.url, "initialize", json!({ "protocolVersion": LEGACY })).send().unwrap();
    let session = opened.headers()["mcp-session-id"].clone();
    assert_eq!(events(opened).count(), 1);
    let call = || call().header("mcp-session-id", &session).send().unwrap();
    assert!(events(call()).next().unwrap().contains("bye"));
    assert_eq!(call().status(), 404);
}

#[test]
fn a_modern_request_needs_its_headers_and_is_cancelled_by_closing() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock(
        "m",
        "protocol = 'modern'\nhttp.token = 't'
        tools = [{ name = 'slow', steps = [{ progress = 1 }, { wait = 'forever' }] }]",
    );
    let served = sandbox.listen(&mock);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
        "progressToken": 1,
    });
    let call = |token, name| {
        let request = post(&served.url, "tools/call", json!({ "name": "slow", "_meta": meta }));
        let request =
            request.header("mcp-protocol-version", MODERN).header("mcp-method", "tools/call");
        request.header("mcp-name", name).bearer_auth(token).send().unwrap()
    };
    assert_eq!(call("wrong", "slow").status(), 401);
    assert!(call("t", "other").text().unwrap().contains("-32020"));
    assert!(events(call("t", "slow")).next().unwrap().contains("notifications/progress"));
    eventually("the cancellation", || mock.journal().contains("# cancelled 1").then_some(()));
    assert_eq!(mock.http_requests()[1]["headers"]["mcp-name"], "other");
}

#[test]
fn the_older_transport_answers_on_its_stream() {
    let sandbox = Sandbox::new();
    let served = sandbox.listen(&sandbox.mock("m", "http.transport = 'sse'"));
    assert_eq!(post(&served.url, "ping", json!({})).send().unwrap().status(), 405);
    let mut stream = events(client().get(&served.url).send().unwrap());
    let endpoint = served.url.replace("/mcp", &stream.next().unwrap());
    assert_eq!(post(&endpoint, "ping", json!({})).send().unwrap().status(), 202);
    assert_eq!(stream.next().unwrap(), r#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
}

#[test]
fn only_loopback_is_served() {
    // The address is refused as an argument, before the fixture is read or anything is bound.
    let refused = Sandbox::new().run(&["mock", "absent.toml", "--listen", "0.0.0.0:0"]).exits(2);
    assert!(refused.stderr.contains("loopback"), "{refused:?}");
}
