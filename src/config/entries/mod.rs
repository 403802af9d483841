//! Finds the server entries of a file, wherever its host keeps them.

mod backslashes;
mod command;
mod declared;
mod env_file;
mod group;
mod keys;
mod remote;
mod resolve;
mod switches;
mod timeouts;
mod wrapped;
mod wrapper_options;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use declared::Declared;
use group::Group;
#[cfg(test)]
pub use keys::GATEWAY as OWN_KEYS;
pub use wrapped::{GatewayCall, gateway_call};

use super::format::Format;
use super::tree::{Member, Node};
use super::{Document, Environment, Finding, host_files, root_keys};

/// Every entry in file order, as written: no variable is expanded yet.
pub fn declared<'a>(
    document: &'a Document,
    environment: &Environment,
    findings: &mut Vec<Finding>,
) -> Vec<Declared<'a>> {
    let here = host_files::claude_project(environment);
    let switches = switches::Switches::read(document, &here);
    let mut entries = Vec::new();
    for group in groups(document) {
        if group.node.table().is_err() && !group.node.is_null() {
            let key = group.path.last().unwrap_or(&"");
            let message = format!("`{key}` must be a table of servers, each under its name");
            findings.push(group.node.error("bad-value", message));
        }
        // These tables hold the host's settings beside its servers.
        let mixed = matches!(group.path[..], [] | ["mcp"]);
        for member in group.node.members() {
            let is_table = member.node.table().is_ok();
            if !is_table && keys::misplaced(member, findings) {
                continue;
            }
            let is_entry = match mixed {
                true if group.path.is_empty() => root_keys::is_server(&member.node),
                true => is_table && !is_setting(member),
                false => is_table || !root_keys::is_comment(&member.key),
            };
            if is_entry {
                let mut entry = Declared::read(document, &group, member, findings);
                switches.apply(&mut entry, group.project);
                entries.push(entry);
            }
        }
    }
    mark_unused(&mut entries, &here, findings);
    entries
}

/// Whether a table under `mcp` is one of the host's settings, and not a server.
fn is_setting(member: &Member) -> bool {
    match member.key.as_str() {
        "timeout" => !root_keys::is_server(&member.node),
        key => matches!(key, "servers" | "inputs"),
    }
}

fn groups(document: &Document) -> Vec<Group<'_>> {
    let root = &document.root;
    let mut groups = Vec::new();
    for key in root_keys::SERVERS.iter().chain(&["mcp.servers"]) {
        if let Some(node) = root.get(key) {
            groups.push(Group { path: vec![key], node, project: None });
        }
    }
    if let Some(node) = root.get("mcp").and_then(|mcp| mcp.get("servers")) {
        groups.push(Group { path: vec!["mcp", "servers"], node, project: None });
    }
    groups.sort_by_key(|group| group.node.span.start);
    for project in root.get("projects").map(Node::members).unwrap_or_default() {
        if let Some(node) = project.node.get("mcpServers") {
            let path = vec!["projects", &project.key, "mcpServers"];
            groups.push(Group { path, node, project: Some(project) });
        }
    }
    if groups.is_empty() && document.format == Format::Json {
        groups.push(Group { path: Vec::new(), node: root, project: None });
    }
    groups
}

/// Leaves at most one entry of each name in use: the last, as in the hosts.
fn mark_unused(entries: &mut [Declared], here: &Path, findings: &mut Vec<Finding>) {
    let mut in_project: HashSet<(Option<PathBuf>, String)> = HashSet::new();
    let mut in_use = HashSet::new();
    for entry in entries.iter_mut().rev() {
        let name = entry.settings.name.clone();
        let elsewhere = entry.project.as_ref().filter(|project| *project != here);
        let unused = if !in_project.insert((entry.project.clone(), name.clone())) {
            let message = format!("there is a later server named `{name}`, so this one is ignored");
            let finding =
                Finding::warning("duplicate-server", message).hint("rename or remove one");
            findings.push(finding.server(&name).at(entry.settings.location.clone()));
            entry.shadowed = true;
            "a later entry has the same name".to_owned()
        } else if let Some(project) = elsewhere {
            format!("it belongs to the project in {}", project.display())
        } else if !in_use.insert(name) {
            "this project has an entry of the same name".to_owned()
        } else {
            continue;
        };
        entry.unused = true;
        entry.settings.skipped = Some(unused);
    }
}
