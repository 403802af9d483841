//! `gateway check`.

pub mod report;
mod sarif;
pub mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use report::Report;

use crate::cli::connect::connect;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::output;
use crate::cli::patterns;
use crate::cli::runtime::block_on;
use crate::config::hosts::{self, Host};
use crate::config::{self, Config, Level};
use crate::lint;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway check gateway.toml .mcp.json
  gateway check .mcp.json --strict --format sarif > mcp.sarif
  gateway check gateway.toml --connect --host cursor")]
pub struct Args {
    /// The gateway's TOML files, or any host's own configs
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Also check tool names and counts against this host's limits
    #[arg(long, value_parser = hosts::parser())]
    host: Option<&'static Host>,
    /// Also start the servers whose entries pass, and check what they offer
    #[arg(long)]
    connect: bool,
    /// Accept the refused entry with this digest, which its finding shows; may be repeated
    #[arg(long, value_name = "DIGEST", value_parser = parse_digest)]
    allow: Vec<String>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

fn parse_digest(text: &str) -> Result<String, &'static str> {
    let is_digest = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest
        .then(|| text.to_ascii_lowercase())
        .ok_or("a digest is the 64 hex digits that `check` prints")
}

impl Args {
    pub fn run(self) -> Outcome {
        block_on(async {
            let mut report = Report::default();
            let mut any_unreadable = false;
            for path in &patterns::expand(&self.configs) {
                match config::load_as(path, self.host) {
                    Ok(config) => self.check(path, &config, &mut report).await?,
                    Err(error) => {
                        any_unreadable = true;
                        report.add(path, &[], vec![*error.finding], &|_| error.text.as_deref());
                    }
                }
            }
            match if self.json { Format::Json } else { self.format } {
                Format::Text => text::print(&report),
                Format::Json => output::json(&report),
                Format::Sarif => output::json(&sarif::log(&report)),
            }
            let failing = if self.strict { Level::Warning } else { Level::Error };
            let fails = report.findings.iter().any(|finding| finding.level >= failing);
            Ok(ExitCode::from(if any_unreadable { 2 } else { u8::from(fails) }))
        })
    }

    async fn check(
        &self,
        path: &Path,
        config: &Config,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let live = if self.connect { Some(connect(config).await?) } else { None };
        let input = lint::Input {
            path,
            config,
            host: self.host,
            allowed_digests: &self.allow,
            live: live.as_ref(),
        };
        let lint::Review { findings, verdicts } = lint::review(&input);
        for (entry, verdict) in config.servers.iter().zip(verdicts) {
            report.add_server(&entry.name, verdict);
        }
        report.add(path, &config.servers, findings, &|file| config.source(file));
        Ok(())
    }
}
