//! An install neither loses nor widens what the host's own rules say.

use super::*;
use crate::support::native;

const USER: &str = "home/.claude/settings.json";
const LOCAL: &str = ".claude/settings.local.json";
const TOOLS: &str = "[[tools]]\nname = 'read'\n[[tools]]\nname = 'wipe'";

fn settings(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(name)).unwrap()
}

fn servers(names: &[&str]) -> Value {
    names.iter().map(|name| (*name, json!({"command": "tool", "args": [name]}))).collect()
}

fn merge(sandbox: &Sandbox, file: &str) -> Finished {
    sandbox.run(&["install", file, "--merge", "--yes", "--json"]).exits(0)
}

#[test]
fn reading_a_paged_result_is_granted_and_taken_back_byte_for_byte() {
    for text in [
        "{}",
        "{\r\n\t\"model\": \"m\" // why\r\n}",
        r#"{"permissions": {"allow": [ ], "deny": ["Bash"]}}"#,
        "{\n  \"permissions\": {\n    \"allow\": [\n      \"mcp__a__read\", // mine\n    ]\n  }\n}\n",
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("home/.claude.json", json!({"mcpServers": servers(&["a", "b.c"])}).to_string());
        sandbox.write(USER, text);
        let install = ["install", "--host", "claude-code", "--yes", "--json"];
        sandbox.run(&install).exits(0);
        for grant in ["\"mcp__a__gateway__read_result\"", "\"mcp__b_c__gateway__read_result\""] {
            assert!(sandbox.read(USER).contains(grant), "{}", sandbox.read(USER));
        }
        assert_eq!(sandbox.run(&install).exits(0).json()["changes"], json!([]));
        sandbox.run(&["uninstall", "--host", "claude-code", "--yes"]).exits(0);
        assert_eq!(sandbox.read(USER), text);
    }
}

#[test]
fn settings_that_install_made_go_again_unless_a_person_has_added_to_them() {
    let sandbox = Sandbox::new();
    with_mock(&sandbox);
    sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
    let granted = json!({"permissions": {"allow": ["mcp__web__gateway__read_result"]}});
    assert_eq!(settings(&sandbox, LOCAL), granted);
    sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert!(!sandbox.path(".claude").exists());

    sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
    sandbox.write(LOCAL, sandbox.read(LOCAL).replace("result\"", "result\", \"Read\""));
    sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(settings(&sandbox, LOCAL), json!({"permissions": {"allow": ["Read"]}}));
}

#[test]
fn files_that_share_their_settings_are_undone_in_either_order() {
    let files = ["home/.gemini/settings.json", ".gemini/settings.json"];
    for order in [[0, 1], [1, 0]] {
        let sandbox = Sandbox::new();
        let texts = ["a", "b"].map(|name| format!("{:#}", json!({"mcpServers": servers(&[name])})));
        files.iter().zip(&texts).for_each(|(file, text)| drop(sandbox.write(file, text)));
        sandbox.run(&["install", "--host", "gemini", "--yes"]).exits(0);
        let grants = ["mcp_a_gateway__read_result", "mcp_b_gateway__read_result"];
        assert_eq!(settings(&sandbox, files[0])["tools"]["allowed"], json!(grants));
        sandbox.run(&["uninstall", files[order[0]], "--yes"]).exits(0);
        assert_eq!(settings(&sandbox, files[0])["tools"]["allowed"], json!([grants[order[1]]]));
        sandbox.run(&["uninstall", files[order[1]], "--yes"]).exits(0);
        assert_eq!(files.map(|file| sandbox.read(file)), texts);
    }
}

#[test]
fn the_grant_takes_each_hosts_own_form() {
    for (file, text, grant) in [
        (
            "opencode.json",
            r#"{"permission": {"*": "ask"}, "mcp": {"a": {"type": "local", "command": ["tool"]}}}"#,
            r#"{"*": "ask", "a_gateway__read_result": "allow"}"#,
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.a]\ncommand = 'tool'\ndefault_tools_approval_mode = 'prompt'",
            "[mcp_servers.a.tools.gateway__read_result]\napproval_mode = \"approve\"",
        ),
        (
            "cline_mcp_settings.json",
            r#"{"mcpServers": {"a": {"command": "tool", "autoApprove": ["read"]}}}"#,
            r#""autoApprove": ["gateway__read_result", "read"]"#,
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, text);
        sandbox.run(&["install", file, "--yes"]).exits(0);
        assert!(sandbox.read(file).contains(grant), "{}", sandbox.read(file));
        sandbox.run(&["uninstall", file, "--yes"]).exits(0);
        assert_eq!(sandbox.read(file), text);
    }
}

#[test]
fn a_tool_that_claude_code_denies_stays_denied_after_a_merge() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("srv", TOOLS);
    let [command, args @ ..] = mock.command();
    sandbox.write(
        ".mcp.json",
        json!({"mcpServers": {"srv": {"command": command, "args": args}}}).to_string(),
    );
    let rules =
        json!({"permissions": {"allow": ["mcp__srv"], "deny": ["mcp__srv__wipe"]}}).to_string();
    sandbox.write(USER, &rules);
    assert_eq!(actions(&merge(&sandbox, ".mcp.json")), ["srv: merged"]);
    let names = start(&sandbox, "gateway").tool_names();
    assert!(names.contains(&"mcp__srv__read".into()) && !names.contains(&"mcp__srv__wipe".into()));
    let carried = json!({
        "allow": ["mcp__srv", "mcp__gateway__mcp__srv__*"],
        "deny": ["mcp__srv__wipe", "mcp__gateway__mcp__srv__wipe"],
    });
    assert_eq!(settings(&sandbox, USER)["permissions"], carried);
    sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read(USER), rules);
}

#[test]
fn a_tool_that_opencode_denies_stays_denied_after_a_merge() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("srv", TOOLS);
    let local = |command: &[&str]| json!({"type": "local", "command": command});
    let file = json!({
        "permission": {"srv_wipe": "deny", "lifted_*": "deny", "lifted_read": "allow"},
        "mcp": {"srv": local(&mock.command()), "lifted": local(&["tool"])},
    });
    sandbox.write("opencode.json", file.to_string());
    assert_eq!(actions(&merge(&sandbox, "opencode.json")), ["srv: merged", "lifted: wrapped"]);
    let merged = settings(&sandbox, "opencode.json");
    assert_eq!(merged["permission"]["gateway_mcp__srv__wipe"], "deny");
    assert_eq!(merged["permission"]["lifted_gateway__read_result"], "allow");
    let mut host = sandbox.host(&["run", merged["mcp"]["gateway"]["command"][2].as_str().unwrap()]);
    host.initialize().result();
    host.call("mcp__srv__wipe", json!({}));
    host.call("mcp__srv__read", json!({})).result();
    assert_eq!(mock.calls().len(), 1);
    sandbox.run(&["uninstall", "opencode.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read("opencode.json"), file.to_string());
}

#[test]
fn a_rule_that_cannot_be_carried_over_keeps_its_server_out_of_the_merge() {
    let hook = json!({"hooks": {"PreToolUse": [{"matcher": "mcp__(kept|other)__.*"}]}});
    for (file, text) in [
        (USER, json!({"permissions": {"ask": ["mcp__kept__wipe"]}}).to_string()),
        (USER, json!({"permissions": {"deny": ["mcp__kept__*_all"]}}).to_string()),
        (USER, hook.to_string()),
        ("home/.claude/agents/safe.md", "---\ndisallowedTools: mcp__kept__wipe\n---".into()),
        ("home/.claude/agents/team/s.md", "---\ndisallowedTools: mcp__kept__wipe\n---".into()),
        (".claude/agents/a/b/s.md", "---\ndisallowedTools: mcp__kept__wipe\n---".into()),
        (
            "elsewhere/.claude/settings.json",
            json!({"permissions": {"deny": ["mcp__kept__wipe"]}}).to_string(),
        ),
        (".mcp.json", json!({"mcpServers": servers(&["kept"])}).to_string()),
    ] {
        let sandbox = Sandbox::new();
        let projects = json!({sandbox.path("elsewhere").to_str().unwrap(): {}});
        let user = json!({"mcpServers": servers(&["kept", "free"]), "projects": projects});
        sandbox.write("home/.claude.json", user.to_string());
        sandbox.write(file, &text);
        let finished = merge(&sandbox, "home/.claude.json");
        assert_eq!(actions(&finished), ["free: merged", "kept: wrapped"], "{text}");
        assert!(reason(&finished, "kept").contains(&native(file)), "{}", reason(&finished, "kept"));
    }
}

#[test]
fn a_server_that_is_blocked_or_admitted_by_its_command_is_left_alone() {
    let by_command = json!([{"serverCommand": ["tool", "a"]}]);
    for (rules, expected) in [
        (json!({"deniedMcpServers": by_command}), ["unchanged", "wrapped", "wrapped"]),
        (
            json!({"deniedMcpServers": [{"serverUrl": "http://localhost:*/*"}]}),
            ["wrapped", "wrapped", "unchanged"],
        ),
        (json!({"allowedMcpServers": by_command}), ["unchanged"; 3]),
    ] {
        let sandbox = Sandbox::new();
        let mut entries = servers(&["a", "b"]);
        entries["c"] = json!({"type": "http", "url": "http://localhost:1/mcp"});
        sandbox.write(".mcp.json", json!({"mcpServers": entries}).to_string());
        sandbox.write(USER, rules.to_string());
        let said = |finished: &Finished, name| {
            actions(finished)
                .into_iter()
                .find_map(|it| Some(it.strip_prefix(name)?.to_owned()))
                .unwrap()
        };
        let merged =
            sandbox.run(&["install", ".mcp.json", "--merge", "--dry-run", "--json"]).exits(0);
        let wrapped = sandbox.run(&["install", ".mcp.json", "--yes", "--json"]).exits(0);
        let names = ["a: ", "b: ", "c: "];
        assert_eq!(names.map(|name| said(&wrapped, name)), expected);
        assert_eq!(
            names.map(|name| said(&merged, name)),
            expected.map(|it| it.replace("wrapped", "merged"))
        );
    }
}

#[test]
fn codex_entries_are_left_alone_where_an_administrator_admits_them_by_command() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "[mcp_servers.a]\ncommand = 'tool'");
    let admitted = "[mcp_servers.a]\nidentity = { command = 'tool' }";
    sandbox.write("data/OpenAI/Codex/requirements.toml", admitted);
    let mut install = sandbox.command(&["install", ".codex/config.toml", "--yes", "--json"]);
    install.env("ProgramData", sandbox.path("data"));
    let finished = Finished::run(install, "").exits(0);
    assert_eq!(actions(&finished), ["a: unchanged"]);
    assert!(reason(&finished, "a").contains("requirements.toml"));
}

#[test]
fn a_wrapper_that_hides_a_blocked_command_is_taken_off() {
    let sandbox = Sandbox::new();
    sandbox.write(".mcp.json", json!({"mcpServers": servers(&["a"])}).to_string());
    sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
    sandbox
        .write(USER, json!({"deniedMcpServers": [{"serverCommand": ["tool", "a"]}]}).to_string());
    let finished = sandbox.run(&["install", ".mcp.json", "--yes", "--json"]).exits(0);
    assert!(reason(&finished, "a").contains("deniedMcpServers"));
    assert_eq!(entry(&sandbox, "a"), servers(&["a"])["a"]);
}

#[test]
fn geminis_list_of_allowed_servers_admits_the_merged_entry() {
    let sandbox = Sandbox::new();
    let file = json!({"mcp": {"allowed": ["srv"]}, "mcpServers": servers(&["srv", "off"])});
    sandbox.write(".gemini/settings.json", file.to_string());
    assert_eq!(
        actions(&merge(&sandbox, ".gemini/settings.json")),
        ["srv: merged", "off: unchanged"]
    );
    assert_eq!(
        settings(&sandbox, ".gemini/settings.json")["mcp"]["allowed"],
        json!(["srv", "gateway"])
    );
    sandbox.run(&["uninstall", ".gemini/settings.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read(".gemini/settings.json"), file.to_string());
}

const OPENCODE: &str = "home/.config/opencode/opencode.json";

fn merge_opencode(sandbox: &Sandbox) -> Finished {
    let file = json!({"mcp": {"srv": {"type": "local", "command": ["tool"]}}});
    sandbox.write(OPENCODE, file.to_string());
    let mut install = sandbox.command(&["install", OPENCODE, "--merge", "--yes", "--json"]);
    install.env("OPENCODE_CONFIG_DIR", sandbox.path("custom"));
    install.env("XDG_CONFIG_HOME", sandbox.path("home/.config"));
    Finished::run(install, "").exits(0)
}

#[test]
fn a_denial_is_carried_over_from_every_file_that_opencode_reads() {
    for file in ["home/.opencode/opencode.json", "custom/opencode.jsonc"] {
        let sandbox = Sandbox::new();
        sandbox.write(file, r#"{"permission": {"srv_wipe": "deny"}}"#);
        assert_eq!(actions(&merge_opencode(&sandbox)), ["srv: merged"]);
        assert_eq!(settings(&sandbox, file)["permission"]["gateway_mcp__srv__wipe"], "deny");
    }
}

#[test]
fn an_opencode_agent_in_a_subfolder_keeps_its_server_out_of_the_merge() {
    for folder in
        ["home/.config/opencode/agent", "home/.opencode/agents", "custom/agent", ".opencode/agent"]
    {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("{folder}/team/safe.md"), "---\npermission:\n  srv_wipe: deny\n---");
        // Windows lets only administrators make links.
        #[cfg(unix)]
        std::os::unix::fs::symlink("..", sandbox.path(&format!("{folder}/team/loop"))).unwrap();
        let finished = merge_opencode(&sandbox);
        assert_eq!(actions(&finished), ["srv: wrapped"], "{folder}");
        assert!(reason(&finished, "srv").contains("safe.md"));
    }
}

#[test]
fn a_hook_with_a_pattern_keeps_out_every_server_that_it_may_be_about() {
    for (matcher, expected) in [
        ("^mcp__srv.*__wipe$", "srv_db: wrapped"),
        ("^mcp__other__a|^mcp__s[a-z_]+wipe", "srv_db: wrapped"),
        ("^mcp__srv__?db", "srv_db: wrapped"),
        ("^mcp__other__.*", "srv_db: merged"),
        ("Edit|Notebook.*", "srv_db: merged"),
    ] {
        for (file, text) in [
            (USER, json!({"hooks": {"PreToolUse": [{"matcher": matcher}]}}).to_string()),
            (
                ".claude/agents/a.md",
                format!("---\nhooks:\n  PreToolUse:\n    - matcher: '{matcher}'\n---"),
            ),
        ] {
            let sandbox = Sandbox::new();
            sandbox.write(".mcp.json", json!({"mcpServers": servers(&["srv_db"])}).to_string());
            sandbox.write(file, &text);
            assert_eq!(actions(&merge(&sandbox, ".mcp.json")), [expected], "{text}");
        }
    }
}

#[test]
fn a_merge_says_beforehand_which_rules_it_cannot_see() {
    let sandbox = Sandbox::new();
    sandbox.write(".mcp.json", json!({"mcpServers": servers(&["a"])}).to_string());
    let said = sandbox.run(&["install", ".mcp.json", "--merge"]).exits(1).stderr;
    assert!(said.contains("command line") && said.contains("other folders"), "{said}");
    let said = sandbox.run(&["install", ".mcp.json", "--dry-run"]).exits(0).stderr;
    assert!(!said.contains("other folders"), "{said}");
}

#[test]
fn tracked_settings_are_announced_once_before_they_gain_rules() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.gemini/settings.json", json!({"mcpServers": servers(&["a"])}).to_string());
    let path = sandbox.write(".gemini/settings.json", r#"{"tools": {"allowed": ["ls"]}}"#);
    here::track(&sandbox, ".gemini");
    let said = sandbox.run(&["install", "--host", "gemini", "--dry-run"]).exits(0).stderr;
    assert!(said.contains(&format!("git tracks {}", path.display())), "{said}");
    assert_eq!(said.matches("git tracks").count(), 1, "{said}");

    // Neither this file of servers nor the settings that would be made for it are tracked.
    sandbox.write(".mcp.json", json!({"mcpServers": servers(&["a"])}).to_string());
    let said = sandbox.run(&["install", ".mcp.json", "--dry-run"]).exits(0).stderr;
    assert!(!said.contains("git tracks"), "{said}");
}
