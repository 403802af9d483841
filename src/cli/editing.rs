//! What `install`, `uninstall` and `import` share: choosing the files, showing a plan, and asking.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anstyle::Style;
use indexmap::IndexSet;
use serde_json::json;

use crate::cli::confirm;
use crate::cli::failure::Failure;
use crate::cli::output::{self, BOLD, DIM, GREEN, RED, YELLOW};
use crate::config::hosts::{self, Host};
use crate::install::{
    Action, Backups, Change, HostFile, InstallError, Plan, Rollout, Setup, Step, THIS_VERSION,
};
use crate::os::files::may_be_held_open;
use crate::os::terminal::{one_line, printable};

#[derive(Debug, clap::Args)]
pub struct FileArgs {
    /// The host's config file
    pub file: Option<PathBuf>,
    /// Use this host's config files. With FILE, read FILE as this host's config
    #[arg(long, value_name = "HOST", value_parser = hosts::parser())]
    pub host: Option<&'static Host>,
}

impl FileArgs {
    /// The named file, or all that the named host reads here.
    pub fn setup(&self) -> Result<Setup, Failure> {
        match (&self.file, self.host) {
            (Some(path), host) => Ok(Setup::of_file(HostFile::open(path, host)?)),
            (None, Some(host)) => {
                Some(Setup::of(host)).filter(|it| !it.is_empty()).ok_or_else(|| {
                    let title = host.title;
                    Failure::unusable(format_args!(
                        "found no config of {title} for this user or folder"
                    ))
                    .hint("run this in the project's folder, or name the file")
                })
            }
            (None, None) => Err(Failure::unusable("name a host's config file, or give --host")
                .hint("`gateway install` lists the hosts on this machine")),
        }
    }

    /// With `all`, every host that is found here.
    pub fn setups(&self, all: bool) -> Result<Vec<Setup>, Failure> {
        if all { Ok(Setup::all()) } else { Ok(vec![self.setup()?]) }
    }

    /// The named file, or the host's first that has servers.
    pub fn open(&self) -> Result<HostFile, Failure> {
        let Setup { host, mut files, mut unreadable, .. } = self.setup()?;
        let has_servers = |file: &HostFile| file.count_servers().is_ok_and(|(all, _)| all > 0);
        match (files.iter().position(has_servers), unreadable.pop()) {
            (Some(index), _) => Ok(files.swap_remove(index)),
            (None, Some((_, error))) => Err(error.into()),
            (None, None) => files.into_iter().next().ok_or_else(|| {
                Failure::unusable(format_args!("{} has only plugins here", host.title))
            }),
        }
    }
}

/// With no file left to go on with, the first failure is the command's own.
pub fn usable(mut rollout: Rollout) -> Result<Rollout, Failure> {
    if rollout.steps.is_empty() && !rollout.failures.is_empty() {
        return Err(rollout.failures.swap_remove(0).1.into());
    }
    Ok(rollout)
}

#[derive(Debug, clap::Args)]
pub struct EditArgs {
    /// Make the changes without asking
    #[arg(long, short)]
    yes: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

impl EditArgs {
    /// Shows the plan, and says whether to carry it out. `action` names the command.
    pub fn review(&self, action: &str, rollout: &Rollout) -> Result<bool, Failure> {
        let changes = changes(rollout);
        if !self.json {
            changes.iter().for_each(|change| print_diff(change));
            for step in rollout.steps.iter().filter(|step| !step.plan.entries.is_empty()) {
                let path = step.path.to_string_lossy();
                output::line(format_args!("{BOLD}{}{BOLD:#}", one_line(&path)));
                print_entries(&step.plan);
            }
            super::priced::print(&rollout.prices);
        }
        if let Some(copy) = &rollout.copy {
            let path = copy.path.display();
            self.say(&format!(
                "Version {THIS_VERSION} will be copied to {path}, for hosts to start."
            ));
        }
        rollout.failures.iter().for_each(|(_, error)| output::error(&error.to_string()));
        for warning in &rollout.warnings {
            output::note(format_args!("{YELLOW}warning{YELLOW:#}: {}", one_line(warning)));
        }
        let is_idle = changes.is_empty() && rollout.copy.is_none();
        if is_idle || self.dry_run {
            self.say(if is_idle {
                "Nothing to change."
            } else {
                "A dry run: nothing was changed."
            });
            return Ok(false);
        }
        let agreed = self.yes
            || confirm::ask(action, "Make these changes?")
                .map_err(|failure| failure.hint("add --yes to make the changes shown"))?;
        if agreed { Ok(true) } else { Err(Failure::failed("nothing was changed")) }
    }

    pub fn say(&self, text: &str) {
        if !self.json {
            output::line(printable(text));
        }
    }

    /// `backups` has each host's file that was written, with the copy of its old text.
    pub fn conclude(&self, rollout: &Rollout, written: bool, backups: &[(&Step, PathBuf)]) {
        for (step, backup) in backups {
            let (file, backup) = (step.path.display(), backup.display());
            self.say(&format!("Wrote {file}. The old text is in {backup}."));
        }
        let hosts: IndexSet<&str> = backups.iter().map(|(step, _)| step.host.title).collect();
        hosts.iter().for_each(|host| self.say(&format!("Restart {host} to apply it.")));
        if !self.json {
            return;
        }
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (mut files, mut servers) = (Vec::new(), Vec::new());
        for step in &rollout.steps {
            let backup = backups.iter().find(|(other, _)| other.path == step.path);
            let backup = backup.map(|(_, backup)| text(backup));
            files.push(json!({"host": step.host.id, "file": text(&step.path), "backup": backup}));
            for entry in &step.plan.entries {
                let mut entry = json!(entry);
                entry["file"] = text(&step.path).into();
                servers.push(entry);
            }
        }
        let failed = |(path, error): &(PathBuf, InstallError)| json!({"file": text(path), "error": error.to_string()});
        files.extend(rollout.failures.iter().map(failed));
        let change = |change: &&Change| json!({"file": text(&change.path), "diff": change.diff()});
        let first = backups.first().map(|(step, _)| *step).or(rollout.steps.first());
        output::json(&json!({
            "file": first.map(|step| text(&step.path)),
            "files": files,
            "servers": servers,
            "prices": rollout.prices,
            "changes": changes(rollout).iter().map(change).collect::<Vec<_>>(),
            "warnings": rollout.warnings,
            "written": written,
            "backup": backups.first().map(|(_, backup)| text(backup)),
            "policy": rollout.policy().map(text),
            "copy": rollout.copy.as_ref().map(|copy| text(&copy.path)),
        }));
    }
}

/// Reports the files that could not be written, and says whether there were any. If no other was
/// written, the last failure is the command's own.
pub fn report_unwritten(
    mut failures: Vec<Failure>,
    written: &[(&Step, PathBuf)],
) -> Result<bool, Failure> {
    let any = !failures.is_empty();
    let own = failures.pop_if(|_| written.is_empty());
    failures.into_iter().for_each(|failure| _ = failure.report());
    own.map_or(Ok(any), Err)
}

/// Writes one file, after keeping a copy of what it replaces.
pub fn write(change: &Change, state_dir: &Path) -> Result<Option<PathBuf>, InstallError> {
    let backups = Backups::of(&change.path, state_dir);
    let backup = (!change.is_new()).then(|| backups.keep(change)).transpose()?;
    change.write()?;
    Ok(backup)
}

/// A change that several files' plans share, such as a new policy file, is given once.
fn changes(rollout: &Rollout) -> Vec<&Change> {
    let plans = rollout.steps.iter().map(|step| &step.plan);
    let all = plans.flat_map(|plan| {
        plan.own_files.iter().chain(&plan.host_file).chain(&plan.settings.preview)
    });
    let mut seen = HashSet::new();
    let all = rollout.policy_change.iter().chain(all);
    all.filter(|change| seen.insert((&change.path, &change.after))).collect()
}

fn print_diff(change: &Change) {
    for (index, line) in change.diff().lines().enumerate() {
        let style = match line.as_bytes().first() {
            _ if index < 2 => BOLD,
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            Some(b'@') => DIM,
            _ => Style::new(),
        };
        output::line(format_args!("{style}{}{style:#}", printable(line)));
    }
    output::line("");
}

fn print_entries(plan: &Plan) {
    for entry in &plan.entries {
        let (style, word) = match entry.action {
            Action::Wrapped => (GREEN, "wrap"),
            Action::Merged => (GREEN, "merge"),
            Action::Restored => (GREEN, "restore"),
            Action::Unchanged => (DIM, "leave"),
            Action::Refused => (RED, "refused"),
        };
        let reason = entry.reason.as_ref().map(|reason| format!(": {}", one_line(reason)));
        output::line(format_args!(
            "{style}{word:<8}{style:#}{}{}",
            one_line(&entry.name),
            reason.unwrap_or_default()
        ));
    }
}

impl From<InstallError> for Failure {
    fn from(error: InstallError) -> Self {
        match error {
            InstallError::Unreadable(error) => error.into(),
            InstallError::NotAHost(_) => {
                Self::unusable(error).hint("have the host start `gateway run` on it")
            }
            InstallError::Write { error: ref cause, .. } if may_be_held_open(cause) => {
                Self::failed(&error)
                    .hint("another program may have it open: close the host, and try again")
            }
            InstallError::Unsafe { .. } | InstallError::Write { .. } => Self::failed(error),
        }
    }
}
