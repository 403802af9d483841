//! Webhooks that fail, hang or are slow.

use serde_json::json;

use super::rig::{KEY, Shop, Webhook};

#[test]
fn a_failing_webhook_gets_four_tries_of_one_alert_and_its_address_is_not_logged() {
    let failures = ["500 Oops", "429 Slow\r\nretry-after: 0.1", "503 Busy", "502 Bad", "500 Oops"];
    let webhook = Webhook::answering(&failures);
    let shop = Shop::new("100", &webhook.table());
    let said = shop.call(&["buy", r#"{"cost": 2}"#, "--log-level", "debug"]).exits(0).stderr;
    let posts = webhook.posts();
    assert_eq!(posts, vec![posts[0].clone(); 4]);
    assert_eq!(said.matches("will be tried again").count(), 3, "{said}");
    assert!(said.contains("was not sent") && said.contains("HTTP 502"), "{said}");
    assert!(!said.contains(KEY) && !said.contains("127.0.0.1"), "{said}");
}

#[test]
fn calls_go_on_while_a_webhook_hangs_and_it_is_tried_again() {
    let (hanging, healthy) = (Webhook::answering(&[""; 4]), Webhook::answering(&[]));
    let shop = Shop::new("100", &(hanging.table() + &healthy.table()));
    let mut host = shop.start();
    assert_eq!(host.call("buy", json!({ "cost": 2 })).refusal(), None);
    hanging.wait_for(1);
    assert_eq!(host.call("buy", json!({})).refusal(), None);
    healthy.wait_for(1);
    assert!(!host.stderr().contains("was not sent"));
    host.wait_for_stderr("will be tried again: it did not answer within 5 s");
    hanging.wait_for(2);
    assert_eq!(healthy.events(), ["overrun"]);
}

#[test]
fn gateway_call_prints_its_result_and_then_waits_for_a_slow_webhook() {
    let webhook = Webhook::answering(&[""; 4]);
    let shop = Shop::new("100", &webhook.table());
    let mut call = shop.sandbox.host(&["call", "gateway.toml", "buy", r#"{"cost": 2}"#, "--json"]);
    assert!(call.receive().raw.contains("gateway/cost"));
    webhook.wait_for(1);
    crate::support::eventually("the alert to be sent", || {
        webhook.answer_at_last();
        call.stderr().contains("sent the overrun alert").then_some(())
    });
    call.wait().exits(0);
}

#[test]
fn gateway_call_sends_its_alert_although_nobody_reads_its_output() {
    let webhook = Webhook::answering(&["500 Oops", "500 Oops"]);
    let shop = Shop::new("100", &webhook.table());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut call = shop.sandbox.command(&["call", "gateway.toml", "buy", r#"{"cost": 2}"#]);
    assert!(call.stdout(writer).output().unwrap().status.success());
    assert_eq!(webhook.posts().len(), 3);
}

#[test]
fn one_signal_ends_the_wait_and_leaves_the_alert_to_the_next_gateway() {
    let webhook = Webhook::answering(&[""]);
    let shop = Shop::new("0", &webhook.table());
    let mut host = shop.start();
    host.call("buy", json!({}));
    webhook.wait_for(1);
    host.signal("TERM");
    host.wait().exits(0);
    shop.call(&["buy"]).exits(1);
    assert_eq!(webhook.events(), ["budget_exhausted"; 2]);
    // A gateway that had stayed to try again would have sent the same id.
    let posts = webhook.posts();
    assert_ne!(posts[0]["alert_id"], posts[1]["alert_id"]);
}
