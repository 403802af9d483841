//! Spend, calls and tokens, summed by tool, by who called, or by time.
//!
//! `scan` reads the journal once, and a `tally` sums it for each way of grouping. A [`Summary`] keeps
//! the top rows in memory. A [`Report`] keeps every row, in a temporary file (`sorted`).

mod csv;
mod grouping;
mod scan;
mod sorted;
mod summary;
mod sums;
mod tally;

use std::io;

use jiff::tz::TimeZone;
use serde::Serialize;

pub use grouping::Grouping;
pub use summary::{Breakdown, Summary};
pub use sums::Sums;

use super::Ledger;
use super::db::Access;
use super::error::Result;
use super::filter::Filter;
use scan::Scan;
use sorted::{SortedRows, Sorter};
use tally::Tally;

/// A tally that has grown past this many bytes is moved to the temporary file.
const SPILL_ABOVE: usize = 8 << 20;

pub struct Report {
    rows: SortedRows,
    /// One for each currency.
    pub totals: Vec<Sums>,
    pub definitions: Vec<Definitions>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ReportRow {
    /// One for each grouping: `server/tool`, a name, `2026-03`, `2026-03-01` or `2026-03-01T09`.
    pub keys: Vec<Option<String>>,
    #[serde(flatten)]
    pub sums: Sums,
}

/// What a server's tool definitions put into the context, as last listed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Definitions {
    pub server: String,
    pub tools: u64,
    pub tokens: u64,
}

impl Ledger {
    /// Hours, days and months are those of `zone`. Memory does not grow with the number of rows.
    pub async fn report(&self, filter: &Filter, by: &[Grouping], zone: TimeZone) -> Result<Report> {
        let (filter, by) = (filter.clone(), by.to_vec());
        self.with_current(move |database, slot| {
            let mut tallies = [Tally::new(&by), Tally::new(&[])];
            let scan = Scan::start(database, slot, &filter, &by)?;
            let sorter = Sorter::new(by)?;
            while scan.add_next_block(slot, &mut tallies)? {
                if tallies[0].bytes() > SPILL_ABOVE {
                    sorter.add(tallies[0].drain(&zone))?;
                }
            }
            let [mut rest, totals] = tallies;
            sorter.add(rest.drain(&zone))?;

            let sql = "SELECT server, tools, tokens FROM definitions ORDER BY tokens DESC, server";
            let mut definitions = database.transact(slot, Access::Read, |tx| {
                tx.db.all(sql, &[], |row| {
                    Ok(Definitions { server: row.take()?, tools: row.take()?, tokens: row.take()? })
                })
            })?;
            definitions.retain(|it| filter.server.as_ref().is_none_or(|only| *only == it.server));
            Ok(Report { rows: sorter.finish()?, totals: totals.into_totals(), definitions })
        })
        .await
    }
}

impl Report {
    pub fn by(&self) -> &[Grouping] {
        self.rows.by()
    }

    /// In order of their keys if one is a time, and otherwise by spend, highest first. It blocks on
    /// the temporary file, but holds nothing of the ledger, so `visit` may take as long as it likes.
    pub fn each_row(&self, visit: impl FnMut(ReportRow) -> io::Result<()>) -> io::Result<()> {
        self.rows.each(visit)
    }

    #[cfg(test)]
    pub fn rows(&self) -> Vec<ReportRow> {
        let mut rows = Vec::new();
        let keep = |row| {
            rows.push(row);
            Ok(())
        };
        self.each_row(keep).unwrap();
        rows
    }
}
