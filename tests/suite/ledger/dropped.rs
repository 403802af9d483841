//! Entries that the ledger has not taken when a gateway stops.

use serde_json::json;

use super::Shop;

#[test]
fn entries_that_a_locked_ledger_never_took_are_counted_once_by_the_next_gateway() {
    let shop = Shop::with_limit("1");
    let buy = || shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    buy();
    let other = rusqlite::Connection::open(shop.sandbox.state_dir().join("ledger.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let mut host = shop.start();
    for _ in 0..3 {
        assert_eq!(host.call("browse", json!({})).refusal(), None);
    }
    let log = host.close().stderr;
    assert!(log.contains("lost up to 3 entries"), "{log}");

    other.execute_batch("COMMIT").unwrap();
    for _ in 0..2 {
        buy();
        let mut gaps = shop.sandbox.log();
        gaps.retain(|row| row["outcome"] == "audit_gap");
        assert_eq!(gaps.len(), 1, "{gaps:?}");
        assert!(gaps[0]["note"].as_str().unwrap().starts_with("up to 3 entries"), "{gaps:?}");
    }
}

#[test]
fn one_lost_entry_is_named_in_the_singular() {
    let shop = Shop::with_limit("1");
    let buy = || shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    buy();
    let other = rusqlite::Connection::open(shop.sandbox.state_dir().join("ledger.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let mut host = shop.start();
    assert_eq!(host.call("browse", json!({})).refusal(), None);
    let log = host.close().stderr;
    assert!(log.contains("lost up to 1 entry "), "{log}");

    other.execute_batch("COMMIT").unwrap();
    buy();
    let rows = shop.sandbox.log();
    let gap = rows.iter().find(|row| row["outcome"] == "audit_gap").unwrap();
    assert!(gap["note"].as_str().unwrap().starts_with("up to 1 entry "), "{gap}");
}
