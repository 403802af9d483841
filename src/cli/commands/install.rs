//! `gateway install`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use crate::cli::editing::{self, EditArgs, FileArgs};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::output;
use crate::config;
use crate::install::{
    self, Action, Backups, Cap, LastingCopy, Options, Rollout, SettingsEdit, Setup, Step,
};
use crate::os::shell;
use crate::sandbox::{self, SetupError};

/// Put the gateway in front of a host's servers
///
/// Each entry gets `gateway wrap` in front of its server, so its tools keep their names.
/// All entries share one policy file, whose budget counts spending and refuses nothing until you
/// give --budget. The command shows a diff, asks, and keeps a backup of each file that it changes.
///
/// Name one FILE, or use --host or --all to change the hosts' files for this user and in this
/// folder. With no arguments, the command only lists the hosts' files that it finds.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway install
  gateway install --all
  gateway install --all --sandbox
  gateway install --host claude-desktop
  gateway install --host cursor --budget 5/day
  gateway install --host cursor --price search=0.01 --budget 5/day
  gateway install .mcp.json --merge --dry-run")]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// Every host that is found for this user and in this folder
    #[arg(long, conflicts_with_all = ["file", "host"])]
    all: bool,
    /// Replace the entries, remote ones too, with one `gateway run` entry; tool names change
    #[arg(long)]
    merge: bool,
    /// Also wrap the remote entries that may depend on the host's own login
    #[arg(long)]
    remote: bool,
    /// Start each server at its first call, and stop it when it has been idle for 10 minutes
    #[arg(long)]
    lazy: bool,
    /// Confine each server whose pack says what it needs (Linux)
    #[arg(long)]
    sandbox: bool,
    /// Price each call to one server, as in search=0.01; repeatable. A bare amount prices them all
    #[arg(long, value_name = "[NAME=]AMOUNT")]
    price: Vec<String>,
    /// Write an enforced budget for all servers together into the policy file, as in 5/day
    #[arg(long, value_name = "LIMIT/WINDOW")]
    budget: Option<String>,
    #[command(flatten)]
    edit: EditArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let cap = Cap::parse(&self.price, self.budget.as_deref())?;
        let is_named = self.all || self.file.file.is_some() || self.file.host.is_some();
        if !is_named && !self.merge && !self.sandbox && !cap.is_given() {
            list_hosts(self.edit.json);
            return Ok(ExitCode::SUCCESS);
        }
        if self.sandbox {
            sandbox::availability().map_err(|SetupError(why)| {
                Failure::failed(format_args!("this machine cannot confine a server: {why}"))
                    .hint("install without --sandbox, since a confined server would not start")
            })?;
        }
        let setups = self.file.setups(self.all)?;
        let state_dir = config::without_file()?.state_dir;
        let copy = LastingCopy::of_this_program(&state_dir);
        let lasting = copy.as_ref().map(|copy| copy.path.clone());
        let options = Options {
            binary: path_for_hosts(copy.as_ref())?,
            state_dir,
            merge: self.merge,
            remote: self.remote,
            lazy: self.lazy,
            sandbox: self.sandbox,
            cap,
        };
        let rollout = editing::usable(Rollout::install(setups, &options))?;
        rollout.policy().filter(|policy| policy.exists()).map_or(Ok(()), check_policy)?;
        let rollout = rollout.with_policy(&options)?.with_copy(copy);
        if rollout.entries().next().is_none() {
            let names_none = |step: &Step| format!("{} names no servers.", step.path.display());
            rollout.steps.iter().for_each(|step| self.edit.say(&names_none(step)));
        }
        if rollout.steps.is_empty() {
            self.edit.say("Found no host's config for this user or folder.");
        }
        let agreed = self.edit.review("gateway install", &rollout)?;
        if let Some(copy) = rollout.copy.as_ref().filter(|_| agreed) {
            copy.write()?;
            let path = copy.path.display();
            self.edit
                .say(&format!("Wrote {path}. A host that is running uses it after a restart."));
        }
        if let Some(change) = rollout.policy_change.as_ref().filter(|_| agreed) {
            editing::write(change, &options.state_dir)?;
        }
        let (mut backups, mut settings, mut unwritten) = (Vec::new(), Vec::new(), Vec::new());
        for step in rollout.steps.iter().filter(|_| agreed) {
            match carry_out(step, &options, &mut settings) {
                Ok(backup) => backups.extend(backup.map(|backup| (step, backup))),
                Err(failure) => unwritten.push(failure),
            }
        }
        settings.iter().try_for_each(SettingsEdit::write)?;
        let failed =
            editing::report_unwritten(unwritten, &backups)? || !rollout.failures.is_empty();
        self.edit.conclude(&rollout, agreed, &backups);
        if agreed {
            self.advise(&rollout, lasting.as_deref().filter(|path| path.exists()));
        }
        let refused = rollout.entries().any(|entry| entry.action == Action::Refused);
        Ok(ExitCode::from(u8::from(refused || failed)))
    }

    /// npx and uvx leave no `gateway` on the PATH, so commands name the lasting copy if there is one.
    fn advise(&self, rollout: &Rollout, lasting: Option<&Path>) {
        let program = lasting.and_then(Path::to_str).unwrap_or("gateway");
        if rollout.entries().any(|entry| entry.action == Action::Merged) {
            self.edit.say(
                "Tools are now named mcp__SERVER__TOOL, so the host may ask for permission again.",
            );
        }
        if let Some(policy) = rollout.policy().map(Path::to_string_lossy) {
            let status = shell::command_line([program, "status", &policy]);
            self.edit.say(&format!("Prices and budgets are in {policy}."));
            if rollout.policy_change.as_ref().is_some_and(|change| change.is_new()) {
                self.edit.say(
                    "It records each call's arguments for 7 days, with known secrets masked. To stop that, set record = \"digest\" there.",
                );
            }
            self.edit.say(&format!("To see what has been spent: {status}"));
        }
        if let Some(reminder) = super::doctor::reminder() {
            self.edit.say(&reminder);
        }
        if let Some(folder) = lasting.and_then(Path::parent).map(Path::display) {
            self.edit.say(&format!(
                "Messages suggest commands such as `gateway approve`. If your shell does not find them, add {folder} to your PATH.",
            ));
        }
    }
}

/// Writes one step's files, and gives the backup of the host's. The host's settings must wait
/// for the last step, so their edit goes into `settings`.
fn carry_out(
    step: &Step,
    options: &Options,
    settings: &mut Vec<SettingsEdit>,
) -> Result<Option<PathBuf>, Failure> {
    let Some(file) = &step.file else { return Ok(None) };
    // An earlier step may have written a file that this one shares.
    let plan = install::install(file, options)?;
    for change in &plan.own_files {
        editing::write(change, &options.state_dir)?;
    }
    let backups = Backups::of(&file.path, &options.state_dir);
    let backup = plan.host_file.map(|change| backups.install(&change)).transpose()?;
    settings.push(plan.settings);
    Ok(backup)
}

/// A policy file that was there already may have a mistake in it.
fn check_policy(policy: &Path) -> Result<(), Failure> {
    let fault = match config::load(policy) {
        Ok(config) => config.fault().cloned(),
        Err(error) => Some(*error.finding),
    };
    fault.map_or(Ok(()), |fault| {
        Err(Failure::failed(fault)
            .hint("mend the policy file first, or every call would be refused"))
    })
}

fn path_for_hosts(copy: Option<&LastingCopy>) -> Result<String, Failure> {
    install::binary::for_hosts(copy).ok_or_else(|| {
        Failure::failed("cannot tell this program's path, or it is not valid Unicode")
    })
}

fn list_hosts(as_json: bool) {
    let mut rows = Vec::new();
    let mut objects = Vec::new();
    let counted = Setup::all().into_iter().flat_map(|Setup { host, files, unreadable, .. }| {
        let readable = files.into_iter().map(move |file| (host, file.count_servers(), file.path));
        readable.chain(unreadable.into_iter().map(move |(path, error)| (host, Err(error), path)))
    });
    for (host, counts, path) in counted {
        let path = path.to_string_lossy().into_owned();
        let cells = match &counts {
            Ok((all, governed)) => [all.to_string(), governed.to_string(), path.clone()],
            Err(error) => ["?".into(), "?".into(), error.to_string()],
        };
        rows.push([&[host.id.to_owned()], &cells[..]].concat());
        objects.push(match counts {
            Ok((all, governed)) => {
                json!({"host": host.id, "file": path, "servers": all, "installed": governed})
            }
            Err(error) => json!({"host": host.id, "file": path, "error": error.to_string()}),
        });
    }
    if as_json {
        output::json(&json!({"hosts": objects}));
    } else if let Some(first) = rows.first().map(|row| row[0].clone()) {
        output::table(&["HOST", ">SERVERS", ">INSTALLED", "FILE"], rows);
        output::line(format_args!(
            "\nTake them all with `gateway install --all`, or one, as in `gateway install --host {first}`."
        ));
    } else {
        output::line("Found no host's config for this user. Name one: gateway install FILE");
    }
}
