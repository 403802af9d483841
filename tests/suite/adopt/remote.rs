//! Remote entries behind `gateway wrap --url`.

use super::*;
use crate::remote::authority::Protected;
use crate::remote::login::visit;
use crate::remote::server::Server;
use crate::support::in_quotes;

const KEY: &str = "k3y0123456789abcdefghij";

fn write_servers(sandbox: &Sandbox, servers: Value) -> String {
    let text = format!("{:#}\n", json!({"mcpServers": servers}));
    sandbox.write(".mcp.json", &text);
    text
}

fn log_in(sandbox: &Sandbox) {
    let mut login = sandbox.command(&["login", ".mcp.json", "api"]);
    login.env("BROWSER", "").env("NO_PROXY", "*");
    let mut login = Host::spawn(login);
    let browser = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    browser.get(login.receive().raw).send().unwrap();
    login.wait().exits(0);
}

#[test]
fn a_remote_server_keeps_its_names_and_its_keys_stay_off_the_command_line() {
    let (sandbox, server) = (Sandbox::new(), Server::modern(|_| None));
    let url = server.url(&format!("/{KEY}/mcp"));
    let headers = json!({"X-Api-Key": "header-secret"});
    let text =
        write_servers(&sandbox, json!({"api": {"type": "http", "url": url, "headers": headers}}));
    let shown = sandbox.run(&["install", ".mcp.json", "--price", "1", "--yes"]).exits(0).stdout;
    for public in [shown, entry(&sandbox, "api")["args"].to_string()] {
        assert!(!public.contains(KEY) && !public.contains("header-secret"), "{public}");
    }
    assert_eq!(start(&sandbox, "api").call("work", json!({})).text(), "done");
    let call = server.received("tools/call").pop().unwrap();
    assert_eq!(call.header("x-api-key"), Some("header-secret"));
    assert_eq!(call.uri.path(), format!("/{KEY}/mcp"));
    assert!(sandbox.log().iter().any(|row| row["server"] == "api" && row["tool"] == "work"));
    assert!(sandbox.run(&["tools", ".mcp.json"]).exits(0).stdout.contains("work"));
    sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), text);
}

#[test]
fn a_wrapped_entry_keeps_its_redirect_address_and_issuer() {
    let (sandbox, protected) = (Sandbox::new(), Protected::start());
    protected.grants.lock().tenant = "/tenant";
    let redirect = "https://app.invalid/back";
    let oauth = json!({"redirectUri": redirect, "issuer": protected.authority.url("")});
    let api = json!({"type": "http", "url": protected.server.url("/mcp"), "oauth": oauth});
    let text = write_servers(&sandbox, json!({"api": api}));
    sandbox.run(&["install", ".mcp.json", "--remote", "--yes"]).exits(0);
    let mut login = sandbox.command(&["login", ".mcp.json", "api"]);
    login.env("BROWSER", "").env("NO_PROXY", "*");
    let mut login = Host::spawn(login);
    let approved = visit(&login.receive().raw);
    let back = approved.headers()["location"].to_str().unwrap();
    assert!(back.starts_with(redirect), "{back}");
    login.send(back);
    login.wait().exits(0);
    assert_eq!(start(&sandbox, "api").call("work", json!({})).text(), "done");
    sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), text);
}

#[test]
fn only_entries_that_need_no_login_of_the_hosts_are_wrapped_unasked() {
    let sandbox = Sandbox::new();
    let at = |url: &str| json!({"type": "http", "url": url});
    write_servers(
        &sandbox,
        json!({
            "header": {"type": "http", "url": "https://a.invalid", "headers": {"Authorization": "Bearer ${KEY}"}},
            "query": at("https://a.invalid/mcp?apiKey=${KEY}"),
            "local": at("http://localhost:1/mcp"),
            "path": at(&format!("https://a.invalid/{KEY}/mcp")),
            "login": at("https://a.invalid/mcp"),
            "helper": {"type": "http", "url": "https://a.invalid", "headersHelper": "sign"},
        }),
    );
    let first = sandbox.run(&["install", ".mcp.json", "--yes", "--json"]).exits(0);
    let wrapped = ["header", "query", "local", "path"].map(|name| format!("{name}: wrapped"));
    assert_eq!(actions(&first)[..4], wrapped);
    assert_eq!(actions(&first)[4..], ["login: unchanged", "helper: unchanged"]);
    assert!(reason(&first, "login").contains("--remote"));
    assert_eq!(
        entry(&sandbox, "query")["env"]["GATEWAY_URL"],
        "https://a.invalid/mcp?apiKey=${KEY}"
    );

    let second = sandbox.run(&["install", ".mcp.json", "--remote", "--yes", "--json"]).exits(0);
    assert_eq!(actions(&second)[4..], ["login: wrapped", "helper: unchanged"]);
    assert!(reason(&second, "login").contains("gateway login"));
}

#[test]
fn a_server_that_needs_a_login_names_the_command_and_works_after_it() {
    let (sandbox, protected) = (Sandbox::new(), Protected::start());
    write_servers(&sandbox, json!({"api": {"type": "http", "url": protected.server.url("/mcp")}}));
    sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
    let refused = Host::spawn(command_of(&sandbox, &entry(&sandbox, "api"))).initialize().raw;
    let quote = if cfg!(windows) { "\"" } else { "" };
    let login = format!("gateway login {quote}{}{quote} api", sandbox.path(".mcp.json").display());
    assert!(refused.contains(&in_quotes(&login)), "{refused}");
    let mut modern = Host::spawn(command_of(&sandbox, &entry(&sandbox, "api")));
    modern.open(crate::support::MODERN, json!({}));
    let refused = modern.request("tools/list", json!({}));
    assert!(refused["error"]["message"].as_str().unwrap().contains(&login));

    log_in(&sandbox);
    assert_eq!(start(&sandbox, "api").call("work", json!({})).text(), "done");
}

#[test]
fn login_finds_a_server_that_a_merge_moved_out_of_the_hosts_file() {
    let (sandbox, protected) = (Sandbox::new(), Protected::start());
    write_servers(&sandbox, json!({"api": {"type": "http", "url": protected.server.url("/mcp")}}));
    sandbox.run(&["install", ".mcp.json", "--merge", "--yes"]).exits(0);
    log_in(&sandbox);
    assert_eq!(start(&sandbox, "gateway").call("mcp__api__work", json!({})).text(), "done");
}

#[test]
fn codex_forwards_the_named_variables_and_its_proxy() {
    let sandbox = Sandbox::new();
    let text = "[mcp_servers.api]\n# Ours.\nurl = 'https://a.invalid/mcp'\nbearer_token_env_var = 'KEY'\n\
                required = true\n[mcp_servers.api.env_http_headers]\nX-Team = 'TEAM'\n";
    sandbox.write(".codex/config.toml", text);
    sandbox.run(&["install", ".codex/config.toml", "--yes"]).exits(0);
    let wrapped = sandbox.read(".codex/config.toml");
    assert!(
        wrapped.contains(r#""--header-env", "X-Team=TEAM", "--bearer-env", "KEY"]"#),
        "{wrapped}"
    );
    assert!(wrapped.contains(r#"env_vars = ["TEAM", "KEY", "HTTPS_PROXY""#), "{wrapped}");
    assert!(wrapped.contains("# Ours.") && wrapped.contains("required = true"), "{wrapped}");

    sandbox.write(".codex/config.toml", wrapped.replace("true", "false"));
    sandbox.run(&["uninstall", ".codex/config.toml", "--yes"]).exits(0);
    let table = |text: &str| text.parse::<toml::Table>().unwrap();
    assert_eq!(table(&sandbox.read(".codex/config.toml")), table(&text.replace("true", "false")));
}

#[test]
fn a_key_that_was_replaced_while_wrapped_survives_uninstall_also_with_the_backups_gone() {
    let remote = |key| json!({"api": {"type": "sse", "url": "https://a.invalid", "headers": {"X-Key": key}, "timeout": 5}});
    for keep_backups in [true, false] {
        let sandbox = Sandbox::new();
        write_servers(&sandbox, remote("old-key"));
        sandbox.run(&["install", ".mcp.json", "--yes"]).exits(0);
        sandbox.write(".mcp.json", sandbox.read(".mcp.json").replace("old-key", "new-key"));
        if !keep_backups {
            std::fs::remove_dir_all(sandbox.state_dir()).unwrap();
        }
        sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0);
        assert_eq!(entry(&sandbox, "api"), remote("new-key")["api"]);
    }
}

#[test]
fn wrap_takes_no_secret_from_its_command_line_and_repeats_none() {
    let sandbox = Sandbox::new();
    let keyed = format!("https://a.invalid/mcp?token={KEY}");
    for (args, cause) in [
        (&["--url", &keyed][..], "--url-env"),
        (&["--url-env", "ABSENT"], "ABSENT"),
        (&["--url", "https://a.invalid", "--bearer-env", KEY], "is not set"),
        (
            &["--url", "https://a.invalid", "--header-env", &format!("X-Key: {KEY}")],
            "a variable's name",
        ),
        (&["--url", "a.invalid"], "https://"),
        (&["--url", "https://a.invalid", "--", "tool"], "cannot be used with"),
    ] {
        let said = sandbox.run(&[&["wrap"], args].concat()).exits(2).stderr;
        assert!(said.contains(cause) && !said.contains(KEY), "{said}");
    }
}

#[test]
fn a_value_that_only_might_be_a_key_is_in_no_diff_and_on_no_command_line() {
    let keys = ["550e8400-e29b-41d4-a716-446655440000", "dummyCCCC3333", "k3Jd9xQ2mZp7"];
    let at = |path: String| json!({"type": "http", "url": format!("http://127.0.0.1:9/{path}")});
    let mut servers = json!({
        "uuid": at(format!("s/{}/mcp", keys[0])),
        "short": at(format!("mcp/{}/sse", keys[2])),
        "plain": at("v1/mcp".into()),
    });
    servers["plain"]["headers"] = json!({"X-Subscription": keys[1]});
    for flag in ["--remote", "--merge"] {
        let sandbox = Sandbox::new();
        write_servers(&sandbox, servers.clone());
        let shown = sandbox.run(&["install", ".mcp.json", flag, "--yes"]).exits(0).stdout;
        let args = ["uuid", "short", "plain"].map(|it| entry(&sandbox, it)["args"].to_string());
        let undone = sandbox.run(&["uninstall", ".mcp.json", "--yes"]).exits(0).stdout;
        assert!(shown.contains("http://127.0.0.1:9/v1/mcp"), "{shown}");
        for public in [shown, args.concat(), undone] {
            assert!(!keys.iter().any(|key| public.contains(key)), "{public}");
        }
    }
}
