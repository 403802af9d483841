//! What is kept of a refusal, and the story that `log --call` tells.

use serde_json::{Value, json};

use super::{budget, fields, shop};
use crate::support::{Host, LEGACY, Message, Sandbox};
use crate::web::client::Served;

fn start(sandbox: &Sandbox) -> Host {
    let mut host = sandbox.host(&["run", "gateway.toml"]);
    host.open(LEGACY, json!({}));
    host
}

fn labelled(host: &mut Host, tool: &str, mut meta: Value) -> Message {
    meta["gateway/label"] = "M-12".into();
    host.request("tools/call", json!({"name": tool, "arguments": {"item": "lamp"}, "_meta": meta}))
}

fn story(sandbox: &Sandbox, entry: &Value, more: &[&str]) -> String {
    let id = entry["call_id"].as_str().unwrap();
    sandbox.run(&[&["log", "--call", id], more].concat()).exits(0).stdout
}

#[test]
fn a_refusal_keeps_its_label_price_budget_and_message() {
    let rules = "record = 'arguments'\n[[rules]]\ntools = 'shop/browse'\ndeny = true";
    let sandbox = shop(&format!("{rules}{}", budget("0.05", "")));
    let mut host = start(&sandbox);
    let replies = [
        labelled(&mut host, "buy", json!({})),
        labelled(&mut host, "buy", json!({"gateway/max_cost": 0.01})),
        labelled(&mut host, "browse", json!({})),
    ];
    host.close();
    let log = sandbox.log();
    let expected = json!([
        ["BUDGET_EXCEEDED", "M-12", "0.10", "0.00", "all"],
        ["CALL_CAP_EXCEEDED", "M-12", "0.10", "0.00", null],
        ["TOOL_DENIED", "M-12", "0.00", "0.00", null],
    ]);
    assert_eq!(fields(&log, &["code", "label", "price", "charged", "budget"]), expected);
    for (entry, reply) in log.iter().zip(&replies) {
        assert_eq!(entry["note"], reply.result()["_meta"]["gateway/refusal"]["message"]);
    }
    let told = story(&sandbox, &log[0], &[]);
    let parts =
        ["Needed      0.10 USD", "budget \"all\"", "test-host", "M-12", "\"item\": \"lamp\""];
    for part in parts.into_iter().chain(log[0]["note"].as_str()) {
        assert!(told.contains(part), "{part} in {told}");
    }
    assert_eq!(sandbox.run(&["report", "--json"]).json()["totals"][0]["spent"], "0.00");
    sandbox.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn the_json_log_names_the_tool_budget_and_principal_of_a_refusal() {
    let config = "[[principals]]\nname = 'ci'\ntoken = 'ci-token'\n\
                  [[rules]]\ntools = 'data/pid'\nprice = 1";
    let mut served =
        Served::start(&(config.to_owned() + &budget("0.5", "")), &["--log-format", "json"]);
    served.peer().bearing("ci-token").call("pid", json!({}));
    let log = served.process.wait_for_stderr("refused: BUDGET_EXCEEDED");
    let line = log.lines().find(|line| line.contains("refused: ")).unwrap();
    let names = ["code", "server", "tool", "budget", "principal"];
    let expected = json!([["BUDGET_EXCEEDED", "data", "pid", "all", "ci"]]);
    assert_eq!(fields(&[serde_json::from_str(line).unwrap()], &names), expected);
}

#[test]
fn the_story_links_a_question_to_the_call_that_it_let_through() {
    let sandbox = shop(&format!("approve = true{}", budget("1", "")));
    let mut host = start(&sandbox);
    let asked = host.call("buy", json!({}));
    let id = asked.result()["_meta"]["gateway/refusal"]["approval_id"].as_str().unwrap();
    sandbox.run_in_terminal(&["approve", id], "y\n").exits(0);
    assert_eq!(host.call("buy", json!({})).refusal(), None);
    host.close();

    let mut calls = sandbox.log();
    calls.retain(|entry| entry["kind"] == "call");
    assert_eq!(fields(&calls, &["approval", "price"]), json!([[id, "0.10"], [id, "0.10"]]));
    for call in &calls {
        let told: Value = serde_json::from_str(&story(&sandbox, call, &["--json"])).unwrap();
        let expected = json!([["granted", calls[0]["call_id"], calls[1]["call_id"]]]);
        assert_eq!(
            fields(&[told["approval_detail"].clone()], &["state", "asked_by", "used_by"]),
            expected
        );
        assert!(story(&sandbox, call, &[]).contains(&format!("{id} granted at ")));
    }
}

#[test]
fn the_story_says_what_the_person_answered_in_the_host() {
    let sandbox = shop(&format!("approve = true{}", budget("1", "")));
    let mut host = sandbox.host(&["run", "gateway.toml"]);
    host.open(LEGACY, json!({"elicitation": {}}));
    for tick in [true, false] {
        let call = host.start_call("buy", json!({}));
        let question = host.wait_for("elicitation/create");
        host.answer(&question, json!({"action": "accept", "content": {"approve": tick}}));
        host.reply(call);
    }
    host.close();
    let log = sandbox.log();
    assert!(story(&sandbox, &log[0], &[]).contains("granted in the host's prompt"));
    assert!(story(&sandbox, &log[1], &[]).contains("denied in the host's prompt"));
}

#[test]
fn the_log_escapes_what_a_terminal_would_act_on() {
    let (sandbox, name) = (shop(""), "gone\u{9b}2J\u{202e}");
    let mut host = start(&sandbox);
    host.call(name, json!({}));
    host.close();
    let printed = sandbox.run(&["log", "--json"]).exits(0);
    assert_eq!(printed.json()["tool"], name);
    assert!(!printed.stdout.contains(['\u{9b}', '\u{202e}']), "{}", printed.stdout);
}

#[test]
fn a_call_to_a_skipped_server_is_not_advised_to_retry() {
    let sandbox = Sandbox::new();
    sandbox.config("[mcp_servers.web]\ncommand = 'web'\nenv = { KEY = '${NOT_SET_ANYWHERE}' }\n");
    let refused = start(&sandbox).call("mcp__web__search", json!({}));
    assert_eq!(refused.refusal(), Some("SERVER_UNAVAILABLE"));
    assert!(refused.text().contains("Retrying will not help"), "{refused:?}");
}

#[test]
fn an_unknown_id_is_not_shown_as_an_empty_log() {
    let sandbox = shop("");
    start(&sandbox).call("buy", json!({}));
    let told = sandbox.run(&["log", "--call", "0123456789abcdef"]).exits(0).stderr;
    assert!(told.contains("No entry with this id"), "{told}");
}
