//! `gateway approve`: decide on calls that wait for a person.

use std::process::ExitCode;

use crate::cli::confirm;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::format::{local_time, money};
use crate::cli::output::{self, BOLD};
use crate::cli::state::{StateArgs, with_ledger};
use crate::ledger::{Decision, Ledger, PendingApproval};
use crate::os::terminal::one_line;
use crate::policy::shorten_json;
use crate::wire::Raw;

const APPROVE: &str = "gateway approve";

/// List the calls that wait for approval, or approve one for a single use (needs a terminal)
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway approve                    list the waiting calls
  gateway approve ID                 show one, and ask
  gateway approve ID --deny")]
pub struct Args {
    /// The id from the APPROVAL_REQUIRED refusal, or from the list
    id: Option<String>,
    /// Refuse that exact call for the next hour
    #[arg(long, requires = "id", conflicts_with = "json")]
    deny: bool,
    /// Print the waiting calls, or the one named, as JSON, and decide nothing
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: StateArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        with_ledger(&self.state.load()?, async |ledger| {
            let waiting = ledger.pending_approvals().await?;
            let Some(id) = &self.id else {
                if self.json {
                    output::json(&waiting)
                } else {
                    list(&waiting)
                }
                return Ok(ExitCode::SUCCESS);
            };
            let call = waiting.iter().find(|call| call.id == *id).ok_or_else(|| not_waiting(id))?;
            if self.json {
                output::json(call);
                return Ok(ExitCode::SUCCESS);
            }
            decide(ledger, call, if self.deny { Decision::Deny } else { Decision::Grant }).await
        })
    }
}

fn list(waiting: &[PendingApproval]) {
    if waiting.is_empty() {
        return output::line("No calls wait for approval.");
    }
    let rows = waiting.iter().map(|call| {
        let mut arguments: String = call.arguments.chars().take(60).collect();
        if arguments.len() < call.arguments.len() {
            arguments.push('…');
        }
        vec![call.id.clone(), local_time(call.asked_at), price(call), tool(call), arguments]
    });
    output::table(&["ID", "ASKED", ">PRICE", "TOOL", "ARGUMENTS"], rows);
}

async fn decide(ledger: &Ledger, call: &PendingApproval, decision: Decision) -> Outcome {
    let short = Raw::parse(&call.arguments).map(|raw| shorten_json(raw, &str::to_owned));
    let short = short.ok().filter(|short| *short != call.arguments);
    let whole = short.as_ref().map(|_| format!("{APPROVE} {} --json", call.id));
    let fields = [
        ("Tool", Some(tool(call))),
        ("Price", Some(price(call))),
        ("Label", call.label.clone()),
        ("Principal", call.principal.clone()),
        ("Project", call.project.clone()),
        ("Asked", Some(local_time(call.asked_at))),
        ("Arguments", short.or_else(|| Some(call.arguments.clone()))),
        ("In full", whole),
    ];
    // This goes to stderr with the question, so that a redirected stdout cannot hide what is
    // being approved.
    for (name, value) in fields {
        if let Some(value) = value {
            output::note(format_args!("{BOLD}{name:9}{BOLD:#}  {}", one_line(&value)));
        }
    }
    if decision == Decision::Grant && !confirm::ask(APPROVE, "Allow this call once?")? {
        return Err(Failure::failed("the call was not approved, and still waits")
            .hint(format_args!("to refuse it: {APPROVE} {} --deny", call.id)));
    }
    if !ledger.decide_approval(&call.id, decision).await? {
        return Err(not_waiting(&call.id));
    }
    output::line(match decision {
        Decision::Grant => {
            "Approved. If that exact call is made again within an hour, it passes once."
        }
        Decision::Deny => "Denied. That exact call is refused for the next hour.",
    });
    Ok(ExitCode::SUCCESS)
}

fn not_waiting(id: &str) -> Failure {
    Failure::failed(format_args!("no call with the id {id} waits for approval")).hint(
        "it may have been decided or have expired; if the config sets `state_dir` or the ledger's \
         `url`, pass it with --config",
    )
}

fn tool(call: &PendingApproval) -> String {
    format!("{}/{}", call.server, call.tool)
}

fn price(call: &PendingApproval) -> String {
    match (call.price, call.at_least) {
        (Some(price), _) => money(price, Some(&call.currency)),
        (None, Some(known)) => format!("unknown, at least {}", money(known, Some(&call.currency))),
        (None, None) if call.cost_unknown => "unknown".to_owned(),
        (None, None) => "no price set".to_owned(),
    }
}
