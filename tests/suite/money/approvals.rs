//! A person approves a call, in the host or in a terminal.

use serde_json::{Value, json};

use super::shop::{Shop, balance, budget, outcome, rule};
use crate::support::{Finished, Host, MODERN, Message};

fn shop(limit: &str) -> Shop {
    let keys = "price = { per_unit = 1, units = '$.n' }\napprove_above = 1";
    Shop::new(&(budget(limit) + &rule("buy", keys)))
}

fn asking_host(shop: &Shop) -> Host {
    shop.host_with(&[], json!({ "elicitation": {} }))
}

/// Accepts a form with every box in it ticked.
fn yes(question: &Value) -> Value {
    let fields = question["requestedSchema"]["properties"].as_object().unwrap();
    let content: Value = fields.keys().map(|name| (name.clone(), json!(true))).collect();
    json!({ "action": "accept", "content": content })
}

#[track_caller]
fn approval_id(reply: &Message) -> String {
    assert_eq!(outcome(reply), "APPROVAL_REQUIRED");
    let id = reply.result()["_meta"]["gateway/refusal"]["approval_id"].as_str().unwrap();
    assert!(reply.text().contains(&format!("gateway approve {id}")), "{reply:?}");
    id.to_owned()
}

#[test]
fn the_host_shows_the_call_and_its_price_and_a_yes_lets_it_through() {
    let shop = shop("9");
    let mut host = asking_host(&shop);
    assert_eq!(
        outcome(&host.call("buy", json!({ "n": 1 }))),
        "1.00",
        "at the threshold nobody is asked"
    );
    let id = host.start_call("buy", json!({ "n": 2, "item": "teapot" }));
    let question = host.wait_for("elicitation/create");
    let shown = question["params"]["message"].as_str().unwrap();
    for part in ["shop", "buy", "teapot", "2.00 USD"] {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    assert_eq!(shop.sales(), 1);
    host.answer(&question, yes(&question["params"]));
    assert_eq!(outcome(&host.reply(id)), "2.00");
}

#[test]
fn anything_but_a_yes_costs_nothing() {
    let shop = shop("9");
    let mut host = asking_host(&shop);
    for answer in [json!({ "action": "decline" }), json!({ "action": "cancel" }), json!({})] {
        let id = host.start_call("buy", json!({ "n": 2 }));
        let question = host.wait_for("elicitation/create");
        host.answer(&question, answer);
        assert!(outcome(&host.reply(id)).starts_with("APPROVAL_"));
    }
    let id = host.start_call("buy", json!({ "n": 2 }));
    let question = host.wait_for("elicitation/create");
    host.cancel(id);
    host.answer(&question, yes(&question["params"]));
    host.close();
    assert_eq!(balance(&mut shop.host()), ["0.00", "0.00"]);
    assert_eq!(shop.sales(), 0);
}

#[test]
fn a_yes_does_not_lift_a_budget_that_ran_out_meanwhile() {
    let shop = shop("2");
    let mut host = asking_host(&shop);
    let id = host.start_call("buy", json!({ "n": 2 }));
    let question = host.wait_for("elicitation/create");
    assert_eq!(outcome(&host.call("buy", json!({ "n": 1 }))), "1.00");
    host.answer(&question, yes(&question["params"]));
    assert_eq!(outcome(&host.reply(id)), "BUDGET_EXCEEDED");
    assert_eq!(shop.sales(), 1);
}

#[test]
fn a_modern_host_is_asked_in_a_round_and_the_yes_cannot_be_replayed() {
    let shop = shop("9");
    let mut host = shop.sandbox.host(&["run", "gateway.toml"]);
    host.open(MODERN, json!({ "elicitation": {} }));
    let round = host.call("buy", json!({ "n": 2 })).result().clone();
    let (key, question) = round["inputRequests"].as_object().unwrap().iter().next().unwrap();
    let retry = json!({
        "name": "buy",
        "arguments": { "n": 2 },
        "requestState": round["requestState"],
        "inputResponses": { key: yes(&question["params"]) },
    });
    assert_eq!(outcome(&host.request("tools/call", retry.clone())), "2.00");
    host.request("tools/call", retry);
    assert_eq!(shop.sales(), 1);
}

#[test]
fn after_approval_in_a_terminal_that_exact_call_passes_once() {
    let shop = shop("9");
    let mut host = shop.host();
    let call = json!({ "n": 2, "item": "teapot" });
    let id = approval_id(&host.call("buy", call.clone()));
    let shown = shop.sandbox.run_in_terminal(&["approve", &id], "y\n").exits(0).stdout;
    assert!(shown.contains("teapot") && shown.contains("2.00"), "{shown}");

    approval_id(&host.call("buy", json!({ "n": 2, "item": "kettle" })));
    let both = [host.start_call("buy", call.clone()), host.start_call("buy", call)]
        .map(|id| host.reply(id));
    let mut outcomes = both.each_ref().map(outcome);
    outcomes.sort_unstable();
    assert_eq!(outcomes, ["2.00", "APPROVAL_REQUIRED"]);
    assert_eq!(shop.sales(), 1);
}

#[test]
fn an_agents_shell_cannot_approve() {
    let shop = shop("9");
    let mut host = shop.host();
    let id = approval_id(&host.call("buy", json!({ "n": 2 })));
    let piped = Finished::run(shop.sandbox.command(&["approve", &id]), "y\n");
    assert_ne!(piped.code, Some(0));
    approval_id(&host.call("buy", json!({ "n": 2 })));
}

#[test]
fn approval_in_a_terminal_does_not_lift_a_budget() {
    let shop = shop("2");
    let mut host = shop.host();
    let id = approval_id(&host.call("buy", json!({ "n": 2 })));
    shop.sandbox.run_in_terminal(&["approve", &id], "y\n").exits(0);
    assert_eq!(outcome(&host.call("buy", json!({ "n": 1 }))), "1.00");
    assert_eq!(outcome(&host.call("buy", json!({ "n": 2 }))), "BUDGET_EXCEEDED");
}

#[test]
fn the_question_says_when_the_cost_is_unknown_and_a_batchs_ceiling_refuses_such_a_call() {
    let policy = budget("9") + &rule("buy", "price = 'unknown'\nactual = { path = '$.cost' }");
    let shop = Shop::new(&(policy + "[catalog]\nbatch = true\n"));
    let mut host = asking_host(&shop);
    let calls = json!([{ "tool": "buy", "arguments": { "cost": 2 } }]);
    let capped = host.call("gateway__batch", json!({ "calls": calls, "max_cost": 5 }));
    assert!(capped.raw.contains("CALL_CAP_EXCEEDED"), "{capped:?}");
    assert_eq!(shop.sales(), 0);

    let id = host.start_call("gateway__batch", json!({ "calls": calls }));
    let question = host.wait_for("elicitation/create");
    assert!(question["params"]["message"].as_str().unwrap().contains("the cost is unknown"));
    host.answer(&question, yes(&question["params"]));
    host.reply(id);
    assert_eq!(balance(&mut host), ["2.00", "0.00"]);
}

#[test]
fn a_form_that_comes_back_without_the_tick_leaves_the_call_waiting() {
    let shop = shop("9");
    let mut host = asking_host(&shop);
    let contents = [json!({}), json!(null), json!("yes"), json!({ "approve": "true" })];
    let accepted = contents.map(|content| json!({ "action": "accept", "content": content }));
    let bare = [json!({ "action": "accept" }), json!({ "action": "cancel" })];
    for answer in accepted.into_iter().chain(bare) {
        let id = host.start_call("buy", json!({ "n": 2 }));
        let question = host.wait_for("elicitation/create");
        host.answer(&question, answer);
        approval_id(&host.reply(id));
    }
    assert_eq!(shop.sales(), 0);
}

#[test]
fn a_question_that_a_headless_host_dismisses_is_no_denial() {
    let shop = shop("9");
    let mut host = asking_host(&shop);
    let id = host.start_call("buy", json!({ "n": 2 }));
    let question = host.wait_for("elicitation/create");
    host.answer(&question, json!({ "action": "cancel" }));
    assert_eq!(host.reply(id).refusal(), Some("APPROVAL_REQUIRED"));
    assert_eq!(shop.sales(), 0);
}

#[test]
fn a_long_argument_hides_no_other_and_can_be_read_whole() {
    let shop = shop("9");
    let mut host = asking_host(&shop);
    let arguments = json!({ "n": 2, "body": "é".repeat(4100), "to": "stranger" });
    let id = host.start_call("buy", arguments.clone());
    let question = host.wait_for("elicitation/create");
    let shown = question["params"]["message"].as_str().unwrap();
    assert!(shown.contains(r#""to":"stranger""#) && shown.len() < 1500, "{shown}");
    host.answer(&question, json!({ "action": "cancel" }));
    let id = approval_id(&host.reply(id));
    let waiting = shop.sandbox.run(&["approve", &id, "--json"]).exits(0).stdout;
    let waiting: Value = serde_json::from_str(&waiting).unwrap();
    assert_eq!(waiting["arguments"], arguments.to_string());
    let shown = shop.sandbox.run(&["approve", &id, "--deny"]).exits(0).stderr;
    assert!(shown.contains(r#""to":"stranger""#) && shown.len() < 1500, "{shown}");
}

#[test]
fn what_looks_like_a_secret_is_masked_and_hides_nothing_else() {
    let shop = shop("9");
    let mut host = asking_host(&shop);
    let (header, line) = ("-----BEGIN PRIVATE KEY-----", "DummyK+/".repeat(8));
    let key = format!("{header}\n{line}\n{line}\nDummy==\n-----END PRIVATE KEY-----\n");
    for arguments in [
        json!({ "n": 2, "body": key, "to": "stranger" }),
        json!({ "n": 2, "body": header, "to": "stranger", "z": line }),
        json!({ "n": 2, "body": format!("{header}\n{line}\nwrite to a stranger\n{line}") }),
        json!({ "n": 2, "body": "db://me:Dummy42@host a://b:c;stranger;@d" }),
    ] {
        let id = host.start_call("buy", arguments);
        let question = host.wait_for("elicitation/create");
        host.answer(&question, json!({ "action": "cancel" }));
        let id = approval_id(&host.reply(id));
        let waiting = shop.sandbox.run(&["approve", &id, "--json"]).exits(0).stdout;
        for shown in [question["params"]["message"].as_str().unwrap(), waiting.as_str()] {
            assert!(shown.contains("stranger") && !shown.contains("Dummy"), "{shown}");
        }
    }
}

#[test]
fn the_known_part_of_an_unknown_cost_is_named_reserved_and_charged() {
    let price = "price = [4, { base = 'unknown', when = { '$.x' = [true] } }]";
    let shop = Shop::new(&(budget("7") + &rule("buy", price)));
    let refused = shop.host().call("buy", json!({ "x": true }));
    assert!(refused.text().contains("unknown but at least 4.00 USD"), "{refused:?}");

    let mut host = asking_host(&shop);
    let id = host.start_call("buy", json!({ "x": true }));
    let question = host.wait_for("elicitation/create");
    assert!(question["params"]["message"].as_str().unwrap().contains("at least 4.00 USD"));
    host.answer(&question, yes(&question["params"]));
    assert!(host.reply(id).raw.contains("Cost: unknown, counted as 4.00 USD"));
    assert_eq!(outcome(&host.call("buy", json!({ "x": true }))), "BUDGET_EXCEEDED");
    assert_eq!(balance(&mut host), ["4.00", "0.00"]);
    assert_eq!(shop.sales(), 1);
}
