//! Entries that the ledger has not taken when a gateway stops.

use serde_json::json;

use super::Shop;

#[test]
fn entries_that_a_locked_ledger_never_took_are_counted_once_by_the_next_gateway() {
    lose_and_count(3, "up to 3 entries ");
}

#[test]
fn one_lost_entry_is_named_in_the_singular() {
    lose_and_count(1, "up to 1 entry ");
}

fn lose_and_count(calls: usize, counted: &str) {
    let shop = Shop::with_limit("1");
    let buy = || shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    buy();
    let other = rusqlite::Connection::open(shop.sandbox.state_dir().join("ledger.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let mut host = shop.start();
    for _ in 0..calls {
        assert_eq!(host.call("browse", json!({})).refusal(), None);
    }
    let log = host.close().stderr;
    assert!(log.contains(&format!("lost {counted}")), "{log}");

    other.execute_batch("COMMIT").unwrap();
    for _ in 0..2 {
        buy();
        let mut gaps = shop.sandbox.log();
        gaps.retain(|row| row["outcome"] == "audit_gap");
        assert_eq!(gaps.len(), 1, "{gaps:?}");
        assert!(gaps[0]["note"].as_str().unwrap().starts_with(counted), "{gaps:?}");
    }
}
