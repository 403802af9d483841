//! Changes to a call that has ended. Each is a new entry; the old ones stand.

use super::Ledger;
use super::call::{Outcome, Settlement, Usage};
use super::counters::Counters;
use super::db::{Transaction, values};
use super::error::Result;
use super::journal::{ADJUSTMENT, CALL, COLUMNS, CORRECTION, Entry};
use super::log::LogEntry;
use crate::policy::Amount;

impl Ledger {
    /// Sets the charge of a call that had a reservation, in the windows that reserved it. Returns the
    /// new entry, or `None` if no such call has ended.
    pub async fn adjust(
        &self,
        call_id: &str,
        charge: Amount,
        reason: &str,
    ) -> Result<Option<LogEntry>> {
        // No index finds an ordinary call, so the search is done while writers can go on.
        let (call_id, note) = (call_id.to_owned(), Some(reason.to_owned()));
        let sql = format!(
            "SELECT {COLUMNS} FROM journal WHERE call_id = ?1 AND draws IS NOT NULL \
             ORDER BY seq DESC LIMIT 1"
        );
        let found = self.read(move |tx| tx.db.all(&sql, &values![&call_id], Entry::read)).await?;
        let Some(found) = found.into_iter().next() else { return Ok(None) };
        self.write(move |tx| {
            let before = latest_amendable(tx, &found.call.id)?.unwrap_or(found);
            let entry = Entry {
                at: tx.now,
                kind: ADJUSTMENT.into(),
                charged: charge.max(Amount::ZERO),
                calls: 0,
                usage: Usage::default(),
                note,
                ..before.clone()
            };
            append(tx, entry, before.charged).map(|entry| Some(entry.into()))
        })
        .await
    }
}

/// Applies a late reply, if the call's outcome is still unknown and nobody has adjusted it.
pub fn correct(tx: &mut Transaction, call_id: &str, late: Settlement) -> Result<()> {
    let Some(before) = latest_amendable(tx, call_id)? else { return Ok(()) };
    if before.kind != CALL || late.outcome == Outcome::Unknown {
        return Ok(());
    }
    let mut entry = Entry { kind: CORRECTION.into(), note: None, ..before.clone() };
    entry.end(late, tx.now);
    entry.calls -= before.calls;
    append(tx, entry, before.charged).map(drop)
}

/// Locks the call, and finds its last amendment, or else its entry if that ended unknown.
fn latest_amendable(tx: &mut Transaction, call_id: &str) -> Result<Option<Entry>> {
    tx.db.lock(call_id)?;
    let sql = format!(
        "SELECT {COLUMNS} FROM journal \
         WHERE call_id = ?1 AND (kind <> 'call' OR outcome = 'unknown') ORDER BY seq"
    );
    Ok(tx.db.all(&sql, &values![call_id], Entry::read)?.pop())
}

fn append(tx: &mut Transaction, mut entry: Entry, charged_before: Amount) -> Result<Entry> {
    entry.amount = Amount::from_nanos(entry.charged.nanos().saturating_sub(charged_before.nanos()));
    let mut counters = Counters::of_entries(tx.db, std::slice::from_ref(&entry))?;
    counters.post(&mut entry);
    counters.save(tx.db, tx.now)?;
    entry.append(tx.db)?;
    Ok(entry)
}
