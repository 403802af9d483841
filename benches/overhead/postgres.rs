//! How many reservations a second a shared PostgreSQL ledger takes.

use std::time::{Duration, Instant};

use crate::client::{COST, Client};
use crate::stage::{Stage, priced, server};

const URL: &str = "GATEWAY_BENCH_POSTGRES";
const GATEWAYS: usize = 4;
const SPELL: Duration = Duration::from_secs(3);

pub fn reservations(stage: &Stage) {
    if std::env::var_os(URL).is_none() {
        return println!("\n({URL} names no scratch database, so PostgreSQL is left out)");
    }
    println!("\nPriced calls a second on PostgreSQL, {GATEWAYS} gateways");
    for (budgets, in_flight) in [(1, 1), (GATEWAYS, 1), (1, 64), (GATEWAYS, 64)] {
        let start = |index: usize| {
            let policy = priced(&format!("url = \"${{{URL}}}\""))
                .replace("\"all\"", &format!("\"bench-{}\"", index % budgets));
            stage.gateway(&server(10, 0), &policy).run().checked("small", COST)
        };
        let clients: Vec<_> = (0..GATEWAYS).map(start).collect();
        let work = |client| std::thread::spawn(move || rate(client, in_flight));
        let rate: f64 = clients
            .into_iter()
            .map(work)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum();
        println!("  {:<38} {rate:>10.0}", format!("{budgets} budgets, {in_flight} in flight each"));
    }
}

fn rate(mut client: Client, in_flight: usize) -> f64 {
    let (began, mut calls) = (Instant::now(), 0);
    while began.elapsed() < SPELL {
        client.calls("small", in_flight);
        calls += in_flight;
    }
    calls as f64 / began.elapsed().as_secs_f64()
}
