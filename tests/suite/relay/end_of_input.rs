//! Requests that are open when the host's input ends.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use super::{ECHO, one_server, slow_to_save};
use crate::support::{Finished, LEGACY, MODERN, Message, Sandbox, eventually};

/// `initialize` and one call, as a script would pipe them in.
fn piped(tool: &str) -> String {
    let hello = json!({ "protocolVersion": LEGACY, "capabilities": { "elicitation": {} } });
    let request = |id, method, params| {
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string() + "\n"
    };
    request(1, "initialize", hello) + &request(2, "tools/call", json!({ "name": tool }))
}

#[track_caller]
fn reply(stdout: &str, id: u64) -> Message {
    let mut messages = stdout.lines().map(|line| Message::new(line.to_owned()));
    let reply = messages.find(|it| it.method.is_none() && it.id == Some(id.to_string()));
    reply.unwrap_or_else(|| panic!("no reply to {id} in {stdout:.2000}"))
}

#[test]
fn piped_requests_are_answered_however_long_they_take() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", &format!("{ECHO}delay = \"3500ms\"\ntext = \"done\""));
    sandbox.config(&(mock.entry() + "prefix = \"\""));
    std::thread::scope(|scope| {
        for args in [vec!["run", "gateway.toml"], [&["wrap", "--"][..], &mock.command()].concat()] {
            let command = sandbox.command(&args);
            scope.spawn(|| {
                let finished = Finished::run(command, &piped("echo")).exits(0);
                assert_eq!(reply(&finished.stdout, 2).text(), "done");
            });
        }
    });
}

#[test]
fn a_slow_reader_gets_the_whole_of_the_last_reply() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", &format!("{ECHO}text = {{ each = \"x\", times = 300000 }}"));
    let mut command = sandbox.command(&["wrap", "--page-out-above", "false", "--"]);
    command.args(mock.command()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut gateway = command.stderr(Stdio::null()).spawn().unwrap();
    gateway.stdin.take().unwrap().write_all(piped("echo").as_bytes()).unwrap();
    eventually("the server's end", || mock.journal().contains("end of input").then_some(()));
    std::thread::sleep(Duration::from_millis(1500));
    let output = gateway.stdout.take().unwrap();
    let reader = std::thread::spawn(move || std::io::read_to_string(output).unwrap());
    assert!(eventually("the gateway to end", || gateway.try_wait().unwrap()).success());
    assert_eq!(reply(&reader.join().unwrap(), 2).text().matches('x').count(), 300_000);
}

#[test]
fn a_signal_ends_the_wait_for_an_open_call() {
    let sandbox = Sandbox::new();
    let (mock, mut host) =
        one_server(&sandbox, &format!("{ECHO}steps = [{{ wait = \"forever\" }}]"), "");
    host.initialize();
    let call = host.start_call("mcp__s__echo", json!({}));
    mock.wait_for("tools/call", 1);
    host.end_input();
    host.signal("TERM");
    assert_eq!(reply(&host.wait().exits(0).stdout, call).refusal(), Some("OUTCOME_UNKNOWN"));
}

#[cfg_attr(windows, ignore = "on Windows only a write finds that the host has gone")]
#[test]
fn nothing_waits_for_a_host_that_has_died_and_its_server_has_time_to_save() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", &format!("{ECHO}steps = [{{ wait = \"forever\" }}]"));
    let mut command = sandbox.command(&["wrap", "--"]);
    command.args(slow_to_save(&sandbox));
    command.args(mock.command()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut gateway = command.spawn().unwrap();
    gateway.stdin.as_ref().unwrap().write_all(piped("echo").as_bytes()).unwrap();
    mock.wait_for("tools/call", 1);
    drop((gateway.stdin.take(), gateway.stdout.take()));
    assert!(eventually("the gateway to end", || gateway.try_wait().unwrap()).success());
    assert_eq!(sandbox.read("data"), "saved\n");
}

#[test]
fn an_approval_that_nobody_can_give_is_refused_and_the_call_is_not_sent() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", ECHO);
    sandbox.config(&(mock.entry() + "[[rules]]\ntools = \"*\"\napprove = true"));
    let finished = Finished::run(sandbox.command(&["run", "gateway.toml"]), &piped("mcp__s__echo"));
    assert_eq!(reply(&finished.exits(0).stdout, 2).refusal(), Some("APPROVAL_REQUIRED"));
    assert_eq!(mock.calls().len(), 0);
}

#[test]
fn a_question_that_comes_after_the_end_of_input_holds_nothing_up() {
    let steps = "steps = [{ sleep = \"1s\" }, { ask = \"elicitation\" }]\ntext = \"went on\"";
    for revision in [LEGACY, MODERN] {
        let sandbox = Sandbox::new();
        let (_, mut host) = one_server(&sandbox, &format!("{ECHO}{steps}"), "");
        host.open(revision, json!({ "elicitation": { "form": {} } }));
        let call = host.start_call("mcp__s__echo", json!({}));
        let reply = reply(&host.close().exits(0).stdout, call);
        match revision {
            MODERN => assert_eq!(reply.result()["resultType"], "input_required"),
            _ => assert_eq!(reply.text(), "went on"),
        }
    }
}

#[test]
fn a_listen_ends_with_the_input() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, ECHO, "");
    host.open(MODERN, json!({}));
    let wanted = json!({ "notifications": { "toolsListChanged": true } });
    let listen = host.start("subscriptions/listen", wanted);
    reply(&host.close().exits(0).stdout, listen).result();
}
