//! What only a look at the whole machine can find.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::inventory::Entry;
use crate::config::host_files::real;
use crate::config::secrets::looks_secret;
use crate::config::{Config, Environment, Finding, Level, Location, ServerEntry};
use crate::install::{LastingCopy, THIS_VERSION, binary};
use crate::lint;
use crate::policy::{Glob, Policy};

const MEND: &str = "run `gateway install --all`";

/// A server behind the gateway, with what governs it.
pub struct Governed {
    pub entry: ServerEntry,
    name_in_rules: String,
    is_wrapped: bool,
    policy: Arc<Policy>,
    /// Its config and policy files.
    files: Vec<PathBuf>,
    ledger: Ledger,
    sandbox_patterns: Vec<(Glob, Location)>,
}

#[derive(PartialEq, Eq, Hash)]
enum Ledger {
    Folder(PathBuf),
    /// The address may hold a password, so it is never shown.
    Postgres(String),
}

impl Governed {
    /// `own_state` is a state folder that the host's entry sets for itself.
    pub fn new(
        entry: ServerEntry,
        name_in_rules: &str,
        own_state: Option<&Path>,
        config: &Config,
    ) -> Self {
        let ledger = match &config.ledger.url {
            Some(url) => Ledger::Postgres(url.clone()),
            None => Ledger::Folder(real(own_state.unwrap_or(&config.state_dir))),
        };
        let files = config.paths().map(real).collect();
        Self {
            entry,
            name_in_rules: name_in_rules.into(),
            is_wrapped: config.path.is_none(),
            policy: config.policy.clone(),
            files,
            ledger,
            sandbox_patterns: config.sandbox_patterns(),
        }
    }
}

pub fn of_entry(entry: &Entry, own_path: &str, copy: Option<&LastingCopy>) -> Vec<Finding> {
    let declared = &entry.declared;
    let mut findings = Vec::new();
    if let Some(missing) = declared.missing_gateway() {
        findings.push(Finding { level: Level::Error, ..missing });
    } else if binary::needs_new_path(declared, own_path) {
        let message =
            format!("it does not start the gateway as {own_path}, so an upgrade may miss it");
        findings.push(Finding::warning("other-gateway", message).hint(MEND));
    } else if let Some(copy) = copy.filter(|it| declared.gateway_path() == Some(it.path.as_path()))
    {
        findings.extend(other_version(copy));
    }
    if entry.is_stale_copy {
        let message = "this private copy no longer matches an entry in the project's .mcp.json";
        findings.push(Finding::error("stale-copy", message).hint(MEND));
    }
    if let Some(why) = declared.unwrappable.as_ref().filter(|_| entry.is_governed()) {
        let finding = Finding::error("wrongly-wrapped", format!("it is wrapped, but {why}"));
        findings
            .push(finding.hint("run `gateway uninstall` on its file, and then `gateway install`"));
    }
    let place = |finding: Finding| {
        let location = finding.location.clone().unwrap_or(declared.settings.location.clone());
        finding.server(entry.name()).at(location)
    };
    findings.into_iter().map(place).collect()
}

fn other_version(copy: &LastingCopy) -> Option<Finding> {
    let version = copy.other_version()?;
    let message = format!("it starts version {version} of the gateway, and this is {THIS_VERSION}");
    // The `gateway` on the PATH may be the old copy, which cannot renew itself.
    let renew = "run `install --all` from this package";
    let hint = if copy.newer_version().is_some() { "upgrade this package" } else { renew };
    Some(Finding::warning("other-version", message).hint(hint))
}

/// Each finding, with the file that it is about.
pub fn across_servers(
    governed: &[Governed],
    ungoverned: &[ServerEntry],
) -> Vec<(PathBuf, Finding)> {
    let bypassed =
        |entry| governed.iter().find_map(|other| lint::bypassed_price(&other.policy, entry));
    let mut findings: Vec<Finding> = ungoverned.iter().filter_map(bypassed).collect();
    findings.extend(several_ledgers(governed));
    findings.extend(unmatched_sandboxes(governed));
    findings.extend(governed.iter().filter_map(|it| absent_write(&it.entry)));
    findings
        .extend(governed.iter().filter(|it| it.is_wrapped).flat_map(|it| withheld_keys(&it.entry)));

    let environment = Environment::current();
    let mut guarded: IndexSet<&Path> =
        governed.iter().flat_map(|it| &it.files).map(PathBuf::as_path).collect();
    guarded.extend(governed.iter().filter_map(|it| match &it.ledger {
        Ledger::Folder(folder) => Some(folder.as_path()),
        Ledger::Postgres(_) => None,
    }));
    let all = governed.iter().map(|it| &it.entry).chain(ungoverned);
    findings.extend(all.filter_map(|entry| policy_in_reach(entry, &guarded, &environment)));

    let located = |finding: Finding| Some((finding.location.clone()?.file, finding));
    findings.into_iter().filter_map(located).chain(unmatched_rules(governed, ungoverned)).collect()
}

fn several_ledgers(governed: &[Governed]) -> Option<Finding> {
    let mut first_users = IndexMap::new();
    for server in governed {
        first_users.entry(&server.ledger).or_insert(&server.entry);
    }
    let (_, second) = first_users.get_index(1)?;
    let describe = |(ledger, entry): (&&Ledger, &&ServerEntry)| match ledger {
        Ledger::Folder(folder) => format!("`{}` uses the one in {}", entry.name, folder.display()),
        Ledger::Postgres(_) => format!("`{}` uses one on PostgreSQL", entry.name),
    };
    let uses: Vec<String> = first_users.iter().map(describe).collect();
    let message = format!(
        "there are {} ledgers, and each counts a budget on its own\n{}",
        uses.len(),
        uses.join("\n")
    );
    let hint = "give their policies one `state_dir` or ledger `url`, and take GATEWAY_STATE_DIR out of the entries";
    Some(Finding::warning("several-ledgers", message).hint(hint).at(second.location.clone()))
}

/// A server that is given a folder can usually write to it, unless a sandbox hides the policy.
fn policy_in_reach(
    entry: &ServerEntry,
    guarded: &IndexSet<&Path>,
    environment: &Environment,
) -> Option<Finding> {
    let launch = entry.launch().filter(|_| entry.sandbox.is_none())?;
    let base = launch.cwd.clone().unwrap_or_default();
    let lists_folders = |name: &str| name.contains("ALLOW") || name.ends_with("_ROOT");
    let variables = launch.env.iter().filter(|(name, _)| lists_folders(name)).map(|(_, it)| it);
    let words = launch.args.iter().chain(variables).flat_map(|word| possible_folders(word));
    let mut folders =
        words.filter(|word| !word.is_empty()).map(|word| real(&environment.path(&base, word)));
    let (folder, held) = folders.find_map(|folder| {
        let held = guarded.iter().find(|path| folder.is_dir() && path.starts_with(&folder))?;
        Some((folder, held))
    })?;
    let message = format!(
        "it is given {}, which holds {}, so a model could lift its own caps",
        folder.display(),
        held.display()
    );
    let finding = Finding::warning("policy-in-reach", message).hint("give it narrower folders");
    Some(finding.server(&entry.name).at(entry.location.clone()))
}

/// A folder may be an option's value, one of a list, or the first half of a container's mount.
fn possible_folders(word: &str) -> impl Iterator<Item = &str> {
    let parts = word.split(['=', ',', ';']).map(|part| {
        // The colon after a drive letter separates nothing.
        let has_drive = part.starts_with(char::is_alphabetic);
        let mut colons = part.match_indices(":/").map(|(at, _)| at);
        colons.find(|at| *at != 1 || !has_drive).map_or(part, |at| &part[..at])
    });
    [word].into_iter().chain(parts)
}

/// A wrapper cannot tell a misspelled server from another wrapper's, but the whole survey can.
fn unmatched_rules(governed: &[Governed], ungoverned: &[ServerEntry]) -> Vec<(PathBuf, Finding)> {
    let names =
        || governed.iter().map(|it| &it.name_in_rules).chain(ungoverned.iter().map(|it| &it.name));
    let mut unmatched = IndexMap::new();
    let mut seen = IndexSet::new();
    for server in governed.iter().filter(|server| seen.insert(&server.files)) {
        let rules = server.policy.governing_rules().flat_map(|rule| &rule.tools);
        for pattern in rules.filter(|glob| !names().any(|name| glob.reaches_server(name))) {
            let file = server.files.last().unwrap_or(&server.entry.location.file);
            unmatched.entry(pattern.to_string()).or_insert(file.clone());
        }
    }
    let finding = |(pattern, file)| {
        let finding =
            Finding::note("unmatched-rule", format!("\"{pattern}\" matches no server here"));
        (file, finding.hint("check its spelling, unless it is for another project"))
    };
    unmatched.into_iter().map(finding).collect()
}

/// A table does nothing for a server that is misspelled, remote, or not governed under its file.
fn unmatched_sandboxes(governed: &[Governed]) -> Vec<Finding> {
    let confined: Vec<&Governed> =
        governed.iter().filter(|it| it.entry.sandbox.is_some()).collect();
    let mut findings = Vec::new();
    for (pattern, place) in governed.iter().flat_map(|it| &it.sandbox_patterns) {
        if !confined.iter().any(|it| pattern.matches(&it.name_in_rules)) {
            let message = format!("\"{pattern}\" confines no server here");
            let hint = "check its spelling, and that its server is governed and not remote";
            findings
                .push(Finding::warning("unmatched-sandbox", message).hint(hint).at(place.clone()));
        }
    }
    findings
}

/// A sandbox is not set up while a path that it may write is missing.
fn absent_write(entry: &ServerEntry) -> Option<Finding> {
    let sandbox = entry.sandbox.as_deref()?;
    let path = sandbox.grants.write.iter().find(|path| !path.exists())?;
    let message = format!(
        "it cannot start, since {} is granted with `write` and does not exist",
        path.display()
    );
    let finding =
        Finding::error("absent-path", message).hint("create it, or take it out of the table");
    Some(finding.server(&entry.name).at(sandbox.location.clone()))
}

/// A wrapper inherits its entry's variables, so its sandbox passes on only those that are granted.
fn withheld_keys(entry: &ServerEntry) -> Vec<Finding> {
    let Some((sandbox, launch)) = entry.sandbox.as_deref().zip(entry.launch()) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for name in launch.env.keys().filter(|name| !name.starts_with("GATEWAY_")) {
        if sandbox.fault.is_none() && looks_secret(name) && !sandbox.grants.keeps_variable(name) {
            let message = format!("its entry sets `{name}`, which its sandbox does not pass on");
            let finding = Finding::warning("withheld-key", message)
                .hint("if the server needs it, add it to `env` in [[sandboxes]]");
            findings.push(finding.server(&entry.name).at(sandbox.location.clone()));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_found_with_its_drive_letter() {
        for (word, folder) in [
            ("--root=C:/Users/a", "C:/Users/a"),
            ("C:/Users/a:/data", "C:/Users/a"),
            (r"D:\b;C:\Users\a", r"C:\Users\a"),
            ("/home/a:/data:ro", "/home/a"),
            (".:/data", "."),
        ] {
            assert!(possible_folders(word).any(|found| found == folder), "{word}");
        }
    }
}
