//! Putting the gateway into a host's config, and taking it out again.

mod claude_code;
mod doctor;
mod files;
mod here;
mod host_rules;
mod import;
mod install;
mod merge;
mod packaged;
mod remote;
mod round_trip;
mod shell;
mod wrappers;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Mock, Sandbox};

/// A Claude Code file with one mock server, `web`, whose tool is `search`.
fn with_mock(sandbox: &Sandbox) -> Mock {
    let mock = sandbox.mock("web", "[[tools]]\nname = 'search'\ntext = 'found'");
    let [command, args @ ..] = mock.command();
    let file = json!({"mcpServers": {"web": {"command": command, "args": args}}});
    sandbox.write(".mcp.json", format!("{file:#}\n"));
    mock
}

fn entry(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(".mcp.json")).unwrap()["mcpServers"][name].take()
}

/// An entry's command as a host would give it: with almost no environment.
fn command_of(sandbox: &Sandbox, entry: &Value) -> std::process::Command {
    let mut command = sandbox.program(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
    command.env_remove("GATEWAY_STATE_DIR").env("NO_PROXY", "*");
    let env = entry["env"].as_object().into_iter().flatten();
    command.envs(env.map(|(name, value)| (name, value.as_str().unwrap())));
    command
}

fn start(sandbox: &Sandbox, name: &str) -> Host {
    let mut host = Host::spawn(command_of(sandbox, &entry(sandbox, name)));
    host.initialize().result();
    host
}

/// The reason that `--json` gives for one server.
fn reason(finished: &Finished, name: &str) -> String {
    let servers = finished.json()["servers"].take();
    let server = servers.as_array().unwrap().iter().find(|server| server["name"] == name);
    server.unwrap()["reason"].as_str().unwrap().to_owned()
}

/// What `--json` says of each server, as `name: action`.
fn actions(finished: &Finished) -> Vec<String> {
    let said = |server: &Value| {
        format!("{}: {}", server["name"].as_str().unwrap(), server["action"].as_str().unwrap())
    };
    finished.json()["servers"].as_array().unwrap().iter().map(said).collect()
}
