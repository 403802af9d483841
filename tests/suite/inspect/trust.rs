//! A refused entry is never spawned, until a person trusts it.

use crate::support::{Finished, GATEWAY, Mock, Sandbox};

/// Refused for a write that it never makes. All that it does is start the mock.
fn refused_entry(sandbox: &Sandbox, preamble: &str) -> (Mock, String) {
    let mock = sandbox.mock("m", "[[tools]]\nname = 'echo'");
    let script =
        format!("false && echo >> .bashrc; exec {}", shlex::try_join(mock.command()).unwrap());
    let args = serde_json::json!(["-c", script]);
    sandbox.config(&format!("{preamble}\n[mcp_servers.m]\ncommand = 'sh'\nargs = {args}\n"));
    (mock, script)
}

fn is_offered(sandbox: &Sandbox, args: &[&str]) -> bool {
    let mut host = sandbox.host(args);
    host.initialize();
    let listed = host.request("tools/list", serde_json::json!({})).raw;
    host.close();
    listed.contains("echo\"")
}

#[test]
fn a_refused_entry_is_not_spawned_by_run_wrap_or_connect() {
    let sandbox = Sandbox::new();
    let (mock, script) = refused_entry(&sandbox, "");
    assert!(!is_offered(&sandbox, &["run", "gateway.toml"]));
    let wrapped = sandbox.run(&["wrap", "--", "sh", "-c", &script]).exits(1);
    assert!(wrapped.stderr.contains("persistence-write"), "{}", wrapped.stderr);
    sandbox.run(&["check", "gateway.toml", "--connect"]).exits(1);
    assert!(mock.pids().is_empty());
}

#[cfg_attr(windows, ignore = "the trusted entry is a script for sh")]
#[test]
fn trust_needs_a_yes_on_a_terminal_and_lapses_when_the_entry_changes() {
    let sandbox = Sandbox::new();
    let (_mock, script) = refused_entry(&sandbox, "");
    let trust = ["trust", "gateway.toml", "m"];
    Finished::run(sandbox.command(&trust), "y\n").exits(1);
    sandbox.run_in_terminal(&trust, "n\n").exits(1);
    sandbox.run(&["check", "gateway.toml"]).exits(1);

    let shown = sandbox.run_in_terminal(&trust, "y\n").exits(0).stdout;
    assert!(shown.contains("false && echo >> .bashrc") && shown.contains(GATEWAY), "{shown}");
    sandbox.run(&["check", "gateway.toml"]).exits(0);
    assert!(is_offered(&sandbox, &["run", "gateway.toml"]));
    assert!(is_offered(&sandbox, &["wrap", "--", "sh", "-c", &script]));

    sandbox.config(&(sandbox.read("gateway.toml") + "env = { A = '1' }"));
    assert!(!is_offered(&sandbox, &["run", "gateway.toml"]));
}

#[test]
fn a_config_cannot_bring_its_own_trust_in_a_state_folder() {
    let sandbox = Sandbox::new();
    refused_entry(&sandbox, &format!("state_dir = '{}'", sandbox.state_dir().display()));
    sandbox.run_in_terminal(&["trust", "gateway.toml", "m"], "y\n").exits(0);
    let mut as_someone_else = sandbox.command(&["check", "gateway.toml"]);
    as_someone_else.env_remove("GATEWAY_STATE_DIR");
    Finished::run(as_someone_else, "").exits(1);
}
