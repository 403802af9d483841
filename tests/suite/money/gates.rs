//! What the gates let through, and what callers can say about a call. `tripwire` has the refusals.

use serde_json::json;

use super::shop::{Shop, budget, call_raw, call_with_meta, outcome, rule, status};
use crate::support::Host;

#[test]
fn a_scope_admits_listed_values_only_and_says_which() {
    let shop = Shop::new(&rule("buy", "scope = { '$.court' = ['nysd', 'ca*'] }"));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("buy", json!({ "court": ["nysd", "cand"] }))), "free");
    for arguments in ["{}", r#"{"court":["nysd","txsd"]}"#, r#"{"court":"nysd","Court":"txsd"}"#] {
        let reply = call_raw(&mut host, "buy", arguments);
        assert_eq!(outcome(&reply), "SCOPE_DENIED", "{arguments}");
        assert!(reply.text().contains("Allowed: nysd, ca*."), "{reply:?}");
    }
    assert_eq!(shop.sales(), 1);
}

#[test]
fn a_scope_over_a_list_needs_the_value_in_every_item() {
    let shop = Shop::new(&rule("buy", "scope = { '$.items[*].court' = 'nysd' }"));
    let mut host = shop.host();
    let mut buy = |second| host.call("buy", json!({ "items": [{ "court": "nysd" }, second] }));
    assert_eq!(outcome(&buy(json!({ "court": "nysd" }))), "free");
    assert_eq!(outcome(&buy(json!({ "case": 7 }))), "SCOPE_DENIED");
    assert_eq!(shop.sales(), 1);
}

#[test]
fn a_scope_sees_the_stored_result_that_an_argument_stands_for() {
    let shop = Shop::new(&rule("browse", "resolve_results = true\nscope = { '$.text' = 'g*' }"));
    let mut host = shop.host();
    let paged = host.call("buy_text", json!({ "body": "x".repeat(100_000) }));
    let id = paged.result()["_meta"]["gateway/result"]["id"].as_str().unwrap();
    let reply = host.call("browse", json!({ "text": format!("gateway-result:{id}") }));
    assert_eq!(outcome(&reply), "SCOPE_DENIED");
}

#[test]
fn only_priced_calls_are_validated_unless_a_rule_says_otherwise() {
    for (keys, wrong_type, unknown_key) in [
        ("", "free", "free"),
        ("price = 1", "INVALID_TOOL_ARG", "1.00"),
        ("price = 1\nvalidate = 'off'", "1.00", "1.00"),
        ("validate = 'strict'", "INVALID_TOOL_ARG", "INVALID_TOOL_ARG"),
    ] {
        let shop = Shop::new(&(budget("5") + &rule("order", keys)));
        let mut host = shop.host();
        assert_eq!(outcome(&host.call("order", json!({ "item": 7 }))), wrong_type, "{keys}");
        assert_eq!(
            outcome(&host.call("order", json!({ "item": "a", "b": 1 }))),
            unknown_key,
            "{keys}"
        );
    }
}

#[test]
fn a_schema_that_does_not_compile_does_not_block_its_tool() {
    let shop = Shop::new(&(budget("5") + &rule("odd_schema", "price = 1")));
    assert_eq!(outcome(&shop.host().call("odd_schema", json!({ "item": 7 }))), "1.00");
}

#[test]
fn a_caller_can_lower_the_cap_but_not_raise_it() {
    let keys = "price = { per_unit = 0.10, units = '$.n' }\nmax_cost = 0.50";
    let shop = Shop::new(&(budget("5") + &rule("buy", keys)));
    let mut host = shop.host();
    for (count, cap, expected) in [
        (5, json!(null), "0.50"),
        (6, json!(100), "CALL_CAP_EXCEEDED"),
        (3, json!(0.3), "0.30"),
        (3, json!("0.29"), "CALL_CAP_EXCEEDED"),
    ] {
        let reply = call_with_meta(
            &mut host,
            "buy",
            json!({ "n": count }),
            json!({ "gateway/max_cost": cap }),
        );
        assert_eq!(outcome(&reply), expected, "{count} under {cap}");
    }
    assert_eq!(status(&mut host)["rules"][0]["max_cost"], "0.50");
}

#[test]
fn caller_arguments_are_published_obeyed_and_never_forwarded() {
    let keys = "price = 1\ncaller_args = true\nrequire_label = true\nvalidate = 'strict'";
    let shop = Shop::new(&(budget("5") + &rule("order", keys)));
    let mut host = shop.host();
    let tools = host.tools();
    let schema = &tools.iter().find(|tool| tool["name"] == "order").unwrap()["inputSchema"];
    let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["item", "gateway_max_cost", "gateway_label"]);
    assert_eq!(schema["required"], json!(["item"]));

    let unlabelled = host.call("order", json!({ "item": "a" }));
    assert!(unlabelled.text().contains("Call again with the `gateway_label` argument"));
    let order = |cap| json!({ "gateway_label": "M-1", "item": "a", "gateway_max_cost": cap });
    assert_eq!(outcome(&host.call("order", order(0.5))), "CALL_CAP_EXCEEDED");
    assert_eq!(outcome(&host.call("order", order(1.0))), "1.00");
    assert_eq!(shop.server.calls()[0].raw_at(&["params", "arguments"]), r#"{"item":"a"}"#);
    assert!(shop.sandbox.log().iter().any(|row| row["label"] == "M-1"));
}

#[test]
fn a_fixed_label_wins_over_the_callers() {
    let shop = Shop::new(&(budget("5") + &rule("buy", "price = 1\nrequire_label = true")));
    let mut from_variable = shop.sandbox.command(&["run", "gateway.toml"]);
    from_variable.env("GATEWAY_LABEL", "variable");
    let mut from_variable = Host::spawn(from_variable);
    from_variable.initialize();
    for mut host in [from_variable, shop.host_with(&["--label", "flag"], json!({}))] {
        let reply = call_with_meta(&mut host, "buy", json!({}), json!({ "gateway/label": "mine" }));
        assert_eq!(outcome(&reply), "1.00");
    }
    let log = shop.sandbox.log();
    let mut labels: Vec<_> = log.iter().filter_map(|row| row["label"].as_str()).collect();
    labels.sort_unstable();
    assert_eq!(labels, ["flag", "variable"]);
}
