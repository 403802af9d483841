//! `gateway alerts`.

use std::path::PathBuf;
use std::process::ExitCode;

use futures_util::future::join_all;
use serde_json::json;

use crate::alerts::send_test;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::output::{self, GREEN, RED};
use crate::cli::runtime::block_on;
use crate::cli::state::StateArgs;
use crate::config::{self, Config, Environment, WEBHOOK_OFF};
use crate::install;
use crate::os::terminal::one_line;

/// Test a config's alerts: its webhooks and desktop notifications
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gateway alerts test gateway.toml")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Send a test alert to every destination; exit 1 if one does not get it
    #[command(after_help = "Examples:
  gateway alerts test                   the policy file that `gateway install` wrote
  gateway alerts test gateway.toml --json")]
    Test {
        /// The config or policy file that has the [[alerts]]
        #[arg(value_name = "CONFIG", conflicts_with = "config")]
        file: Option<PathBuf>,
        /// The same as CONFIG
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Args {
    pub fn run(self) -> Outcome {
        let Action::Test { file, config, json } = self.action;
        let path = file.or(config).or_else(installed_policy).ok_or_else(|| {
            Failure::unusable("there is no policy file from `gateway install`")
                .hint("name the file that has the alerts: gateway alerts test CONFIG")
        })?;
        let config = StateArgs { config: Some(path.clone()) }.load()?;
        let outcomes = block_on(async { Ok(try_each(&config).await) })?;
        if outcomes.is_empty() {
            return Err(Failure::failed(format_args!("{} sets no alerts", path.display())).hint(
                "add an [[alerts]] table with webhook = \"${ALERT_URL}\" or desktop = true",
            ));
        }
        if json {
            let row = |(to, error): &(String, Option<String>)| json!({ "to": to, "sent": error.is_none(), "error": error });
            output::json(&json!({ "alerts": outcomes.iter().map(row).collect::<Vec<_>>() }));
        } else {
            outcomes.iter().for_each(|(to, error)| print(to, error.as_deref()));
        }
        let has_failed = outcomes.iter().any(|(_, error)| error.is_some());
        Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn installed_policy() -> Option<PathBuf> {
    let state_dir = config::without_file().ok()?.state_dir;
    Some(install::policy_path(&Environment::current(), &state_dir)).filter(|path| path.exists())
}

/// Each destination's name, and why it got no alert.
async fn try_each(config: &Config) -> Vec<(String, Option<String>)> {
    let tries = (config.alerts.iter())
        .map(async |alert| (alert.to_string(), send_test(&alert.destination).await.err()));
    let mut outcomes = join_all(tries).await;
    for finding in config.findings.iter().filter(|finding| finding.rule == WEBHOOK_OFF) {
        let place = finding.location.as_ref().map(|at| at.file_and_line()).unwrap_or_default();
        outcomes.push((format!("the webhook at {place}"), Some(finding.message.clone())));
    }
    outcomes
}

fn print(to: &str, error: Option<&str>) {
    let to = one_line(to);
    match error {
        None => output::line(format_args!("{GREEN}sent{GREEN:#} to {to}")),
        Some(why) => output::line(format_args!("{RED}not sent{RED:#} to {to}: {}", one_line(why))),
    }
}
