//! A ledger that cannot be trusted or written refuses budgeted calls, and only those.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Shop, UNSYNCED, buy};
use crate::support::{Host, eventually};

impl Shop {
    fn database(&self) -> PathBuf {
        self.sandbox.state_dir().join("ledger.db")
    }

    /// A shop whose ledger holds one charge.
    fn used() -> Self {
        let shop = Self::with_limit("1000");
        shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
        shop
    }

    #[track_caller]
    fn assert_fails_closed(&self, host: &mut Host, logged: &str) {
        let sent = self.mock.calls().len();
        let refusal = buy(host);
        assert_eq!(refusal.refusal(), Some("LEDGER_UNAVAILABLE"), "{logged}: {refusal:?}");
        assert!(!refusal.raw.contains("ledger.db"), "{refusal:?}");
        assert_eq!(host.call("browse", json!({})).refusal(), None);
        assert_eq!(self.mock.calls().len(), sent + 1);
        host.wait_for_stderr(logged);
    }
}

fn cut(path: &Path, size: u64) {
    File::options().write(true).open(path).unwrap().set_len(size).unwrap();
}

type Damage = (fn(&Path), &'static str);

const DAMAGES: [Damage; 5] = [
    (|path| cut(path, 0), "is empty"),
    (|path| cut(path, 100), "damaged"),
    (|path| cut(path, fs::metadata(path).unwrap().len() / 2), "damaged"),
    (|path| fs::write(path, "not a database ".repeat(500)).unwrap(), "damaged"),
    (|path| fs::remove_file(path).unwrap(), "existed, and is missing"),
];

#[test]
fn a_truncated_or_deleted_ledger_is_refused_and_never_recreated() {
    for (damage, logged) in DAMAGES {
        let shop = Shop::used();
        damage(&shop.database());
        let damaged = fs::read(shop.database()).ok();
        let mut host = shop.start();
        shop.assert_fails_closed(&mut host, logged);
        host.close();
        for command in [&["status"][..], &["ledger", "verify"]] {
            assert!(shop.sandbox.run(command).exits(1).stderr.contains("restore the ledger"));
        }
        assert!(fs::read(shop.database()).ok() == damaged, "{logged}");
    }
}

#[cfg(unix)]
#[test]
fn damage_is_noticed_by_a_running_gateway_and_by_the_next() {
    for ((damage, logged), ledger) in DAMAGES.into_iter().flat_map(|it| [(it, ""), (it, UNSYNCED)])
    {
        let shop = Shop::with("1", ledger);
        let mut host = shop.start();
        assert_eq!(buy(&mut host).refusal(), None);
        damage(&shop.database());
        shop.assert_fails_closed(&mut host, logged);
        shop.assert_fails_closed(&mut host, logged);
        host.kill();
        shop.assert_fails_closed(&mut shop.start(), "damaged");
    }
}

#[cfg(unix)]
#[test]
fn a_running_gateway_does_not_count_from_zero_in_a_new_state_folder() {
    let shop = Shop::with_limit("1");
    let mut host = shop.start();
    assert_eq!(buy(&mut host).refusal(), None);
    fs::rename(shop.sandbox.state_dir(), shop.sandbox.path("moved")).unwrap();
    shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    shop.assert_fails_closed(&mut host, "replaced while in use");
    shop.assert_fails_closed(&mut host, "replaced while this gateway ran");
}

/// The gateway honours the permission itself, so this holds for root too.
#[test]
fn a_read_only_ledger_can_be_read_and_takes_calls_again_once_writable() {
    let shop = Shop::used();
    let writable = fs::metadata(shop.database()).unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    fs::set_permissions(shop.database(), read_only).unwrap();
    let mut host = shop.start();
    shop.assert_fails_closed(&mut host, "is read-only");
    assert_eq!(shop.budget()["spent"], "0.10");

    // SQLite gave its other files the database's permissions.
    for file in ["ledger.db", "ledger.db-wal", "ledger.db-shm"] {
        let _ = fs::set_permissions(shop.sandbox.state_dir().join(file), writable.clone());
    }
    assert_eq!(buy(&mut host).refusal(), None);
}

#[test]
fn a_locked_ledger_refuses_and_then_catches_up() {
    let shop = Shop::used();
    let mut host = shop.start();
    let other = rusqlite::Connection::open(shop.database()).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    shop.assert_fails_closed(&mut host, "is locked by another program");

    other.execute_batch("COMMIT").unwrap();
    assert_eq!(buy(&mut host).refusal(), None);
    eventually("the refusal and the free call in the log", || {
        (shop.sandbox.log().len() == 4).then_some(())
    });
    assert_eq!(shop.budget()["spent"], "0.20");
}

#[test]
fn a_lone_call_that_waits_for_the_lock_holds_up_no_other() {
    let shop = Shop::with("1", UNSYNCED);
    let mut host = shop.start();
    assert_eq!(buy(&mut host).refusal(), None);
    eventually("the first charge", || (shop.budget()["spent"] == "0.10").then_some(()));
    let other = rusqlite::Connection::open(shop.database()).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let waiting = host.start_call("buy", json!({}));
    assert_eq!(host.call("browse", json!({})).refusal(), None);
    assert_eq!(shop.mock.calls().len(), 2);

    other.execute_batch("COMMIT").unwrap();
    assert_eq!(host.reply(waiting).refusal(), None);
}

#[test]
fn lone_calls_of_several_gateways_stop_exactly_at_the_limit() {
    let shop = Shop::with("20", UNSYNCED);
    let hosts: Vec<_> = (0..4).map(|_| shop.start()).collect();
    std::thread::scope(|scope| {
        for mut host in hosts {
            scope.spawn(move || {
                let refusal = (0..=200).find_map(|_| buy(&mut host).refusal().map(str::to_owned));
                assert_eq!(refusal.as_deref(), Some("BUDGET_EXCEEDED"));
                host.close();
            });
        }
    });
    assert_eq!(shop.mock.calls().len(), 200);
    assert_eq!(shop.budget()["spent"], "20.00");
    shop.sandbox.run(&["ledger", "verify"]).exits(0);
}

/// A limit on file size makes writes fail as a full disk does, for root too.
#[cfg(unix)]
#[test]
fn a_full_disk_refuses_and_loses_no_charge() {
    let shop = Shop::used();
    // Alone, the gateway would make room by emptying the WAL as it reconnects.
    let other = rusqlite::Connection::open(shop.database()).unwrap();
    other.execute_batch("UPDATE ledger SET id = id").unwrap();
    let mut command = shop.sandbox.program("sh");
    let script = "trap '' XFSZ; ulimit -f 400; exec \"$0\" run gateway.toml";
    command.args(["-c", script, crate::support::GATEWAY]);
    let mut host = Host::spawn(command);
    host.initialize();
    let passed = (0..200).take_while(|_| buy(&mut host).refusal().is_none()).count();
    assert!((1..200).contains(&passed), "{passed}");
    shop.assert_fails_closed(&mut host, "ledger.db: ");
    host.kill();

    let spent = 1 + passed;
    assert_eq!(shop.budget()["spent"], format!("{}.{}0", spent / 10, spent % 10));
    shop.sandbox.run(&["ledger", "verify"]).exits(0);
}

#[cfg(unix)]
#[test]
fn the_ledger_is_private_even_in_an_open_folder() {
    use std::os::unix::fs::PermissionsExt;

    let shop = Shop::with_limit("1");
    fs::create_dir_all(shop.sandbox.state_dir()).unwrap();
    let mut host = shop.start();
    buy(&mut host);
    for file in ["ledger.db", "ledger.db-wal", "ledger.db-shm", "ledger.id", "ledger.locks"] {
        let mode = fs::metadata(shop.sandbox.state_dir().join(file)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{file}");
    }
}
