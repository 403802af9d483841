//! One `install` or `uninstall` over many files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::skip::reason_to_skip;
use super::{
    Action, Change, EntryReport, HostFile, InstallError, LastingCopy, Options, Plan, Priced, Setup,
    THIS_VERSION, copies, git, priced, starter, tracked,
};
use crate::config::entries::Declared;
use crate::config::host_files::real;
use crate::config::hosts::{self, Host};

const NAMES_PATHS: &str = "names paths on this machine";
const ADDS_RULES: &str = "adds rules for the gateway on this machine";
const UNSEEN_RULES: &str = "--merge renames tools. Rules that are given on the host's command \
    line, or in projects in other folders, cannot be seen from here and need the new names: \
    until they have them, a tool that they deny can run";

#[derive(Default)]
pub struct Rollout {
    pub steps: Vec<Step>,
    /// Files that could not be read or edited. The others go ahead.
    pub failures: Vec<(PathBuf, InstallError)>,
    /// What a person should know before agreeing.
    pub warnings: Vec<String>,
    /// It is written first, as the hosts' files will name the policy file.
    pub policy_change: Option<Change>,
    pub prices: Vec<Priced>,
    /// Set if the copy must be made or replaced, which comes before any other change.
    pub copy: Option<LastingCopy>,
}

/// What happens to one file.
pub struct Step {
    pub host: &'static Host,
    pub path: PathBuf,
    pub plan: Plan,
    /// `None` for a file whose servers are only listed.
    pub file: Option<HostFile>,
}

impl Step {
    /// What would happen to an entry of this file. Each project may have one of the same name.
    pub fn report_on(&self, name: &str, project: Option<&Path>) -> Option<&EntryReport> {
        let mut reports = self.plan.entries.iter().filter(|report| report.name == name);
        let Some(file) = &self.file else { return reports.next_back() };
        let document = file.parse(&file.text).ok()?;
        let named = file.entries(&document).into_iter().filter(|it| it.settings.name == name);
        let found = named.zip(reports).filter(|(entry, _)| entry.project.as_deref() == project);
        found.last().map(|(_, report)| report)
    }

    /// Whether the file changes, or has an entry that starts `program` already.
    fn may_start(&self, program: &Path) -> bool {
        let starts_it = |file: &HostFile| {
            file.parse(&file.text).is_ok_and(|document| {
                file.entries(&document).iter().any(|it| it.gateway_path() == Some(program))
            })
        };
        self.plan.host_file.is_some() || self.file.as_ref().is_some_and(starts_it)
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let path = self.path.display();
        let refused = self.plan.entries.iter().filter(|entry| entry.action == Action::Refused);
        let still_there = move |entry: &EntryReport| {
            format!(
                "`{}` is not governed, and the host may still start it: mend it or take it out of {path}",
                entry.name
            )
        };
        refused.map(still_there)
    }

    fn listing(host: &'static Host, path: &Path, entries: Vec<EntryReport>) -> Self {
        Self { host, path: path.to_owned(), plan: Plan { entries, ..Plan::default() }, file: None }
    }
}

impl Rollout {
    pub fn install(setups: Vec<Setup>, options: &Options) -> Self {
        let others = setups.iter().filter(|setup| *setup.host != hosts::CLAUDE_CODE);
        let read_by_others: HashSet<PathBuf> =
            others.flat_map(|setup| &setup.files).map(|file| real(&file.path)).collect();
        let (mut rollout, mut seen) = (Self::default(), HashSet::new());
        for Setup { host, mut files, unreadable, bundles, .. } in setups {
            rollout
                .failures
                .extend(unreadable.into_iter().filter(|(path, _)| seen.insert(real(path))));
            files.retain(|file| seen.insert(real(&file.path)));
            let mut listings = Vec::new();
            if *host == hosts::CLAUDE_CODE {
                // Other hosts do not read Claude Code's private copies.
                let kept = files.iter().position(|file| {
                    !read_by_others.contains(&real(&file.path)) && tracked::stays_as_it_is(file)
                });
                let kept = kept.map(|index| files.remove(index));
                match (tracked::copy_privately(&mut files, kept.as_ref(), options), kept) {
                    (Ok(entries), Some(file)) => {
                        listings.push(Step::listing(host, &file.path, entries))
                    }
                    (Err(error), Some(file)) => rollout.failures.push((file.path, error)),
                    // An error in the user's own file comes up again below.
                    (_, None) => {}
                }
            }
            for file in files {
                match file.is_editable() {
                    true => rollout.add(super::install(&file, options), file),
                    false => rollout.add(list_only(&file, options), file),
                }
            }
            for bundle in bundles {
                let left = |name: &String| {
                    EntryReport::new(name, Action::Unchanged, Some(bundle.reason()))
                };
                listings.push(Step::listing(
                    host,
                    &bundle.path,
                    bundle.servers.iter().map(left).collect(),
                ));
            }
            rollout.steps.append(&mut listings);
        }
        rollout.warnings = rollout.steps.iter().flat_map(Step::warnings).collect();
        rollout.warn_of_tracked_files();
        if rollout.entries().any(|entry| entry.action == Action::Merged) {
            rollout.warnings.push(UNSEEN_RULES.into());
        }
        rollout
    }

    pub fn uninstall(setups: Vec<Setup>, state_dir: &Path) -> Self {
        let (mut rollout, mut seen) = (Self::default(), HashSet::new());
        for Setup { files, retired, unreadable, .. } in setups {
            rollout
                .failures
                .extend(unreadable.into_iter().filter(|(path, _)| seen.insert(real(path))));
            for file in files.into_iter().chain(retired) {
                if file.is_editable() && seen.insert(real(&file.path)) {
                    rollout.add(undo(&file, state_dir), file);
                }
            }
        }
        rollout
    }

    /// Plans the one policy file, for the servers of all the steps.
    pub fn with_policy(mut self, options: &Options) -> Result<Self, InstallError> {
        let Some(policy) = self.policy() else { return Ok(self) };
        let mut servers = Vec::new();
        for step in &self.steps {
            if let Some(file) = &step.file {
                servers.extend(priced::servers_under(policy, file, &step.plan)?);
            }
        }
        let starter = starter::plan(policy, options, &servers)?;
        let tracked = starter.change.as_ref().and_then(|it| if_tracked(it, "is for this machine"));
        self.warnings.extend(tracked.into_iter().chain(starter.warnings));
        Ok(Self { policy_change: starter.change, prices: starter.prices, ..self })
    }

    /// Plans the lasting copy. One that exists is kept up to date for other folders' entries too.
    pub fn with_copy(mut self, copy: Option<LastingCopy>) -> Self {
        let Some(copy) = copy else { return self };
        let is_used = copy.path.exists() || self.steps.iter().any(|it| it.may_start(&copy.path));
        if let Some(newer) = copy.newer_version() {
            self.warnings.push(format!(
                "hosts start version {newer}, which is newer than this {THIS_VERSION}, so it is \
                 kept. To go back, delete {} and install again",
                copy.folder().display()
            ));
        } else if is_used && !copy.is_current() {
            self.copy = Some(copy);
        }
        self
    }

    pub fn entries(&self) -> impl Iterator<Item = &EntryReport> {
        self.steps.iter().flat_map(|step| &step.plan.entries)
    }

    pub fn policy(&self) -> Option<&Path> {
        self.steps.iter().find_map(|step| step.plan.policy.as_deref())
    }

    /// A file can hold both servers and settings, and is named once.
    fn warn_of_tracked_files(&mut self) {
        let plans = || self.steps.iter().map(|step| &step.plan);
        let files = plans().flat_map(|plan| plan.host_file.iter().chain(&plan.own_files));
        let settings = plans().flat_map(|plan| &plan.settings.preview);
        let changes = files.map(|it| (it, NAMES_PATHS)).chain(settings.map(|it| (it, ADDS_RULES)));
        let mut seen = HashSet::new();
        let changes = changes.filter(|(change, _)| seen.insert(real(&change.path)));
        let warnings: Vec<_> = changes.filter_map(|(it, effect)| if_tracked(it, effect)).collect();
        self.warnings.extend(warnings);
    }

    fn add(&mut self, plan: Result<Plan, InstallError>, file: HostFile) {
        let (host, path) = (file.host, file.path.clone());
        match plan {
            Ok(plan) => {
                let file = Some(file).filter(HostFile::is_editable);
                self.steps.push(Step { host, path, plan, file });
            }
            Err(error) => self.failures.push((path, error)),
        }
    }
}

fn if_tracked(change: &Change, effect: &str) -> Option<String> {
    (!change.is_new() && git::is_tracked(&change.path)).then(|| {
        format!("git tracks {}, and this change {effect}: do not commit it", change.path.display())
    })
}

fn list_only(file: &HostFile, options: &Options) -> Result<Plan, InstallError> {
    let document = file.parse(&file.text)?;
    let report = |entry: &Declared| {
        let skip = reason_to_skip(entry, &document, &file.environment, &options.state_dir);
        let (action, why) = skip.unwrap_or((Action::Unchanged, "it is wrapped already".into()));
        EntryReport::new(&entry.settings.name, action, Some(why))
    };
    Ok(Plan { entries: file.entries(&document).iter().map(report).collect(), ..Plan::default() })
}

fn undo(file: &HostFile, state_dir: &Path) -> Result<Plan, InstallError> {
    let mut plan = super::uninstall(file, state_dir)?;
    let text = plan.host_file.as_ref().map_or(&file.text, |change| &change.after);
    plan.host_file = file.change(copies::remove(file, text.clone(), |_| true)?)?;
    Ok(plan)
}
