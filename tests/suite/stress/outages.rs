//! The host stops reading, or the disk fills, in the middle of a load.

use std::process::Command;

use super::MIB;
use super::driver::Driver;
use super::mix::{FAULTY, HEALTHY, Kind, LOW_LIMITS, Request, draw, kind};
use super::rig::Rig;
use crate::support::{Finished, eventually, signal};

const FLOOD: Kind = kind(1, Request::Call("flooding__flood"), &["echo"]);
const FLOOD_LINES: u64 = 2048;

/// A gateway whose host has sent 500 requests and reads nothing, while a server sends 128 MiB.
fn stalled() -> Driver {
    let rig = Rig::new(LOW_LIMITS);
    let data = "x".repeat(64 << 10);
    let line = format!(
        r#"{{"jsonrpc":"2.0","method":"notifications/flood","params":{{"data":"{data}"}}}}"#
    );
    let step = format!("{{ stdout = {{ each = '''{line}\n''', times = {FLOOD_LINES} }} }}");
    rig.add_server("flooding", &format!("[[tools]]\nname = 'flood'\nsteps = [{step}]"), "");
    let mut driver = Driver::start(rig);
    let before = driver.gauges().heap;
    driver.send(&FLOOD);
    draw(&[HEALTHY, FAULTY]).take(500).for_each(|kind| driver.send(kind));
    let (mut last, mut unchanged) = (0, 0);
    eventually("the queue for the host to fill, and stop growing", || {
        let heap = driver.gauges().heap;
        (last, unchanged) = (heap, if heap == last { unchanged + 1 } else { 0 });
        (heap > before + 12 * MIB && unchanged >= 10).then_some(())
    });
    driver
}

#[test]
fn a_host_that_stops_reading_costs_bounded_memory_and_loses_nothing() {
    let mut driver = stalled();
    let heap = driver.gauges().heap;
    assert!(heap < 64 * MIB, "{heap} bytes");
    driver.drain();
    assert_eq!(driver.flood_notifications, FLOOD_LINES);
    driver.finish();
}

#[test]
fn a_host_that_never_reads_again_can_still_stop_the_gateway() {
    let mut driver = stalled();
    signal(driver.pid(), "TERM");
    driver.assert_ends_cleanly();
}

#[test]
fn a_disk_that_fills_under_load_stops_priced_calls_and_the_ledger_catches_up() {
    let mut driver = Driver::start(Rig::new(""));
    let mut kinds = draw(&[HEALTHY]);
    driver.load(kinds.by_ref().take(300));

    // A result that cannot be stored goes inline.
    driver.excused = &["LEDGER_UNAVAILABLE", "result"];
    limit_file_size(&driver, "0");
    driver.load(kinds.by_ref().take(300));
    driver.drain();
    driver.excused = &[];
    const WHILE_FULL: &[Kind] = &[
        kind(3, Request::Call("legacy__priced"), &["LEDGER_UNAVAILABLE"]),
        kind(3, Request::Call("legacy__free"), &["echo"]),
        kind(1, Request::Call("legacy__large"), &["result"]),
    ];
    driver.load(draw(&[WHILE_FULL]).take(100));
    driver.drain();

    limit_file_size(&driver, "unlimited");
    driver.load(kinds.by_ref().take(300));
    driver.drain();

    driver.load_singly(kinds.by_ref().take(50));
    limit_file_size(&driver, "0");
    driver.load_singly(draw(&[WHILE_FULL]).take(20));
    limit_file_size(&driver, "unlimited");
    driver.load_singly(kinds.take(50));
    driver.finish();
}

/// Sets the gateway's soft limit, which holds for root too.
fn limit_file_size(driver: &Driver, bytes: &str) {
    let mut prlimit = Command::new("prlimit");
    prlimit.args([format!("--pid={}", driver.pid()), format!("--fsize={bytes}:")]);
    Finished::run(prlimit, "").exits(0);
}
