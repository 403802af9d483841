//! Published names, and the routes behind them.

use serde_json::json;

use super::{PRICED, error_code, one_server, server_tools};
use crate::support::Sandbox;

fn tool(name: &str, text: &str) -> String {
    format!("[[tools]]\nname = \"{name}\"\ntext = \"{text}\"\n")
}

#[test]
fn a_name_is_shortened_to_leave_room_for_the_hosts_prefix_and_still_routes() {
    let name = "a_tool_whose_name_fits_only_without_the_hosts_prefix";
    let sandbox = Sandbox::new();
    let (mock, mut host) =
        one_server(&sandbox, &tool(name, "reached"), "[catalog]\nmax_name_length = 50");
    host.initialize();
    let published = server_tools(&mut host).remove(0);
    assert_eq!(published, "mcp__s__a_tool_whose_name_fits_only_witho_f5605319");
    assert_eq!(host.call(&published, json!({})).text(), "reached");
    assert_eq!(mock.calls()[0]["params"]["name"], name);
}

#[test]
fn clashing_names_are_told_apart_the_same_way_whichever_server_starts_first() {
    let servers = [
        ("acme_", "status"),
        ("acme", "_status"),
        ("a__b", "c"),
        ("a", "b__c"),
        ("my server", "t"),
        ("my_server", "t"),
    ];
    let run = |slow_parity: usize| {
        let sandbox = Sandbox::new();
        let entry = |(index, (server, name)): (usize, &(&str, &str))| {
            let delay =
                if index % 2 == slow_parity { "on_start = [{ sleep = \"200ms\" }]\n" } else { "" };
            sandbox.mock(server, &format!("{delay}{}", tool(name, server))).entry()
        };
        let mut host = sandbox.serve(&servers.iter().enumerate().map(entry).collect::<String>());
        let names = server_tools(&mut host);
        for (name, (server, _)) in names.iter().zip(servers) {
            assert_eq!(host.call(name, json!({})).text(), server);
        }
        host.wait_for_stderr("because mcp__acme___status is taken");
        names
    };
    let names = run(0);
    assert_eq!(
        [&names[0], &names[2], &names[4]],
        ["mcp__acme___status", "mcp__a__b__c", "mcp__my_server__t"]
    );
    assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), 6);
    assert_eq!(run(1), names);
}

#[test]
fn an_excluded_tool_is_neither_listed_nor_callable() {
    let fixture = ["web_get", "web_delete", "other"].map(|name| tool(name, "")).concat();
    let sandbox = Sandbox::new();
    let (mock, mut host) =
        one_server(&sandbox, &fixture, "include = [\"web_*\"]\nexclude = [\"*_delete\"]");
    host.initialize();
    assert_eq!(server_tools(&mut host), ["mcp__s__web_get"]);
    for name in ["mcp__s__web_delete", "mcp__s__other", "web_delete"] {
        assert_eq!(error_code(&host.call(name, json!({}))), -32602);
    }
    assert!(mock.calls().is_empty());
    host.close();
    let log = sandbox.run(&["log", "--json"]).exits(0).stdout;
    assert_eq!(log.matches("never_sent").count(), 3, "{log}");
}

#[test]
fn an_empty_prefix_leaves_names_untouched_but_for_the_gateways_own() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(
        &sandbox,
        &(tool("get.it-now", "") + &tool("gateway__read_result", "inner")),
        "prefix = \"\"",
    );
    host.initialize();
    let names = host.tool_names();
    assert_eq!([&names[0], &names[2]], ["get.it-now", "gateway__read_result"]);
    assert_eq!(host.call(&names[1], json!({})).text(), "inner");
}

#[test]
fn under_wrap_an_unlisted_name_reaches_the_server_only_while_nothing_is_governed() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", &tool("search", ""));
    sandbox.write("policy.toml", PRICED.replace("\"*\"", "\"server/search\""));
    for (options, reached) in [(&["--policy", "policy.toml"][..], 0), (&[], 1)] {
        let mut host = sandbox.host(&[&["wrap"], options, &["--"], &mock.command()].concat());
        host.initialize();
        assert_eq!(error_code(&host.call("SEARCH", json!({}))), -32602);
        assert_eq!(mock.calls().len(), reached);
    }
}
