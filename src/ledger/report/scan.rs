//! One pass over the journal, in blocks that several threads can share.
//!
//! Entries never change, so each block is a short transaction of its own. A long one would keep
//! SQLite's WAL from starting over.

use std::sync::atomic::{AtomicI64, Ordering};

use super::grouping::{Column, Grouping};
use super::sums::Counts;
use super::tally::{Keys, Tally};
use crate::ledger::db::{Access, Database, Row, Slot, Value};
use crate::ledger::error::{LedgerError, Result};
use crate::ledger::filter::Filter;
use crate::ledger::journal::{ADJUSTMENT, PROMPT, RESOURCE};
use crate::policy::Amount;

/// In places of the journal.
const BLOCK: i64 = 25_000;

pub struct Scan<'a> {
    database: &'a Database,
    sql: String,
    /// The first two are the ends of a block.
    parameters: Vec<Value<'a>>,
    columns: Vec<Column>,
    /// Whether the database sums each block. A server does, so that few rows cross the network.
    /// SQLite would sort the entries first, which takes several times as long as reading them.
    is_grouped: bool,
    next: AtomicI64,
    last: i64,
}

impl<'a> Scan<'a> {
    /// Covers the entries that exist now, with the columns that these groupings need.
    pub fn start(
        database: &'a Database,
        slot: &mut Slot,
        filter: &'a Filter,
        by: &[Grouping],
    ) -> Result<Self> {
        let (first, last, is_grouped) = database.transact(slot, Access::Read, |tx| {
            let first = tx.db.first("SELECT coalesce(min(seq), 1) FROM journal", &[])?;
            let last = tx.db.first("SELECT coalesce(max(seq), 0) FROM journal", &[])?;
            Ok((first.unwrap_or(1), last.unwrap_or(0), tx.db.is_server()))
        })?;
        let mut columns: Vec<_> = by.iter().flat_map(|it| it.columns()).copied().collect();
        columns.sort_unstable();
        columns.dedup();
        let keys: String = columns.iter().flat_map(|column| [column.sql(), ", "]).collect();
        let keys = format!("{keys}currency, kind, outcome");
        let mut parameters = vec![Value::Null; 2];
        let matches = filter.condition(&mut parameters);
        let from = format!("journal WHERE seq BETWEEN ?1 AND ?2 AND {matches} AND kind <> 'event'");
        // Amounts are summed as billionths and units, so that no sum overflows in SQL.
        let sql = if is_grouped {
            format!(
                "SELECT {keys}, CAST(sum(calls) AS BIGINT), CAST(sum(tokens) AS BIGINT), \
                 CAST(sum(tokens_saved) AS BIGINT), CAST(sum(amount % 1000000000) AS BIGINT), \
                 CAST(sum(amount / 1000000000) AS BIGINT), count(*) FROM {from} GROUP BY {keys}"
            )
        } else {
            format!("SELECT {keys}, calls, tokens, tokens_saved, amount FROM {from}")
        };
        Ok(Self { database, sql, parameters, columns, is_grouped, next: first.into(), last })
    }

    pub fn blocks_left(&self) -> usize {
        let places = self.last.saturating_sub(self.next.load(Ordering::Relaxed));
        usize::try_from(places.div_euclid(BLOCK) + 1).unwrap_or(0)
    }

    /// Adds a block that no other thread has taken to every tally. False if there was none left.
    pub fn add_next_block(&self, slot: &mut Slot, tallies: &mut [Tally]) -> Result<bool> {
        let from = self.next.fetch_add(BLOCK, Ordering::Relaxed);
        if !(0..=self.last).contains(&from) {
            return Ok(false);
        }
        let mut parameters = self.parameters.clone();
        parameters[0] = from.into();
        parameters[1] = from.saturating_add(BLOCK - 1).min(self.last).into();
        self.database.transact(slot, Access::Read, |tx| {
            tx.db.each(&self.sql, &parameters, |row| {
                let (keys, counts) = self.read(row)?;
                tallies.iter_mut().try_for_each(|tally| tally.add(&keys, &counts))
            })
        })?;
        Ok(true)
    }

    fn read<'r>(&self, row: &mut Row<'r>) -> Result<(Keys<'r>, Counts)> {
        let mut columns = [Value::Null; Column::COUNT];
        for column in &self.columns {
            columns[*column as usize] = row.value();
        }
        let currency = row.value();
        let (Value::Text(kind), Value::Text(outcome)) = (row.value(), row.value()) else {
            return Err(LedgerError::damaged("an entry has no kind or outcome"));
        };
        let (calls, tokens, tokens_saved) = (row.take()?, row.take()?, row.take()?);
        let mut spent = i128::from(row.take::<i64>()?);
        let mut entries = 1;
        if self.is_grouped {
            spent += i128::from(row.take::<i64>()?) * i128::from(Amount::ONE.nanos());
            entries = row.take()?;
        }
        let counts = if let RESOURCE | PROMPT = kind {
            // A row for each address would bury the tools.
            let method = if kind == RESOURCE { "resources/read" } else { "prompts/get" };
            columns[Column::Tool as usize] = method.into();
            Counts { reads: calls, read_tokens: tokens, ..Counts::default() }
        } else {
            // An adjustment repeats the outcome of its call.
            let (errors, refused) = match outcome {
                _ if kind == ADJUSTMENT => (0, 0),
                "tool_error" | "rpc_error" => (entries, 0),
                "refused" | "never_sent" => (0, entries),
                _ => (0, 0),
            };
            Counts { calls, errors, refused, spent, tokens, tokens_saved, ..Counts::default() }
        };
        Ok((Keys { columns, currency }, counts))
    }
}
