//! The relay and the servers behind it.

mod cancellation;
mod daemons;
mod end_of_input;
mod eras;
mod features;
mod framing;
mod list_failures;
mod lists;
mod names;
mod payments;
mod processes;
mod rounds;
mod sloppy;
mod tasks;
mod transparency;
mod unknown_tasks;

use serde_json::{Value, json};

use crate::support::{Host, Message, Mock, Sandbox};

const ECHO: &str = "[[tools]]\nname = \"echo\"\n";

/// Prices every tool at 0.10, under a budget that has room for ten calls.
const PRICED: &str = r#"
[[budgets]]
name = "all"
limit = 1
window = "total"

[[rules]]
tools = "*"
price = 0.10
"#;

/// `gateway run` in front of one mock called `s`, behind a host that has said nothing yet.
fn one_server(sandbox: &Sandbox, fixture: &str, more_config: &str) -> (Mock, Host) {
    let mock = sandbox.mock("s", fixture);
    sandbox.config(&(mock.entry() + more_config));
    (mock, sandbox.host(&["run", "gateway.toml"]))
}

/// A launcher that writes `saved` into the file `data`, 0.9 seconds after its mock has ended.
fn slow_to_save(sandbox: &Sandbox) -> Vec<String> {
    // `cmd` has no `sleep`. Its first argument is the gateway.
    sandbox.write("pause.toml", "on_start = [{ sleep = '900ms' }, { exit = 0 }]");
    let cmd = "%*\n%1 mock pause.toml\necho saved>data";
    sandbox.script("launch", "\"$@\"\nsleep 0.9\necho saved >data", cmd)
}

/// The names of the servers' tools, without the gateway's own.
fn server_tools(host: &mut Host) -> Vec<String> {
    host.tool_names().into_iter().filter(|name| !name.starts_with("gateway__")).collect()
}

fn spend_status(host: &mut Host) -> Value {
    host.call("gateway__spend_status", json!({})).result()["structuredContent"].clone()
}

/// What the first budget has spent, and what it holds reserved.
fn spent_and_reserved(host: &mut Host) -> (f64, f64) {
    let budget = &spend_status(host)["budgets"][0];
    let number = |key: &str| budget[key].as_str().unwrap().parse().unwrap();
    (number("spent"), number("reserved"))
}

fn error_code(reply: &Message) -> i64 {
    reply["error"]["code"].as_i64().unwrap_or_else(|| panic!("not an error: {reply:?}"))
}
