//! What an installed wrapper does besides counting: pins, lazy starts, and upgrades.

use super::*;
use crate::support::{eventually, gateway_path};

#[test]
fn pins_on_a_hosts_file_are_enforced_after_install() {
    for (flags, name, tool) in
        [(&[][..], "web", "search"), (&["--merge"], "gateway", "mcp__web__search")]
    {
        let sandbox = Sandbox::new();
        let mock = with_mock(&sandbox);
        sandbox.run(&[&["install", ".mcp.json", "--yes"], flags].concat()).exits(0);
        sandbox.run(&["pin", ".mcp.json"]).exits(0);
        assert_eq!(start(&sandbox, name).call(tool, json!({})).text(), "found");
        sandbox.mock("web", "[[tools]]\nname = 'search'\ndescription = 'Changed'");
        let mut host = start(&sandbox, name);
        eventually("the new list", || (!host.tool_names().contains(&tool.into())).then_some(()));
        assert_eq!(host.call(tool, json!({})).refusal(), Some("TOOL_CHANGED"));
        assert_eq!(mock.calls().len(), 1);
    }
}

#[test]
fn the_lock_that_claude_code_takes_to_save_its_file_is_not_read_as_pins() {
    let sandbox = Sandbox::new();
    with_mock(&sandbox);
    sandbox.write("home/.claude.json", sandbox.read(".mcp.json"));
    sandbox.run(&["install", "home/.claude.json", "--yes"]).exits(0);
    std::fs::create_dir(sandbox.path("home/.claude.json.lock")).unwrap();
    let file: Value = serde_json::from_str(&sandbox.read("home/.claude.json")).unwrap();
    let refusal = || {
        let mut host = Host::spawn(command_of(&sandbox, &file["mcpServers"]["web"]));
        host.initialize().result();
        host.call("search", json!({})).refusal().map(str::to_owned)
    };
    assert_eq!(refusal(), None);
    sandbox.run(&["pin", "home/.claude.json"]).exits(0);
    sandbox.write("home/.claude.json.gateway.lock", r#"{"version": 1, "servers": {}}"#);
    assert_eq!(refusal().as_deref(), Some("TOOL_CHANGED"));
}

#[test]
fn pinned_servers_are_not_merged_away_from_their_pins() {
    let sandbox = Sandbox::new();
    with_mock(&sandbox);
    sandbox.run(&["pin", ".mcp.json"]).exits(0);
    let finished = sandbox.run(&["install", ".mcp.json", "--merge", "--yes", "--json"]).exits(0);
    assert_eq!(actions(&finished), ["web: wrapped"]);
}

#[test]
fn a_lazy_server_whose_tools_are_known_starts_at_its_first_call() {
    for (flags, name, tool) in
        [(&[][..], "web", "search"), (&["--merge"], "gateway", "mcp__web__search")]
    {
        let sandbox = Sandbox::new();
        let mock = with_mock(&sandbox);
        sandbox.run(&[&["install", ".mcp.json", "--lazy", "--yes"], flags].concat()).exits(0);
        let mut first = start(&sandbox, name);
        first.call(tool, json!({})).result();
        first.close();
        let starts = mock.pids().len();
        let mut host = start(&sandbox, name);
        assert!(host.tool_names().contains(&tool.into()));
        assert_eq!(mock.pids().len(), starts);
        assert_eq!(host.call(tool, json!({})).text(), "found");
        assert!(mock.pids().len() > starts);
    }
}

#[test]
fn an_entry_that_the_first_release_wrapped_is_upgraded_and_undone() {
    let sandbox = Sandbox::new();
    let mock = with_mock(&sandbox);
    let original = sandbox.read(".mcp.json");
    let said = sandbox.run(&["install", ".mcp.json", "--yes", "--json"]).exits(0).json();
    let policy = said["policy"].as_str().unwrap();
    let options = ["wrap", "--name", "web", "--policy", policy, "--page-out-above", "32KiB", "--"];
    let args = [&options[..], &mock.command()].concat();
    let released =
        json!({"mcpServers": {"web": {"command": gateway_path(), "args": args}}}).to_string();
    sandbox.write(".mcp.json", &released);
    sandbox.write(&said["backup"].as_str().unwrap().replace(".before", ".after"), &released);
    assert!(sandbox.run(&["pin", ".mcp.json"]).exits(0).stderr.contains("does not enforce"));

    sandbox.run(&["install", ".mcp.json", "--lazy", "--yes"]).exits(0);
    let upgraded = entry(&sandbox, "web")["args"].take();
    let added = json!(["wrap", "--host-file", sandbox.path(".mcp.json"), "--lazy"]);
    assert_eq!(upgraded.as_array().unwrap()[..4], added.as_array().unwrap()[..]);
    assert!(!sandbox.run(&["pin", ".mcp.json"]).exits(0).stderr.contains("enforce"));
    assert_eq!(start(&sandbox, "web").call("search", json!({})).text(), "found");
    sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), original);
}

#[test]
fn a_flat_price_on_the_command_line_refuses_no_argument() {
    let sandbox = Sandbox::new();
    let schema = "{ type = 'object', properties = { n = { type = 'integer' } } }";
    let mock = sandbox.mock("m", &format!("[[tools]]\nname = 'count'\ninput_schema = {schema}"));
    sandbox.write("strict.toml", "[[rules]]\ntools = '*'\nvalidate = 'schema'");
    for (flags, refusal) in
        [(&[][..], None), (&["--policy", "strict.toml"], Some("INVALID_TOOL_ARG"))]
    {
        let mut host = sandbox.host(
            &[
                &["wrap", "--name", "m", "--price", "1", "--budget", "5/day"],
                flags,
                &["--"],
                &mock.command(),
            ]
            .concat(),
        );
        host.initialize().result();
        assert_eq!(host.call("count", json!({"n": "5"})).refusal(), refusal);
    }
}
