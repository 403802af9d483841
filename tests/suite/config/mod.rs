//! Configs as a running gateway sees them. Their many forms are tested beside the readers.

use serde_json::json;

use crate::support::{Finished, Host, Sandbox, eventually, native};

const FIXTURE: &str = "[[tools]]\nname = 'search'\ntext = 'found'";
const CAP: &str =
    "[[budgets]]\nname = 'd'\nlimit = 0\nwindow = 'day'\n[[rules]]\ntools = '*'\nprice = 1\n";

#[test]
fn a_file_that_cannot_be_read_or_parsed_exits_2_and_says_where() {
    let sandbox = Sandbox::new();
    sandbox.write("quotes.toml", "\n[mcp_servers.a]\ncommand = “x”\n");
    sandbox.write("huge.toml", "#".repeat((16 << 20) + 1));
    for (name, said) in [
        ("absent.toml", "absent.toml does not exist"),
        (".", "is a folder"),
        ("quotes.toml", "quotes.toml:3:11"),
        ("huge.toml", "16 MiB"),
    ] {
        let finished = sandbox.run(&["run", name]).exits(2);
        assert!(finished.stderr.contains(said) && finished.stdout.is_empty(), "{finished:?}");
    }
}

#[test]
fn with_a_misspelled_table_no_call_reaches_a_server_until_it_is_mended() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("web", FIXTURE);
    let mut host = sandbox.serve(&format!("{}{}", mock.entry(), CAP.replace("rules", "rule")));
    assert_eq!(host.call("mcp__web__search", json!({})).refusal(), Some("POLICY_INVALID"));
    let status = host.call("gateway__spend_status", json!({}));
    let why = status.result()["structuredContent"]["policy_error"].as_str().unwrap();
    assert!(why.starts_with("gateway.toml:") && why.contains("`rules`"), "{why}");

    sandbox.config(&format!("{}{CAP}", mock.entry()));
    eventually("the mended policy", || {
        (host.call("mcp__web__search", json!({})).refusal() == Some("BUDGET_EXCEEDED"))
            .then_some(())
    });
    assert!(mock.calls().is_empty());
}

#[test]
fn the_model_is_not_told_where_a_missing_policy_file_should_be() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("web", FIXTURE);
    let policy = sandbox.path("private/team.toml");
    let mut host = sandbox.host(
        &[&["wrap", "--policy", policy.to_str().unwrap(), "--"][..], &mock.command()].concat(),
    );
    host.initialize();
    assert_eq!(host.call("search", json!({})).refusal(), Some("POLICY_INVALID"));
    let status = host.call("gateway__spend_status", json!({})).raw;
    assert!(
        status.contains("team.toml does not exist") && !status.contains(&native("private/")),
        "{status}"
    );
    host.wait_for_stderr(&native("private/team.toml"));
}

#[test]
fn run_takes_a_hosts_file_and_skips_only_the_entry_with_an_unset_variable() {
    let sandbox = Sandbox::new();
    let (used, skipped) = (sandbox.mock("used", FIXTURE), sandbox.mock("skipped", FIXTURE));
    let [program, args @ ..] = skipped.command();
    let file = json!({"mcpServers": {
        "used": {"command": program, "args": ["mock", "${env:FIXTURE}"]},
        "skipped": {"command": program, "args": args, "env": {"KEY": "${env:NO_SUCH_KEY}"}},
    }});
    sandbox.write(".cursor/mcp.json", format!("\u{feff}// saved on Windows\r\n{file}\r\n"));
    let mut command = sandbox.command(&["run", ".cursor/mcp.json"]);
    command.env("FIXTURE", &used.fixture);
    let mut host = Host::spawn(command);
    host.initialize();
    assert_eq!(host.call("mcp__used__search", json!({})).text(), "found");
    host.wait_for_stderr("NO_SUCH_KEY");
    assert!(skipped.pids().is_empty());
}

#[test]
fn an_installed_file_read_as_a_config_has_the_same_cap_and_the_same_ledger() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("web", FIXTURE);
    let [program, args @ ..] = mock.command();
    sandbox.write(
        "m.json",
        json!({"mcpServers": {"web": {"command": program, "args": args}}}).to_string(),
    );
    sandbox.run(&["install", "m.json", "--price", "1", "--budget", "1/total", "--yes"]).exits(0);
    let call = ["call", "m.json", "mcp__web__search"];
    sandbox.run(&call).exits(0);
    let mut with_no_variable = sandbox.command(&call);
    with_no_variable.env_remove("GATEWAY_STATE_DIR");
    Finished::run(with_no_variable, "").exits(1);
    assert_eq!(mock.calls().len(), 1);
}
