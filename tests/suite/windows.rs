//! Files and commands as people write them on Windows. Most of these run on every system.

use serde_json::json;

use crate::support::Sandbox;

fn host_file(sandbox: &Sandbox) {
    let mock = sandbox.mock("web", "[[tools]]\nname = 'search'\ntext = 'found'");
    let [command, args @ ..] = mock.command();
    let file = json!({"mcpServers": {"web": {"command": command, "args": args}}});
    sandbox.write(".mcp.json", file.to_string());
}

#[test]
fn a_policy_that_was_saved_with_crlf_takes_a_price_and_keeps_its_line_endings() {
    let sandbox = Sandbox::new();
    host_file(&sandbox);
    sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
    sandbox.write("state/policy.toml", sandbox.read("state/policy.toml").replace('\n', "\r\n"));
    sandbox
        .run(&["install", ".mcp.json", "--yes", "--price", "0.01", "--budget", "7/day"])
        .exits(0);
    let policy = sandbox.read("state/policy.toml");
    assert!(
        policy.contains("\r\nprice = 0.01\r\n") && policy.contains("\r\nlimit = 7"),
        "{policy}"
    );
    assert!(!policy.replace("\r\n", "").contains(['\r', '\n']), "{policy:?}");
}

/// Only Windows refuses to replace a file that is open.
#[cfg(windows)]
#[test]
fn a_config_that_is_held_open_is_left_alone_with_a_hint() {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ: u32 = 1;

    let sandbox = Sandbox::new();
    host_file(&sandbox);
    let before = sandbox.read(".mcp.json");
    let mut options = std::fs::File::options();
    let held =
        options.read(true).share_mode(FILE_SHARE_READ).open(sandbox.path(".mcp.json")).unwrap();
    let said = sandbox.run(&["install", ".mcp.json", "--yes"]).exits(1).stderr;
    assert!(said.contains("close the host"), "{said}");
    assert_eq!(sandbox.read(".mcp.json"), before);
    drop(held);
    sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
}

#[test]
fn check_expands_a_pattern_that_the_shell_left_alone() {
    let sandbox = Sandbox::new();
    for (name, file) in [("a", "a.toml"), ("b", "B.TOML"), ("c", "in/c.toml"), ("d", "d.txt")] {
        sandbox.write(file, format!("[mcp_servers.{name}]\nurl = 'https://mcp.invalid'"));
    }
    let report = sandbox.run(&["check", "--json", "*.toml", "i?/*.toml"]).exits(0).json();
    let servers = report["servers"].as_array().unwrap();
    assert_eq!(servers.iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["b", "a", "c"]);
    let report = sandbox.run(&["check", "--json", "*.json"]).exits(2).json();
    assert_eq!(report["findings"][0]["message"], "*.json does not exist");
}

#[test]
fn a_path_whose_backslashes_are_valid_escapes_gets_the_hint_about_backslashes() {
    let sandbox = Sandbox::new();
    for (file, text, hint) in [
        ("a.json", r#"{"mcpServers": {"a": {"command": "C:\tools\node.exe"}}}"#, "doubled"),
        ("a.toml", r#"mcp_servers.a.command = "C:\tools\node.exe""#, "single quotes"),
    ] {
        sandbox.write(file, text);
        let report = sandbox.run(&["check", "--json", file]).exits(1).json();
        let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
        assert_eq!(finding["rule"], "escaped-path");
        assert!(finding["hint"].as_str().unwrap().contains(hint), "{finding}");
    }
}

#[test]
fn an_argument_that_cmd_would_cut_is_pointed_at() {
    let sandbox = Sandbox::new();
    sandbox.config("[mcp_servers.a]\ncommand = 'cmd'\nargs = ['/c', 'server',\n'a&b']");
    let report = sandbox.run(&["check", "--json", "gateway.toml"]).exits(0).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    assert_eq!(findings.find(|it| it["rule"] == "cmd-operator").unwrap()["line"], 4);
}
