//! `gateway trust`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::confirm;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::output::{self, BOLD, RED};
use crate::config::{self, Finding, Launch, ServerEntry};
use crate::lint::reveal;
use crate::os::terminal::one_line;
use crate::screen::{self, trust};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  gateway trust gateway.toml search\n  gateway trust .mcp.json bridge"
)]
pub struct Args {
    /// The gateway's TOML file, or a host's own config
    config: PathBuf,
    /// The server's name in that config
    server: String,
}

impl Args {
    pub fn run(self) -> Outcome {
        let config = config::load(&self.config)?;
        let entry = config.server(&self.server)?;
        let name = one_line(&entry.name);
        let refusals: Vec<Finding> = screen::review(entry, &config.state_dir)
            .into_iter()
            .filter(Finding::is_error)
            .collect();
        let Some(launch) = entry.launch().filter(|_| !refusals.is_empty()) else {
            output::line(format_args!("The screen does not refuse {name}, so it needs no trust."));
            return Ok(ExitCode::SUCCESS);
        };
        confirm::require_terminal("gateway trust")?;
        show(entry, launch);
        output::line(format_args!("  digest   {}\n", trust::portable_digest(launch, &self.config)));
        for Finding { rule, message, .. } in &refusals {
            output::line(format_args!("{RED}error[{rule}]{RED:#}: {}", one_line(message)));
        }
        if !confirm::ask(
            "gateway trust",
            "\nLet this run with your rights whenever a host starts it?",
        )? {
            return Err(Failure::failed(format_args!("{name} is still refused")));
        }
        trust::grant(launch, &entry.name, &config.state_dir).map_err(|error| {
            Failure::failed(format_args!(
                "cannot record the trust in {}: {error}",
                config.state_dir.display()
            ))
        })?;
        output::line(format_args!("Trusted {name} until its entry changes."));
        Ok(ExitCode::SUCCESS)
    }
}

fn show(entry: &ServerEntry, launch: &Launch) {
    // A script could hide from its reader by posing as a secret, so only single words are masked.
    let is_a_word = |text: &str| !text.contains([' ', '\t', '\n', '|', ';', '`', '(', '>']);
    let masked = |word: &str| {
        let known = entry.secrets.mask(word);
        if is_a_word(word.trim_end()) { screen::secrets::blot_out(&known) } else { word.to_owned() }
    };
    let row = |label: &str, text: &str| {
        let text: String = text.split_inclusive(' ').map(masked).collect();
        output::line(format_args!("  {label:<8} {}", one_line(&reveal(&text))));
    };
    output::line(format_args!(
        "{BOLD}{}{BOLD:#} at {}",
        one_line(&entry.name),
        one_line(&entry.location.to_string())
    ));
    row("command", &launch.program);
    launch.args.iter().for_each(|arg| row("argument", arg));
    launch.env.iter().for_each(|(name, value)| row("env", &format!("{name}={value}")));
    if launch.inherit_env {
        row("env", "and all of the gateway's own");
    }
    launch.cwd.iter().for_each(|folder| row("folder", &folder.to_string_lossy()));
}
