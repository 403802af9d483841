//! `--merge`: moves a host's entries into a config of the gateway's, behind one `gateway run` entry.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use toml_edit::Item;

use super::addition::Addition;
use super::backups::short_digest;
use super::edit::{Edits, table_at, toml_string, written};
use super::own_entries::{config_of, installed_name};
use super::rules::{Carried, HostRules, Target};
use super::skip::reason_to_skip;
use super::toml_tables::edit_toml;
use super::writer::Writer;
use super::{
    Action, Change, EntryReport, HostFile, InstallError, Options, Plan, remote, remote_login,
    run_entry, starter,
};
use crate::catalog;
use crate::config::entries::Declared;
use crate::config::host_files::matching;
use crate::config::{Document, Format, Source, hosts};
use crate::os::files::name_of;
use crate::pins::Pins;

/// The hosts' `max_name_length` assumes an entry whose name is as long as this.
const ENTRY: &str = "gateway";

pub struct Merged {
    /// The host's new text.
    pub text: String,
    /// The host's rules for the moved servers, under their new names.
    pub twins: Vec<Addition>,
    /// The name of each entry that stays an entry of the host's, and why.
    pub kept_out: Vec<(String, String)>,
}

impl Merged {
    pub fn nothing(file: &HostFile) -> Self {
        Self { text: file.text.clone(), twins: Vec::new(), kept_out: Vec::new() }
    }
}

/// The new config and the report on each moved entry go into `plan`.
pub fn merge(
    file: &HostFile,
    options: &Options,
    policy: &Path,
    rules: &HostRules,
    plan: &mut Plan,
) -> Result<Merged, InstallError> {
    let mut merged = Merged::nothing(file);
    let document = file.parse(&file.text)?;
    let mut entries = file.entries(&document);
    entries.retain(|entry| entry.project.is_none());
    // Of a file with both tables, VS Code reads only `servers`.
    let is_read = |entry: &&Declared| document.is_of(&hosts::VSCODE) && entry.group == ["servers"];
    let Some(group) = entries.iter().find(is_read).or(entries.first()).map(|it| it.group.clone())
    else {
        return Ok(merged);
    };
    entries.retain(|entry| entry.group == group);

    let config = config_path(file, policy);
    let config_name = config.to_string_lossy();
    let existing = entries.iter().find(|entry| config_of(entry) == Some(&config));
    let name =
        existing.map_or_else(|| new_name(file, &config, rules), |it| it.settings.name.clone());
    let neighbours =
        entries.iter().map(|it| (&*it.settings.name, catalog::name_prefix(&it.settings)));
    let target = Target {
        name: &name,
        max_name_length: max_name_length(file),
        neighbours: neighbours.collect(),
    };
    // An entry that was wrapped by hand has a policy of its own, and stays as it is.
    let is_candidate = |entry: &&Declared| {
        reason_to_skip(entry, &document, &file.environment, &options.state_dir).is_none()
            && (entry.gateway_call().is_none()
                || installed_name(entry).as_ref() == Some(&entry.settings.name))
            && entries.iter().filter(|other| other.settings.name == entry.settings.name).count()
                == 1
    };
    let mut moving: Vec<(&Declared, Carried)> = Vec::new();
    for entry in entries.iter().filter(is_candidate) {
        let first = existing.or(moving.first().map(|(first, _)| *first));
        match obstacle(file, &document, entry, first, rules)
            .map_or_else(|| rules.carry(entry, &target), Err)
        {
            Ok(carried) => moving.push((entry, carried)),
            Err(why) => merged.kept_out.push((entry.settings.name.clone(), why)),
        }
    }
    if moving.is_empty() {
        return Ok(merged);
    }
    if existing.is_none() && entries.iter().any(|entry| entry.settings.name == name) {
        return Err(
            file.unsafe_to_edit(format!("it has another entry named `{name}`; rename that"))
        );
    }

    let before = starter::read_if_present(&config)?;
    let mut writer = Writer::new(&document, &file.environment);
    writer.toml = match &before {
        Some((text, _)) if existing.is_some() => text.clone(),
        _ => heading(file, policy),
    };
    // These hosts give a server their whole environment, and Claude Code adds the project's folder.
    let inherits = document.is_of(&hosts::CLAUDE_CODE) || document.is_of(&hosts::OPENCODE);
    let mut moved = Vec::new();
    for (entry, carried) in moving {
        let mut settings = entry.settings.clone();
        settings.lazy |= options.lazy;
        for denied in carried.exclude {
            if !settings.exclude.contains(&denied) {
                settings.exclude.push(denied);
            }
        }
        writer.server_with(entry, &settings, inherits || entry.inherit_env);
        let login = remote_login::login_advice(entry, &config);
        plan.entries.push(EntryReport::new(&settings.name, Action::Merged, login));
        merged.twins.extend(carried.twins);
        moved.push(entry);
    }
    if Document::parse(Source::new(&config, &writer.toml), None, &file.environment).is_err() {
        return Err(file
            .unsafe_to_edit(format!("{config_name} has a server of the same name, or an error")));
    }

    let words = [&options.binary, "run", &config_name].map(str::to_owned);
    let mut entry = match existing.map(|entry| entry.member.node.to_json()) {
        Some(Value::Object(entry)) => entry,
        _ => remote::launch_keys(&document, &words, false).into_iter().collect(),
    };
    run_entry::carry_over(&mut entry, existing.is_none(), &document, &writer, &moved);
    plan.own_files.extend(Change::new(&config, before, writer.toml));
    merged.text = match document.format {
        Format::Toml => replace_in_toml(file, &group, &moved, &name, &entry)?,
        _ => replace_in_json(file, &document, existing, &moved, &name, &entry)?,
    };
    Ok(merged)
}

/// What the entry itself has that a merge would lose. `first` is another that the merge serves.
fn obstacle(
    file: &HostFile,
    document: &Document,
    entry: &Declared,
    first: Option<&Declared>,
    rules: &HostRules,
) -> Option<String> {
    if let Some(key) = run_entry::lost_key(entry) {
        return Some(format!("only the host can apply its `{key}`"));
    }
    let [own, theirs] = [entry, first.unwrap_or(entry)].map(run_entry::shared_settings);
    if let Some(key) = own.keys().chain(theirs.keys()).find(|key| own.get(*key) != theirs.get(*key))
    {
        return Some(format!("its `{key}` differs from that of the merged servers"));
    }
    if entry.keeps_name {
        return Some("another project or file switches or adjusts it by name".into());
    }
    if Pins::path(&file.path).is_file() {
        return Some("its tools are pinned beside this file".into());
    }
    let endpoint = entry.resolve(document, &file.environment, &mut Vec::new()).0.endpoint?;
    remote_login::obstacle(entry).or_else(|| rules.forbids_wrapping(entry, &endpoint))
}

/// A host uses only one entry of each name, so only the first of its files to be merged gets `gateway`.
fn new_name(file: &HostFile, config: &Path, rules: &HostRules) -> String {
    let pattern = format!("{}-*.toml", file.host.id);
    let others =
        matching(config.parent().unwrap_or(config), &pattern).iter().any(|it| it != config);
    if others || rules.follows_another_file() || rules.namesake(ENTRY).is_some() {
        return format!("gw-{}", &short_digest(&file.path)[..4]);
    }
    ENTRY.into()
}

fn max_name_length(file: &HostFile) -> usize {
    file.host.max_name_length.or(hosts::UNKNOWN.max_name_length).unwrap_or_default()
}

fn config_path(file: &HostFile, policy: &Path) -> PathBuf {
    policy.with_file_name(format!("{}-{}.toml", file.host.id, short_digest(&file.path)))
}

fn heading(file: &HostFile, policy: &Path) -> String {
    format!(
        "# The servers that `gateway install --merge` moved out of {title}'s config.\n\
         policies = [{policy}]\n\n\
         [results]\n\
         page_out_above = \"{threshold}\"  # under the size at which {title} cuts a result\n\n\
         [catalog]\n\
         max_name_length = {room}  # leaves room for the prefix that {title} adds\n",
        title = file.host.title,
        policy = toml_string(name_of(policy)),
        threshold = file.host.page_out_above,
        room = max_name_length(file),
    )
}

fn replace_in_toml(
    file: &HostFile,
    group: &[&str],
    moved: &[&Declared],
    name: &str,
    entry: &Map<String, Value>,
) -> Result<String, InstallError> {
    edit_toml(file, &file.text, group, |servers| {
        let mut table = toml_edit::Table::new();
        for (index, moved) in moved.iter().enumerate() {
            let removed = servers.remove(&moved.settings.name);
            // The comment above the first server is often about all of them.
            if let Some(first) = removed.as_ref().and_then(Item::as_table).filter(|_| index == 0) {
                table.set_position(first.position());
                *table.decor_mut() = first.decor().clone();
            }
        }
        let Some(run) = servers.entry(name).or_insert(Item::Table(table)).as_table_like_mut()
        else {
            return;
        };
        let dropped =
            run.iter().map(|(key, _)| key.to_owned()).filter(|key| !entry.contains_key(key));
        dropped.collect::<Vec<_>>().iter().for_each(|key| drop(run.remove(key)));
        for (key, value) in entry.iter().filter(|(_, value)| !value.is_object()) {
            if let Ok(item) = written(value, Format::Toml).parse() {
                run.insert(key, item);
            }
        }
    })
}

fn replace_in_json(
    file: &HostFile,
    document: &Document,
    existing: Option<&Declared>,
    moved: &[&Declared],
    name: &str,
    entry: &Map<String, Value>,
) -> Result<String, InstallError> {
    let mut replaced = existing.iter().chain(moved);
    let Some(first) = replaced.next() else { return Ok(file.text.clone()) };
    let mut edits = Edits::of(document);
    let start = first.member.key_span.start;
    let members = entry
        .iter()
        .map(|(key, value)| format!("{}: {}", json!(key), written(value, Format::Json)));
    let body = match edits.indent(start) {
        Some(indent) => {
            let outer = format!("{}{indent}", edits.newline());
            let own = first
                .member
                .node
                .members()
                .first()
                .and_then(|member| edits.indent(member.key_span.start));
            let inner = own.map_or(format!("{outer}  "), |own| format!("{}{own}", edits.newline()));
            format!("{inner}{}{outer}", members.collect::<Vec<_>>().join(&format!(",{inner}")))
        }
        None => members.collect::<Vec<_>>().join(", "),
    };
    edits.replace(start..first.member.node.span.end, format!("{}: {{{body}}}", json!(name)));
    let mut text = edits.finish();
    // Entries are removed one at a time, since neighbours share a comma.
    for entry in replaced {
        let document = file.reparse(&text)?;
        let mut edits = Edits::of(&document);
        if let Some(table) = table_at(&document, &entry.group)
            && let Some(member) = table.member(&entry.settings.name)
        {
            edits.remove_member(table, member);
        }
        text = edits.finish();
    }
    Ok(text)
}
