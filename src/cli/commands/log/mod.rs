//! `gateway log`: the audit trail.

mod line;
mod story;

use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser};
use serde_json::{Value, json};

use crate::cli::failure::Outcome;
use crate::cli::filter::FilterArgs;
use crate::cli::output::{self, DIM};
use crate::cli::state::{StateArgs, with_ledger};
use crate::ledger::{Cursor, Filter, Ledger, LedgerError, LogEntry, Story};
use crate::os::terminal::one_line;
use crate::policy::{Keyword, RefusalCode};

const SCREENFUL: usize = 50;
/// Small, since each entry can bring 16 KiB of recorded arguments.
const PAGE: usize = 500;
const POLL_EVERY: Duration = Duration::from_millis(250);

/// Show the audit trail: every call, refusal and correction, oldest first
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway log                                  the last 50 entries, and calls in flight
  gateway log --outcome refused --since today
  gateway log --server search --follow
  gateway log --project . --month 2026-03
  gateway log --call ID                        one call's whole story
  gateway log --json > audit.jsonl             every entry")]
pub struct Args {
    /// The config or policy file whose ledger to read
    #[arg(value_name = "CONFIG", conflicts_with = "config")]
    file: Option<std::path::PathBuf>,
    /// Show the last N entries [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Keep printing entries as they are written
    #[arg(long, short)]
    follow: bool,
    /// Print each entry as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    filter: FilterArgs,
    /// Only this outcome, or only refusals with this code, such as BUDGET_EXCEEDED
    #[arg(long, value_parser = outcomes())]
    outcome: Option<String>,
    /// Show all about one call: who made it, its arguments, its approval and its corrections
    #[arg(long, value_name = "ID")]
    call: Option<String>,
}

fn outcomes() -> PossibleValuesParser {
    let outcomes =
        ["success", "tool_error", "rpc_error", "never_sent", "unknown", "refused", "pending"];
    let codes = RefusalCode::ALL.iter().map(|(code, _)| PossibleValue::new(code).hide(true));
    PossibleValuesParser::new(outcomes.map(PossibleValue::new).into_iter().chain(codes))
}

impl Args {
    pub fn run(self) -> Outcome {
        let filter = Filter { outcome: self.outcome, call_id: self.call, ..self.filter.into() };
        let limit = self.limit.or((!self.json || self.follow).then_some(SCREENFUL));
        let mut printer = Printer { json: self.json, printed: 0, story: None };
        let config = StateArgs { config: self.file.or(self.state.config) }.load()?;
        with_ledger(&config, async |ledger| {
            ledger.delete_expired_recordings().await;
            if let Some(id) = filter.call_id.as_ref().filter(|_| !self.follow) {
                printer.story = ledger.story(id).await?;
            }
            let mut cursor = Cursor::default();
            match limit {
                Some(limit) => cursor = printer.last(ledger, &filter, limit).await?,
                None => printer.catch_up(ledger, &filter, &mut cursor, usize::MAX).await?,
            }
            if self.follow {
                return printer.follow(ledger, &filter, cursor).await;
            }
            let is_cut = self.limit.is_none() && !self.json && printer.printed == SCREENFUL;
            printer.print(&ledger.calls_in_flight(&filter).await?);
            if let Some(story) =
                printer.story.as_ref().filter(|_| !self.json && printer.printed > 0)
            {
                story::print(story);
            }
            if is_cut {
                output::note(format_args!(
                    "{DIM}The last {SCREENFUL} entries. For more: --limit N{DIM:#}"
                ));
            } else if printer.printed == 0 && !self.json && limit != Some(0) {
                output::note(match filter.call_id {
                    Some(_) => "No entry with this id was found. `gateway log` lists the ids.",
                    None => "No entries.",
                });
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

struct Printer {
    json: bool,
    printed: usize,
    /// Of the one call that was asked for.
    story: Option<Story>,
}

impl Printer {
    /// Goes on through an outage of the ledger, and says so once.
    async fn follow(&mut self, ledger: &Ledger, filter: &Filter, mut cursor: Cursor) -> Outcome {
        let mut is_down = false;
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            match self.catch_up(ledger, filter, &mut cursor, usize::MAX).await {
                Ok(()) => is_down = false,
                Err(LedgerError::Unavailable(why)) => {
                    if !std::mem::replace(&mut is_down, true) {
                        output::note(format_args!("Waiting for the ledger: {}", one_line(&why)));
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Prints the last `limit` entries, and gives the cursor after them.
    async fn last(
        &mut self,
        ledger: &Ledger,
        filter: &Filter,
        limit: usize,
    ) -> Result<Cursor, LedgerError> {
        if limit <= PAGE {
            let page = ledger.log(filter, limit).await?;
            self.print(&page.entries);
            return Ok(page.next);
        }
        let mut cursor = ledger.start_of_last(filter, limit).await?;
        self.catch_up(ledger, filter, &mut cursor, limit).await?;
        Ok(cursor)
    }

    /// Prints up to `most` entries after `cursor`, a page at a time.
    async fn catch_up(
        &mut self,
        ledger: &Ledger,
        filter: &Filter,
        cursor: &mut Cursor,
        mut most: usize,
    ) -> Result<(), LedgerError> {
        loop {
            let page = ledger.log_after(filter, *cursor, PAGE.min(most)).await?;
            self.print(&page.entries);
            *cursor = page.next;
            most -= page.entries.len();
            if page.entries.len() < PAGE || most == 0 {
                return Ok(());
            }
        }
    }

    fn print(&mut self, entries: &[LogEntry]) {
        if !self.json && self.printed == 0 && !entries.is_empty() {
            output::line(line::heading());
        }
        for entry in entries {
            match self.json {
                true => output::json_line(&self.to_json(entry).to_string()),
                false => output::line(line::line(entry)),
            }
        }
        self.printed += entries.len();
    }

    /// Every line stays an entry, so the rest of a story goes into the call's own.
    fn to_json(&self, entry: &LogEntry) -> Value {
        let mut object = json!(entry);
        if let Some(story) = self.story.as_ref().filter(|_| !entry.is_amendment()) {
            object["approval_detail"] = json!(story.approval);
            object["result"] = json!(story.result);
        }
        object
    }
}
