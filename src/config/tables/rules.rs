//! Reads `[[rules]]`.

use regex::Regex;

use super::values::{amount, path, tools};
use crate::config::Finding;
use crate::config::tree::{Node, Reader, Value};
use crate::policy::{
    Actual, Amount, Glob, Handling, Keyword, Metered, OnError, Price, Pricing, Quantity,
    ReleaseWhen, Restrictions, Rule, Scope, Validate,
};

const KEYS: &[&str] = &[
    "tools",
    "price",
    "actual",
    "release_when",
    "on_error",
    "max_cost",
    "deny",
    "scope",
    "require_label",
    "label_pattern",
    "caller_args",
    "validate",
    "approve",
    "approve_above",
    "page_out_above",
    "resolve_results",
];

/// The rules of one file.
pub fn read_file(tables: &[Node], findings: &mut Vec<Finding>) -> Vec<Rule> {
    let rules: Vec<_> =
        tables.iter().filter_map(|node| Some((node, read(node, findings)?))).collect();
    // A rule that could not be read may be the one with the price.
    if rules.len() == tables.len() {
        findings
            .extend(rules.iter().filter_map(|(node, rule)| unreserved_actual(node, rule, &rules)));
    }
    rules.into_iter().map(|(_, rule)| rule).collect()
}

fn read(node: &Node, findings: &mut Vec<Finding>) -> Option<Rule> {
    let mut table = Reader::strict(node, "a rule", KEYS, findings)?;
    let tools = table.require("tools", tools);
    let pricing = Pricing {
        price: price(&mut table),
        actual: table.get("actual").and_then(|node| actual(node, table.findings)),
        release_when: table.get("release_when").and_then(|node| release_when(node, table.findings)),
        on_error: table.read("on_error", |node| node.choice(OnError::ALL)),
    };
    let restrictions = Restrictions {
        deny: table.read("deny", Node::boolean).unwrap_or_default(),
        max_cost: table.read("max_cost", amount),
        scopes: scopes(&mut table),
        require_label: table.read("require_label", Node::boolean).unwrap_or_default(),
        label_patterns: table.read("label_pattern", pattern).into_iter().collect(),
        approve: table.read("approve", Node::boolean).unwrap_or_default(),
        approve_above: table.read("approve_above", amount),
    };
    let handling = Handling {
        caller_args: table.read("caller_args", Node::boolean),
        validate: table.read("validate", |node| node.choice(Validate::ALL)),
        page_out_above: table.read("page_out_above", Node::threshold),
        resolve_results: table.read("resolve_results", Node::boolean),
    };
    tools.filter(|_| !table.failed()).map(|tools| Rule { tools, pricing, restrictions, handling })
}

fn price(rule: &mut Reader) -> Option<Price> {
    let node = rule.get("price")?;
    if node.table().is_err() {
        return rule.read("price", amount).map(|base| Price { base, metered: None });
    }
    let keys = ["base", "per_unit", "units", "default_units"];
    let mut table = Reader::strict(node, "a price", &keys, rule.findings)?;
    if keys[1..].iter().all(|key| table.get(key).is_none()) {
        return table.require("base", amount).map(|base| Price { base, metered: None });
    }
    let base = table.read("base", amount).unwrap_or_default();
    let (per_unit, units) = (table.require("per_unit", amount), table.require("units", path));
    let default_units = table.read("default_units", |node| {
        Quantity::parse(node.scalar()?).ok_or_else(|| "must be a number, 0 or more".to_owned())
    });
    Some(Price {
        base,
        metered: Some(Metered { per_unit: per_unit?, units: units?, default_units }),
    })
}

fn actual(node: &Node, findings: &mut Vec<Finding>) -> Option<Actual> {
    let mut table = Reader::strict(node, "`actual`", &["path", "per_unit"], findings)?;
    let per_unit = table.read("per_unit", amount).unwrap_or(Amount::ONE);
    Some(Actual { path: table.require("path", path)?, per_unit })
}

fn release_when(node: &Node, findings: &mut Vec<Finding>) -> Option<ReleaseWhen> {
    let mut table = Reader::strict(node, "`release_when`", &["path", "equals"], findings)?;
    let equals = table.require("equals", |node| {
        let raw = |item: &Node| match &item.value {
            Value::String(_) | Value::Null => Ok(item.to_json().to_string()),
            _ => item.scalar().map(str::to_owned),
        };
        node.one_or_many().iter().map(raw).collect()
    });
    Some(ReleaseWhen { path: table.require("path", path)?, equals: equals? })
}

fn scopes(rule: &mut Reader) -> Vec<Scope> {
    let mut scopes = Vec::new();
    for member in rule.read("scope", Node::table).unwrap_or_default() {
        let allowed: Result<Vec<_>, _> =
            member.node.one_or_many().iter().map(allowed_value).collect();
        match (member.key.parse(), allowed) {
            (Ok(path), Ok(allowed)) => {
                if allowed.is_empty() {
                    let message =
                        format!("`scope` allows no value for {path}, so every call is refused");
                    rule.findings
                        .push(Finding::warning("empty-scope", message).at(member.node.location()));
                }
                scopes.push(Scope { path, allowed });
            }
            (Err(why), _) => rule.findings.push(
                Finding::error("bad-value", format!("a key of `scope` {why}"))
                    .at(member.key_location()),
            ),
            (_, Err(why)) => rule
                .findings
                .push(member.node.error("bad-value", format!("a value in `scope` {why}"))),
        }
    }
    scopes
}

/// Numbers are compared in their shortest form.
fn allowed_value(node: &Node) -> Result<Glob, String> {
    let text = node.scalar()?;
    let number = Quantity::parse(text).filter(|_| matches!(node.value, Value::Number(_)));
    Ok(Glob::new(&number.map_or_else(|| text.to_owned(), |number| number.to_string())))
}

fn pattern(node: &Node) -> Result<Regex, String> {
    Regex::new(node.string()?).map_err(|error| {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("is not a regular expression: {why}")
    })
}

/// The price is what gets reserved, so an `actual` without one would be spent outside every cap.
fn unreserved_actual(node: &Node, rule: &Rule, file: &[(&Node, Rule)]) -> Option<Finding> {
    let actual = node.get("actual")?;
    let is_priced_elsewhere = |glob: &Glob| {
        let paid = file.iter().filter(|(_, other)| other.pricing.paid().is_some());
        paid.flat_map(|(_, other)| &other.tools).any(|other| other.matches(&glob.to_string()))
    };
    let is_priced = match rule.pricing.price {
        Some(_) => rule.pricing.paid().is_some(),
        None => rule.tools.iter().all(is_priced_elsewhere),
    };
    (!is_priced).then(|| {
        actual
            .error("actual-without-price", "`actual` needs a `price` above zero in the same file")
            .hint("set `price` to the most that one call can cost: it is reserved until the result is in")
    })
}
