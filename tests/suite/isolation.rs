//! No test sees the files of whoever runs the tests.

use std::path::Path;

use serde_json::json;

use crate::support::{Finished, GATEWAY, Sandbox, home};

const SERVER: &str = r#"{"mcpServers": {"s": {"command": "tool"}}}"#;

/// Variables that lead to a host's file: the name, its value, and the file.
const LEADS: [(&str, &str, &str); 13] = [
    ("HOME", "", ".cursor/mcp.json"),
    ("USERPROFILE", "", ".cursor/mcp.json"),
    ("APPDATA", "", "Claude/claude_desktop_config.json"),
    (
        "LOCALAPPDATA",
        "",
        "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json",
    ),
    ("XDG_CONFIG_HOME", "", "devin/mcp_config.json"),
    ("CLAUDE_CONFIG_DIR", "", ".claude.json"),
    ("CODEX_HOME", "", "config.toml"),
    ("COPILOT_HOME", "", "mcp-config.json"),
    ("CONTINUE_GLOBAL_DIR", "", "mcpServers/s.json"),
    ("GEMINI_CLI_HOME", "", ".gemini/settings.json"),
    ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "system.json", "system.json"),
    ("CLINE_MCP_SETTINGS_PATH", "cline.json", "cline.json"),
    ("OPENCODE_CONFIG_DIR", "", "opencode.json"),
];

#[test]
fn no_variable_leads_to_a_host_config_outside_the_sandbox() {
    let (sandbox, outside) = (Sandbox::new(), Sandbox::new());
    let own = sandbox.write("home/.kiro/settings/mcp.json", SERVER);
    let mut list = sandbox.command(&["install", "--json"]);
    for (name, value, file) in LEADS {
        outside.write(file, if file.ends_with(".toml") { "" } else { SERVER });
        list.env(name, outside.path(value));
    }
    home::move_into(sandbox.root(), &mut list);
    let hosts = Finished::run(list, "").exits(0).json()["hosts"].take();
    assert_eq!(hosts, json!([{"host": "kiro", "file": own, "servers": 1, "installed": 0}]));
}

#[test]
fn the_default_policy_and_ledger_are_in_the_sandbox() {
    let sandbox = Sandbox::new();
    sandbox.write("m.json", SERVER);
    for (args, key) in
        [(&["install", "m.json", "--dry-run"][..], "policy"), (&["report"], "ledger")]
    {
        let mut command = sandbox.program(GATEWAY);
        command.args(args).arg("--json").env_remove("GATEWAY_STATE_DIR");
        let said = Finished::run(command, "").exits(0).json();
        assert!(Path::new(said[key].as_str().unwrap()).starts_with(sandbox.path("home")), "{said}");
    }
}

#[test]
fn a_folder_inside_somebodys_project_is_no_place_for_sandboxes() {
    let sandbox = Sandbox::new();
    assert_eq!(home::project_file_above(&sandbox.path("a/b")), None);
    let file = sandbox.write(".mcp.json", SERVER);
    assert_eq!(home::project_file_above(&sandbox.path("a/b")), Some(file));
}
