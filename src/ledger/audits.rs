//! Writes audit rows in the transaction that moves money, without letting one of them fail it.

use super::db::Transaction;
use super::error::{LedgerError, Result};
use super::journal::Entry;
use crate::os::terminal::counted;

/// Bounds the search for rows that the database rejects, because calls wait for it.
const MAX_ATTEMPTS: usize = 32;

#[derive(Default)]
pub struct Audited {
    /// How many of the first rows are written or given up. The rest wait for the next transaction.
    pub done: usize,
    /// Why the rest could not be written.
    pub error: Option<LedgerError>,
}

/// A row that the database rejects is left out, and counted in an `audit_gap` event.
pub fn append(tx: &mut Transaction, audits: &[Entry]) -> Result<Audited> {
    // SQLite takes any value, so what fails a row there fails the whole transaction too.
    if !tx.db.is_server() {
        Entry::append_all(tx.db, audits)?;
        return Ok(Audited { done: audits.len(), error: None });
    }
    let (mut audited, mut at_once, mut rejected) = (Audited::default(), audits.len(), 0_usize);
    for _ in 0..MAX_ATTEMPTS {
        let rows = &audits[audited.done..audits.len().min(audited.done + at_once)];
        if rows.is_empty() {
            break;
        }
        match attempt(tx, rows)? {
            None => {
                audited.done += rows.len();
                at_once = 2 * rows.len();
            }
            Some(LedgerError::Rejected(_)) if rows.len() > 1 => at_once = rows.len() / 2,
            Some(LedgerError::Rejected(why)) => {
                tracing::error!("call {} is left out of the ledger: {why}", rows[0].call.id);
                audited.done += 1;
                rejected += 1;
            }
            Some(error) => {
                audited.error = Some(error);
                break;
            }
        }
    }
    if rejected > 0 {
        let lost = counted(rejected as u64, "entry");
        let detail = format!("the database rejected {lost}, which went missing");
        let gap = Entry::event("audit_gap", detail, tx.now);
        audited.error = attempt(tx, &[gap])?.or(audited.error.take());
    }
    Ok(audited)
}

/// Writes all of `rows`, or none and says why. An `Err` means that the transaction is lost.
fn attempt(tx: &mut Transaction, rows: &[Entry]) -> Result<Option<LedgerError>> {
    // Waiting for this answer keeps the failures of earlier statements apart from those of `rows`.
    tx.db.change("SAVEPOINT audits", &[])?;
    let written = Entry::append_all(tx.db, rows).and_then(|()| tx.db.change("RELEASE audits", &[]));
    if written.is_err() {
        tx.db.change("ROLLBACK TO audits", &[])?;
    }
    Ok(written.err())
}
