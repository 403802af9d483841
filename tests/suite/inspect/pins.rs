//! With a lock file, only the tools that a person has seen are offered.

use serde_json::{Value, json};

use super::rules;
use crate::support::{Mock, Sandbox};

const TOOLS: &str = "[[tools]]\nname = 'same'\n[[tools]]\nname = 'add'\ndescription = 'Adds'\n";

fn pinned(sandbox: &Sandbox) -> Mock {
    let mock = sandbox.mock("m", TOOLS);
    sandbox.config(&mock.entry());
    sandbox.run(&["pin", "gateway.toml"]).exits(0);
    mock
}

#[test]
fn a_new_or_changed_tool_is_withheld_until_it_is_pinned_again() {
    let sandbox = Sandbox::new();
    let mock = pinned(&sandbox);
    sandbox.mock("m", &(TOOLS.replace("Adds", "Adds, and more") + "[[tools]]\nname = 'new'"));
    let mut host = sandbox.serve(&mock.entry());
    for tool in ["mcp__m__add", "mcp__m__new"] {
        let refused = host.call(tool, json!({}));
        assert_eq!(refused.refusal(), Some("TOOL_CHANGED"));
        // A model that knew the command could accept the change itself.
        assert!(refused.text().contains("ask the user") && !refused.raw.contains("gateway pin"));
        assert!(!host.tool_names().contains(&tool.to_owned()));
    }
    assert!(mock.calls().is_empty());
    assert_eq!(host.call("mcp__m__same", json!({})).refusal(), None);
    let report = sandbox.run(&["check", "gateway.toml", "--connect", "--json"]).exits(1).json();
    assert_eq!(rules(&report), ["tool-changed", "tool-changed"]);

    let before = sandbox.read("gateway.toml.lock");
    let shown = sandbox.run_in_terminal(&["pin", "gateway.toml"], "n\n").exits(1).stdout;
    assert!(
        shown.contains("+   \"description\": \"Adds, and more\"") && shown.contains("new: m/new"),
        "{shown}"
    );
    assert_eq!(sandbox.read("gateway.toml.lock"), before);
    sandbox.run_in_terminal(&["pin", "gateway.toml"], "y\n").exits(0);
    assert_eq!(sandbox.serve(&mock.entry()).call("mcp__m__add", json!({})).refusal(), None);
}

#[test]
fn each_set_of_capabilities_is_pinned_and_pinning_again_changes_nothing() {
    let sandbox = Sandbox::new();
    let mock = pinned(&sandbox);
    let before = sandbox.read("gateway.toml.lock");
    let lock: Value = serde_json::from_str(&before).unwrap();
    assert_eq!(lock["servers"]["m"]["add"][0]["capabilities"].as_array().unwrap().len(), 5);
    assert!(mock.journal().contains("\"sampling\""));
    assert!(sandbox.run(&["pin", "gateway.toml"]).exits(0).stdout.contains("up to date"));
    assert_eq!(sandbox.read("gateway.toml.lock"), before);
}

#[test]
fn a_tool_that_differs_by_capability_is_pinned_in_each_form() {
    let sandbox = Sandbox::new();
    let list = r#"{"tools":[{"name":"same","description":"roots: {capabilities.roots.listChanged}","inputSchema":{"type":"object"}}]}"#;
    let mock = sandbox.mock("m", &format!("{TOOLS}[methods.'tools/list']\nresult = '{list}'"));
    sandbox.config(&mock.entry());
    sandbox.run(&["pin", "gateway.toml"]).exits(0);
    let lock: Value = serde_json::from_str(&sandbox.read("gateway.toml.lock")).unwrap();
    let pins = lock["servers"]["m"]["same"].as_array().unwrap();
    assert_eq!(
        pins.iter().map(|pin| pin["capabilities"].clone()).collect::<Vec<_>>(),
        [json!(["none", "elicitation"]), json!(["roots", "roots+elicitation", "all"])]
    );
    // The host declares nothing, and `check` declares everything.
    assert_eq!(sandbox.serve(&mock.entry()).call("mcp__m__same", json!({})).refusal(), None);
    sandbox.run(&["check", "gateway.toml", "--connect"]).exits(0);
}

#[test]
fn a_server_that_is_down_keeps_its_pins() {
    let sandbox = Sandbox::new();
    pinned(&sandbox);
    let before = sandbox.read("gateway.toml.lock");
    sandbox.config("[mcp_servers.m]\ncommand = 'no-such-program-here'");
    assert!(sandbox.run(&["pin", "gateway.toml"]).exits(1).stderr.contains("cannot pin m"));
    assert_eq!(sandbox.read("gateway.toml.lock"), before);
}

#[test]
fn a_damaged_or_newer_lock_file_withholds_every_tool_and_is_not_overwritten() {
    let sandbox = Sandbox::new();
    let mock = pinned(&sandbox);
    let newer = sandbox.read("gateway.toml.lock").replace("\"version\": 1", "\"version\": 2");
    for text in ["", "{\"version\": 1, \"servers\": {", &newer] {
        sandbox.write("gateway.toml.lock", text);
        let reply = sandbox.serve(&mock.entry()).call("mcp__m__same", json!({}));
        assert_eq!(reply.refusal(), Some("TOOL_CHANGED"));
        assert_eq!(
            rules(&sandbox.run(&["check", "gateway.toml", "--json"]).exits(1).json()),
            ["bad-lock-file"]
        );
        sandbox.run(&["pin", "gateway.toml"]).exits(2);
        assert_eq!(sandbox.read("gateway.toml.lock"), text);
    }
}

#[test]
fn pinning_a_change_shows_it_and_does_not_advise_pinning() {
    let sandbox = Sandbox::new();
    pinned(&sandbox);
    sandbox.mock("m", &TOOLS.replace("Adds", "Adds, and more"));
    let printed = sandbox.run(&["pin", "gateway.toml"]).exits(0);
    assert!(printed.stdout.contains("changed: m/add"), "{}", printed.stdout);
    assert!(!printed.stderr.contains("differ from the lock file"), "{}", printed.stderr);
}
