//! Prompts, resources, logging and instructions behind several servers.

use serde_json::json;

use super::error_code;
use crate::support::{Host, Mock, Sandbox};

fn fixture(name: &str) -> String {
    format!(
        r#"
        instructions = "Ask {name}."
        [[tools]]
        name = "touch"
        steps = [{{ updated = "file:///same" }}, {{ log = {{ level = "debug", data = "quiet" }} }}, {{ log = {{ level = "error", data = "loud" }} }}]
        result = '{{"content":[{{"type":"resource_link","name":"s","uri":"file:///same"}},{{"type":"resource_link","name":"u","uri":"link://{name}"}},{{"type":"resource_link","name":"r","uri":"report://1"}}]}}'
        [[tools]]
        name = "crash"
        steps = [{{ exit = 1 }}]
        [[prompts]]
        name = "greet"
        text = "from {name}"
        completions = {{ who = ["{name}"] }}
        [[resources]]
        uri = "file:///same"
        text = "{name}"
        [[templates]]
        uri = "{name}://{{id}}"
        text = "{name}"
        completions = {{ id = ["{name}"] }}
        [methods."resources/read"]
        cases = [{{ when = {{ "{{params.uri}}" = "link://{name}" }}, text = "linked {name}" }}]
        "#
    )
}

fn two_servers(sandbox: &Sandbox) -> ([Mock; 2], Host) {
    let mocks = ["a", "b"].map(|name| sandbox.mock(name, &fixture(name)));
    let host = sandbox.serve(&(mocks[0].entry() + &mocks[1].entry()));
    (mocks, host)
}

fn read(host: &mut Host, uri: &str) -> serde_json::Value {
    host.request("resources/read", json!({ "uri": uri })).result()["contents"][0].clone()
}

#[test]
fn instructions_are_joined_under_each_servers_prefix() {
    let sandbox = Sandbox::new();
    let (_, _) = two_servers(&sandbox);
    let greeting = sandbox.host(&["run", "gateway.toml"]).initialize();
    let expected = "## a (its tools start with mcp__a__)\n\nAsk a.\n\n## b (its tools start with mcp__b__)\n\nAsk b.";
    assert_eq!(greeting.result()["instructions"], expected);
    assert_eq!(
        greeting.result()["capabilities"]["resources"],
        json!({ "listChanged": true, "subscribe": true })
    );
}

#[test]
fn prompts_and_completions_go_to_their_owner() {
    let sandbox = Sandbox::new();
    let (_, mut host) = two_servers(&sandbox);
    let prompt = host.request("prompts/get", json!({ "name": "mcp__b__greet" }));
    assert_eq!(prompt.result()["messages"][0]["content"]["text"], "from b");
    assert_eq!(
        host.request("prompts/list", json!({})).result()["prompts"][0]["name"],
        "mcp__a__greet"
    );
    for (reference, argument) in [
        (json!({ "type": "ref/prompt", "name": "mcp__b__greet" }), "who"),
        (json!({ "type": "ref/resource", "uri": "b://{id}" }), "id"),
    ] {
        let reply = host.request(
            "completion/complete",
            json!({ "ref": reference, "argument": { "name": argument, "value": "" } }),
        );
        assert_eq!(reply.result()["completion"]["values"], json!(["b"]));
    }
    assert_eq!(error_code(&host.request("prompts/get", json!({ "name": "greet" }))), -32602);
    assert_eq!(error_code(&host.request("x-vendor/custom", json!({}))), -32601);
}

#[test]
fn a_uri_changes_only_where_two_servers_clash() {
    let sandbox = Sandbox::new();
    let ([first, _], mut host) = two_servers(&sandbox);
    let listed = host.request("resources/list", json!({})).result()["resources"].clone();
    let (kept, changed) = (listed[0]["uri"].as_str().unwrap(), listed[1]["uri"].as_str().unwrap());
    assert_eq!([kept, changed], ["file:///same", "gateway.b+file:///same"]);
    assert_eq!(
        read(&mut host, changed),
        json!({ "uri": changed, "mimeType": "text/plain", "text": "b" })
    );
    assert_eq!(read(&mut host, "b://7")["text"], "b");
    let links = host.call("mcp__b__touch", json!({})).result()["content"].clone();
    assert_eq!([&links[0]["uri"], &links[1]["uri"]], [changed, "link://b"]);
    assert_eq!(read(&mut host, "link://b")["text"], "linked b");
    assert!(first.received("resources/read").is_empty());
    assert_eq!(read(&mut host, kept)["text"], "a");
    assert_eq!(error_code(&host.request("resources/read", json!({ "uri": "none://x" }))), -32002);
}

#[test]
fn subscriptions_and_the_log_level_survive_a_restart() {
    let sandbox = Sandbox::new();
    let ([_, second], mut host) = two_servers(&sandbox);
    host.request("resources/list", json!({}));
    host.request("resources/subscribe", json!({ "uri": "gateway.b+file:///same" })).result();
    host.request("logging/setLevel", json!({ "level": "error" })).result();
    host.call("mcp__b__crash", json!({}));
    second.wait_for("resources/subscribe", 2);
    host.call("mcp__b__touch", json!({}));
    assert_eq!(
        host.wait_for("notifications/resources/updated")["params"]["uri"],
        "gateway.b+file:///same"
    );
    assert_eq!(
        host.wait_for("notifications/message")["params"],
        json!({ "level": "error", "data": "loud", "logger": "b" })
    );
}

#[test]
fn content_that_an_older_host_cannot_take_becomes_text() {
    let sandbox = Sandbox::new();
    let (_, _) = two_servers(&sandbox);
    sandbox.mock("a", &format!("protocol = \"2025-11-25\"\n{}", fixture("a")));
    let mut host = sandbox.host(&["run", "gateway.toml"]);
    assert_eq!(host.open("2024-11-05", json!({})).result()["protocolVersion"], "2024-11-05");
    assert_eq!(host.call("mcp__a__touch", json!({})).text(), "Resource s: file:///same");
}

#[test]
fn an_unlisted_link_that_two_servers_give_out_is_kept_apart() {
    let sandbox = Sandbox::new();
    let (_, mut host) = two_servers(&sandbox);
    let link = |tool| host.call(tool, json!({})).result()["content"][2]["uri"].clone();
    assert_eq!(
        ["mcp__a__touch", "mcp__b__touch"].map(link),
        ["report://1", "gateway.b+report://1"]
    );
}
