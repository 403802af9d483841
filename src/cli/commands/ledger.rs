//! `gateway ledger`: check the books, and correct a charge.

use std::process::ExitCode;

use serde_json::json;

use crate::cli::confirm;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::format::{local_time, money};
use crate::cli::output::{self, GREEN, RED};
use crate::cli::state::{StateArgs, with_ledger};
use crate::ledger::{Filter, Ledger};
use crate::os::terminal::counted;
use crate::os::terminal::one_line;
use crate::policy::Amount;

const ADJUST: &str = "gateway ledger adjust";

/// Check the ledger, or correct a charge in it
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway ledger verify
  gateway ledger adjust CALL --charge 0 --reason \"refunded by the vendor\"")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Recount every budget from the ledger's entries; exit 1 if a total differs
    #[command(after_help = "Examples:
  gateway ledger verify
  gateway ledger verify --config gateway.toml --json")]
    Verify {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        state: StateArgs,
    },
    /// Correct a call's charge by adding an entry with the reason. Needs a terminal to confirm
    #[command(after_help = "Examples:
  gateway log --outcome unknown      find the call's id
  gateway ledger adjust CALL --charge 0 --reason \"the vendor never ran it\"")]
    Adjust {
        /// The call's id, from `gateway log`
        call: String,
        /// The call's correct total charge, not the difference
        #[arg(long, value_name = "AMOUNT", allow_negative_numbers = true)]
        charge: Amount,
        /// The reason for the correction, which `gateway log` shows
        #[arg(long, value_name = "TEXT", value_parser = reason)]
        reason: String,
        #[command(flatten)]
        state: StateArgs,
    },
}

fn reason(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("a reason cannot be empty")
}

impl Args {
    pub fn run(self) -> Outcome {
        match self.action {
            Action::Verify { json, state } => {
                with_ledger(&state.load()?, async |ledger| verify(ledger, json).await)
            }
            Action::Adjust { call, charge, reason, state } => {
                confirm::require_terminal(ADJUST)?;
                with_ledger(&state.load()?, async |it| adjust(it, &call, charge, &reason).await)
            }
        }
    }
}

async fn verify(ledger: &Ledger, as_json: bool) -> Outcome {
    let found = ledger.verify().await?;
    let is_sound = found.faults.is_empty();
    if as_json {
        let mut report = json!(found);
        report["ok"] = is_sound.into();
        output::json(&report);
    } else if is_sound {
        output::line(format_args!(
            "{GREEN}ok{GREEN:#}: {} and {} in flight explain {}",
            counted(found.entries, "entry"),
            counted(found.in_flight, "call"),
            counted(found.counters, "counter"),
        ));
    } else {
        for fault in &found.faults {
            output::line(format_args!("{RED}fault{RED:#}: {}", one_line(fault)));
        }
        output::note(
            "The ledger was damaged or edited by another program. Restore it from a backup.",
        );
    }
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn adjust(ledger: &Ledger, call: &str, charge: Amount, reason: &str) -> Outcome {
    let not_found = || {
        Failure::failed(format_args!("no budgeted call with the id {call} has ended")).hint(
            "`gateway log` shows the ids; a refused or unbudgeted call has no charge to adjust",
        )
    };
    let filter = Filter { call_id: Some(call.to_owned()), ..Filter::default() };
    let latest = ledger.log(&filter, 1).await?.entries.pop();
    let latest = latest.filter(|entry| !entry.budgets.is_empty()).ok_or_else(not_found)?;
    let shown = |amount| one_line(&money(amount, latest.currency.as_deref())).into_owned();
    let summary = format!(
        "{}/{}, {} at {}, counted in: {}",
        latest.server.as_deref().unwrap_or_default(),
        latest.tool.as_deref().unwrap_or_default(),
        latest.outcome,
        local_time(latest.time),
        latest.budgets.join(", "),
    );
    output::note(one_line(&summary));
    if charge == latest.charged {
        output::line(format_args!("Its charge is already {}.", shown(charge)));
        return Ok(ExitCode::SUCCESS);
    }
    let question =
        format!("Change its charge from {} to {}?", shown(latest.charged), shown(charge));
    if !confirm::ask(ADJUST, &question)? {
        return Err(Failure::failed("nothing was changed"));
    }
    let entry = ledger.adjust(call, charge, reason).await?.ok_or_else(not_found)?;
    output::line(format_args!("Its charge is now {}.", shown(entry.charged)));
    Ok(ExitCode::SUCCESS)
}
