//! Hosts of either era with servers of either era.

use serde_json::{Value, json};

use super::{ECHO, error_code, one_server, server_tools, spent_and_reserved};
use crate::support::{Host, LEGACY, MODERN, Message, Mock, Sandbox, eventually};

const EVERYTHING: &str = r#"
[[tools]]
name = "plain"
steps = [{ progress = 2 }]
[[tools]]
name = "slow"
steps = [{ wait = "forever" }]
[[tools]]
name = "ask"
steps = [{ ask = "elicitation" }]
text = "Hello {answers.0.content.name}"
[[tools]]
name = "grow"
steps = [{ toggle = "new" }, { list_changed = "tools" }, { updated = "file:///a" }, { log = "grew" }]
[[tools]]
name = "new"
hidden = true
[[tools]]
name = "large"
text = { each = "line {n}", times = 20000, join = "\n" }
[[resources]]
uri = "file:///a"
"#;

const PAIRS: [(&str, &str); 4] =
    [(LEGACY, "legacy"), (LEGACY, "modern"), (MODERN, "legacy"), (MODERN, "modern")];

/// Calls a tool and answers its one question, in the way of the host's era.
fn call_answering(host: &mut Host, revision: &str, tool: &str) -> Message {
    let answer = json!({ "action": "accept", "content": { "name": "Ada" } });
    let id = host.start_call(tool, json!({}));
    if revision == LEGACY {
        let question = host.wait_for("elicitation/create");
        assert_eq!(question["params"]["message"], "[s] What is your name?");
        host.answer(&question, answer);
        return host.reply(id);
    }
    let round = host.reply(id).result().clone();
    let (key, question) = round["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(question["params"]["message"], "[s] What is your name?");
    host.request("tools/call", json!({ "name": tool, "arguments": {}, "inputResponses": { key: answer }, "requestState": round["requestState"] }))
}

fn exercise(sandbox: &Sandbox, mock: &Mock, entry: &str, revision: &str) {
    sandbox.config(&format!("{entry}{}", super::PRICED.replace("limit = 1", "limit = 0.5")));
    let mut host = sandbox.host(&["run", "gateway.toml"]);
    host.open(revision, json!({ "elicitation": {} })).result();
    let result_type = if revision == MODERN { json!("complete") } else { Value::Null };
    assert_eq!(server_tools(&mut host).len(), 5);

    let meta = json!({ "progressToken": "p" });
    let plain = host.request(
        "tools/call",
        json!({ "name": "mcp__s__plain", "arguments": { "a": 1 }, "_meta": meta }),
    );
    assert_eq!((plain.text(), &plain.result()["resultType"]), (r#"{"a":1}"#, &result_type));
    assert_eq!(
        host.unclaimed()
            .iter()
            .map(|progress| progress["params"]["progress"].clone())
            .collect::<Vec<_>>(),
        [1, 2]
    );

    let slow = host.start_call("mcp__s__slow", json!({}));
    mock.wait_for("tools/call", 2);
    host.cancel(slow);
    eventually("the server to hear of the cancellation", || {
        mock.journal().contains("cancelled").then_some(())
    });

    assert_eq!(call_answering(&mut host, revision, "mcp__s__ask").text(), "Hello Ada");

    let mut subscription = Value::Null;
    if revision == MODERN {
        let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": ["file:///a"] });
        subscription =
            host.start("subscriptions/listen", json!({ "notifications": filter })).into();
        assert_eq!(
            host.wait_for("notifications/subscriptions/acknowledged")["params"]["notifications"],
            filter
        );
        host.request("tools/call", json!({ "name": "mcp__s__grow", "_meta": { "io.modelcontextprotocol/logLevel": "info" } }));
    } else {
        host.request("resources/subscribe", json!({ "uri": "file:///a" })).result();
        host.request("logging/setLevel", json!({ "level": "info" })).result();
        host.call("mcp__s__grow", json!({}));
    }
    for method in ["notifications/tools/list_changed", "notifications/resources/updated"] {
        assert_eq!(
            host.wait_for(method)["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
            subscription
        );
    }
    assert_eq!(host.wait_for("notifications/message")["params"]["data"], "grew");
    assert_eq!(server_tools(&mut host).len(), 6);

    let large = host.call("mcp__s__large", json!({}));
    assert_eq!(large.result()["resultType"], result_type);
    let page =
        json!({ "id": large.result()["_meta"]["gateway/result"]["id"], "line": 20000, "lines": 1 });
    assert_eq!(host.call("gateway__read_result", page).text(), "line 20000");

    let reached = mock.calls().len();
    let refused = host.call("mcp__s__plain", json!({}));
    assert_eq!(
        (refused.refusal(), &refused.result()["resultType"]),
        (Some("BUDGET_EXCEEDED"), &result_type)
    );
    assert_eq!((mock.calls().len(), spent_and_reserved(&mut host)), (reached, (0.5, 0.0)));
    let missing = host.request("resources/read", json!({ "uri": "none://x" }));
    assert_eq!(error_code(&missing), if revision == MODERN { -32602 } else { -32002 });
    assert!(host.unclaimed().iter().all(|message| message.id != Some(slow.to_string())));
    host.close().exits(0);
    sandbox.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn every_pair_of_eras_works_over_stdio() {
    for (revision, protocol) in PAIRS {
        println!("a {revision} host and a {protocol} server");
        let sandbox = Sandbox::new();
        let mock = sandbox.mock("s", &format!("protocol = \"{protocol}\"\n{EVERYTHING}"));
        exercise(&sandbox, &mock, &mock.entry(), revision);
    }
}

#[test]
fn every_pair_of_eras_works_over_http() {
    for (revision, protocol) in PAIRS {
        println!("a {revision} host and a {protocol} server");
        let sandbox = Sandbox::new();
        let mock = sandbox.mock("s", &format!("protocol = \"{protocol}\"\n{EVERYTHING}"));
        let served = sandbox.listen(&mock);
        exercise(&sandbox, &mock, &served.entry(), revision);
    }
}

#[test]
fn discover_starts_no_server_and_does_not_lock_the_era() {
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(&sandbox, ECHO, "");
    assert_eq!(error_code(&host.request("server/discover", json!({}))), -32602);
    assert_eq!(host.open(MODERN, json!({})).result()["supportedVersions"][0], MODERN);
    assert_eq!(host.open("2099-01-01", json!({}))["error"]["data"]["requested"], "2099-01-01");
    assert!(mock.pids().is_empty());
    assert_eq!(host.open("2025-06-18", json!({})).result()["protocolVersion"], "2025-06-18");
    assert_eq!(host.call("mcp__s__echo", json!({})).result().get("resultType"), None);
}

#[test]
fn a_server_of_both_eras_is_spoken_to_in_the_hosts_unless_the_entry_says_otherwise() {
    for (revision, setting, opening) in [
        (LEGACY, "", "initialize"),
        (MODERN, "", "server/discover"),
        (LEGACY, "protocol = \"modern\"", "server/discover"),
        (MODERN, "protocol = \"2025-06-18\"", "initialize"),
    ] {
        let sandbox = Sandbox::new();
        let (mock, mut host) =
            one_server(&sandbox, &format!("protocol = \"both\"\n{ECHO}"), setting);
        host.open(revision, json!({}));
        assert_eq!(host.call("mcp__s__echo", json!({})).text(), "{}");
        assert_eq!(mock.messages()[0]["method"], opening);
    }
}

#[test]
fn a_server_that_dies_on_the_probe_or_ignores_it_is_used_as_legacy_and_remembered() {
    for reaction in ["{ exit = 1 }", "{ wait = \"forever\" }"] {
        let sandbox = Sandbox::new();
        let (mock, first) = one_server(
            &sandbox,
            &format!("{ECHO}[methods.\"server/discover\"]\nsteps = [{reaction}]"),
            "",
        );
        for mut host in [first, sandbox.host(&["run", "gateway.toml"])] {
            host.open(MODERN, json!({}));
            assert_eq!(host.call("mcp__s__echo", json!({})).text(), "{}");
            host.close();
        }
        assert_eq!(mock.received("server/discover").len(), 1);
    }
}

#[test]
fn a_modern_host_gets_only_what_it_asked_for() {
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(&sandbox, EVERYTHING, "");
    host.open(MODERN, json!({}));
    assert_eq!(error_code(&host.request("ping", json!({}))), -32601);
    let listed = host.request("tools/list", json!({}));
    assert_eq!(
        (&listed.result()["ttlMs"], &listed.result()["cacheScope"]),
        (&json!(0), &json!("private"))
    );
    let listen = host.start(
        "subscriptions/listen",
        json!({ "notifications": { "resourceSubscriptions": ["file:///a"] } }),
    );
    host.wait_for("notifications/subscriptions/acknowledged");
    host.cancel(listen);
    mock.wait_for("resources/unsubscribe", 1);
    host.call("mcp__s__grow", json!({}));
    assert_eq!(server_tools(&mut host).len(), 6);
    assert_eq!(host.close().stdout, "");
    assert!(!mock.calls()[0].raw.contains("io.modelcontextprotocol"));
}

#[test]
fn structured_output_that_is_not_an_object_is_wrapped_for_a_legacy_host() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(
        &sandbox,
        &format!(
            "protocol = \"modern\"\n{ECHO}output_schema = {{ type = \"array\" }}\nstructured = [1]"
        ),
        "",
    );
    host.initialize();
    assert_eq!(host.tools()[0].get("outputSchema"), None);
    assert_eq!(
        host.call("mcp__s__echo", json!({})).result()["structuredContent"],
        json!({ "result": [1] })
    );
}
