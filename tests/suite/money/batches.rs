//! `gateway__batch`: many calls under one ceiling, and what is left of them resumed.

use serde_json::{Value, json};

use super::shop::{Shop, balance, budget, call_raw, call_with_meta, outcome, rule, status};
use crate::support::{Host, MODERN, eventually};

const BATCH: &str = "gateway__batch";

fn policy(limit: &str, keys: &str) -> String {
    format!("[catalog]\nbatch = true\n{}{}", budget(limit), rule("*", keys))
}

fn calls(tool: &str, count: usize) -> Vec<Value> {
    (0..count).map(|n| json!({ "tool": tool, "arguments": { "n": n } })).collect()
}

#[track_caller]
fn batch(host: &mut Host, arguments: Value) -> Value {
    let reply = host.call(BATCH, arguments);
    assert_ne!(reply.result()["isError"], true, "{reply:?}");
    let data = reply.result()["structuredContent"].clone();
    assert_eq!(serde_json::from_str::<Value>(reply.text()).unwrap(), data);
    data
}

fn counts(answer: &Value) -> Value {
    json!([answer["completed"], answer["remaining"], answer["spent"], answer["cost_exceeded"]])
}

/// The `n` of every call that reached the server, in order of size.
fn sold(shop: &Shop) -> Vec<u64> {
    let calls = shop.server.calls();
    let mut sold: Vec<_> =
        calls.iter().map(|call| call["params"]["arguments"]["n"].as_u64().unwrap()).collect();
    sold.sort_unstable();
    sold
}

#[test]
fn batches_are_opt_in_and_marked_destructive() {
    let shop = Shop::new("");
    let mut host = shop.host();
    assert!(!host.tool_names().contains(&BATCH.to_owned()));
    assert!(host.call(BATCH, json!({ "calls": calls("buy", 1) }))["error"].is_object());
    shop.configure("[catalog]\nbatch = true", "");
    let tools = shop.host().tools();
    assert_eq!(
        tools.iter().find(|tool| tool["name"] == BATCH).unwrap()["annotations"]["destructiveHint"],
        true
    );
}

#[test]
fn the_ceiling_holds_whatever_the_concurrency() {
    for concurrency in [1, 64] {
        let shop = Shop::new(&policy("9", "price = 0.10"));
        let arguments =
            json!({ "calls": calls("buy", 20), "max_cost": 0.3, "concurrency": concurrency });
        let answer = batch(&mut shop.host(), arguments);
        assert_eq!(counts(&answer), json!([3, 17, "0.30", true]));
        assert_eq!(answer["projected"], "2.00");
        assert_eq!(answer["results"][2]["result"]["structuredContent"], json!({ "n": 2 }));
        assert_eq!(sold(&shop), [0, 1, 2]);
    }
}

#[test]
fn calls_run_together_and_each_is_reserved_before_it_starts() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.host();
    let id = host.start_call(BATCH, json!({ "calls": calls("queue", 5), "concurrency": 3 }));
    shop.server.wait_for("tools/call", 3);
    assert_eq!(balance(&mut host), ["0.00", "3.00"]);
    shop.open_the_queue();
    assert_eq!(counts(&host.reply(id).result()["structuredContent"]), json!([5, 0, "5.00", false]));
}

#[test]
fn what_a_call_does_not_use_is_free_for_the_next() {
    let shop = Shop::new(&policy("99", "price = 5\nactual = { path = '$.n' }"));
    let answer = batch(
        &mut shop.host(),
        json!({ "calls": calls("buy", 9), "max_cost": 10, "concurrency": 8 }),
    );
    assert_eq!(counts(&answer), json!([4, 5, "6.00", true]));
}

#[test]
fn resume_survives_a_restart_and_repeats_nothing() {
    let shop = Shop::new(&policy("9", "price = 0.10\nrequire_label = true"));
    let mut host = shop.host();
    let arguments = json!({ "calls": calls("buy", 10), "max_cost": 0.35 });
    let first = call_with_meta(&mut host, BATCH, arguments, json!({ "gateway/label": "M-1" }));
    let resume = &first.result()["structuredContent"]["resume"];
    host.kill();

    let mut host = shop.host();
    let second = batch(&mut host, json!({ "resume": resume }));
    assert_eq!(counts(&second), json!([3, 4, "0.30", true]));
    assert_eq!(second["results"][0]["index"], 3);
    let third = batch(&mut host, json!({ "resume": second["resume"], "max_cost": 5 }));
    assert_eq!(counts(&third), json!([4, 0, "0.40", false]));
    assert_eq!(third["earlier"], json!({ "completed": 6, "spent": "0.60", "unfinished": [] }));
    assert_eq!(third.get("resume"), None);
    assert_eq!(
        counts(&batch(&mut host, json!({ "resume": resume }))),
        json!([0, 0, "0.00", false])
    );
    assert_eq!(sold(&shop), Vec::from_iter(0..10));
}

#[test]
fn the_ledger_cannot_read_a_stored_batch_without_its_resume_id() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.host();
    let call = json!({ "tool": "buy", "arguments": { "password": "hunter2" } });
    let first = batch(&mut host, json!({ "calls": [call], "max_cost": 0 }));
    let resume = first["resume"].as_str().unwrap();
    let (id, key) = resume.split_at(32);
    let files = std::fs::read_dir(shop.sandbox.state_dir()).unwrap();
    let bytes = files.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let state = String::from_utf8_lossy(&bytes.flatten().collect::<Vec<_>>()).into_owned();
    assert!(state.contains(id) && !state.contains(key) && !state.contains("hunter2"));

    for wrong in [id.to_owned(), id.repeat(2), "é".repeat(16) + "x"] {
        assert_eq!(outcome(&host.call(BATCH, json!({ "resume": wrong }))), "RESULT_NOT_FOUND");
    }
    let second = batch(&mut host, json!({ "calls": [], "resume": resume, "max_cost": 1 }));
    assert_eq!(second["results"][0]["result"]["structuredContent"], call["arguments"]);
}

#[test]
fn two_processes_that_resume_one_batch_make_each_call_once() {
    let shop = Shop::new(&policy("99", "price = 1"));
    let mut hosts = [shop.host(), shop.host()];
    let resume =
        batch(&mut hosts[0], json!({ "calls": calls("buy", 40), "max_cost": 0 }))["resume"].clone();
    let ids = hosts
        .each_mut()
        .map(|host| host.start_call(BATCH, json!({ "resume": resume, "max_cost": 99 })));
    let completed = |at: usize| {
        hosts[at].reply(ids[at]).result()["structuredContent"]["completed"].as_u64().unwrap()
    };
    assert_eq!([0, 1].map(completed).iter().sum::<u64>(), 40);
    assert_eq!(sold(&shop), Vec::from_iter(0..40));
}

#[test]
fn a_call_in_flight_when_a_run_is_killed_is_not_made_again() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.host();
    let resume =
        batch(&mut host, json!({ "calls": calls("queue", 3), "max_cost": 0 }))["resume"].clone();
    host.start_call(BATCH, json!({ "resume": resume, "max_cost": 9, "concurrency": 1 }));
    shop.server.wait_for("tools/call", 1);
    host.kill();
    shop.open_the_queue();
    let answer = batch(&mut shop.host(), json!({ "resume": resume, "max_cost": 9 }));
    assert_eq!(answer["earlier"]["unfinished"], json!([0]));
    assert_eq!(sold(&shop), [0, 1, 2]);
}

#[test]
fn a_budget_stops_a_batch_and_the_refused_calls_are_kept() {
    let shop = Shop::new(&policy("2", "price = 1"));
    let first = batch(&mut shop.host(), json!({ "calls": calls("buy", 5), "max_cost": 9 }));
    assert_eq!(counts(&first), json!([2, 3, "2.00", true]), "{first}");
    assert!(first["abort_reason"].as_str().unwrap().starts_with("BUDGET_EXCEEDED"));
    let resume = json!({ "resume": first["resume"] });
    assert_eq!(counts(&batch(&mut shop.host(), resume.clone())), json!([0, 3, "0.00", true]));
    shop.configure(&policy("5", "price = 1"), "");
    assert_eq!(counts(&batch(&mut shop.host(), resume)), json!([3, 0, "3.00", false]));
    assert_eq!(sold(&shop), Vec::from_iter(0..5));
}

#[test]
fn a_price_that_rises_in_mid_run_cannot_pass_the_ceiling() {
    let shop = Shop::new(&policy("99", "price = 1"));
    let mut host = shop.host();
    let id = host
        .start_call(BATCH, json!({ "calls": calls("queue", 2), "max_cost": 2, "concurrency": 1 }));
    shop.server.wait_for("tools/call", 1);
    shop.configure(&policy("98", "price = 5"), "");
    eventually("the reload", || {
        (status(&mut host)["budgets"][0]["limit"] == "98.00").then_some(())
    });
    shop.open_the_queue();
    assert_eq!(counts(&host.reply(id).result()["structuredContent"]), json!([1, 1, "1.00", false]));
}

#[test]
fn a_limit_that_is_lowered_in_mid_run_stops_the_next_call() {
    let shop = Shop::new(&policy("99", "price = 1"));
    let mut host = shop.host();
    let id = host.start_call(BATCH, json!({ "calls": calls("queue", 5), "concurrency": 1 }));
    shop.server.wait_for("tools/call", 1);
    // No request follows the edit, since that would put it into force.
    shop.configure(&policy("1", "price = 1"), "");
    shop.open_the_queue();
    assert_eq!(counts(&host.reply(id).result()["structuredContent"]), json!([1, 4, "1.00", true]));
}

#[test]
fn cancelling_a_batch_starts_no_more_calls() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.host();
    let id = host.start_call(BATCH, json!({ "calls": calls("hang", 9), "concurrency": 2 }));
    shop.server.wait_for("tools/call", 2);
    host.cancel(id);
    eventually("the charges", || (balance(&mut host) == ["2.00", "0.00"]).then_some(()));
    host.close();
    assert_eq!(sold(&shop), [0, 1]);
}

#[test]
fn what_a_cancelled_batch_paid_for_is_stored() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.host();
    let calls = [calls("buy", 1), calls("hang", 1)].concat();
    let id = host.start_call(BATCH, json!({ "calls": calls, "concurrency": 1 }));
    shop.server.wait_for("tools/call", 2);
    host.cancel(id);
    let row = eventually("the batch's row", || {
        shop.sandbox.log().into_iter().find(|row| row["tool"] == BATCH)
    });
    let query = json!({ "id": row["result_id"], "query": "$[0].result.structuredContent" });
    assert_eq!(host.call("gateway__read_result", query).text(), r#"{"n":0}"#);
}

#[test]
fn a_repeat_that_a_loop_guard_refuses_does_not_hold_up_the_rest() {
    let guard = "[[budgets]]\nname = 'loop'\nwindow = 'total'\nlimit = 1\nunit = 'calls'\nper = 'arguments'";
    let shop = Shop::new(&(policy("9", "price = 1") + guard));
    let calls = [calls("buy", 1), calls("buy", 3)].concat();
    let answer = batch(&mut shop.host(), json!({ "calls": calls, "concurrency": 1 }));
    assert_eq!(counts(&answer), json!([4, 0, "3.00", false]));
    assert_eq!(answer["results"][1]["result"]["_meta"]["gateway/refusal"]["budget"], "loop");
}

#[test]
fn a_dismissed_question_stops_a_batch_and_keeps_its_calls() {
    let shop = Shop::new(&policy("9", "price = 1\napprove = true"));
    let mut host = shop.host_with(&[], json!({ "elicitation": {} }));
    let id = host.start_call(BATCH, json!({ "calls": calls("buy", 3), "concurrency": 1 }));
    let question = host.wait_for("elicitation/create");
    host.answer(&question, json!({ "action": "cancel" }));
    assert_eq!(counts(&host.reply(id).result()["structuredContent"]), json!([0, 3, "0.00", false]));
}

#[test]
fn a_dry_run_prices_the_batch_and_sends_nothing() {
    let shop = Shop::new(&policy("5", "price = { per_unit = 1, units = '$.n' }"));
    let mut host = shop.host();
    for (count, max_cost, projected, exceeded) in
        [(3, 3, "3.00", false), (3, 2, "3.00", true), (4, 9, "6.00", true)]
    {
        let answer = batch(
            &mut host,
            json!({ "calls": calls("buy", count), "max_cost": max_cost, "dry_run": true }),
        );
        assert_eq!(counts(&answer), json!([0, count, "0.00", exceeded]));
        assert_eq!([&answer["projected"], &answer["results"][2]["price"]], [projected, "2.00"]);
    }
    assert_eq!(shop.sales(), 0);
}

#[test]
fn a_malformed_batch_is_refused_before_any_spend() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.host();
    let good = json!({ "tool": "buy" });
    for arguments in [
        json!({}),
        json!({ "calls": [] }),
        json!({ "calls": [good], "resume": "x" }),
        json!({ "calls": [good], "maxCost": 0 }),
        json!({ "calls": [good], "max_cost": -1 }),
        json!({ "calls": [good], "concurrency": 0 }),
        json!({ "calls": [good], "dry_run": "true" }),
        json!({ "calls": [good, 7] }),
        json!({ "calls": [good, { "tool": "buy", "args": {} }] }),
        json!({ "calls": [good, { "tool": "buy", "arguments": [] }] }),
        json!({ "calls": [good, { "tool": "nothing" }] }),
        json!({ "calls": [good, { "tool": BATCH, "arguments": { "calls": [good] } }] }),
        json!({ "calls": [good, { "tool": "order", "arguments": { "item": 7 } }] }),
    ] {
        assert_eq!(
            outcome(&host.call(BATCH, arguments.clone())),
            "INVALID_TOOL_ARG",
            "{arguments}"
        );
    }
    assert_eq!(
        outcome(&host.call(BATCH, json!({ "calls": calls("buy", 1001) }))),
        "LIMIT_EXCEEDED"
    );
    assert_eq!(outcome(&host.call(BATCH, json!({ "resume": "x" }))), "RESULT_NOT_FOUND");
    assert_eq!(shop.sales(), 0);
}

#[test]
fn a_call_that_fails_or_meets_a_gate_costs_only_its_own_result() {
    let gates = rule("browse", "deny = true") + &rule("buy_text", "max_cost = 0.5");
    let shop = Shop::new(&(policy("9", "price = 1") + &gates));
    let calls = ["fail", "reject", "browse", "buy_text", "buy"].map(|tool| json!({ "tool": tool }));
    let answer = batch(&mut shop.host(), json!({ "calls": calls }));
    assert_eq!(counts(&answer), json!([5, 0, "3.00", false]));
    let results = &answer["results"];
    assert_eq!(results[0]["result"]["isError"], true);
    assert_eq!(results[1]["error"]["code"], -32000);
    assert_eq!(results[2]["result"]["_meta"]["gateway/refusal"]["code"], "TOOL_DENIED");
    assert_eq!(results[3]["result"]["_meta"]["gateway/refusal"]["max_cost"], "0.50");
}

#[test]
fn a_batch_waits_for_approval_and_resumes_after_it() {
    let shop = Shop::new(&policy("9", "price = 1\napprove = true"));
    let mut host = shop.host();
    let first = batch(&mut host, json!({ "calls": calls("buy", 1) }));
    let (_, rest) = first["abort_reason"].as_str().unwrap().split_once("gateway approve ").unwrap();
    shop.sandbox.run_in_terminal(&["approve", rest.split('`').next().unwrap()], "y\n").exits(0);
    assert_eq!(
        counts(&batch(&mut host, json!({ "resume": first["resume"] }))),
        json!([1, 0, "1.00", false])
    );
}

#[test]
fn large_results_are_stored_and_the_counts_stay_in_the_answer() {
    let shop = Shop::new(&policy("99", "price = 1"));
    let mut host = shop.host();
    let call = |n| json!({ "tool": "buy", "arguments": { "n": n, "pad": "x".repeat(2000) } });
    let answer =
        batch(&mut host, json!({ "calls": Vec::from_iter((0..30).map(call)), "max_cost": 25 }));
    assert_eq!(counts(&answer), json!([25, 5, "25.00", true]));
    assert!(answer["resume"].is_string() && answer.to_string().len() < 16_384);
    let query =
        json!({ "id": answer["stored"]["id"], "query": "$[24].result.structuredContent.n" });
    assert_eq!(
        host.call("gateway__read_result", query).text().trim_matches(['[', ']', '\n', ' ']),
        "24"
    );
}

#[test]
fn arguments_and_results_keep_their_bytes_through_a_stored_batch() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.host();
    let arguments = r#"{"id":123456789012345678901234567890,"p":1.10,"s":"\ud83d"}"#;
    let first = call_raw(
        &mut host,
        BATCH,
        &format!(r#"{{"calls":[{{"tool":"buy","arguments":{arguments}}}],"max_cost":0}}"#),
    );
    let second = host.call(
        BATCH,
        json!({ "resume": first.result()["structuredContent"]["resume"], "max_cost": 1 }),
    );
    assert!(second.raw_at(&["result", "structuredContent"]).contains(arguments), "{second:?}");
}

#[test]
fn a_batch_reports_progress_to_a_modern_host() {
    let shop = Shop::new(&policy("9", "price = 1"));
    let mut host = shop.sandbox.host(&["run", "gateway.toml"]);
    host.open(MODERN, json!({}));
    let reply = call_with_meta(
        &mut host,
        BATCH,
        json!({ "calls": calls("buy", 2) }),
        json!({ "progressToken": "p" }),
    );
    assert_eq!(reply.result()["structuredContent"]["completed"], 2);
    for progress in [1, 2] {
        let expected = json!({ "progress": progress, "total": 2, "progressToken": "p" });
        assert_eq!(host.wait_for("notifications/progress")["params"], expected);
    }
}
