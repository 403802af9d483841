//! Every kind of call and fault at once, for as long as `STRESS_CALLS` says.

use std::time::Instant;

use super::driver::Driver;
use super::gauges::Gauges;
use super::mix::{FAULTY, HEALTHY, LOW_LIMITS, draw};
use super::rig::Rig;
use super::{MIB, setting};

const SAMPLES: usize = 20;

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
        let [memory, heap, wal] = [now.memory, now.heap, now.wal].map(mebibytes);
        let (sent, seconds, descriptors) =
            (sample * step, began.elapsed().as_secs(), now.descriptors);
        println!("{sent:9} {seconds:8} {memory:11.1} {heap:9.1} {descriptors:12} {wal:8.1}");
        samples.push(now);
    }
    driver.drain();
    println!("calls that met a fault: {:?}", driver.faults);
    assert_eq!(driver.faults.len(), 4, "a fault never happened");
    let (peak, books) = (mebibytes(driver.gauges().peak_memory), driver.finish());
    println!("peak memory {peak:.1} MiB; in the ledger: {books:?}");

    // The first quarter warms up. Medians, since a sample may fall into a flood or a restart.
    let growth = |gauge: fn(&Gauges) -> u64| {
        let median = |quarter: usize| {
            let quarter = samples.chunks(SAMPLES / 4).nth(quarter).unwrap();
            let mut values: Vec<_> = quarter.iter().map(gauge).collect();
            values.sort_unstable();
            values[values.len() / 2]
        };
        median(3).saturating_sub(median(1))
    };
    assert!(growth(|gauges| gauges.heap) <= 4 * MIB, "memory grows");
    assert!(growth(|gauges| gauges.descriptors) <= 16, "descriptors leak");
    assert!(samples.iter().all(|gauges| gauges.wal <= 16 * MIB), "the WAL grows");
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / MIB as f64
}
