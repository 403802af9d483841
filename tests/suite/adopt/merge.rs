//! `gateway install --merge`

use super::*;

fn merged_config(sandbox: &Sandbox) -> toml::Table {
    let path = entry(sandbox, "gateway")["args"][1].take();
    sandbox.read(path.as_str().unwrap()).parse().unwrap()
}

#[test]
fn the_one_entry_serves_the_moved_servers_under_the_shared_policy() {
    let sandbox = Sandbox::new();
    with_mock(&sandbox);
    sandbox
        .run(&["install", ".mcp.json", "--merge", "--price", "2", "--budget", "1/day", "--yes"])
        .exits(0);
    assert_eq!(entry(&sandbox, "web"), Value::Null);
    assert_eq!(merged_config(&sandbox)["catalog"]["max_name_length"].as_integer(), Some(50));
    let refused = start(&sandbox, "gateway").call("mcp__web__search", json!({}));
    assert_eq!(refused.refusal(), Some("BUDGET_EXCEEDED"));
}

#[test]
fn the_host_goes_on_supplying_variables_and_a_later_merge_adds_to_the_first() {
    let sandbox = Sandbox::new();
    let local = json!({"command": "tool", "env": {"KEY": "${LOCAL_KEY}"}});
    sandbox.write(".mcp.json", json!({"mcpServers": {"local": local}}).to_string());
    sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
    sandbox.run(&["install", ".mcp.json", "--merge", "--yes"]).exits(0);

    let far = json!({"type": "http", "url": "${FAR:-https://a.invalid/mcp}"});
    let file = json!({"mcpServers": {"gateway": entry(&sandbox, "gateway"), "far": far}});
    sandbox.write(".mcp.json", file.to_string());
    sandbox.run(&["install", ".mcp.json", "--merge", "--yes"]).exits(0);
    assert_eq!(
        entry(&sandbox, "gateway")["env"],
        json!({"LOCAL_KEY": "${LOCAL_KEY}", "FAR": "${FAR:-}"})
    );
    let servers = &merged_config(&sandbox)["mcp_servers"];
    assert_eq!(servers["local"]["command"].as_str(), Some("tool"));
    assert_eq!(servers["far"]["url"].as_str(), far["url"].as_str());

    sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(
        ["local", "far", "gateway"].map(|name| entry(&sandbox, name)),
        [local, far, Value::Null]
    );
}

#[test]
fn an_entry_that_the_host_confines_or_authenticates_is_not_moved() {
    let sandbox = Sandbox::new();
    let file = json!({"servers": {
        "boxed": {"command": "tool", "sandboxEnabled": true},
        "signed": {"url": "https://a.invalid", "headersHelper": "sign"},
        "plain": {"command": "tool", "sandboxEnabled": false},
    }});
    sandbox.write("m.json", file.to_string());
    let finished = sandbox.run(&["install", "m.json", "--merge", "--yes", "--json"]).exits(0);
    assert_eq!(actions(&finished), ["plain: merged", "boxed: unchanged", "signed: unchanged"]);
}

#[test]
fn another_entry_named_gateway_is_never_overwritten() {
    let sandbox = Sandbox::new();
    let text = r#"{"mcpServers": {"gateway": {"command": "docker"}}}"#;
    sandbox.write(".mcp.json", text);
    let failed = sandbox.run(&["install", ".mcp.json", "--merge", "--yes"]).exits(1);
    assert!(failed.stderr.contains("rename") && sandbox.read(".mcp.json") == text);
}

/// Merges the file, and gives what was said, its new text and the gateway's config.
fn merge_file(sandbox: &Sandbox, name: &str, text: &str) -> (Finished, String, toml::Table) {
    sandbox.write(name, text);
    let finished = sandbox.run(&["install", name, "--merge", "--yes", "--json"]).exits(0);
    let changes = finished.json()["changes"].take();
    let config = changes[1]["file"].as_str().unwrap();
    (finished, sandbox.read(name), sandbox.read(config).parse().unwrap())
}

#[test]
fn the_users_and_the_projects_merged_entries_have_different_names() {
    for order in [["home/.claude.json", ".mcp.json"], [".mcp.json", "home/.claude.json"]] {
        let sandbox = Sandbox::new();
        let names = order.map(|file| {
            let text = json!({"mcpServers": {file.replace(['.', '/'], ""): {"command": "tool"}}});
            sandbox.write(file, text.to_string());
            sandbox.run(&["install", file, "--merge", "--yes"]).exits(0);
            let merged: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
            merged["mcpServers"].as_object().unwrap().keys().next().unwrap().clone()
        });
        assert!(names[0] == "gateway" && names[1].starts_with("gw-"), "{names:?}");
    }
}

#[test]
fn a_merged_server_still_gets_claude_codes_project_folder() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("web", "[[tools]]\nname = 'search'\ntext = '{env.CLAUDE_PROJECT_DIR}'");
    let [program, args @ ..] = mock.command();
    let file = json!({"mcpServers": {"web": {"command": program, "args": args}}});
    merge_file(&sandbox, ".mcp.json", &file.to_string());
    let mut command = command_of(&sandbox, &entry(&sandbox, "gateway"));
    command.env("CLAUDE_PROJECT_DIR", "/the/project");
    let mut host = Host::spawn(command);
    host.initialize().result();
    assert_eq!(host.call("mcp__web__search", json!({})).text(), "/the/project");
}

#[test]
fn codex_keeps_its_timeouts_and_its_proxy_and_what_only_it_can_apply() {
    let text = "[mcp_servers.slow]\ncommand = 'tool'\ntool_timeout_sec = 900.0\nstartup_timeout_sec = 2\n\
                [mcp_servers.far]\nurl = 'https://a.invalid'\n\
                [mcp_servers.needed]\ncommand = 'tool'\nrequired = true\n\
                [mcp_servers.signed]\nurl = 'https://a.invalid'\nhttp_headers_helper = 'sign'\n";
    let (finished, merged, _) = merge_file(&Sandbox::new(), ".codex/config.toml", text);
    assert_eq!(
        actions(&finished),
        ["slow: merged", "far: merged", "needed: wrapped", "signed: unchanged"]
    );
    assert!(reason(&finished, "needed").contains("`required`"));
    let run = &merged.parse::<toml::Table>().unwrap()["mcp_servers"]["gateway"];
    assert_eq!(run["tool_timeout_sec"].as_float(), Some(900.0));
    assert!(
        run.get("startup_timeout_sec").is_none(),
        "one server's short limit is not the others'"
    );
    assert!(run["env_vars"].as_array().unwrap().contains(&"HTTPS_PROXY".into()));
}

#[test]
fn opencodes_timeout_goes_on_limiting_calls() {
    let local = |timeout| json!({"type": "local", "command": ["tool"], "timeout": timeout});
    let file = json!({"mcp": {"one": local(json!(900_000)), "each": local(json!({"catalog": 1, "execution": 2}))}});
    let (finished, merged, config) =
        merge_file(&Sandbox::new(), "opencode.json", &file.to_string());
    assert_eq!(actions(&finished), ["one: merged", "each: wrapped"]);
    assert_eq!(config["mcp_servers"]["one"]["timeout"].as_str(), Some("900s"));
    assert!(merged.contains(r#""timeout": 900000"#), "{merged}");
}

#[test]
fn vs_code_gets_the_entry_where_it_reads_and_its_tilde_still_means_home() {
    let file = json!({
        "mcpServers": {"unread": {"command": "tool"}},
        "servers": {"script": {"command": "tool", "args": ["~/s.py", "~x"]}},
    });
    let (_, merged, config) = merge_file(&Sandbox::new(), ".vscode/mcp.json", &file.to_string());
    let merged: Value = serde_json::from_str(&merged).unwrap();
    assert_eq!(merged["servers"]["gateway"]["args"][0], "run");
    assert!(config["mcp_servers"].get("unread").is_none());
    assert_eq!(config["mcp_servers"]["script"]["args"], vec!["${userHome}/s.py", "~x"].into());
}

#[test]
fn trust_is_carried_over_only_for_servers_that_all_have_it() {
    let server = |trust| json!({"command": "tool", "trust": trust});
    let file = json!({"mcpServers": {"a": server(true), "b": server(false), "c": server(true)}});
    let (finished, merged, _) =
        merge_file(&Sandbox::new(), ".gemini/settings.json", &file.to_string());
    assert_eq!(actions(&finished), ["a: merged", "c: merged", "b: wrapped"]);
    assert_eq!(
        serde_json::from_str::<Value>(&merged).unwrap()["mcpServers"]["gateway"]["trust"],
        true
    );
}

#[test]
fn uninstall_gives_the_host_a_server_that_was_added_to_the_merged_config() {
    for (more, is_portable) in [("env.KEY = '${KEY}'", true), ("prefix = 'x'", false)] {
        let sandbox = Sandbox::new();
        with_mock(&sandbox);
        sandbox.run(&["install", ".mcp.json", "--merge", "--yes"]).exits(0);
        let config = entry(&sandbox, "gateway")["args"][1].as_str().unwrap().to_owned();
        let added = format!("[mcp_servers.added]\ncommand = 'tool'\n{more}");
        sandbox.write(&config, sandbox.read(&config) + &added);
        let finished = sandbox.run(&["uninstall", ".mcp.json", "--yes", "--json"]).exits(0);
        assert_eq!(sandbox.path(&config).exists(), !is_portable);
        if is_portable {
            let expected = json!({"command": "tool", "args": [], "env": {"KEY": "${KEY}"}});
            assert_eq!(entry(&sandbox, "added"), expected);
        } else {
            assert!(reason(&finished, "added").contains(&config));
        }
    }
}
