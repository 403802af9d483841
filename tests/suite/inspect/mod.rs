//! `gateway check`, `trust` and `pin`, and the screen in front of every spawn.

mod check;
mod output;
mod pins;
mod shapes;
mod trust;

use serde_json::Value;

/// The rule of each finding in a JSON report.
fn rules(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}
