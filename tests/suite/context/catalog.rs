//! The saved catalog, lazy servers and trimmed descriptions.

use serde_json::json;

use super::*;
use crate::support::{LEGACY, eventually, is_running};

const ONE: &str = "[[tools]]\nname = \"one\"\ndescription = \"Does one thing\"\ntext = \"1\"\n";
/// A server that does not answer until the file `go` exists.
const HELD: &str = "on_start = [{ wait_for_file = \"go\" }]\n";

/// Runs a gateway once, so that the catalog of its mock is saved.
fn with_saved_catalog(config: &str) -> (Sandbox, Mock) {
    let (sandbox, mock, mut host) = serve(ONE, config);
    host.tools();
    eventually("the catalog to be saved", || {
        let mut files = sandbox.state_dir().join("catalogs").read_dir().ok()?.flatten();
        files.find(|file| file.path().extension().is_none())
    });
    host.close();
    (sandbox, mock)
}

#[test]
fn a_saved_catalog_answers_before_the_server_and_a_difference_is_announced() {
    let (sandbox, mock) = with_saved_catalog("");
    sandbox.mock("data", &format!("{HELD}{}", ONE.replace("one", "two")));
    let mut host = sandbox.serve(&mock.entry());
    assert_eq!(host.tool_names(), ["mcp__data__one", READ]);
    let stale = host.start_call("mcp__data__one", json!({}));
    sandbox.write("go", "");
    host.wait_for("notifications/tools/list_changed");
    assert_eq!(host.tool_names(), ["mcp__data__two", READ]);
    assert_eq!(host.reply(stale)["error"]["code"], -32602);
    assert!(mock.calls().is_empty());
}

#[test]
fn an_unchanged_catalog_is_not_announced() {
    let (sandbox, mock) = with_saved_catalog("");
    sandbox.mock("data", &format!("{HELD}{ONE}"));
    let mut host = sandbox.serve(&mock.entry());
    let saved = host.tools();
    sandbox.write("go", "");
    assert_eq!(host.call("mcp__data__one", json!({})).text(), "1");
    assert_eq!(host.tools(), saved);
    assert!(!host.close().stdout.contains("list_changed"));
}

#[test]
fn a_catalog_is_not_reused_for_another_entry_or_other_capabilities() {
    for (extra, capabilities) in [("env = { A = \"1\" }", json!({})), ("", json!({ "roots": {} }))]
    {
        let (sandbox, mock) = with_saved_catalog("lazy = true\n");
        sandbox.mock("data", &ONE.replace("one", "two"));
        sandbox.config(&format!("{}lazy = true\n{extra}", mock.entry()));
        let mut host = sandbox.host(&["run", "gateway.toml"]);
        host.open(LEGACY, capabilities);
        assert_eq!(host.tool_names()[0], "mcp__data__two");
    }
}

#[test]
fn a_lazy_server_starts_at_its_first_call_and_stops_when_idle() {
    let (sandbox, mock) = with_saved_catalog("lazy = true\n");
    let mut host = sandbox.serve(&format!("{}lazy = true\nidle_timeout = \"200ms\"", mock.entry()));
    assert_eq!(host.tool_names()[0], "mcp__data__one");
    assert_eq!(mock.pids().len(), 1);
    for starts in [2, 3] {
        assert_eq!(host.call("mcp__data__one", json!({})).text(), "1");
        let pids = mock.pids();
        assert_eq!(pids.len(), starts);
        eventually("the idle server to stop", || (!is_running(pids[starts - 1])).then_some(()));
    }
}

#[test]
fn max_description_trims_descriptions() {
    let (_sandbox, _, mut host) = serve(ONE, "[catalog]\nmax_description = 9");
    assert_eq!(host.tools()[0]["description"], "Does one…");
}

#[test]
fn limits_on_names_and_descriptions_may_be_very_large() {
    let long = "x".repeat(80_000);
    let tools = format!("[[tools]]\nname = 'a_b'\ndescription = '{long}'\n[[tools]]\nname = 'a-b'");
    let limits = "[catalog]\nmax_description = 70000\nmax_name_length = 70000";
    let (_sandbox, _, mut host) = serve(&tools, limits);
    assert_eq!(host.tools()[0]["description"].as_str().unwrap().chars().count(), 70_000);
    assert!(host.tool_names()[1].starts_with("mcp__data__a_b_"));
}
