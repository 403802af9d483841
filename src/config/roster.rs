//! Who may use the gateway over HTTP, and which tools they have.

use super::finding::POLICY_FILE;
use super::tables::values::{is_name, tool_patterns};
use super::tree::{Node, Reader};
use super::{Config, Finding, Secrets};
use crate::policy::Glob;

/// Someone who may use the gateway over HTTP.
#[derive(Debug, Clone)]
pub struct Principal {
    pub name: String,
    /// One digest for each of its tokens.
    pub token_sha256: Vec<[u8; 32]>,
    /// Patterns over `server/tool`. `None` allows every tool.
    pub tools: Option<Vec<Glob>>,
    /// Sorted, and each once.
    pub groups: Vec<String>,
    /// The tokens themselves, if the config gives them.
    pub secrets: Secrets,
}

const SIGNED_IN: &str = "sso:";

impl Principal {
    /// Whether a signed-in user could come to have its name, and with that its results and rights.
    pub fn has_a_users_name(&self, config: &Config) -> bool {
        config.auth.is_some() && self.name.starts_with(SIGNED_IN)
    }
}

#[derive(Debug, Clone)]
pub struct Group {
    name: String,
    tools: Vec<Glob>,
}

/// The principals and groups of one reading of the config.
#[derive(Debug, Clone)]
pub struct Roster {
    pub principals: Vec<Principal>,
    groups: Vec<Group>,
    /// Whether everyone has only the tools that they are given. Otherwise, none given means all.
    is_by_grant: bool,
    /// The gateway started on an error that may hide the groups. Unlike the above, an edit ends it.
    is_in_doubt: bool,
}

impl Roster {
    pub fn of(config: &Config) -> Self {
        let (principals, groups) = (config.principals.clone(), config.groups.clone());
        let has_members =
            config.auth.is_some() || principals.iter().any(|it| !it.groups.is_empty());
        let is_in_doubt = has_members && config.policy.error().is_some();
        Self { principals, is_by_grant: !groups.is_empty(), is_in_doubt, groups }
    }

    /// The roster after a valid edit. Removing the last group gives nobody every tool.
    pub fn edited(&self, config: &Config) -> Self {
        let new = Self::of(config);
        Self { is_by_grant: new.is_by_grant || self.is_by_grant, ..new }
    }

    /// The roster without the tokens that a config with an error no longer has, if there are any.
    /// Nothing is added, and a file that could not be parsed says nothing of who was removed.
    pub fn without_withdrawn_tokens(&self, config: &Config) -> Option<Self> {
        if config.findings.iter().any(|finding| matches!(finding.rule, POLICY_FILE | "syntax")) {
            return None;
        }
        let (mut kept, mut is_changed) = (self.clone(), false);
        for old in &mut kept.principals {
            let new = config.principals.iter().find(|new| new.name == old.name);
            let before = old.token_sha256.len();
            old.token_sha256.retain(|token| new.is_some_and(|it| it.token_sha256.contains(token)));
            is_changed |= old.token_sha256.len() < before;
        }
        is_changed.then_some(kept)
    }

    /// What the operator should know about those whose tools are written nowhere.
    pub fn warnings(&self, has_users: bool) -> Vec<String> {
        let (has_tables, mut warnings) = (!self.groups.is_empty(), Vec::new());
        let fate = match (has_tables, self.is_by_grant) {
            (true, _) => "has no tools, since neither `tools` nor a [[groups]] table gives any",
            (false, true) => {
                "has no tools now that the last [[groups]] table is gone, \
                 and will have EVERY tool after a restart"
            }
            (false, false) if self.is_in_doubt => "has no tools until the config's error is mended",
            (false, false) => "has every tool, since there is no [[groups]] table",
        };
        for principal in self.principals.iter().filter(|it| it.tools.is_none()) {
            let is_given = self.groups.iter().any(|it| principal.groups.contains(&it.name));
            if !is_given && (self.is_by_grant || self.is_in_doubt || !principal.groups.is_empty()) {
                warnings.push(format!("the principal {} {fate}", principal.name));
            }
        }
        if has_users && !has_tables {
            warnings.push(format!("each signed-in user {fate}"));
        }
        warnings
    }

    /// The principal for a user whom the provider vouches for. `None` if a name cannot be stored, or
    /// is that of a principal in the config.
    pub fn signed_in(&self, user: &str, groups: &[String]) -> Option<Principal> {
        let name = format!("{SIGNED_IN}{user}");
        let is_usable = is_name(user) && groups.iter().all(|group| is_name(group));
        if !is_usable || self.principals.iter().any(|listed| listed.name == name) {
            return None;
        }
        let mut groups = groups.to_vec();
        groups.sort();
        groups.dedup();
        Some(self.with_group_tools(Principal {
            name,
            token_sha256: Vec::new(),
            tools: None,
            groups,
            secrets: Secrets::default(),
        }))
    }

    /// The principal with the tools of its groups added to its own.
    pub fn with_group_tools(&self, mut principal: Principal) -> Principal {
        // Or else losing its last group would give it every tool.
        if self.is_by_grant || self.is_in_doubt {
            principal.tools.get_or_insert_default();
        }
        for group in self.groups.iter().filter(|group| principal.groups.contains(&group.name)) {
            principal.tools.get_or_insert_default().extend(group.tools.iter().cloned());
        }
        principal
    }
}

pub(super) fn read_group(node: &Node, groups: &mut Vec<Group>, findings: &mut Vec<Finding>) {
    let Some(mut table) = Reader::strict(node, "a group", &["name", "tools"], findings) else {
        return;
    };
    let name = table.require("name", |node| {
        let name = node.string()?.trim();
        if !is_name(name) || groups.iter().any(|other| other.name == name) {
            return Err("must be one line of 1 to 200 characters that names no other group".into());
        }
        Ok(name.to_owned())
    });
    // A group with a fault is kept, so that its members do not get every tool.
    let tools = table.require("tools", tool_patterns).unwrap_or_default();
    groups.extend(name.map(|name| Group { name, tools }));
}
