//! Reading servers' lists, and what the host gets of them.

use serde_json::json;

use super::{ECHO, error_code, one_server, server_tools};
use crate::support::Sandbox;

const EIGHT: &str = "[[tools]]\nname = \"t{n}\"\ncount = 8\n";

#[test]
fn all_pages_are_read_each_time_and_the_host_gets_one() {
    let grows = "[[tools]]\nname = \"grow\"\nsteps = [{ toggle = \"new\" }, { list_changed = \"tools\" }]\n[[tools]]\nname = \"new\"\nhidden = true";
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, &format!("page_size = 3\n{EIGHT}{grows}"), "");
    host.initialize();
    assert_eq!(server_tools(&mut host).len(), 9);
    host.call("mcp__s__grow", json!({}));
    host.wait_for("notifications/tools/list_changed");
    assert_eq!(server_tools(&mut host).len(), 10);
    assert_eq!(host.request("tools/list", json!({})).result().get("nextCursor"), None);
    assert_eq!(error_code(&host.request("tools/list", json!({ "cursor": "made up" }))), -32602);
}

#[test]
fn a_cursor_that_never_advances_ends_the_list_without_repeats() {
    for (cursors, expected) in [("stuck", 3), ("empty", 3), ("empty_once", 8), ("endless", 8)] {
        let sandbox = Sandbox::new();
        let (_, mut host) =
            one_server(&sandbox, &format!("page_size = 3\ncursors = \"{cursors}\"\n{EIGHT}"), "");
        host.initialize();
        assert_eq!(server_tools(&mut host).len(), expected, "{cursors}");
    }
}

#[test]
fn tools_past_the_limit_are_left_out_with_a_warning() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, EIGHT, "[limits]\ntools_per_server = 5");
    host.initialize();
    assert_eq!(server_tools(&mut host).len(), 5);
    host.wait_for_stderr("LIMIT_EXCEEDED");
}

#[test]
fn a_notification_that_changes_nothing_is_not_passed_on() {
    let sandbox = Sandbox::new();
    let (mock, mut host) =
        one_server(&sandbox, &format!("{ECHO}steps = [{{ list_changed = \"tools\" }}]"), "");
    host.initialize();
    host.tools();
    host.call("mcp__s__echo", json!({}));
    mock.wait_for("tools/list", 2);
    host.tools();
    assert_eq!(host.close().stdout, "");
}

#[test]
fn a_change_that_the_server_does_not_announce_shows_in_the_next_list_and_can_be_called() {
    let fixture = format!(
        "{ECHO}steps = [{{ toggle = \"new\" }}, {{ toggle = \"file:///new\" }}]\n[[tools]]\nname = \"new\"\nhidden = true\n[[resources]]\nuri = \"file:///new\"\nhidden = true"
    );
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, &fixture, "");
    host.initialize();
    assert_eq!(host.request("resources/list", json!({})).result()["resources"], json!([]));
    host.call("mcp__s__echo", json!({}));
    assert_eq!(host.call("mcp__s__new", json!({})).text(), "{}");
    assert_eq!(
        host.request("resources/list", json!({})).result()["resources"][0]["uri"],
        "file:///new"
    );
}

#[test]
fn one_bad_definition_does_not_spoil_the_list() {
    let fixture = r#"
        [[tools]]
        definition = '{"name":"array","inputSchema":{"type":"array"},"outputSchema":{"type":"string"}}'
        [[tools]]
        definition = '{"name":"none","_meta":{"gateway/price":"forged"}}'
        [[tools]]
        definition = '{"name":"int","inputSchema":{"type":"object","properties":{"n":{"type":"int"}}}}'
    "#;
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, fixture, "");
    host.initialize();
    let tools = host.tools();
    assert_eq!(tools[0], json!({ "name": "mcp__s__array", "inputSchema": { "type": "object" } }));
    assert_eq!(tools[1], json!({ "name": "mcp__s__none", "inputSchema": { "type": "object" } }));
    assert_eq!(tools[2]["inputSchema"]["properties"]["n"]["type"], "int");
}

#[test]
fn a_server_cannot_speak_in_the_gateways_name() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(
        &sandbox,
        &format!("{ECHO}result = '{{\"content\":[],\"_meta\":{{\"gateway/cost\":0,\"a/b\":1}}}}'"),
        "",
    );
    host.initialize();
    assert_eq!(host.call("mcp__s__echo", json!({})).result()["_meta"], json!({ "a/b": 1 }));
}
