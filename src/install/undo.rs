//! Undoes each install, newest first: exactly if the file is as that install left it, and
//! otherwise entry by entry, so that later edits stay.

use super::backups::Installed;
use super::edit::Edits;
use super::{Action, Backups, EntryReport, HostFile, InstallError, Plan, merge, wrapping};
use crate::config::entries::{Declared, GatewayCall};

pub fn uninstall(file: &HostFile, backups: &Backups) -> Result<Plan, InstallError> {
    let installs = backups.installs();
    let mut text = file.text.clone();
    for install in &installs {
        text = if text == install.after {
            install.before.clone()
        } else {
            unwrap_all(file, &merge::unmerge(file, &text, install)?, Some(install))?
        };
    }
    if installs.is_empty() {
        text = unwrap_all(file, &text, None)?;
    }

    let (current, restored) = (file.parse(&file.text)?, file.reparse(&text)?);
    let current = file.entries(&current);
    let mut entries = Vec::new();
    for entry in file.entries(&restored) {
        let name = &entry.settings.name;
        let same = |now: &Declared| is_named(now, &entry, name) && now.words() == entry.words();
        if !current.iter().any(same) {
            entries.push(EntryReport::new(name, Action::Restored, None));
        } else if entry.gateway_call().is_some() {
            let why = "it starts the gateway, but there is no record that `install` wrote it";
            entries.push(EntryReport::new(name, Action::Unchanged, Some(why.into())));
        }
    }
    Ok(Plan { entries, host_file: file.change(text)?, ..Plan::default() })
}

fn unwrap_all(
    file: &HostFile,
    text: &str,
    install: Option<&Installed>,
) -> Result<String, InstallError> {
    let document = file.reparse(text)?;
    let before = install.map(|install| file.parse(&install.before)).transpose()?;
    let earlier_entries = before.as_ref().map(|before| file.entries(before)).unwrap_or_default();
    let earlier_text = install.map_or("", |install| &install.before);
    let mut edits = Edits::of(&document);
    for entry in file.entries(&document) {
        let Some(GatewayCall::Wrap { options, .. }) = entry.gateway_call() else { continue };
        // `--name` still finds an entry that has been renamed.
        let earlier =
            [Some(&entry.settings.name), options.name.as_ref()].into_iter().flatten().find_map(
                |name| earlier_entries.iter().rfind(|earlier| is_named(earlier, &entry, name)),
            );
        let ours = match earlier {
            Some(earlier) => earlier.gateway_call().is_none(),
            None => wrapping::installed_name(&entry).is_some(),
        };
        if ours {
            let earlier = earlier.map(|earlier| (earlier, earlier_text));
            wrapping::unwrap(&mut edits, &entry, earlier).ok_or_else(|| {
                file.unsafe_to_edit(format!(
                    "the arguments of `{}` are not a list",
                    entry.settings.name
                ))
            })?;
        }
    }
    Ok(edits.finish())
}

/// Whether `candidate` has this name, in the same table as `beside`.
fn is_named(candidate: &Declared, beside: &Declared, name: &str) -> bool {
    candidate.group == beside.group && candidate.settings.name == name
}
