//! `gateway uninstall`

use std::process::ExitCode;

use crate::cli::editing::{self, EditArgs, FileArgs};
use crate::cli::failure::Outcome;
use crate::config;
use crate::install::{Backups, Rollout};

/// Undo `gateway install`
///
/// Restores each host's config file byte for byte, except that any edits made since the install
/// are kept. The policy file and the ledger are not removed.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway uninstall --all
  gateway uninstall --host claude-desktop
  gateway uninstall .mcp.json --dry-run")]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// Uninstall from every host that has a config for this user or in this folder
    #[arg(long, conflicts_with_all = ["file", "host"])]
    all: bool,
    #[command(flatten)]
    edit: EditArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let setups = self.file.setups(self.all)?;
        let state_dir = config::without_file()?.state_dir;
        let rollout = editing::usable(Rollout::uninstall(setups, &state_dir))?;
        let agreed = self.edit.review("gateway uninstall", &rollout)?;
        let mut backups = Vec::new();
        for step in rollout.steps.iter().filter(|_| agreed) {
            if let Some(change) = &step.plan.host_file {
                backups.extend(editing::write(change, &state_dir)?.map(|backup| (step, backup)));
                Backups::of(&step.path, &state_dir).note_undone()?;
            }
        }
        for plan in rollout.steps.iter().filter(|_| agreed).map(|step| &step.plan) {
            plan.settings.write()?;
            for change in &plan.own_files {
                if let Some(backup) = editing::write(change, &state_dir)? {
                    let (file, backup) = (change.path.display(), backup.display());
                    self.edit.say(&format!("Removed {file}. The old text is in {backup}."));
                }
            }
        }
        self.edit.conclude(&rollout, agreed, &backups);
        Ok(ExitCode::from(u8::from(!rollout.failures.is_empty())))
    }
}
