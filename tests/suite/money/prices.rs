//! Every form of price, and what each way of ending a call is charged.

use serde_json::json;

use super::shop::{Shop, balance, budget, call_raw, last_text, outcome, rule};
use crate::support::eventually;

#[test]
fn a_priced_tool_says_so_in_the_list_and_in_its_result() {
    let shop =
        Shop::new(&format!("currency = 'EUR'\n{}{}", budget("5"), rule("buy", "price = 0.01")));
    let mut host = shop.host();
    let tools = host.tools();
    let buy = tools.iter().find(|tool| tool["name"] == "buy").unwrap();
    assert_eq!(buy["description"], "[0.01 EUR per call] Buys something.");
    assert_eq!(buy["_meta"]["gateway/price"], json!({ "currency": "EUR", "base": "0.01" }));

    let reply = host.call("buy", json!({ "item": "tea" }));
    let cost = &reply.result()["_meta"]["gateway/cost"];
    assert_eq!((&cost["charged"], &cost["currency"]), (&json!("0.01"), &json!("EUR")));
    assert_eq!(cost["budgets"], json!([{ "name": "cap", "remaining": "4.99" }]));
    assert_eq!(last_text(&reply), "[gateway] Cost: 0.01 EUR. 4.99 EUR left in budget \"cap\".");
    assert_eq!(reply.result()["structuredContent"], json!({ "item": "tea" }));
    assert_eq!(host.tools(), tools, "a list must not show what remains");
    assert_eq!(last_text(&host.call("browse", json!({}))), "shelves");
}

#[test]
fn a_price_follows_the_quantity_in_the_arguments() {
    let price = "price = { base = 0.10, per_unit = 0.02, units = '$.count', default_units = 10 }";
    let shop = Shop::new(&(budget("5") + &rule("buy", price)));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("buy", json!({ "count": 3 }))), "0.16");
    assert_eq!(outcome(&host.call("buy", json!({ "count": ["a", "b"] }))), "0.14");
    assert_eq!(outcome(&host.call("buy", json!({}))), "0.30");
    assert_eq!(balance(&mut host), ["0.60", "0.00"]);
}

#[test]
fn a_quantity_that_the_server_could_read_differently_gets_no_price() {
    let price = "price = { per_unit = 0.01, units = '$.count', default_units = 1 }";
    let shop = Shop::new(&(budget("5") + &rule("buy", price)));
    let mut host = shop.host();
    for arguments in [
        r#"{"count":1,"Count":500}"#,
        r#"{"count":500,"count":1}"#,
        r#"{"COUNT":500}"#,
        r#"{"count\ud800":500}"#,
        r#"{"count":"500"}"#,
        r#"{"count":-500}"#,
        r#"{"count":1e999}"#,
        r#"{"count":123456789012345678901234567890}"#,
    ] {
        assert_eq!(outcome(&call_raw(&mut host, "buy", arguments)), "COST_UNKNOWN", "{arguments}");
    }
    let deep = format!(r#"{{"count":1,"x":{}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    assert_eq!(outcome(&call_raw(&mut host, "buy", &deep)), "INVALID_TOOL_ARG");
    assert_eq!(shop.sales(), 0);
}

#[test]
fn the_arguments_of_a_priced_call_arrive_as_typed() {
    let shop = Shop::new(&(budget("5") + &rule("buy", "price = { per_unit = 1, units = '$.n' }")));
    let mut host = shop.host();
    let arguments = r#"{ "n":1.10, "s":"\ud83d", "id":123456789012345678901234567890 }"#;
    let reply = call_raw(&mut host, "buy", arguments);
    assert_eq!(reply.raw_at(&["result", "_meta", "gateway/cost", "charged"]), r#""1.10""#);
    assert_eq!(shop.server.calls()[0].raw_at(&["params", "arguments"]), arguments);
}

#[test]
fn a_call_settles_to_the_cost_that_its_result_states() {
    let keys = "price = 3\nactual = { path = '$.pages', per_unit = 0.10 }";
    let shop = Shop::new(&(budget("100") + &rule("buy*", keys)));
    let mut host = shop.host();
    for tool in ["buy", "buy_text"] {
        assert_eq!(outcome(&host.call(tool, json!({ "pages": 4 }))), "0.40");
        assert_eq!(outcome(&host.call(tool, json!({ "pages": -4 }))), "3.00");
        assert_eq!(outcome(&host.call(tool, json!({}))), "3.00");
    }
    assert_eq!(balance(&mut host), ["12.80", "0.00"]);
}

#[test]
fn the_real_cost_is_read_before_a_large_result_is_paged_out() {
    let shop = Shop::new(&(budget("5") + &rule("buy", "price = 3\nactual = { path = '$.cost' }")));
    let reply = shop.host().call("buy", json!({ "body": "x".repeat(100_000), "cost": 0.25 }));
    assert!(reply.result()["_meta"]["gateway/result"].is_object(), "{reply:?}");
    assert_eq!(outcome(&reply), "0.25");
}

#[test]
fn an_overrun_is_charged_in_full_and_stops_later_calls() {
    let shop = Shop::new(&(budget("2") + &rule("buy", "price = 1\nactual = { path = '$.cost' }")));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("buy", json!({ "cost": 2.5 }))), "2.50");
    assert_eq!(outcome(&host.call("buy", json!({ "cost": 0 }))), "BUDGET_EXCEEDED");
    assert_eq!(balance(&mut host), ["2.50", "0.00"]);
    assert!(shop.sandbox.log().iter().any(|row| row["overrun"] == true));
}

#[test]
fn a_no_op_is_released() {
    let keys = "price = 1\nrelease_when = { path = '$.status', equals = ['noop'] }";
    let shop = Shop::new(&(budget("1") + &rule("buy", keys)));
    let mut host = shop.host();
    for (status, expected) in
        [("noop", "0.00"), ("noop", "0.00"), ("bought", "1.00"), ("noop", "BUDGET_EXCEEDED")]
    {
        assert_eq!(outcome(&host.call("buy", json!({ "status": status }))), expected);
    }
}

#[test]
fn errors_are_charged_unless_the_rule_releases_them() {
    for (keys, spent) in [("price = 1", "2.00"), ("price = 1\non_error = 'release'", "0.00")] {
        let shop = Shop::new(&(budget("5") + &rule("*", keys)));
        let mut host = shop.host();
        assert_eq!(host.call("fail", json!({})).text(), "out of stock");
        assert_eq!(host.call("reject", json!({}))["error"]["code"], -32000);
        assert_eq!(balance(&mut host), [spent, "0.00"]);
    }
}

#[test]
fn however_a_sent_call_is_cut_short_it_is_charged_and_no_hold_stays_open() {
    let policy = budget("50") + &rule("*", "price = 1\non_error = 'release'");
    let shop = Shop::new(&policy);
    let mut watcher = shop.host();
    let mut settles_at = |spent: &str| {
        eventually(&format!("{spent} spent"), || {
            (balance(&mut watcher) == [spent, "0.00"]).then_some(())
        });
    };
    let hanging = |sales| {
        let mut host = shop.host();
        let id = host.start_call("hang", json!({}));
        shop.server.wait_for("tools/call", sales);
        (host, id)
    };

    let (mut host, id) = hanging(1);
    host.cancel(id);
    settles_at("1.00");
    assert_eq!(outcome(&host.call("crash", json!({}))), "OUTCOME_UNKNOWN");
    settles_at("2.00");
    hanging(3).0.kill();
    settles_at("3.00");
    shop.configure(&policy, "timeout = '300ms'");
    assert_eq!(outcome(&shop.host().call("hang", json!({}))), "OUTCOME_UNKNOWN");
    settles_at("4.00");
    assert_eq!(shop.server.wait_for("tools/call", 4).len(), 4, "a sent call is never retried");
}

#[test]
fn a_sent_call_that_a_signal_cuts_short_is_charged() {
    let shop = Shop::new(&(budget("50") + &rule("*", "price = 1\non_error = 'release'")));
    let mut host = shop.host();
    host.start_call("hang", json!({}));
    shop.server.wait_for("tools/call", 1);
    host.end_input();
    host.signal("TERM");
    host.wait();
    assert_eq!(balance(&mut shop.host()), ["1.00", "0.00"]);
    assert_eq!(shop.server.wait_for("tools/call", 1).len(), 1, "a sent call is never retried");
}

#[test]
fn a_late_reply_corrects_the_charge() {
    let shop = Shop::new(&(budget("5") + &rule("late", "price = 3\nactual = { path = '$.cost' }")));
    let mut host = shop.host();
    let id = host.start_call("late", json!({ "cost": 0.5 }));
    shop.server.wait_for("tools/call", 1);
    host.cancel(id);
    eventually("the correction", || (balance(&mut host) == ["0.50", "0.00"]).then_some(()));
}

#[test]
fn unpriced_tools_can_be_denied() {
    let shop = Shop::new(&format!("unpriced = 'deny'\n{}", rule("browse", "price = 0")));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("buy", json!({}))), "COST_UNKNOWN");
    assert_eq!(outcome(&host.call("browse", json!({}))), "free");
}

#[test]
fn a_price_that_matches_no_tool_is_warned_of() {
    let shop = Shop::new(&(budget("5") + &rule("byu", "price = 1")));
    let mut host = shop.host();
    host.tools();
    host.wait_for_stderr("\"shop/byu\" in a rule matches no tool; did you mean \"shop/buy\"?");
}

#[test]
fn a_price_finer_than_can_be_counted_fails_the_check() {
    let shop = Shop::new(&(budget("5") + &rule("buy", "price = 0.0000000004")));
    let check = shop.sandbox.run(&["check", "gateway.toml"]).exits(1);
    assert!((check.stdout + &check.stderr).contains("at most 9 decimal places"));
}

#[test]
fn an_item_that_lacks_the_value_is_never_free() {
    let items = json!({ "items": [{ "n": 1 }, { "other": 500 }] });
    for (keys, expected) in [
        ("price = { per_unit = 1, units = '$.items[*].n' }", "COST_UNKNOWN"),
        ("price = 5\nactual = { path = '$.items[*].n' }", "5.00"),
        ("price = 5\nrelease_when = { path = '$.items[*].n', equals = [1] }", "5.00"),
    ] {
        let shop = Shop::new(&(budget("9") + &rule("buy", keys)));
        assert_eq!(outcome(&shop.host().call("buy", items.clone())), expected, "{keys}");
    }
}

#[test]
fn a_spent_budget_refuses_a_call_that_would_reserve_nothing() {
    let price = "price = { per_unit = 1, units = '$.n', included = 2, default_units = 0 }";
    let shop = Shop::new(&(budget("1") + &rule("buy", price) + &rule("fail", "price = 'unknown'")));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("buy", json!({ "n": 2 }))), "0.00");
    assert_eq!(outcome(&host.call("buy", json!({ "n": 3 }))), "1.00");
    for (tool, n) in [("buy", json!(2)), ("buy", json!(0)), ("buy", json!([])), ("fail", json!(1))]
    {
        assert_eq!(outcome(&host.call(tool, json!({ "n": n }))), "BUDGET_EXCEEDED", "{tool} {n}");
    }
    assert_eq!(outcome(&host.call("browse", json!({}))), "free");
}

#[test]
fn an_actual_that_finds_nothing_is_warned_of_once_and_marked_each_time() {
    let shop = Shop::new(&(budget("9") + &rule("*", "price = 1\nactual = { path = '$.cots' }")));
    let mut host = shop.host();
    for (tool, arguments) in [
        ("buy", json!({ "cost": 0 })),
        ("buy", json!({})),
        ("buy", json!({ "cots": 0 })),
        ("fail", json!({})),
    ] {
        host.call(tool, arguments);
    }
    let said = "`actual` found no cost at $.cots";
    assert_eq!(host.close().stderr.matches(said).count(), 1);
    let notes: Vec<_> = shop.sandbox.log().iter().map(|entry| entry["note"].clone()).collect();
    assert_eq!(notes, [json!(said), json!(said), json!(null), json!(null)]);
    assert!(shop.sandbox.run(&["log"]).stdout.contains(said));
}
