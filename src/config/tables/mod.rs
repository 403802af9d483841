//! Reads the policy's part of config files: `currency`, `unpriced`, `[[budgets]]` and `[[rules]]`.

mod budgets;
mod prices;
mod rules;
mod scopes;
#[cfg(test)]
mod tests;
pub mod values;
mod when;

pub use rules::read_file as read_rules;
pub use values::tool_patterns;

use super::Finding;
use super::tree::{Node, Reader};
use crate::policy::{Keyword, Policy, Rule, Unpriced, same_currency};

/// `files` are root tables, in the order that they apply. `rules_of_packs` gives the rules that follow
/// a file's own, from its index, those rules and the currency. If this adds an error to `findings`,
/// the policy is incomplete and must not be used.
pub fn read(
    files: &[&Node],
    rules_of_packs: impl Fn(usize, &[Rule], &str, &mut Vec<Finding>) -> Vec<Vec<Rule>>,
    findings: &mut Vec<Finding>,
) -> Policy {
    let mut currency: Option<&str> = None;
    let mut unpriced = Unpriced::Free;
    let mut budgets = Vec::new();
    let mut rules = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let Some(mut root) = Reader::open(file, "a config", findings) else { continue };
        let named = root.read("currency", |node| match (values::currency(node)?, currency) {
            (named, Some(earlier)) if !same_currency(named, earlier) => {
                Err(format!("must be \"{earlier}\", as in an earlier file: nothing is converted"))
            }
            (named, _) => Ok(named),
        });
        currency = currency.or(named);
        if root.read("unpriced", |node| node.choice(Unpriced::ALL)) == Some(Unpriced::Deny) {
            unpriced = Unpriced::Deny;
        }
        let [budget_tables, rule_tables] = ["budgets", "rules"]
            .map(|key| root.read(key, |node| values::tables(node, key)).unwrap_or_default());
        for table in budget_tables {
            budgets::add(table, &mut budgets, findings);
        }
        rules.push((index, rules::read_file(rule_tables, findings)));
    }
    // A pack's rate depends on the currency, which any of the files may name.
    let with_packs = |(index, own): (usize, Vec<Rule>)| {
        let packed = rules_of_packs(index, &own, currency.unwrap_or("USD"), findings);
        std::iter::once(own).chain(packed)
    };
    let rules = rules.into_iter().flat_map(with_packs).collect();
    Policy::new(currency.map(str::to_owned), unpriced, budgets, rules)
}
