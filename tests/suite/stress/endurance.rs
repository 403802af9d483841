//! Every kind of call and fault at once, for as long as `STRESS_CALLS` says.

use std::time::Instant;

use super::driver::Driver;
use super::gauges::Gauges;
use super::growth::steady_growth;
use super::mix::{CANCELLED_AND_PAID, FAULTY, HEALTHY, Kind, LOW_LIMITS, Request, draw};
use super::rig::Rig;
use super::{MIB, setting};

const SAMPLES: usize = 40;
/// How much the heap may seem to grow over a run of any length, so a longer run is a stricter one.
const NOISE: u64 = MIB / 2;
/// The ledger's page cache grows until it is full, which takes about so many requests.
const FILLS_CACHES: usize = 40_000;
const CACHES: u64 = 2 * MIB;

#[test]
fn mixed_calls_and_faults_leave_memory_descriptors_and_the_wal_flat() {
    let step = (setting("STRESS_CALLS", 4000) as usize).div_ceil(SAMPLES);
    let mut driver = Driver::start(Rig::new(LOW_LIMITS));
    let (mut kinds, began) = (draw(&[HEALTHY, FAULTY]), Instant::now());
    let mut healthy = draw(&[HEALTHY]);
    println!("\n requests  seconds  memory MiB  heap MiB  descriptors  WAL MiB");
    let mut samples = Vec::new();
    for sample in 1..=SAMPLES {
        driver.load(kinds.by_ref().take(step - step / 10));
        driver.load_singly(healthy.by_ref().take(step / 10));
        let now = driver.gauges();
        let [memory, heap, wal] = [now.memory, now.heap, now.wal].map(|it| mebibytes(it as f64));
        let (sent, seconds, descriptors) =
            (sample * step, began.elapsed().as_secs(), now.descriptors);
        println!("{sent:9} {seconds:8} {memory:11.1} {heap:9.2} {descriptors:12} {wal:8.1}");
        samples.push(now);
    }
    driver.drain();
    println!("calls that met a fault: {:?}", driver.faults);
    assert_eq!(driver.faults.len(), 4, "a fault never happened");
    let (peak, books) = (mebibytes(driver.gauges().peak_memory as f64), driver.finish());
    println!("peak memory {peak:.1} MiB; in the ledger: {books:?}");

    let (warm_up, measured) = samples.split_at(SAMPLES / 4);
    let growth =
        |gauge: fn(&Gauges) -> u64| steady_growth(&Vec::from_iter(measured.iter().map(gauge)));
    let heap = growth(|gauges| gauges.heap);
    let allowed = if warm_up.len() * step < FILLS_CACHES { NOISE + CACHES } else { NOISE };
    let each = heap / ((measured.len() - 1) * step) as f64;
    println!("the heap grew by {:.2} MiB, or {each:.2} bytes a request", mebibytes(heap));
    assert!(heap <= allowed as f64, "memory grows");
    assert!(growth(|gauges| gauges.descriptors) <= 16.0, "descriptors leak");
    assert!(samples.iter().all(|gauges| gauges.wal <= 16 * MIB), "the WAL grows");
}

/// In the mix, what a rare kind of request leaves behind shows only after very many of the others.
#[test]
fn no_kind_of_request_leaves_memory_behind_while_a_server_is_not_reading() {
    const ROUNDS: usize = 12;
    let rig = Rig::new(LOW_LIMITS);
    let stops = "tools = [{ name = 'stop', after = [{ stop = 'reading' }] }]";
    rig.add_server("stuck", stops, "");
    let mut driver = Driver::start(rig);
    driver.request("tools/call", serde_json::json!({ "name": "mcp__stuck__stop" }));
    // The first write to the ledger takes most of a MiB, which would count against the first kind.
    driver.wait_for_the_ledger();
    // By default only the kinds that add nothing to the ledger, whose cache would have to fill first.
    let is_long = setting("STRESS_CALLS", 0) as usize >= FILLS_CACHES;
    let is_call = |kind: &Kind| matches!(kind.request, Request::Call(_) | Request::Padded(..));
    if is_long {
        driver.load(draw(&[HEALTHY]).take(FILLS_CACHES));
    }
    // Late replies are stored after the host has stopped waiting, so a burst of them is a backlog.
    let kinds = HEALTHY.iter().chain(FAULTY).filter(|kind| kind.request != CANCELLED_AND_PAID);
    for kind in kinds.filter(|kind| is_long || !is_call(kind)) {
        let heap_after_round = |_| {
            driver.load(std::iter::repeat_n(kind, 250));
            driver.drain();
            driver.gauges().heap
        };
        let samples = Vec::from_iter((0..ROUNDS).map(heap_after_round));
        let growth = steady_growth(&samples[ROUNDS / 4..]);
        println!("{:6.2} MiB for {:?}", mebibytes(growth), kind.request);
        assert!(growth <= NOISE as f64, "{kind:?} leaves memory behind: {samples:?}");
    }
    driver.finish();
}

fn mebibytes(bytes: f64) -> f64 {
    bytes / MIB as f64
}
