//! Lints on how each server entry starts.

use super::{Input, cmd};
use crate::config::{self, Finding, Level, ServerEntry};
use crate::os::environment::find_program;
use crate::os::shell;
use crate::screen::rule::LintRule;
use crate::screen::{self, trust};

const MISSING_PROGRAM: LintRule = LintRule::warning(
    "missing-program",
    "install it, or give its full path: hosts often start with a shorter PATH than a terminal",
);

/// The screen's findings, with the refusals that a person has overridden turned into notes.
pub fn screen(input: &Input, entry: &ServerEntry) -> Vec<Finding> {
    let mut findings = screen::review(entry, &input.config.state_dir);
    let Some(launch) = entry.launch() else { return findings };
    let mut refusals: Vec<_> = findings.iter_mut().filter(|finding| finding.is_error()).collect();
    let Some(last) = refusals.last_mut() else { return findings };
    let digest = trust::portable_digest(launch, input.path);
    let excuse = if input.allowed_digests.contains(&digest) {
        "accepted by --allow"
    } else if trust::is_trusted(launch, &input.config.state_dir) {
        "accepted by `gateway trust` on this machine"
    } else {
        let file = input.path.to_string_lossy();
        let command = shell::command_line(["gateway", "trust", &file, &entry.name]);
        let advice =
            format!("\nif you have read it and mean it: {command}\nor in CI: --allow {digest}");
        last.hint.get_or_insert_default().push_str(&advice);
        return findings;
    };
    for refusal in refusals {
        (refusal.level, refusal.hint) = (Level::Note, Some(excuse.to_owned()));
    }
    findings
}

pub fn missing_programs(input: &Input) -> Vec<Finding> {
    input.config.servers.iter().filter_map(missing_program).collect()
}

fn missing_program(entry: &ServerEntry) -> Option<Finding> {
    let launch = entry.launch().filter(|_| entry.skipped.is_none())?;
    let found = find_program(&launch.program, &launch.env, launch.cwd.as_deref());
    let error = found.err().or_else(|| cmd::missing_behind_cmd(launch))?;
    let command = entry.written.iter().find(|written| written.field == config::Field::Command);
    let location = command.map_or(&entry.location, |written| &written.location);
    Some(MISSING_PROGRAM.finding(&entry.name, location, error.to_string()))
}
