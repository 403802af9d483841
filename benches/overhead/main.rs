//! What the gateway adds to a call, as ratios against a program that only copies bytes.
//!
//! `cargo bench` runs every section; `cargo bench -- calls start` runs those named. The subjects of
//! a comparison are measured in turns, in one run. docs/performance.md has the method.

mod client;
mod comparisons;
mod dashboard;
mod flushes;
mod growth;
mod home;
mod idle;
mod jq;
mod lifecycle;
mod measure;
mod packs;
mod postgres;
mod programs;
mod real;
mod redaction;
mod sandbox;
mod stage;
mod tenants;

use stage::Stage;

type Section = fn(&Stage);

const SECTIONS: [(&str, Section); 19] = [
    ("calls", comparisons::small_calls),
    ("burst", comparisons::calls_in_flight),
    ("packs", packs::against_flat_price),
    ("large", comparisons::large_results),
    ("real", real::read_a_file),
    ("redaction", redaction::large_results),
    ("start", lifecycle::start),
    ("sandbox", sandbox::start_and_calls),
    ("memory", comparisons::memory),
    ("idle", idle::installed_gateways),
    ("http", comparisons::over_http),
    ("tenants", tenants::quiet_principal),
    ("stop", lifecycle::stop),
    ("catalog", growth::tools_and_rules),
    ("sizes", growth::result_sizes),
    ("jq", jq::sums),
    ("ledger", growth::ledger_rows),
    ("dashboard", dashboard::first_figures),
    ("postgres", postgres::reservations),
];

fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match arguments.split_first() {
        Some((role, rest)) if role == "--server" => programs::server(rest),
        Some((role, command)) if role == "--floor" => programs::floor(command),
        _ => {
            for unknown in
                arguments.iter().filter(|word| !SECTIONS.iter().any(|(name, _)| name == word))
            {
                eprintln!("no section `{unknown}`; there are {:?}", SECTIONS.map(|(name, _)| name));
            }
            println!("Measuring {}", stage::binary().display());
            let is_wanted =
                |name: &str| arguments.is_empty() || arguments.iter().any(|word| word == name);
            SECTIONS
                .iter()
                .filter(|(name, _)| is_wanted(name))
                .for_each(|(_, run)| run(&Stage::new()));
        }
    }
}
