//! Judges a loaded config, and what its servers offered if they were started. It starts nothing
//! and prints nothing.
//!
//! To add a lint, write a function from [`Input`] to findings, list it in [`LINTS`], and describe
//! its rule in `docs/check.md`.

mod alerts;
mod cmd;
mod entries;
mod hidden;
mod host;
mod input;
mod live;
mod lock_file;
mod packs;
mod policy;
mod sandboxes;
mod suspicious;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::Serialize;

pub use hidden::reveal;
pub use input::{Input, Live, LiveServer};
pub use live::startable;
pub use policy::bypassed_price;
pub use suspicious::suspicious_text;

use crate::config::{Finding, Level, ServerEntry};

const LINTS: &[fn(&Input) -> Vec<Finding>] = &[
    policy::rules_without_a_server,
    policy::prices_without_a_budget,
    policy::prices_that_are_bypassed,
    packs::prices_of_servers,
    packs::old_packs,
    entries::missing_programs,
    cmd::cut_arguments,
    sandboxes::grants,
    alerts::destinations,
    live::servers_and_tools,
    suspicious::descriptions,
    lock_file::against_pins,
    live::name_clashes,
    live::rules_without_a_tool,
    host::limits,
];

pub struct Review {
    /// Those of loading the config, of the screen and of every lint. Secrets are not masked yet.
    pub findings: Vec<Finding>,
    /// One for each of the config's entries, in their order.
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warn,
    Refused,
    Skipped,
}

pub fn review(input: &Input) -> Review {
    let servers = &input.config.servers;
    let mut findings = input.config.findings.clone();
    // The screen is not in `LINTS`, because only its errors make an entry refused.
    let mut refused = Vec::new();
    for entry in servers {
        let screened = entries::screen(input, entry);
        refused.push(screened.iter().any(Finding::is_error));
        findings.extend(screened);
    }
    findings.extend(LINTS.iter().flat_map(|lint| lint(input)));
    let mut worst = HashMap::new();
    for finding in &findings {
        let level = worst.entry(finding.server.as_deref()).or_insert(finding.level);
        *level = finding.level.max(*level);
    }
    let verdict = |(entry, is_refused): (&ServerEntry, bool)| {
        verdict(entry, is_refused, worst.get(&Some(&*entry.name)).copied())
    };
    let verdicts = servers.iter().zip(refused).map(verdict).collect();
    Review { findings, verdicts }
}

/// `worst` is the highest level among the entry's findings.
fn verdict(entry: &ServerEntry, is_refused: bool, worst: Option<Level>) -> Verdict {
    match worst {
        _ if is_refused => Verdict::Refused,
        _ if !entry.enabled || entry.endpoint.is_none() => Verdict::Skipped,
        Some(Level::Error) if entry.skipped.is_some() => Verdict::Skipped,
        Some(Level::Error | Level::Warning) => Verdict::Warn,
        _ if entry.skipped.is_some() => Verdict::Skipped,
        _ => Verdict::Ok,
    }
}
