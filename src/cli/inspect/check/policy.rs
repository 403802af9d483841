//! Findings about a config as a whole: rules against servers and budgets, names against a host.

use std::collections::BTreeSet;
use std::path::Path;

use crate::config::hosts::Host;
use crate::config::{Config, Finding, Location};
use crate::policy::{Budget, Glob, Per, Unit};

pub fn findings(path: &Path, config: &Config) -> Vec<Finding> {
    let rules = config.policy.describe_rules();
    let mut patterns = BTreeSet::new();
    let mut priced = BTreeSet::new();
    for rule in rules.as_array().into_iter().flatten() {
        let tools =
            || rule["tools"].as_array().into_iter().flatten().filter_map(|tool| tool.as_str());
        patterns.extend(tools().map(str::to_owned));
        if rule["price"].to_string().contains(|digit| matches!(digit, '1'..='9')) {
            priced.extend(tools());
        }
    }
    let budgets = config.policy.budgets();
    patterns.extend(budgets.iter().flat_map(|budget| &budget.tools).map(Glob::to_string));

    // A file with no servers is a policy file, whose servers and budgets may be elsewhere.
    if config.servers.is_empty() {
        return Vec::new();
    }
    // Wrapped entries share one policy file with other hosts, and go by their `--name`.
    if config.source(path).is_some_and(|source| source.text.contains("\"wrap\"")) {
        patterns.clear();
    }
    let names: Vec<&str> = config.servers.iter().map(|entry| entry.name.as_str()).collect();
    let unmatched =
        patterns.iter().filter(|pattern| !names.iter().any(|name| could_match(pattern, name)));
    let unmatched = unmatched.map(|pattern| {
        let finding =
            Finding::warning("unmatched-rule", format!("\"{pattern}\" matches no server"));
        (finding.hint(format!("the servers are {}", names.join(", "))), pattern.as_str())
    });
    let uncovered =
        priced.into_iter().filter(|pattern| !budgets.iter().any(|budget| covers(budget, pattern)));
    let uncovered = uncovered.map(|pattern| {
        let message = format!("\"{pattern}\" has a price but no budget, so its calls are refused");
        let hint = "add a cost budget; mode = \"observe\" tracks spending without capping it";
        (Finding::warning("price-without-budget", message).hint(hint), pattern)
    });
    let located =
        |(finding, pattern)| Finding { location: locate(path, config, pattern), ..finding };
    unmatched.chain(uncovered).map(located).collect()
}

/// Whether a `server/tool` pattern can match some tool of `server`. A `*` also matches the slash.
fn could_match(pattern: &str, server: &str) -> bool {
    let start = format!("{server}/");
    let own = pattern.split_once('/').map_or(pattern, |(own, _)| own);
    pattern.starts_with(&start)
        || Glob::new(own).matches(server)
        || (own == pattern && pattern.contains('*'))
}

fn covers(budget: &Budget, pattern: &str) -> bool {
    let overlaps =
        |glob: &Glob| glob.matches(pattern) || Glob::new(pattern).matches(&glob.to_string());
    budget.unit == Unit::Cost
        && !matches!(budget.per, Some(Per::Label | Per::Arguments))
        && budget.tools.iter().any(overlaps)
}

/// Where the config itself spells a pattern.
pub fn locate(path: &Path, config: &Config, pattern: &str) -> Option<Location> {
    let source = config.source(path)?;
    let start = ['"', '\'']
        .iter()
        .find_map(|quote| source.text.find(&format!("{quote}{pattern}{quote}")))?;
    Some(source.locate(start..start + pattern.len() + 2))
}

/// `published` holds each tool's server and name. Without it, only the config can be judged.
pub fn host_limits(
    config: &Config,
    host: &Host,
    published: Option<Vec<(String, String)>>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let title = host.title;
    let is_live = published.is_some();
    let published = published.unwrap_or_else(|| names_in(config));
    if let Some(most) = host.max_tools.filter(|most| published.len() > *most) {
        let message = format!("there are {} tools, and {title} takes {most}", published.len());
        let hint = "narrow them with `include`, or set mode = \"search\" under [catalog]";
        findings.push(Finding::warning("too-many-tools", message).hint(hint));
    }
    let Some(room) = host.name_room.filter(|room| *room < config.catalog.max_name_length) else {
        return findings;
    };
    let hint =
        format!("set max_name_length = {room} under [catalog], or shorten the server's `prefix`");
    for (server, name) in published.iter().filter(|(_, name)| name.len() > room) {
        let message =
            format!("`{name}` is longer than the {room} characters that {title} leaves for a name");
        let entry = config.servers.iter().find(|entry| entry.name == *server);
        let finding = Finding::warning("name-too-long", message).server(server).hint(&hint);
        findings.push(Finding { location: entry.map(|entry| entry.location.clone()), ..finding });
    }
    if !is_live {
        let message = format!(
            "names may have {} characters, and {title} leaves {room}; --connect checks the real ones",
            config.catalog.max_name_length
        );
        findings.push(Finding::note("name-too-long", message).hint(hint));
    }
    findings
}

/// The published names that a config foretells: those in `include`, or else each server's prefix.
fn names_in(config: &Config) -> Vec<(String, String)> {
    let mut names = Vec::new();
    for entry in config.servers.iter().filter(|entry| entry.enabled) {
        let prefix = entry.prefix.clone().unwrap_or_else(|| format!("mcp__{}__", entry.name));
        let tools = entry.include.clone().unwrap_or_else(|| vec![Glob::new("*")]);
        names.extend(tools.iter().map(|tool| (entry.name.clone(), format!("{prefix}{tool}"))));
    }
    names
}
