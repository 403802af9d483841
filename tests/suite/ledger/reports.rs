//! What `report` and `status` say about where their figures come from, and the ways to group.

use serde_json::{Value, json};

use super::{Shop, buy};
use crate::support::{Finished, Sandbox};

fn edit_ledger(sandbox: &Sandbox, sql: &str) {
    let database = rusqlite::Connection::open(sandbox.state_dir().join("ledger.db")).unwrap();
    database.execute_batch(sql).unwrap();
}

fn rows(sandbox: &Sandbox, by: &str, fields: &[&str]) -> Value {
    let report = sandbox.run(&["report", "--by", by, "--json"]).exits(0).json();
    let row = |row: &Value| fields.iter().map(|field| row[field].clone()).collect::<Value>();
    report["rows"].as_array().unwrap().iter().map(row).collect()
}

// Memory is read from /proc.
#[cfg(target_os = "linux")]
#[test]
fn a_large_report_streams_in_every_format() {
    let shop = Shop::with_limit("1");
    shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    edit_ledger(&shop.sandbox, &super::large_report::fill_journal());
    super::large_report::assert_every_format_streams(&shop.sandbox);
}

// Memory is read from /proc.
#[cfg(target_os = "linux")]
#[test]
fn a_long_log_streams() {
    let shop = Shop::with_limit("1");
    shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    edit_ledger(&shop.sandbox, &super::large_report::fill_journal());
    super::large_report::assert_log_streams(&shop.sandbox);
}

#[test]
fn report_and_log_take_a_config_and_report_names_the_ledger_that_it_read() {
    let shop = Shop::with_limit("1");
    let sandbox = &shop.sandbox;
    sandbox.write("team.toml", format!("state_dir = 'team'\n{}", sandbox.read("gateway.toml")));
    let run = |args: &[&str]| {
        let mut command = sandbox.command(args);
        command.env_remove("GATEWAY_STATE_DIR");
        Finished::run(command, "").exits(0)
    };
    run(&["call", "team.toml", "buy"]);

    let bare = run(&["report"]);
    assert_eq!(bare.stdout, "No calls.\n");
    let home = sandbox.path("home");
    assert!(bare.stderr.contains(home.to_str().unwrap()), "{}", bare.stderr);
    assert!(bare.stderr.contains("gateway report CONFIG"), "{}", bare.stderr);

    let ledger = sandbox.path("team").join("ledger.db");
    let named = run(&["report", "team.toml"]);
    assert!(named.stdout.contains("0.10 USD") && named.stderr.contains(ledger.to_str().unwrap()));
    assert_eq!(run(&["report", "team.toml", "--json"]).json()["ledger"], json!(ledger));
    assert_eq!(run(&["log", "team.toml", "--json"]).json()["tool"], "buy");
}

#[test]
fn the_table_aligns_wide_characters_and_figures() {
    let shop = Shop::with_limit("1");
    shop.sandbox.run(&["call", "gateway.toml", "buy", "--label", "東京都内"]).exits(0);
    edit_ledger(&shop.sandbox, "UPDATE journal SET tokens = 1234567; DELETE FROM definitions");
    assert_eq!(
        shop.sandbox.run(&["report", "--by", "label,tool"]).exits(0).stdout,
        "LABEL     TOOL      CALLS  ERRORS  REFUSED     SPENT     TOKENS  TOKENS SAVED\n\
         東京都内  shop/buy      1       0        0  0.10 USD  1,234,567             0\n\
         Total                   1       0        0  0.10 USD  1,234,567             0\n"
    );
}

#[test]
fn a_call_in_two_groups_shows_under_each_and_counts_once() {
    let shop = Shop::with_limit("1");
    for label in ["both", "one", "none"] {
        shop.sandbox.run(&["call", "gateway.toml", "buy", "--label", label]).exits(0);
    }
    edit_ledger(
        &shop.sandbox,
        "UPDATE journal SET groups = '\nops\nresearch\n', host = 'a', project = '/p', session = 's' WHERE label = 'both';
         UPDATE journal SET groups = '\nresearch\n', host = 'a', project = '/q', session = 't' WHERE label = 'one';
         UPDATE journal SET host = NULL, project = NULL, session = NULL WHERE label = 'none';
         UPDATE journal SET called_at = 1771000000000, tokens = 0",
    );
    assert_eq!(
        rows(&shop.sandbox, "group", &["group", "spent"]),
        json!([["research", "0.20"], [null, "0.10"], ["ops", "0.10"]])
    );
    let totals = &shop.sandbox.run(&["report", "--by", "group", "--json"]).json()["totals"];
    assert_eq!([&totals[0]["calls"], &totals[0]["spent"]], [&json!(3), &json!("0.30")]);
    assert_eq!(
        rows(&shop.sandbox, "month,host,project,session", &["month", "host", "project", "session"]),
        json!([
            ["2026-02", null, null, null],
            ["2026-02", "a", "/p", "s"],
            ["2026-02", "a", "/q", "t"]
        ])
    );
}

#[test]
fn resources_and_prompts_stay_apart_from_tool_calls() {
    let shop = Shop::with_limit("1");
    for label in ["tool", "resource", "prompt"] {
        shop.sandbox.run(&["call", "gateway.toml", "browse", "--label", label]).exits(0);
    }
    edit_ledger(
        &shop.sandbox,
        "UPDATE journal SET tokens = 7;
         UPDATE journal SET kind = label, tool = 'file:///a', outcome = 'rpc_error' WHERE label <> 'tool'",
    );
    let fields = ["calls", "errors", "tokens", "reads", "read_tokens"];
    assert_eq!(rows(&shop.sandbox, "server", &fields), json!([[1, 0, 7, 2, 14]]));
    assert_eq!(
        rows(&shop.sandbox, "tool", &["tool", "calls", "reads"]),
        json!([["shop/browse", 1, 0], ["shop/prompts/get", 0, 1], ["shop/resources/read", 0, 1]])
    );
    assert!(shop.sandbox.run(&["report"]).stdout.contains("READS  READ TOKENS"));
}

#[test]
fn after_a_limit_is_edited_status_says_which_limit_it_shows() {
    let shop = Shop::with_limit("1");
    let sandbox = &shop.sandbox;
    sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    sandbox.config(&sandbox.read("gateway.toml").replace("limit = 1", "limit = 7"));

    let bare = sandbox.run(&["status"]).exits(0);
    assert!(bare.stdout.contains("of 1.00 USD"), "{}", bare.stdout);
    assert!(bare.stderr.contains("last call") && bare.stderr.contains("gateway status CONFIG"));
    assert_eq!(shop.budget()["limit_from"], "last_call");

    let named = sandbox.run(&["status", "gateway.toml"]).exits(0);
    assert!(named.stdout.contains("of 7.00 USD") && named.stderr.is_empty());
    let json = sandbox.run(&["status", "--config", "gateway.toml", "--json"]).json();
    assert_eq!(json["budgets"][0]["limit_from"], "config");
}

#[test]
fn status_shows_a_process_budget_as_the_last_gateway_left_it() {
    let shop = Shop::with("9", "[[budgets]]\nname = 'run'\nlimit = 0.20\nwindow = 'process'");
    let line = || {
        let shown = shop.sandbox.run(&["status", "gateway.toml"]).exits(0).stdout;
        shown.lines().find(|line| line.starts_with("run")).unwrap().to_owned()
    };
    let mut first = shop.start();
    buy(&mut first);
    buy(&mut first);
    shop.wait_for_charges();
    assert!(line().contains("0.20 of 0.20 USD, 0.00 left"), "{}", line());
    assert!(line().contains("the gateway that drew last"), "{}", line());
    let mut second = shop.start();
    buy(&mut second);
    shop.wait_for_charges();
    assert!(line().contains("0.10 of 0.20 USD, 0.10 left"), "{}", line());
}

#[test]
fn status_says_how_far_over_a_budget_is() {
    let shop = Shop::with_limit("1");
    let mut host = shop.start();
    (0..3).for_each(|_| drop(buy(&mut host)));
    shop.wait_for_charges();
    shop.sandbox.config(&shop.sandbox.read("gateway.toml").replace("limit = 1", "limit = 0.25"));
    assert!(shop.sandbox.run(&["status", "gateway.toml"]).stdout.contains("0.05 over"));
    let json = shop.sandbox.run(&["status", "gateway.toml", "--json"]).json();
    assert_eq!(json["budgets"][0]["over"], "0.05");
}
