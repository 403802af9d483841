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
        let log = host.stderr();
        assert!(!log.contains("the ledger is unavailable: the ledger"), "{log}");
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

#[cfg_attr(windows, ignore = "Windows lets nobody delete or move a ledger that is open")]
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

#[cfg_attr(windows, ignore = "Windows lets nobody delete or move a ledger that is open")]
#[test]
fn a_running_gateway_does_not_count_from_zero_in_a_new_state_folder() {
    let shop = Shop::with_limit("1");
    let mut host = shop.start();
    assert_eq!(buy(&mut host).refusal(), None);
    shop.wait_for_charges();
    fs::rename(shop.sandbox.state_dir(), shop.sandbox.path("moved")).unwrap();
    shop.sandbox.run(&["call", "gateway.toml", "buy"]).exits(0);
    shop.assert_fails_closed(&mut host, "replaced while in use");
    shop.assert_fails_closed(&mut host, "replaced while this gateway ran");
}

#[cfg_attr(windows, ignore = "Windows lets nobody delete or move a ledger that is open")]
#[test]
fn a_gateway_whose_state_folder_is_gone_makes_no_ledger_and_takes_the_old_one_back() {
    let shop = Shop::with_limit("1");
    let mut host = shop.start();
    assert_eq!(buy(&mut host).refusal(), None);
    shop.wait_for_charges();
    // The catalog is saved a moment after the start, which would make the folder again.
    eventually("the saved catalog", || {
        shop.sandbox.state_dir().join("catalogs").read_dir().ok()?.next()?.ok()
    });
    fs::rename(shop.sandbox.state_dir(), shop.sandbox.path("moved")).unwrap();
    for _ in 0..3 {
        shop.assert_fails_closed(&mut host, "existed, and is missing");
    }
    assert!(!shop.sandbox.state_dir().exists());

    fs::rename(shop.sandbox.path("moved"), shop.sandbox.state_dir()).unwrap();
    assert_eq!(buy(&mut host).refusal(), None);
    shop.wait_for_charges();
    assert_eq!(shop.budget()["spent"], "0.20");
}

#[cfg_attr(not(target_os = "linux"), ignore = "only Linux says that a lock's holder is stopped")]
#[test]
fn the_log_names_a_stopped_gateway_that_holds_the_lock() {
    let shop = Shop::used();
    let probe = rusqlite::Connection::open(shop.database()).unwrap();
    // This keeps the next reservation in its transaction for ever.
    let endless = "CREATE TRIGGER endless AFTER INSERT ON holds BEGIN SELECT count(*) FROM \
        (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END";
    probe.execute_batch(endless).unwrap();
    let mut holder = shop.start();
    holder.start_call("buy", json!({}));
    probe.busy_timeout(std::time::Duration::from_secs(1)).unwrap();
    eventually("the lock to be held", || probe.execute_batch("BEGIN IMMEDIATE; COMMIT").err());
    holder.signal("STOP");
    let named = format!("process {} (gateway), which is stopped", holder.pid());
    shop.assert_fails_closed(&mut shop.start(), &named);
    holder.kill();
}

/// The disk is a file system in memory that only the gateway sees.
#[cfg_attr(not(target_os = "linux"), ignore = "the small disk needs a mount namespace")]
#[test]
fn stored_results_leave_room_for_the_ledger() {
    let shop = Shop::with_limit("1000");
    let export = "[[tools]]\nname = 'export'\ntext = { each = 'line {n} ', times = 50000 }\n";
    shop.sandbox.mock("shop", &format!("{}{export}", super::TOOLS));
    fs::create_dir_all(shop.sandbox.state_dir()).unwrap();
    let on_small_disk = |program: &str| {
        let script =
            format!("mount -t tmpfs -o size=36m none \"$GATEWAY_STATE_DIR\" && exec {program}");
        let mut command = shop.sandbox.program("unshare");
        command.args(["-rm", "sh", "-c", &script, crate::support::GATEWAY]);
        command
    };
    if !on_small_disk("true").output().is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this system gives a user no mount namespace");
    }
    let mut host = Host::spawn(on_small_disk("\"$0\" run gateway.toml"));
    host.initialize();
    let disk =
        PathBuf::from(format!("/proc/{}/root{}", host.pid(), shop.sandbox.state_dir().display()));
    let free = || fs4::available_space(&disk).unwrap();
    let stored = || fs::read_dir(disk.join("results")).unwrap().count();
    for _ in 0..12 {
        let reply = host.call("export", json!({}));
        assert!(reply.refusal().is_none() && reply.raw.len() < 100_000, "it was not stored");
        assert!(free() >= 32 << 20);
    }
    let kept = stored();
    assert!((1..12).contains(&kept), "{kept}");

    // When something else has taken the room, a result goes inline and the others stay.
    fs::write(disk.join("other"), vec![1; 30 << 20]).unwrap();
    assert!(host.call("export", json!({})).raw.len() > 400_000);
    assert_eq!(stored(), kept);
    assert_eq!(buy(&mut host).refusal(), None);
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
    shop.wait_for_charges();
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
#[cfg_attr(windows, ignore = "Windows has no limit on file size")]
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

// Windows has no permission bits.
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
