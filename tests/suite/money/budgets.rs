//! The cap holds: exactly, across calls and processes, and for each kind of counter.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::shop::{
    Shop, balance, budget, call_raw, call_with_meta, last_text, outcome, rule, status,
};
use crate::support::{Host, eventually};

#[test]
fn eight_processes_with_fifty_calls_each_get_exactly_ten_through() {
    let shop = Shop::new(&(budget("1.00") + &rule("buy", "price = 0.10")));
    let mut hosts: Vec<Host> = (0..8).map(|_| shop.host()).collect();
    let mut started = Vec::new();
    for nonce in 0..400 {
        started.push((nonce % 8, hosts[nonce % 8].start_call("buy", json!({ "nonce": nonce }))));
    }
    let replies: Vec<_> = started.into_iter().map(|(host, id)| hosts[host].reply(id)).collect();
    let count = |wanted| replies.iter().filter(|reply| outcome(reply) == wanted).count();
    assert_eq!((shop.sales(), count("0.10"), count("BUDGET_EXCEEDED")), (10, 10, 390));
    assert_eq!(balance(&mut hosts[0]), ["1.00", "0.00"]);
    shop.sandbox.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn calls_in_flight_hold_their_price_against_other_processes() {
    let shop = Shop::new(&(budget("5") + &rule("queue", "price = 1")));
    let mut hosts = [shop.host(), shop.host()];
    for nonce in 0..20 {
        hosts[nonce % 2].start_call("queue", json!({ "nonce": nonce }));
    }
    let mut refusals = Vec::new();
    eventually("15 refusals", || {
        refusals.extend(
            hosts.iter_mut().flat_map(Host::unclaimed).filter(|reply| reply.refusal().is_some()),
        );
        (refusals.len() >= 15).then_some(())
    });
    assert!(refusals[0].text().contains("Calls still in flight"), "{:?}", refusals[0]);
    assert_eq!(balance(&mut hosts[0]), ["0.00", "5.00"]);
    shop.open_the_queue();
    eventually("the charges", || (balance(&mut hosts[0]) == ["5.00", "0.00"]).then_some(()));
    assert_eq!(shop.sales(), 5);
}

#[test]
fn a_repeated_call_is_sent_and_charged_again() {
    let shop = Shop::new(&(budget("1") + &rule("buy", "price = 0.10")));
    let mut host = shop.host();
    for nonce in [1, 2, 2] {
        assert_eq!(outcome(&host.call("buy", json!({ "nonce": nonce }))), "0.10");
    }
    assert_eq!((shop.sales(), balance(&mut host)[0].as_str()), (3, "0.30"));
}

#[test]
fn the_limit_can_be_reached_exactly_and_never_passed() {
    for (price, limit, calls) in [("0.004", "0.02", 5), ("0.1", "0.3", 3), ("0.000000001", "0", 0)]
    {
        let shop = Shop::new(&(budget(limit) + &rule("buy", &format!("price = {price}"))));
        let mut host = shop.host();
        let passed = (0..7).filter(|_| host.call("buy", json!({})).refusal().is_none()).count();
        assert_eq!((passed, shop.sales()), (calls, calls), "{price} against {limit}");
        assert_eq!(outcome(&host.call("browse", json!({}))), "free");
    }
}

#[test]
fn a_refusal_says_what_is_needed_what_remains_and_when_it_resets() {
    let daily = budget("0.05").replace("total", "day") + "timezone = 'Asia/Tokyo'\n";
    let shop = Shop::new(&(daily + &rule("buy", "price = 0.10")));
    let before = Timestamp::now();
    let reply = shop.host().call("buy", json!({}));
    let data = &reply.result()["_meta"]["gateway/refusal"];
    let resets_at: Timestamp = data["resets_at"].as_str().unwrap().parse().unwrap();
    let in_tokyo = TimeZone::get("Asia/Tokyo").unwrap().to_datetime(resets_at);
    assert_eq!(in_tokyo.time(), jiff::civil::Time::midnight());
    assert!(before < resets_at && resets_at.as_second() <= Timestamp::now().as_second() + 86_400);
    assert_eq!([&data["budget"], &data["needed"], &data["remaining"]], ["cap", "0.10", "0.05"]);
    assert!(reply.text().starts_with("BUDGET_EXCEEDED: This call needs 0.10 USD"), "{reply:?}");
    assert!(reply.text().contains(&format!("resets at {resets_at}")), "{reply:?}");
}

#[test]
fn a_call_is_reserved_against_every_budget_or_none() {
    let budgets = budget("5") + &budget("1").replace("cap", "small");
    let shop = Shop::new(&(budgets + &rule("buy", "price = 1")));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("buy", json!({}))), "1.00");
    let refused = host.call("buy", json!({}));
    assert_eq!(refused.result()["_meta"]["gateway/refusal"]["budget"], "small");
    assert_eq!(balance(&mut host), ["1.00", "0.00"]);
}

#[test]
fn only_a_process_window_starts_again_with_the_gateway() {
    for (window, after_restart) in [("total", "BUDGET_EXCEEDED"), ("process", "1.00")] {
        let shop = Shop::new(&(budget("1").replace("total", window) + &rule("buy", "price = 1")));
        let mut host = shop.host();
        assert_eq!(outcome(&host.call("buy", json!({}))), "1.00");
        assert_eq!(outcome(&host.call("buy", json!({}))), "BUDGET_EXCEEDED");
        host.close();
        assert_eq!(outcome(&shop.host().call("buy", json!({}))), after_restart);
    }
}

#[test]
fn a_calls_budget_counts_free_calls_for_each_tool() {
    let shop = Shop::new(&(budget("2") + "unit = 'calls'\nper = 'tool'"));
    let mut host = shop.host();
    assert_eq!(last_text(&host.call("browse", json!({}))), "shelves");
    assert!(last_text(&host.call("browse", json!({}))).contains("Warning"));
    assert_eq!(outcome(&host.call("buy", json!({}))), "free");
    let refused = host.call("browse", json!({}));
    assert!(
        refused.text().contains("for tool shop/browse has 0 calls left of 2 calls"),
        "{refused:?}"
    );
}

#[test]
fn a_budget_per_server_keeps_servers_apart() {
    let shop = Shop::new("");
    let other = shop.sandbox.mock("other", "[[tools]]\nname = 'buy'");
    shop.configure(
        &(budget("1") + "per = 'server'\n[[rules]]\ntools = '*'\nprice = 1\n" + &other.entry()),
        "",
    );
    let mut host = shop.host();
    for (tool, expected) in
        [("buy", "1.00"), ("browse", "BUDGET_EXCEEDED"), ("mcp__other__buy", "1.00")]
    {
        assert_eq!(outcome(&host.call(tool, json!({}))), expected);
    }
}

#[test]
fn a_budget_per_label_keeps_matters_apart() {
    let budgets = budget("9") + &budget("1").replace("cap", "matter") + "per = 'label'\n";
    let shop = Shop::new(&(budgets + &rule("buy", "price = 1")));
    let mut host = shop.host();
    for (label, expected) in [
        (json!("a"), "1.00"),
        (json!(" a "), "BUDGET_EXCEEDED"),
        (json!("b"), "1.00"),
        (json!(null), "1.00"),
        (json!(""), "BUDGET_EXCEEDED"),
    ] {
        let reply = call_with_meta(&mut host, "buy", json!({}), json!({ "gateway/label": label }));
        assert_eq!(outcome(&reply), expected, "{label}");
    }
    let budgets = status(&mut host)["budgets"].clone();
    let spent_by = |key| budgets.as_array().unwrap().iter().find(|row| row["key"] == key).unwrap();
    assert_eq!([&spent_by("a")["spent"], &spent_by("b")["spent"]], ["1.00", "1.00"]);
}

#[test]
fn a_budget_per_arguments_stops_a_loop_however_it_is_spelled() {
    let shop = Shop::new(&(budget("1") + "unit = 'calls'\nper = 'arguments'"));
    let mut host = shop.host();
    assert_eq!(call_raw(&mut host, "buy", r#"{"a":1,"b":"x"}"#).refusal(), None);
    let repeat = call_raw(&mut host, "buy", r#"{ "b": "\u0078", "a": 1 }"#);
    assert!(repeat.text().contains("You are repeating the same call"), "{repeat:?}");
    assert_eq!(call_raw(&mut host, "buy", r#"{"a":2,"b":"x"}"#).refusal(), None);
    assert_eq!(call_raw(&mut host, "browse", r#"{"a":1,"b":"x"}"#).refusal(), None);
}

#[test]
fn an_observed_budget_counts_and_warns_but_never_refuses() {
    let shop =
        Shop::new(&(budget("4") + "mode = 'observe'\nwarn_at = 0.5\n" + &rule("buy", "price = 1")));
    let mut host = shop.host();
    let warned: Vec<_> =
        (0..5).map(|_| last_text(&host.call("buy", json!({}))).contains("Warning")).collect();
    assert_eq!(warned, [false, true, true, true, true]);
    assert_eq!(balance(&mut host), ["5.00", "0.00"]);
}

#[test]
fn a_terminal_and_a_host_share_the_cap_and_the_refusal() {
    let shop = Shop::new(&(budget("1") + &rule("buy", "price = 1")));
    shop.sandbox.run(&["call", "gateway.toml", "buy", "--dry-run"]).exits(0);
    let capped = shop.sandbox.run(&["call", "gateway.toml", "buy", "--max-cost", "0.99", "--json"]);
    assert_eq!(capped.exits(1).json()["code"], "CALL_CAP_EXCEEDED");
    assert_eq!(shop.sales(), 0);
    shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    let refused = shop.host().call("buy", json!({}));
    let printed = shop.sandbox.run(&["call", "gateway.toml", "buy", "--json"]).exits(1).json();
    assert_eq!(printed, refused.result()["_meta"]["gateway/refusal"]);
}

#[test]
fn wrap_caps_a_server_with_no_config() {
    let shop = Shop::new("");
    let flags = ["wrap", "--name", "shop", "--price", "0.50", "--budget", "1/total", "--"];
    let mut host = shop.sandbox.host(&[&flags[..], &shop.server.command()].concat());
    host.initialize();
    for expected in ["0.50", "0.50", "BUDGET_EXCEEDED"] {
        assert_eq!(outcome(&host.call("buy", json!({}))), expected);
    }
    assert_eq!(status(&mut host)["budgets"][0]["name"], "wrap:shop");
}
