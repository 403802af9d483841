//! `gateway report`: spend and tokens, grouped. Each format is written a row at a time.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use serde::ser::{Error, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use unicode_width::UnicodeWidthStr;

use crate::cli::failure::{Failure, Outcome};
use crate::cli::filter::FilterArgs;
use crate::cli::format::money;
use crate::cli::output::{self, BOLD, DIM};
use crate::cli::state::{StateArgs, with_ledger};
use crate::ledger::{self, Grouping, Report, Sums};
use crate::os::terminal::one_line;

/// Cells are padded to at most this width, so that one long label does not widen every line.
const ALIGNED_WIDTH: usize = 80;

/// Sum up spend, calls and tokens
///
/// Token counts are estimates. Tokens saved are those that a preview spared the model. If the host
/// is known to truncate results, the saving is measured against what the host would have shown.
/// Otherwise it is measured against the whole result.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway report                               the dearest tools first
  gateway report --by day,server --since 7d
  gateway report team.toml --by month,group    the ledger of one config
  gateway report --by label --since 2026-03-01 --until 2026-04-01 --format csv > march.csv")]
pub struct Args {
    /// The config or policy file whose ledger to read
    #[arg(value_name = "CONFIG", conflicts_with = "config")]
    file: Option<PathBuf>,
    /// What to group by. Separate several with commas
    #[arg(long, value_name = "GROUP", value_delimiter = ',', default_value = "tool")]
    by: Vec<Grouping>,
    /// How to print the report
    #[arg(long, default_value = "table")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

impl Args {
    pub fn run(self) -> Outcome {
        let filter = self.filter.into();
        let config = StateArgs { config: self.file.or(self.state.config) }.load()?;
        let folder = crate::os::folders::ledger_dir(&config.state_dir);
        let location = ledger::location(&config.ledger, &folder);
        let format = if self.json { Format::Json } else { self.format };
        with_ledger(&config, async |ledger| {
            let report = ledger.report(&filter, &self.by, TimeZone::system()).await?;
            match format {
                Format::Table => table(&report).map_err(Failure::failed)?,
                Format::Csv => report.write_csv(Stdout).map_err(Failure::failed)?,
                Format::Json => output::json(&Json { report: &report, location: &location }),
            }
            if !matches!(format, Format::Json) {
                output::note(format_args!("{DIM}Ledger: {}{DIM:#}", one_line(&location)));
            }
            if report.totals.is_empty() && config.path.is_none() && matches!(format, Format::Table)
            {
                output::note(format_args!(
                    "{DIM}If a config sets `state_dir` or the ledger's `url`: gateway report CONFIG{DIM:#}"
                ));
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

fn table(report: &Report) -> io::Result<()> {
    if report.totals.is_empty() {
        output::line("No calls.");
    } else {
        let mut widths = Vec::new();
        each_line(report, |cells| {
            widths.resize(cells.len(), 0);
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width =
                    Some(cell.width()).filter(|it| *it <= ALIGNED_WIDTH).unwrap_or(0).max(*width);
            }
        })?;
        let (mut lines, mut is_heading) = (String::new(), true);
        each_line(report, |cells| {
            let line = aligned(cells, &widths, report.by().len());
            if std::mem::take(&mut is_heading) {
                return output::line(format_args!("{BOLD}{line}{BOLD:#}"));
            }
            lines.extend([line.as_str(), "\n"]);
            if lines.len() > 64 << 10 {
                output::bytes(std::mem::take(&mut lines).as_bytes());
            }
        })?;
        output::bytes(lines.as_bytes());
    }
    if !report.definitions.is_empty() {
        output::line("");
        let rows = report.definitions.iter().map(|server| {
            vec![server.server.clone(), thousands(server.tools), thousands(server.tokens)]
        });
        output::table(&["SERVER", ">TOOLS", ">DEFINITION TOKENS"], rows);
    }
    Ok(())
}

/// The cells of the headings, of each row and of the totals, made harmless for a terminal.
fn each_line(report: &Report, mut visit: impl FnMut(&[String])) -> io::Result<()> {
    let by = report.by();
    let has_reads = report.totals.iter().any(|sums| sums.reads != 0);
    let headings =
        ["CALLS", "ERRORS", "REFUSED", "SPENT", "TOKENS", "TOKENS SAVED", "READS", "READ TOKENS"];
    let shown = by.len() + headings.len() - if has_reads { 0 } else { 2 };
    let groups = by.iter().map(|grouping| grouping.as_str().to_uppercase());
    visit(&groups.chain(headings.map(String::from)).take(shown).collect::<Vec<_>>());

    let mut line = |mut cells: Vec<String>, sums: &Sums| {
        cells.resize(by.len(), String::new());
        cells.extend([sums.calls, sums.errors, sums.refused].map(thousands));
        cells.push(match &sums.currency {
            Some(currency) => money(sums.spent, Some(&one_line(currency))),
            None => "-".to_owned(),
        });
        cells.extend([sums.tokens, sums.tokens_saved, sums.reads, sums.read_tokens].map(thousands));
        visit(&cells[..shown]);
    };
    report.each_row(|row| {
        let name = |key: &Option<String>| one_line(key.as_deref().unwrap_or("(none)")).into_owned();
        line(row.keys.iter().map(name).collect(), &row.sums);
        Ok(())
    })?;
    report.totals.iter().for_each(|sums| line(vec!["Total".to_owned()], sums));
    Ok(())
}

/// The first `names` cells are aligned to the left, and the figures after them to the right.
fn aligned(cells: &[String], widths: &[usize], names: usize) -> String {
    let mut line = String::new();
    for (position, (cell, width)) in cells.iter().zip(widths).enumerate() {
        let padding = " ".repeat(width.saturating_sub(cell.width()));
        let gap = if position == 0 { "" } else { "  " };
        let (left, right) = if position < names { (cell, &padding) } else { (&padding, cell) };
        line.extend([gap, left, right]);
    }
    line
}

fn thousands(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    for position in (first_digit + 1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    text
}

struct Json<'a> {
    report: &'a Report,
    location: &'a str,
}

struct JsonRows<'a>(&'a Report);

#[derive(Serialize)]
struct JsonRow<'a> {
    #[serde(flatten)]
    keys: indexmap::IndexMap<&'static str, Option<String>>,
    #[serde(flatten)]
    sums: &'a Sums,
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("rows", &JsonRows(self.report))?;
        map.serialize_entry("totals", &self.report.totals)?;
        map.serialize_entry("definitions", &self.report.definitions)?;
        map.serialize_entry("ledger", self.location)?;
        map.end()
    }
}

impl Serialize for JsonRows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut rows = serializer.serialize_seq(None)?;
        // The serializer's own error is kept, since it tells a closed pipe from a failure.
        let mut unwritten = None;
        let read = self.0.each_row(|row| {
            let keys = self.0.by().iter().copied().map(Grouping::as_str).zip(row.keys).collect();
            unwritten = rows.serialize_element(&JsonRow { keys, sums: &row.sums }).err();
            if unwritten.is_some() { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
        });
        read.map_err(|error| unwritten.unwrap_or_else(|| S::Error::custom(error)))?;
        rows.end()
    }
}

/// Stdout as `output` writes it, where a closed pipe is a quiet exit.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        output::bytes(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_in_threes() {
        let grouped = [0, 999, 1000, -100, -1_234_567].map(thousands);
        assert_eq!(grouped, ["0", "999", "1,000", "-100", "-1,234,567"]);
    }
}
