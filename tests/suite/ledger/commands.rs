//! `status`, `log`, `report` and `ledger`, as a person uses them.

use serde_json::json;

use super::{Shop, buy};
use crate::support::Sandbox;

#[test]
fn looking_at_a_ledger_that_does_not_exist_creates_nothing() {
    let sandbox = Sandbox::new();
    for command in [&["status"][..], &["log"], &["report"], &["approve"], &["ledger", "verify"]] {
        sandbox.run(command).exits(0);
    }
    assert!(!sandbox.state_dir().join("ledger.db").exists());
}

#[test]
fn status_draws_spent_and_reserved_with_or_without_the_config() {
    let shop = Shop::with_limit("0.40");
    let mut host = shop.start();
    buy(&mut host);
    host.start_call("hang", json!({}));
    shop.mock.wait_for("tools/call", 2);
    for command in [&["status"][..], &["status", "gateway.toml"]] {
        assert_eq!(
            shop.sandbox.run(command).exits(0).stdout,
            "all  ██████▒▒▒▒▒▒░░░░░░░░░░░░  50%  0.10 of 0.40 USD, 0.10 reserved, 0.20 left  never resets\n"
        );
    }
}

#[test]
fn a_very_long_name_leaves_the_other_lines_of_status_alone() {
    let long = format!("[[budgets]]\nname = '{}'\nlimit = 1\nwindow = 'day'", "x".repeat(200));
    let shown = Shop::with("1", &long).sandbox.run(&["status", "gateway.toml"]).exits(0).stdout;
    assert!(shown.starts_with("all  ░") && shown.lines().count() == 2);
}

#[test]
fn the_log_has_every_call_and_refusal_but_no_arguments() {
    let shop = Shop::with_limit("0.10");
    let mut host = shop.start();
    for tool in ["buy", "buy", "browse"] {
        host.call(tool, json!({"card": "4111-private"}));
    }
    host.close();
    let log = shop.sandbox.log();
    let rows: Vec<_> =
        log.iter().map(|row| json!([row["tool"], row["code"], row["charged"]])).collect();
    let expected = json!([
        ["buy", null, "0.10"],
        ["buy", "BUDGET_EXCEEDED", "0.00"],
        ["browse", null, "0.00"]
    ]);
    assert_eq!(json!(rows), expected);
    let stored = std::fs::read(shop.sandbox.state_dir().join("ledger.db")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("4111-private"));

    let refusals =
        shop.sandbox.run(&["log", "--outcome", "refused", "--since", "1h"]).exits(0).stdout;
    assert!(refusals.lines().count() == 2 && refusals.contains("BUDGET_EXCEEDED"), "{refusals}");
    assert_eq!(shop.sandbox.run(&["log", "-n", "1", "--json"]).json()["tool"], "browse");
    assert!(shop.sandbox.run(&["log", "--since", "soon"]).exits(2).stderr.contains("90m"));
}

#[test]
fn follow_prints_entries_as_they_come_even_before_there_is_a_ledger() {
    let shop = Shop::with_limit("1");
    let mut follower = shop.sandbox.host(&["log", "--follow", "--json", "--tool", "shop/buy"]);
    let mut host = shop.start();
    for _ in 0..2 {
        host.call("browse", json!({}));
        let id = buy(&mut host).result()["_meta"]["gateway/cost"]["call_id"].clone();
        assert_eq!(follower.receive()["call_id"], id);
    }
}

#[test]
fn a_report_keeps_a_label_as_text_in_every_format() {
    let shop = Shop::with_limit("1");
    let label = "=cmd|'/c calc'!A1,\"x\"";
    let mut host = shop.start();
    host.tools();
    host.request("tools/call", json!({"name": "buy", "_meta": {"gateway/label": label}}));
    host.call("browse", json!({}));
    host.close();
    let report =
        |format| shop.sandbox.run(&["report", "--by", "label", "--format", format]).exits(0);

    let json = report("json").json();
    assert_eq!([&json["rows"][0]["label"], &json["rows"][0]["spent"]], [label, "0.10"]);
    assert_eq!([&json["totals"][0]["calls"], &json["definitions"][0]["tools"]], [2, 4]);
    assert!(json["rows"][0]["tokens"].as_u64() > Some(0));
    let csv = report("csv").stdout;
    let row = csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap();
    assert_eq!([&row[0], &row[4]], [&format!("'{label}"), "0.10"]);
    assert!(report("table").stdout.contains("(none)"));
}

#[test]
fn adjusting_needs_a_yes_on_a_terminal_and_makes_room() {
    let shop = Shop::with_limit("0.10");
    let mut host = shop.start();
    buy(&mut host);
    let id = shop.sandbox.log()[0]["call_id"].as_str().unwrap().to_owned();
    let adjust = |id| ["ledger", "adjust", id, "--charge", "0", "--reason", "refunded"];

    assert!(shop.sandbox.run(&adjust(&id)).exits(1).stderr.contains("no terminal"));
    shop.sandbox.run_in_terminal(&adjust(&id), "n\n").exits(1);
    shop.sandbox.run_in_terminal(&adjust("0123"), "y\n").exits(1);
    assert_eq!(buy(&mut host).refusal(), Some("BUDGET_EXCEEDED"));

    shop.sandbox.run_in_terminal(&adjust(&id), "y\n").exits(0);
    assert_eq!(buy(&mut host).refusal(), None);
    let story = shop.sandbox.run(&["log", "--call", &id]).exits(0).stdout;
    assert!(story.contains("-0.10 USD") && story.contains("refunded"), "{story}");
    shop.sandbox.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn verify_fails_on_a_counter_that_was_edited() {
    let shop = Shop::with_limit("1");
    shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    let database = rusqlite::Connection::open(shop.sandbox.state_dir().join("ledger.db")).unwrap();
    database.execute("UPDATE counters SET spent = 0", []).unwrap();
    let found = shop.sandbox.run(&["ledger", "verify", "--json"]).exits(1).json();
    assert_eq!(
        found["faults"],
        json!(["budget \"all\" counts 0.00 as spent, but its entries add up to 0.10"])
    );
}
