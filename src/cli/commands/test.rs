//! `gateway test`: runs scenarios against the real gateway, on throw-away state.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::cli::commands::run::serve_stdio;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::label::LabelArgs;
use crate::cli::output::{self, BOLD, DIM, GREEN, RED};
use crate::cli::patterns;
use crate::config::{self, Config, Endpoint, Finding, Launch, ServerEntry};
use crate::mock::Fixture;
use crate::os::terminal::{one_line, printable};
use crate::scenario::{Scenario, Stage, Verdict, junit, throw_away_gateway};

/// Test a config: make calls through the real gateway, with mock servers and temporary state
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway test smoke.toml
  gateway test scenarios/*.toml --junit report.xml")]
pub struct Args {
    /// TOML files that each name a config and list calls with what to expect
    #[arg(value_name = "SCENARIO", required = true)]
    scenarios: Vec<PathBuf>,
    /// Also write the outcome as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Be the gateway under test, in this folder. The runner starts itself with this flag
    #[arg(long, hide = true)]
    stage: Option<PathBuf>,
}

pub fn run(args: Args) -> Outcome {
    let load = |path: &PathBuf| Scenario::load(path).map_err(|error| unusable(path, error));
    let paths = patterns::expand(&args.scenarios);
    let scenarios = paths.iter().map(load).collect::<Result<Vec<_>, _>>()?;
    if let Some((folder, scenario)) = args.stage.as_ref().zip(scenarios.first()) {
        let (config, _) = staged_config(&Stage { scenario, folder })?;
        return serve_stdio(config, LabelArgs::default());
    }
    let mut outcomes = Vec::new();
    for scenario in &scenarios {
        outcomes.push((scenario.path.display().to_string(), play(scenario, true)?));
    }
    if let Some(path) = &args.junit {
        File::create(path)
            .and_then(|file| junit::write(file, &outcomes))
            .map_err(|error| unusable(path, error))?;
    }
    let verdicts = || outcomes.iter().flat_map(|(_, verdicts)| verdicts);
    let failed = verdicts().filter(|verdict| !verdict.differences.is_empty()).count();
    let style = if failed == 0 { GREEN } else { RED };
    output::line(format_args!(
        "{style}{} passed, {failed} failed{style:#}",
        verdicts().count() - failed
    ));
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn play(scenario: &Scenario, may_replay: bool) -> Result<Vec<Verdict>, Failure> {
    let began = quarter_hour();
    let folder = tempfile::tempdir().map_err(Failure::failed)?;
    let stage = Stage { scenario, folder: folder.path() };
    let (config, mocks) = staged_config(&stage)?;
    let running = config.usable_servers().count();

    let mut serving = throw_away_gateway(folder.path()).map_err(Failure::failed)?;
    serving
        .args(["test", "--log-level", "warn", "--stage"])
        .arg(folder.path())
        .arg("--")
        .arg(&scenario.path);
    let verdicts = stage.run(serving, running > mocks).map_err(|error| {
        Failure::failed(format_args!(
            "{}: {error}\n{}",
            scenario.path.display(),
            stage.log().trim_end()
        ))
    })?;
    let has_failed = verdicts.iter().any(|verdict| !verdict.differences.is_empty());
    // A budget may have reset midway. Real servers are never called a second time.
    if has_failed && may_replay && running == mocks && quarter_hour() != began {
        return play(scenario, false);
    }

    output::line(format_args!("{BOLD}{}{BOLD:#}", one_line(&scenario.path.to_string_lossy())));
    for Verdict { title, differences, .. } in &verdicts {
        let (style, word) = if differences.is_empty() { (GREEN, "ok  ") } else { (RED, "FAIL") };
        output::line(format_args!("  {style}{word}{style:#} {}", one_line(title)));
        for line in differences.iter().flat_map(|difference| difference.lines()) {
            output::line(format_args!("       {}", one_line(line)));
        }
    }
    if has_failed {
        for line in stage.log().lines() {
            output::line(format_args!("  {DIM}{}{DIM:#}", printable(line)));
        }
    }
    Ok(verdicts)
}

/// In every time zone, a window of an hour or more ends on a quarter of an hour.
fn quarter_hour() -> i64 {
    jiff::Timestamp::now().as_second() / (15 * 60)
}

/// The scenario's config with its mocks swapped in, and how many of them run.
fn staged_config(stage: &Stage) -> Result<(Config, usize), Failure> {
    let scenario = stage.scenario;
    let mut config = config::load(&scenario.config)?;
    // A test must never spend from a shared ledger.
    config.ledger.url = None;
    // The runner reads each charge from the ledger as soon as it has the reply.
    config.ledger.defers_settlements = false;
    let is_policy_file = config.servers.is_empty();
    config.findings.retain(|finding| finding.rule != "no-servers");
    let program = std::env::current_exe().map_err(Failure::failed)?;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut running = 0;
    for (name, fixture) in
        stage.write_fixtures().map_err(|error| unusable(&scenario.path, error))?
    {
        Fixture::load(&fixture).map_err(|error| {
            unusable(&scenario.path, format_args!("the mock `{name}`: {error}"))
        })?;
        if is_policy_file {
            config.servers.push(ServerEntry::new(name, None));
        }
        // A misspelled name would leave the real server running, and spending.
        let index = config.position_of(name).ok_or_else(|| {
            unusable(&scenario.path, format_args!("the config has no server `{name}` to mock"))
        })?;
        let entry = &mut config.servers[index];
        let is_about_it = |finding: &&Finding| finding.server.as_deref() == Some(name);
        let is_faulty = config.findings.iter().filter(is_about_it).any(Finding::is_error);
        if is_faulty && entry.skipped.is_some() {
            // A mock must not hide a mistake that would keep the real server from starting.
            continue;
        }
        entry.endpoint = Some(Endpoint::Stdio(Launch {
            program: text(&program),
            args: vec![
                "mock".into(),
                "--journal".into(),
                text(&stage.journal()),
                text(&Path::new(".").join(fixture)),
            ],
            ..Launch::default()
        }));
        entry.protocol = None;
        // The real server may be skipped for an unset variable, which its mock does not need.
        entry.skipped.take_if(|_| entry.enabled);
        running += usize::from(entry.enabled);
    }
    Ok((config, running))
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> Failure {
    Failure::unusable(format_args!("{}: {why}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gateway_under_test_writes_each_charge_before_its_reply() {
        let scenario = Scenario::load(Path::new("fixtures/scenarios/observe.toml")).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let staged = staged_config(&Stage { scenario: &scenario, folder: folder.path() });
        assert!(staged.is_ok_and(|(config, _)| !config.ledger.defers_settlements));
    }
}
