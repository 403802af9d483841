//! Servers on the official SDKs of both major versions, behind the gateway.

use serde_json::json;

use crate::clients::Client;
use crate::installed::{self, entry};
use crate::support::{Host, Sandbox};
use crate::{stored_id, text};

const NAMES: [&str; 4] = ["python1", "python2", "node1", "node2"];
const POLICY: &str = "budgets = [{ name = 'b', limit = 4, window = 'total' }]
    rules = [{ tools = '*/greet', price = 1, approve = true }]\n";

fn commands(transport: &str) -> [Vec<String>; 4] {
    [
        installed::python(1, "server", &[transport]),
        installed::python(2, "server", &[transport]),
        installed::node("server1.ts", &[transport]),
        installed::node("server2.ts", &[transport]),
    ]
}

pub fn work_over_stdio(client: Client) {
    let entries = NAMES.iter().zip(commands("stdio")).map(|(name, command)| entry(name, &command));
    exercise(client, &Sandbox::new(), &entries.collect::<String>());
}

pub fn work_over_http(client: Client) {
    let sandbox = Sandbox::new();
    let mut servers = commands("http").map(|words| {
        let mut command = sandbox.program(&words[0]);
        command.args(&words[1..]);
        Host::spawn(command)
    });
    let entries = NAMES.iter().zip(&mut servers);
    let entries = entries
        .map(|(name, server)| format!("[mcp_servers.{name}]\nurl = '{}'\n", server.receive().raw));
    exercise(client, &sandbox, &entries.collect::<String>());
}

/// `greet` asks twice, for the gateway's approval and for the server's question, and costs once.
fn exercise(client: Client, sandbox: &Sandbox, entries: &str) {
    sandbox.config(&format!("{POLICY}{entries}"));
    let calls = NAMES.map(|name| {
        [("add", json!({ "a": 2, "b": 3 })), ("greet", json!({})), ("bulk", json!({}))]
            .map(|(tool, arguments)| (format!("mcp__{name}__{tool}"), arguments))
    });
    let results = client.call(sandbox, calls.as_flattened());
    for (name, results) in NAMES.iter().zip(results.chunks(3)) {
        assert_eq!((text(&results[0]), text(&results[1])), ("5", "Hello, Ada"), "{name}");
        let stored = sandbox.run(&["results", "show", stored_id(&results[2])]).exits(0).stdout;
        assert!(stored == "line\n".repeat(20_000), "{name}");
    }
    assert_eq!(sandbox.run(&["report", "--json"]).json()["totals"][0]["spent"], "4.00");
}
