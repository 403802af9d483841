//! What is turned away before it reaches a session.

use reqwest::Method;
use serde_json::json;

use super::client::{Served, failure, reply};
use crate::support::{Finished, LEGACY, Sandbox};

#[test]
fn a_foreign_host_or_origin_is_forbidden() {
    let served = Served::start("", &["--allow-host", "mcp.example"]);
    let status =
        |name, value| served.peer().with(name, value).start_call("pid", json!({})).status();
    assert_eq!(status("host", "other.example"), 403);
    assert_eq!(status("origin", "https://other.example"), 403);
    assert!(served.mock.calls().is_empty());
    assert_eq!(status("host", "mcp.example"), 200);
    assert_eq!(status("origin", "http://localhost:6274"), 200);
    let probe = served.peer().with("host", "other.example").fetch(Method::GET, "/healthz");
    assert_eq!(probe.status(), 200);
}

#[test]
fn only_a_listed_origin_may_read_responses_in_a_browser() {
    let served = Served::start("", &["--allow-origin", "https://app.example/"]);
    let page = served.peer().with("origin", "https://app.example");
    let asking = page.with("access-control-request-headers", "mcp-param-region");
    let preflight = asking.fetch(Method::OPTIONS, "/mcp");
    assert_eq!(preflight.headers()["access-control-allow-headers"], "mcp-param-region");
    let response = page.start_call("pid", json!({}));
    assert_eq!(response.headers()["access-control-allow-origin"], "https://app.example");

    let local =
        served.peer().with("origin", "http://localhost:3000").fetch(Method::OPTIONS, "/mcp");
    assert!(!local.headers().contains_key("access-control-allow-origin"));
}

#[test]
fn a_body_that_is_not_a_json_message_is_rejected_with_its_cause() {
    let served = Served::start("", &[]);
    let host = served.peer().open();
    assert_eq!(host.with("content-type", "text/plain").ask("ping", json!({})).status(), 415);
    assert_eq!(host.with("accept", "text/html").ask("ping", json!({})).status(), 406);
    for (body, code) in [("", -32700), ("{", -32700), ("[", -32700), ("7", -32600), ("{}", -32600)]
    {
        assert_eq!(failure(host.post(body)), (400, code), "{body}");
    }
    assert_eq!(*reply(host.ask("ping", json!({}))).result(), json!({}));
}

#[test]
fn a_body_past_the_limit_is_refused_and_one_within_it_arrives_whole() {
    let served =
        Served::start("[limits]\nhost_message = \"1MiB\"\n[results]\npage_out_above = false", &[]);
    let response = served.peer().start_call("echo", json!({ "text": "x".repeat(1 << 20) }));
    assert_eq!(response.status(), 413);
    assert!(reply(response).raw.contains("LIMIT_EXCEEDED"));
    let text = "é".repeat(400_000);
    assert_eq!(served.peer().call("echo", json!({ "text": text })).text(), text);
}

#[test]
fn sessions_are_bounded_until_one_ends() {
    let served = Served::start("", &["--max-sessions", "1"]);
    let first = served.peer().open();
    assert_eq!(served.peer().initialize(LEGACY).status(), 429);
    first.fetch(Method::DELETE, "/mcp");
    assert_eq!(served.peer().initialize(LEGACY).status(), 200);
}

#[test]
fn it_does_not_start_where_anyone_could_call() {
    let sandbox = Sandbox::new();
    let refusal = |config: &str, flags: &[&str]| {
        sandbox.config(config);
        sandbox.run(&[&["serve", "gateway.toml"], flags].concat()).exits(2).stderr
    };
    assert!(refusal("", &["--listen", "0.0.0.0:0"]).contains("without principals"));
    let misspelt = "[[principal]]\nname = \"ci\"\ntoken = \"t\"";
    assert!(refusal(misspelt, &["--listen", "0"]).contains("principals"));
    assert!(
        refusal("", &["--listen", "0", "--monitor", "ci"]).contains("no principal is named ci")
    );
}

#[test]
fn a_server_that_would_inherit_a_token_keeps_serve_from_starting() {
    let sandbox = Sandbox::new();
    let principal = "inherit_env = true\n[[principals]]\nname = \"ci\"\ntoken = \"${CI_TOKEN}\"";
    sandbox.config(&(sandbox.mock("s", "").entry() + principal));
    let mut serve = sandbox.command(&["serve", "gateway.toml", "--listen", "0"]);
    serve.env("CI_TOKEN", "0123456789abcdef0123456789abcdef");
    assert!(Finished::run(serve, "").exits(2).stderr.contains("would inherit a principal's token"));
}

#[test]
fn a_port_in_use_is_reported() {
    let served = Served::start("", &[]);
    let second = served.sandbox.run(&["serve", "gateway.toml", "--listen", &served.address]);
    assert!(second.exits(1).stderr.contains("cannot listen on"));
}
