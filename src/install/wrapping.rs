//! Puts `gateway wrap` in front of an entry's server, and takes it off again.

use std::path::{Path, PathBuf};

use super::command_layout::CommandLayout;
use super::edit::Edits;
use super::own_entries::{config_of, installed_options};
use super::rewrite::{self, Rewrite};
use super::rules::HostRules;
use super::skip::reason_to_skip;
use super::{
    Action, EntryReport, HostFile, InstallError, Options, binary, copies, remote, remote_login,
};
use crate::catalog::own::{READ_RESULT, SPEND_STATUS};
use crate::config::entries::{Declared, GatewayCall};
use crate::config::host_files::real;
use crate::config::tree::Node;
use crate::config::{Document, WrapOptions};

pub fn wrap_all(
    file: &HostFile,
    text: &str,
    options: &Options,
    policy: &Path,
    rules: &HostRules,
    reports: &mut Vec<EntryReport>,
) -> Result<String, InstallError> {
    let document = file.reparse(text)?;
    let (edits, rewrites) = (Edits::of(&document), Vec::new());
    let mut wrapper =
        Wrapper { file, document: &document, options, policy, rules, edits, rewrites };
    let has_merged = reports.iter().any(|report| report.action == Action::Merged);
    let mut expected: Vec<Vec<String>> = Vec::new();
    for entry in file.entries(&document) {
        let mut words: Vec<String> = entry.words().into_iter().map(Into::into).collect();
        let (action, reason) = wrapper.change(&entry, &mut words);
        if !(has_merged && config_of(&entry).is_some()) {
            reports.push(EntryReport::new(&entry.settings.name, action, reason));
        }
        expected.push(words);
    }
    let edited = rewrite::apply(file, wrapper.edits.finish(), &wrapper.rewrites)?;
    let result = file.reparse(&edited)?;
    if file.entries(&result).iter().map(Declared::words).ne(expected) {
        return Err(file.unsafe_to_edit("a wrapped command would not be read back the same"));
    }
    Ok(edited)
}

struct Wrapper<'a> {
    file: &'a HostFile,
    document: &'a Document,
    options: &'a Options,
    policy: &'a Path,
    rules: &'a HostRules<'a>,
    edits: Edits<'a>,
    /// The remote entries, which are rewritten after the other edits.
    rewrites: Vec<Rewrite>,
}

type Outcome = (Action, Option<String>);

impl Wrapper<'_> {
    /// Plans the edit of one entry, and makes `words` the command that it will then have.
    fn change(&mut self, entry: &Declared, words: &mut Vec<String>) -> Outcome {
        let (environment, options) = (&self.file.environment, self.options);
        let skip = reason_to_skip(entry, self.document, environment, &options.state_dir);
        let layout = CommandLayout::of(entry);
        let (server, _) = entry.resolve(self.document, environment, &mut Vec::new());
        let forbidden = server.endpoint.as_ref().filter(|_| skip.is_none());
        if let Some(why) = forbidden.and_then(|it| self.rules.forbids_wrapping(entry, it)) {
            return self.give_back(entry, words, why);
        }
        let is_sound = !matches!(skip, Some((Action::Refused, _)));
        let mut updates = Vec::new();
        if let Some(layout) = layout.as_ref().filter(|_| is_sound) {
            if binary::needs_new_path(entry, &options.binary)
                && layout.program().string() == Ok(&words[0])
            {
                self.edits
                    .replace(layout.program().span.clone(), self.edits.quote(&options.binary));
                words[0].clone_from(&options.binary);
                updates.push("the gateway has moved, so its path is updated");
            }
            if skip.is_none() && self.upgrade(entry, layout, words).is_some() {
                updates.push("its options are brought up to date");
            }
        }
        match (skip, layout) {
            _ if !updates.is_empty() => (Action::Wrapped, Some(updates.join("; "))),
            (Some((action, why)), _) => (action, Some(why)),
            _ if entry.gateway_call().is_some() => unchanged("it is wrapped already"),
            (None, Some(layout)) => {
                let mut wrapper = self.wrapper(entry);
                wrapper.push(vec!["--".into()]);
                layout.wrap(&mut self.edits, words, &options.binary, &wrapper);
                allow_own_tools(&mut self.edits, entry);
                words.splice(..0, [vec![options.binary.clone()], wrapper.concat()].concat());
                (Action::Wrapped, None)
            }
            (None, None) => {
                let unasked = remote_login::needs_asking(entry, &server, self.document)
                    .filter(|_| !options.remote);
                if let Some(why) = remote_login::obstacle(entry).or(unasked.map(Into::into)) {
                    return unchanged(why);
                }
                self.wrap_remote(entry, words)
            }
        }
    }

    fn wrap_remote(&mut self, entry: &Declared, words: &mut Vec<String>) -> Outcome {
        let joined =
            self.rules.namesake(&entry.settings.name).filter(|_| self.file.host.joins_entries);
        if let Some(other) = joined {
            return unchanged(format!("the host joins it with the entry in {}", other.display()));
        }
        let start = [vec![self.options.binary.clone()], self.wrapper(entry).concat()].concat();
        let rewrite;
        (rewrite, *words) = remote::wrap(entry, self.document, start);
        self.rewrites.push(rewrite);
        allow_own_tools(&mut self.edits, entry);
        (Action::Wrapped, remote_login::login_advice(entry, &self.host_file()))
    }

    /// An earlier install may have wrapped what the host's rules must see.
    fn give_back(&mut self, entry: &Declared, words: &mut Vec<String>, why: String) -> Outcome {
        let Some(options) = installed_options(entry) else { return unchanged(why) };
        if unwrap(&mut self.edits, &mut self.rewrites, self.document, entry, None).is_none() {
            return (Action::Refused, Some(why));
        }
        *words = options.command;
        (Action::Restored, Some(why))
    }

    /// Adds the options that an entry from an earlier install lacks. `None` if it lacks none.
    fn upgrade(
        &mut self,
        entry: &Declared,
        layout: &CommandLayout,
        words: &mut Vec<String>,
    ) -> Option<()> {
        let present = installed_options(entry).filter(|_| words[1] == "wrap")?;
        let missing = self.later_options(entry, &present);
        let second = layout.word(2, words.len()).filter(|_| !missing.is_empty())?;
        self.edits.insert_items(second, &self.edits.lines(&missing));
        words.splice(2..2, missing.concat());
        Some(())
    }

    /// The words between the gateway's path and the server, in groups that share a line.
    fn wrapper(&self, entry: &Declared) -> Vec<Vec<String>> {
        let name = &entry.settings.name;
        let joined = format!("--name={name}");
        let name: &[&str] = if name.starts_with('-') { &[&joined] } else { &["--name", name] };
        let policy = self.policy.to_string_lossy();
        let threshold = self.file.host.page_out_above;
        let groups =
            [&["wrap"][..], name, &["--policy", &policy], &["--page-out-above", threshold]];
        let groups = groups.map(|group| group.iter().map(|word| (*word).to_owned()).collect());
        groups.into_iter().chain(self.later_options(entry, &WrapOptions::default())).collect()
    }

    fn later_options(&self, entry: &Declared, present: &WrapOptions) -> Vec<Vec<String>> {
        // A private copy also follows the pins of the file that it was copied from.
        let original = entry.project.as_ref().filter(|_| copies::is_copy(entry));
        let files =
            original.map(|project| project.join(".mcp.json")).into_iter().chain([self.host_file()]);
        let files =
            files.filter(|file| !present.host_files.iter().any(|known| real(known) == real(file)));
        let files = files.map(|file| vec!["--host-file".into(), file.to_string_lossy().into()]);
        files.chain((self.options.lazy && !present.lazy).then(|| vec!["--lazy".into()])).collect()
    }

    fn host_file(&self) -> PathBuf {
        self.file.environment.path(Path::new(""), &self.file.path)
    }
}

fn unchanged(why: impl Into<String>) -> Outcome {
    (Action::Unchanged, Some(why.into()))
}

/// The entry's lists of the tools that the host offers or runs unasked, each with the gateway's
/// tools that belong in it. Without them, a model could not read a paged result.
fn tool_lists<'a>(entry: &Declared<'a>) -> [(Option<&'a Node>, &'static [&'static str]); 3] {
    let list = |key| entry.member.node.get(key).filter(|list| list.array().is_ok());
    [
        (entry.allow_list(), &[READ_RESULT, SPEND_STATUS]),
        (list("autoApprove"), &[READ_RESULT]),
        (list("alwaysAllow"), &[READ_RESULT]),
    ]
}

fn allow_own_tools(edits: &mut Edits, entry: &Declared) {
    for (list, tools) in tool_lists(entry) {
        let Some(list) = list else { continue };
        let listed = list.strings().unwrap_or_default();
        let missing = tools.iter().filter(|tool| !listed.contains(tool));
        let missing: Vec<String> = missing.map(|tool| edits.quote(tool)).collect();
        if !listed.is_empty() && !listed.contains(&"*") && !missing.is_empty() {
            edits.prepend_items(list, &missing);
        }
    }
}

/// Takes the wrapper off. `earlier` is the entry as it was before, with the text that it is from.
pub fn unwrap(
    edits: &mut Edits,
    rewrites: &mut Vec<Rewrite>,
    document: &Document,
    entry: &Declared,
    earlier: Option<(&Declared, &str)>,
) -> Option<()> {
    let GatewayCall::Wrap { options, .. } = entry.gateway_call()? else { return None };
    if options.command.is_empty() {
        rewrites.push(remote::unwrap(entry, document, earlier.map(|(earlier, _)| earlier))?);
    } else {
        let same = |(earlier, _): &(&Declared, &str)| earlier.words() == options.command;
        let original =
            earlier.filter(same).and_then(|(entry, text)| Some((CommandLayout::of(entry)?, text)));
        let taken = entry.command.len() - options.command.len();
        CommandLayout::of(entry)?.unwrap(edits, entry.command.len(), taken, original)?;
    }
    for (index, (list, tools)) in tool_lists(entry).into_iter().enumerate() {
        let Some(list) = list else { continue };
        let listed_before =
            earlier.and_then(|(earlier, _)| tool_lists(earlier)[index].0?.strings().ok());
        let added =
            |tool| tools.contains(&tool) && !listed_before.iter().flatten().any(|had| *had == tool);
        let added: Vec<bool> =
            list.one_or_many().iter().map(|item| item.string().is_ok_and(added)).collect();
        edits.remove_items(list, |index, _| added[index]);
    }
    Some(())
}
