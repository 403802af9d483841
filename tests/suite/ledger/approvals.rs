//! `gateway approve`, for a host that cannot ask its person.

use serde_json::json;

use super::Shop;

fn waiting_id(shop: &Shop) -> String {
    shop.sandbox.run(&["approve", "--json"]).exits(0).json()[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_person_sees_the_call_and_lets_it_through_once() {
    let shop = Shop::with("1", "approve = true");
    let mut host = shop.start();
    let mut buy = || host.call("buy", json!({"item": "lamp\u{202e}"})).refusal().map(str::to_owned);
    assert_eq!(buy().unwrap(), "APPROVAL_REQUIRED");
    let id = waiting_id(&shop);
    assert!(shop.sandbox.run(&["approve"]).stdout.contains(&id));
    assert!(shop.sandbox.run(&["approve", &id]).exits(1).stderr.contains("no terminal"));
    shop.sandbox.run_in_terminal(&["approve", &id], "\n").exits(1);
    assert_eq!(buy().unwrap(), "APPROVAL_REQUIRED");

    let shown = shop.sandbox.run_in_terminal(&["approve", &id], "y\n").exits(0).stdout;
    assert!(["shop/buy", "0.10 USD", "lamp"].iter().all(|part| shown.contains(part)), "{shown}");
    assert!(!shown.contains('\u{202e}'));
    assert_eq!(buy(), None);
    assert_eq!(buy().unwrap(), "APPROVAL_REQUIRED");
    assert_eq!(shop.mock.calls().len(), 1);
}

#[test]
fn a_denied_call_stays_refused() {
    let shop = Shop::with("1", "approve = true");
    let mut host = shop.start();
    super::buy(&mut host);
    let id = waiting_id(&shop);
    shop.sandbox.run(&["approve", &id, "--deny"]).exits(0);
    assert_eq!(super::buy(&mut host).refusal(), Some("APPROVAL_DENIED"));
    assert!(shop.sandbox.run(&["approve", &id]).exits(1).stderr.contains("no call with the id"));
}
