//! Reading the audit trail.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::db::{Access, Transaction, values};
use super::error::Result;
use super::filter::Filter;
use super::journal::{ADJUSTMENT, COLUMNS, CORRECTION, EVENT, Entry};
use super::recordings::{self, ARGUMENTS};
use super::{Ledger, locate};
use crate::policy::Amount;

/// A place in the journal. The default is its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(i64);

impl From<i64> for Cursor {
    fn from(place: i64) -> Self {
        Self(place)
    }
}

impl From<Cursor> for i64 {
    fn from(cursor: Cursor) -> Self {
        cursor.0
    }
}

pub struct LogPage {
    /// Oldest first.
    pub entries: Vec<LogEntry>,
    /// Where [`Ledger::log_after`] goes on.
    pub next: Cursor,
    /// Where [`Ledger::log_before`] goes on, if it left out older entries that match.
    pub older: Option<Cursor>,
}

/// An entry as people and programs see it.
#[derive(Debug, Clone, Serialize)]
pub struct LogEntry {
    pub time: Timestamp,
    /// `call`, `correction`, `adjustment`, `event`, `resource` or `prompt`.
    pub kind: String,
    pub call_id: String,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub label: Option<String>,
    pub principal: Option<String>,
    pub outcome: String,
    pub code: Option<String>,
    pub price: Amount,
    /// The call's whole charge, as of this entry.
    pub charged: Amount,
    /// What this entry adds to spend.
    pub change: Amount,
    pub currency: Option<String>,
    pub overrun: bool,
    pub budgets: Vec<String>,
    pub duration_ms: u64,
    pub result_bytes: u64,
    pub tokens: u64,
    pub tokens_saved: u64,
    pub result_id: Option<String>,
    pub arguments_digest: Option<String>,
    pub traceparent: Option<String>,
    pub note: Option<String>,
    pub host: Option<String>,
    pub project: Option<String>,
    pub session: Option<String>,
    pub groups: Vec<String>,
    /// The budget that refused the call.
    pub budget: Option<String>,
    /// How many secrets were taken out of the result.
    pub redacted: u64,
    /// The id of the call's approval, or `host` if the host asked the person.
    pub approval: Option<String>,
    /// On the call's own entry, until its recording expires.
    pub arguments: Option<serde_json::Value>,
    pub recorded_until: Option<Timestamp>,
}

impl Ledger {
    /// The last `limit` entries that match.
    pub async fn log(&self, filter: &Filter, limit: usize) -> Result<LogPage> {
        self.log_before(filter, None, limit).await
    }

    /// The last `limit` entries that match, of those older than the page that gave `before`.
    pub async fn log_before(
        &self,
        filter: &Filter,
        before: Option<Cursor>,
        limit: usize,
    ) -> Result<LogPage> {
        let (filter, end) = (filter.clone(), self.journal_end().await?);
        let end = before.map_or(end, |before| Cursor(before.0.min(end.0)));
        self.read(move |tx| {
            let one_more = limit.saturating_add(1);
            let mut rows = select(tx, &filter, Cursor::default(), end, "DESC", one_more)?;
            let older = rows.get(limit).map(|row| row.0);
            rows.truncate(limit);
            let entries = with_arguments(tx, rows.into_iter().rev().map(|row| row.1))?;
            Ok(LogPage { entries, next: end, older })
        })
        .await
    }

    /// The cursor after which the last `count` entries that match begin, so that they can be read a
    /// page at a time.
    pub async fn start_of_last(&self, filter: &Filter, count: usize) -> Result<Cursor> {
        let filter = filter.clone();
        self.read(move |tx| {
            let mut parameters = values![count].to_vec();
            let matches = filter.condition(&mut parameters);
            let sql = format!(
                "SELECT seq FROM journal WHERE {matches} ORDER BY seq DESC LIMIT 1 OFFSET ?1"
            );
            Ok(Cursor(tx.db.first(&sql, &parameters)?.unwrap_or(0)))
        })
        .await
    }

    /// The first `limit` entries after `cursor` that match. Following `next` misses and repeats none.
    pub async fn log_after(
        &self,
        filter: &Filter,
        cursor: Cursor,
        limit: usize,
    ) -> Result<LogPage> {
        let (filter, end) = (filter.clone(), self.journal_end().await?);
        self.read(move |tx| {
            let rows = select(tx, &filter, cursor, end, "ASC", limit)?;
            let next = rows.last().filter(|_| rows.len() == limit).map_or(end, |row| row.0);
            let entries = with_arguments(tx, rows.into_iter().map(|row| row.1))?;
            Ok(LogPage { entries, next, older: None })
        })
        .await
    }

    /// Calls that hold a reservation now. They enter the journal when they end.
    pub async fn calls_in_flight(&self, filter: &Filter) -> Result<Vec<LogEntry>> {
        let filter = filter.clone();
        self.read(move |tx| {
            let mut parameters = Vec::new();
            let matches = filter.condition(&mut parameters);
            let sql = format!("SELECT {COLUMNS} FROM holds WHERE {matches} ORDER BY at, call_id");
            let holds = tx.db.all(&sql, &parameters, |row| Entry::read(row).map(LogEntry::from))?;
            with_arguments(tx, holds.into_iter())
        })
        .await
    }

    async fn journal_end(&self) -> Result<Cursor> {
        self.with_current(|database, slot| {
            database.transact(slot, Access::Read, |_| Ok(()))?;
            let Some(mut db) = slot.take() else { return Ok(Cursor::default()) };
            let end = db.journal_end()?;
            *slot = Some(db);
            Ok(Cursor(end))
        })
        .await
    }
}

fn select(
    tx: &mut Transaction,
    filter: &Filter,
    after: Cursor,
    through: Cursor,
    order: &str,
    limit: usize,
) -> Result<Vec<(Cursor, LogEntry)>> {
    let (mut after, mut through) = (after.0, through.0);
    if let Some(call_id) = &filter.call_id {
        let places = locate::places_of(tx.db, call_id)?;
        let (Some(first), Some(last)) = (places.first(), places.last()) else {
            return Ok(Vec::new());
        };
        (after, through) = (after.max(first - 1), through.min(*last));
    }
    let mut parameters = values![after, through, limit].to_vec();
    let matches = filter.condition(&mut parameters);
    let sql = format!(
        "SELECT seq, {COLUMNS} FROM journal WHERE seq > ?1 AND seq <= ?2 AND {matches} \
         ORDER BY seq {order} LIMIT ?3"
    );
    tx.db.all(&sql, &parameters, |row| Ok((Cursor(row.take()?), Entry::read(row)?.into())))
}

fn with_arguments(
    tx: &mut Transaction,
    entries: impl Iterator<Item = LogEntry>,
) -> Result<Vec<LogEntry>> {
    let mut entries: Vec<_> = entries.collect();
    let keys: Vec<_> = (entries.iter())
        .map(|entry| (&*entry.call_id, entry.recorded_until.filter(|_| !entry.is_amendment())))
        .collect();
    let found = recordings::read(tx, ARGUMENTS, &keys)?;
    entries.iter_mut().zip(found).for_each(|(entry, arguments)| entry.arguments = arguments);
    Ok(entries)
}

impl LogEntry {
    /// Whether it changes an earlier entry of its call.
    pub fn is_amendment(&self) -> bool {
        self.kind == CORRECTION || self.kind == ADJUSTMENT
    }
}

impl From<Entry> for LogEntry {
    fn from(entry: Entry) -> Self {
        let named =
            |text: String| Some(text).filter(|text| entry.kind != EVENT || !text.is_empty());
        let draws = entry.draws.unwrap_or_default();
        let mut budgets: Vec<_> = draws.into_iter().map(|draw| draw.0.budget).collect();
        // A budget per group is drawn on once for each group.
        budgets.dedup();
        Self {
            time: entry.at,
            call_id: entry.call.id,
            server: named(entry.call.server),
            tool: named(entry.call.tool),
            label: entry.call.label,
            principal: entry.call.principal,
            outcome: entry.outcome.into(),
            code: entry.code.map(String::from),
            price: entry.price,
            charged: entry.charged,
            change: entry.amount,
            currency: entry.currency,
            overrun: entry.kind != ADJUSTMENT && entry.charged > entry.price,
            budgets,
            duration_ms: entry.usage.duration.as_millis().try_into().unwrap_or(u64::MAX),
            result_bytes: entry.usage.result_bytes,
            tokens: entry.usage.tokens,
            tokens_saved: entry.usage.tokens_saved,
            result_id: entry.usage.result_id,
            arguments_digest: Some(entry.call.arguments_digest).filter(|it| !it.is_empty()),
            traceparent: entry.call.traceparent,
            note: entry.note,
            host: entry.call.host.as_deref().map(str::to_owned),
            project: entry.call.project.as_deref().map(str::to_owned),
            session: entry.call.session.as_deref().map(str::to_owned),
            groups: entry.call.groups.to_vec(),
            budget: entry.budget,
            redacted: entry.usage.redacted,
            approval: entry.call.approval,
            arguments: None,
            recorded_until: entry.call.recording.map(|recording| recording.until),
            kind: entry.kind.into(),
        }
    }
}
