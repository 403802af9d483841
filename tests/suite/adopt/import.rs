//! `gateway import`

use super::*;

#[test]
fn a_hosts_keys_and_variables_become_the_gateways() {
    let sandbox = Sandbox::new();
    let file = json!({"servers": {
        "my docs": {"command": "/My Tools/bin/docs", "args": ["${env:A}", "${B}"], "env": {"KEY": "${input:docs-key}"}, "disabled": true},
        "far": {"type": "sse", "url": "https://a.invalid", "excludeTools": ["drop"], "timeout": "90s"},
        "broken": {},
    }});
    sandbox.write("m.json", file.to_string());
    let finished = sandbox.run(&["import", "m.json"]).exits(0);
    assert_eq!(
        finished.stdout,
        r#"[mcp_servers."my docs"]
command = ["/My Tools/bin/docs"]
args = ["${A}", "$${B}"]
env.KEY = "${DOCS_KEY}"
enabled = false

[mcp_servers.far]
url = "https://a.invalid"
type = "sse"
exclude = ["drop"]
timeout = "90s"
"#
    );
    assert!(
        finished.stderr.contains("set DOCS_KEY")
            && finished.stderr.contains("`broken` is left out")
    );
}

#[test]
fn a_wrapped_entry_keeps_its_cap_and_the_result_runs() {
    let sandbox = Sandbox::new();
    let mock = with_mock(&sandbox);
    let args = [
        &["wrap", "--name", "web", "--price", "1", "--budget", "1/total", "--"][..],
        &mock.command(),
    ]
    .concat();
    sandbox.write(
        ".mcp.json",
        json!({"mcpServers": {"web": {"command": "gateway", "args": args}}}).to_string(),
    );
    let mut host = sandbox.serve(&sandbox.run(&["import", ".mcp.json"]).exits(0).stdout);
    assert_eq!(host.call("mcp__web__search", json!({})).text(), "found");
    assert_eq!(host.call("mcp__web__search", json!({})).refusal(), Some("BUDGET_EXCEEDED"));
}

#[test]
fn a_file_that_gives_no_servers_says_why() {
    let sandbox = Sandbox::new();
    for (text, code, said) in [
        ("", 0, "names no servers"),
        (r#"{"mcpServer": {"a": {"command": "x"}}}"#, 2, "did you mean `mcpServers`"),
        (r#"{"mcpServers": [{"command": "x"}]}"#, 2, "must be a table of servers"),
    ] {
        sandbox.write("m.json", text);
        assert!(sandbox.run(&["import", "m.json"]).exits(code).stderr.contains(said), "{text}");
    }
}
