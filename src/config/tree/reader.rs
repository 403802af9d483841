//! Reads a table's keys, and reports every problem as a finding instead of stopping at the first.

use std::collections::HashSet;

use super::{Member, Node, closest};
use crate::config::Finding;

pub struct Reader<'a, 'f> {
    pub node: &'a Node,
    pub findings: &'f mut Vec<Finding>,
    /// Names the table in messages, as in "a budget".
    what: &'a str,
    earlier_findings: usize,
}

impl<'a, 'f> Reader<'a, 'f> {
    /// Opens a table in which a key outside `keys`, or a repeated one, is an error.
    pub fn strict(
        node: &'a Node,
        what: &'a str,
        keys: &[&str],
        findings: &'f mut Vec<Finding>,
    ) -> Option<Self> {
        let reader = Self::open(node, what, findings)?;
        let mut seen = HashSet::new();
        for member in node.members() {
            if !keys.contains(&member.key.as_str()) {
                reader.findings.push(unknown_key(member, what, keys));
            } else if !seen.insert(&member.key) {
                let message = format!("`{}` is given twice in {what}", member.key);
                let finding = Finding::error("duplicate-key", message).hint("keep one of them");
                reader.findings.push(finding.at(member.key_location()));
            }
        }
        Some(reader)
    }

    /// Opens a table that may also hold other programs' keys.
    pub fn open(node: &'a Node, what: &'a str, findings: &'f mut Vec<Finding>) -> Option<Self> {
        if let Err(why) = node.table() {
            findings.push(node.error("bad-value", format!("{what} {why}")));
            return None;
        }
        Some(Self { node, what, earlier_findings: findings.len(), findings })
    }

    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.node.get(key)
    }

    /// The key's value, if it is there and `convert` accepts it. `convert`'s error finishes the
    /// sentence "`key` …".
    pub fn read<T>(
        &mut self,
        key: &str,
        convert: impl FnOnce(&'a Node) -> Result<T, String>,
    ) -> Option<T> {
        let node = self.get(key)?;
        convert(node)
            .map_err(|why| self.findings.push(node.error("bad-value", format!("`{key}` {why}"))))
            .ok()
    }

    /// Like [`Self::read`], but a missing key is an error too.
    pub fn require<T>(
        &mut self,
        key: &str,
        convert: impl FnOnce(&'a Node) -> Result<T, String>,
    ) -> Option<T> {
        if self.get(key).is_none() {
            let message = format!("{} needs `{key}`", self.what);
            self.findings.push(self.node.error("missing-key", message));
        }
        self.read(key, convert)
    }

    /// Whether an error has been reported since the table was opened.
    pub fn failed(&self) -> bool {
        self.findings.iter().skip(self.earlier_findings).any(Finding::is_error)
    }
}

fn unknown_key(member: &Member, what: &str, keys: &[&str]) -> Finding {
    let hint = match closest(&member.key, keys) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the keys are {}", keys.join(", ")),
    };
    Finding::error("unknown-key", format!("unknown key `{}` in {what}", member.key))
        .hint(hint)
        .at(member.key_location())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Source;
    use crate::config::tree::parse_json;

    #[test]
    fn every_problem_in_a_table_is_reported_with_its_place() {
        let text = "{\"limt\": 5,\n\"name\": \"a\", \"name\": 7}";
        let root = parse_json(&Source::new("f", text)).unwrap();
        let mut findings = Vec::new();
        let mut table =
            Reader::strict(&root, "a budget", &["name", "limit"], &mut findings).unwrap();
        assert_eq!(table.read("name", Node::string), None);
        assert_eq!(table.require("limit", Node::scalar), None);
        assert!(table.failed());
        assert_eq!(
            findings.iter().map(Finding::to_string).collect::<Vec<_>>(),
            [
                "f:1:2: unknown key `limt` in a budget (did you mean `limit`?)",
                "f:2:14: `name` is given twice in a budget (keep one of them)",
                "f:2:22: `name` must be a string, not a number",
                "f:1:1: a budget needs `limit`",
            ]
        );
    }
}
