//! `gateway doctor`

use std::collections::HashMap;
use std::process::ExitCode;

use serde::Serialize;

use super::check::report::{Report, Row};
use super::check::text::print_findings;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::output::{self, BOLD, DIM, GREEN, RED};
use crate::config::{Level, ServerEntry, files};
use crate::doctor::{self, Gaps, Server, Survey};
use crate::os::terminal::{counted, one_line};

/// Show which of your hosts' servers are behind the gateway, priced and sandboxed
///
/// Reads every host's config files for this user and this folder, and starts no server.
/// Exits with 1 if a server is not behind the gateway or an entry is broken.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway doctor
  gateway doctor --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A survey with its secrets masked. As JSON, it is what `--json` prints.
#[derive(Serialize)]
pub struct Diagnosis {
    pub servers: Vec<Server>,
    pub findings: Vec<Row>,
    sandbox: SandboxSupport,
    /// Every entry that was read.
    #[serde(skip)]
    pub entries: Vec<ServerEntry>,
    #[serde(skip)]
    is_healthy: bool,
}

/// Whether this machine can confine a server.
#[derive(Serialize)]
struct SandboxSupport {
    available: bool,
    why: Option<String>,
}

impl Args {
    pub fn run(self) -> Outcome {
        let diagnosis = diagnose()?;
        if self.json {
            output::json(&diagnosis);
        } else {
            print(&diagnosis);
        }
        Ok(ExitCode::from(u8::from(!diagnosis.is_healthy)))
    }
}

pub fn diagnose() -> Result<Diagnosis, Failure> {
    let survey = Survey::take()?;
    let is_healthy = survey.is_healthy();
    let Survey { mut servers, findings, entries, no_sandbox } = survey;
    let sandbox = SandboxSupport { available: no_sandbox.is_none(), why: no_sandbox };
    let secrets = ServerEntry::secrets_of(&entries);
    for why in servers.iter_mut().filter_map(|server| server.why.as_mut()) {
        *why = secrets.mask(why).into_owned();
    }
    let sources: HashMap<_, _> = findings
        .keys()
        .filter_map(|path| Some((path.clone(), files::read_regular(path).ok()?)))
        .collect();
    let mut report = Report::default();
    for (path, findings) in findings {
        report.add(&path, &entries, findings, &|file| sources.get(file).map(|source| &**source));
    }
    Ok(Diagnosis { servers, findings: report.findings, sandbox, entries, is_healthy })
}

/// A last line for other commands, if some server here is not governed, or may not be.
pub fn reminder() -> Option<String> {
    let Gaps { ungoverned, unreadable } = doctor::count_gaps();
    let verb = if ungoverned == 1 { "is" } else { "are" };
    let servers = format!("{} here {verb} not governed", counted(ungoverned as u64, "server"));
    let files = format!("{} here cannot be read", counted(unreadable as u64, "host file"));
    match (ungoverned, unreadable) {
        (0, 0) => None,
        (_, 0) => Some(format!("{servers}: gateway doctor")),
        (0, _) => Some(format!("{files}: gateway doctor")),
        _ => Some(format!("{servers}, and {files}: gateway doctor")),
    }
}

fn print(Diagnosis { servers, findings, sandbox, .. }: &Diagnosis) {
    for group in servers.chunk_by(|one, next| (one.host, &one.file) == (next.host, &next.file)) {
        output::line(format_args!("{BOLD}{}{BOLD:#}  {}", group[0].host, one_line(&group[0].file)));
        for Server { name, governed, confined, why, .. } in group {
            let (style, word) = if *governed { (GREEN, "governed") } else { (RED, "ungoverned") };
            let (name, why) = (one_line(name), one_line(why.as_deref().unwrap_or("priced")));
            let confined = if *confined { "; confined" } else { "" };
            output::line(format_args!(
                "  {style}{word:<12}{style:#}{name}{DIM}: {why}{confined}{DIM:#}"
            ));
        }
        output::line("");
    }
    print_findings(findings);
    let confined =
        counted(servers.iter().filter(|server| server.confined).count() as u64, "server");
    output::line(match &sandbox.why {
        None => format!("Sandboxes work on this machine, and confine {confined}."),
        Some(why) => format!("This machine cannot confine a server: {}.", one_line(why)),
    });
    let count = |level| findings.iter().filter(|row| row.level == level).count() as u64;
    output::line(format_args!(
        "Found {}, {} governed and {} priced: {}, {}.",
        counted(servers.len() as u64, "server"),
        servers.iter().filter(|server| server.governed).count(),
        servers.iter().filter(|server| server.priced).count(),
        counted(count(Level::Error), "error"),
        counted(count(Level::Warning), "warning"),
    ));
}
