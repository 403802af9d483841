//! Totals and several short tables from one pass over the journal, for a page that must open at once.

use std::thread;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::ReportRow;
use super::grouping::{Grouping, has_time};
use super::scan::Scan;
use super::sums::{Sums, by_currency};
use super::tally::Tally;
use crate::ledger::Ledger;
use crate::ledger::db::{Access, Database, Slot};
use crate::ledger::error::{LedgerError, Result};
use crate::ledger::filter::Filter;

const MOST_THREADS: usize = 4;
/// A further thread opens a connection of its own, which only this much work repays.
const BLOCKS_PER_THREAD: usize = 2;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// One for each currency, as in a report with the same filter.
    pub totals: Vec<Sums>,
    pub breakdowns: Vec<Breakdown>,
}

#[derive(Debug, Serialize)]
pub struct Breakdown {
    /// In the order of a report's rows.
    pub rows: Vec<ReportRow>,
    pub left_out: usize,
}

impl Ledger {
    /// One breakdown for each list of groupings. One that has a time in it is whole. Any other has the
    /// `most` dearest rows of each currency.
    pub async fn summary(
        &self,
        filter: &Filter,
        breakdowns: &[&[Grouping]],
        most: usize,
        zone: TimeZone,
    ) -> Result<Summary> {
        let filter = filter.clone();
        let wanted: Vec<_> = breakdowns.iter().map(|by| by.to_vec()).collect();
        self.with_current(move |database, slot| {
            let scan = Scan::start(database, slot, &filter, &wanted.concat())?;
            let mut tallies = tally_in_parallel(database, slot, &scan, &wanted)?;
            let totals = tallies.pop().map(Tally::into_totals).unwrap_or_default();
            let breakdowns = tallies.into_iter().zip(&wanted).map(|(mut tally, by)| {
                let rows = joined(tally.drain(&zone));
                if has_time(by) { in_order_of_keys(rows) } else { dearest(rows, most) }
            });
            Ok(Summary { totals, breakdowns: breakdowns.collect() })
        })
        .await
    }
}

/// A tally for each list of groupings, and last one for the totals.
fn tally_in_parallel(
    database: &Database,
    slot: &mut Slot,
    scan: &Scan,
    wanted: &[Vec<Grouping>],
) -> Result<Vec<Tally>> {
    let tally = |slot: &mut Slot| -> Result<Vec<Tally>> {
        let mut tallies: Vec<_> = wanted.iter().map(|by| Tally::new(by)).collect();
        tallies.push(Tally::new(&[]));
        while scan.add_next_block(slot, &mut tallies)? {}
        Ok(tallies)
    };
    // A thread that cannot start or connect leaves its share to the others.
    let help = || {
        let mut slot = None;
        match database.transact(&mut slot, Access::Read, |_| Ok(())) {
            Ok(()) => tally(&mut slot),
            Err(_) => Ok(Vec::new()),
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MOST_THREADS).min(scan.blocks_left() / BLOCKS_PER_THREAD);
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().name("summary".into()).spawn_scoped(scope, help);
        let helpers: Vec<_> = (1..threads).flat_map(start).collect();
        let mut tallies = tally(slot)?;
        for helper in helpers {
            let theirs =
                helper.join().map_err(|_| LedgerError::unavailable("a reader failed"))??;
            tallies.iter_mut().zip(theirs).for_each(|(ours, theirs)| ours.merge(theirs));
        }
        Ok(tallies)
    })
}

/// One row for each key and currency.
fn joined(parts: impl Iterator<Item = ReportRow>) -> Vec<ReportRow> {
    let mut by_keys = HashMap::<Vec<Option<String>>, Vec<Sums>>::default();
    for ReportRow { keys, sums } in parts {
        by_keys.entry(keys).or_insert_with(|| Vec::with_capacity(1)).push(sums);
    }
    let mut rows = Vec::with_capacity(by_keys.len());
    for (keys, parts) in by_keys {
        let sums = by_currency(parts);
        let keys = std::iter::repeat_n(keys, sums.len());
        rows.extend(keys.zip(sums).map(|(keys, sums)| ReportRow { keys, sums }));
    }
    rows
}

fn in_order_of_keys(mut rows: Vec<ReportRow>) -> Breakdown {
    rows.sort_by(|one, other| one.keys.cmp(&other.keys));
    Breakdown { rows, left_out: 0 }
}

fn dearest(rows: Vec<ReportRow>, most: usize) -> Breakdown {
    let order = |one: &ReportRow, other: &ReportRow| {
        let size = |row: &ReportRow| (row.sums.spent, row.sums.tokens);
        let by_name = || (&one.keys, &one.sums.currency).cmp(&(&other.keys, &other.sums.currency));
        size(other).cmp(&size(one)).then_with(by_name)
    };
    let count = rows.len();
    let mut currencies = HashMap::<Option<String>, Vec<ReportRow>>::default();
    for row in rows {
        let currency = row.sums.currency.as_deref().map(str::to_uppercase);
        currencies.entry(currency).or_default().push(row);
    }
    let mut kept = Vec::new();
    for mut rows in currencies.into_values() {
        if rows.len() > most {
            rows.select_nth_unstable_by(most, order);
        }
        kept.extend(rows.into_iter().take(most));
    }
    kept.sort_by(order);
    Breakdown { left_out: count - kept.len(), rows: kept }
}
