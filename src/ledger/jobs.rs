//! Jobs: calls whose real cost comes with a later poll, which any gateway on the ledger may make.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::call::CallRecord;
use super::db::{Connection, Transaction, values};
use super::error::Result;
use super::journal::{COLUMNS, Entry};
use crate::policy::{Amount, JobId, JobStage};

/// After this long, no poll changes a job's charge.
const OPEN_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

const ENDED: &str = "ended";
const SETTLED: &str = "settled";

/// A job whose charge a poll can still change.
#[derive(Debug, Clone)]
pub struct OpenJob {
    pub(super) fingerprint: String,
    pub(super) seq: i64,
    pub(super) is_ambiguous: bool,
    pub(super) start: Box<Entry>,
    pub(super) settles_after: Duration,
}

impl OpenJob {
    /// The same job, whose cost is preliminary for this long after it is first seen done.
    pub fn settling_after(self, settles_after: Duration) -> Self {
        Self { settles_after, ..self }
    }

    /// The tool that started it.
    pub fn tool(&self) -> &str {
        &self.start.call.tool
    }

    /// The call that started it.
    pub fn call(&self) -> &CallRecord {
        &self.start.call
    }

    pub fn price(&self) -> Amount {
        self.start.price
    }

    pub fn currency(&self) -> Option<&str> {
        self.start.currency.as_deref()
    }
}

/// Notes that a job was seen done. True once only, when `wait` has passed since that first happened.
pub fn settle_if_due(tx: &mut Transaction, seq: i64, wait: Duration) -> Result<bool> {
    if marked_at(tx.db, seq, SETTLED)?.is_some() {
        return Ok(false);
    }
    let ended = marked_at(tx.db, seq, ENDED)?;
    let waited = tx.now.duration_since(ended.unwrap_or(tx.now));
    let is_due = Duration::try_from(waited).unwrap_or_default() >= wait;
    if is_due || ended.is_none() {
        mark(tx.db, seq, if is_due { SETTLED } else { ENDED }, tx.now)?;
    }
    Ok(is_due)
}

/// Records when the job of entry `seq` reached a stage, in a row of `jobs` that outlasts the job's
/// own. Its key is no hash, so no poll finds it.
fn mark(db: &mut dyn Connection, seq: i64, stage: &str, at: Timestamp) -> Result<()> {
    db.write(
        "INSERT INTO jobs (fingerprint, seq, is_ambiguous, expires) VALUES (?1, ?2, 0, ?3)",
        &values![&format!("{seq} {stage}"), seq, expiry(at)],
    )
}

fn marked_at(db: &mut dyn Connection, seq: i64, stage: &str) -> Result<Option<Timestamp>> {
    let (sql, key) = ("SELECT expires FROM jobs WHERE fingerprint = ?1", format!("{seq} {stage}"));
    let expires = db.all(sql, &values![&key], |row| row.take::<Timestamp>())?.pop();
    Ok(expires.map(|expires| expires.checked_sub(OPEN_FOR).unwrap_or(expires)))
}

fn expiry(from: Timestamp) -> Timestamp {
    from.checked_add(OPEN_FOR).unwrap_or(Timestamp::MAX)
}

/// Appends the entry of a call that started a job, and opens the job.
pub fn append_start(db: &mut dyn Connection, entry: &Entry, job: &JobId) -> Result<()> {
    let seq = entry.append_numbered(db)?;
    match job.stage {
        JobStage::Open => {}
        JobStage::Ended => mark(db, seq, ENDED, entry.at)?,
        JobStage::Settled => mark(db, seq, SETTLED, entry.at)?,
    }
    db.write(
        "INSERT INTO jobs (fingerprint, seq, is_ambiguous, expires) VALUES (?1, ?2, 0, ?3) \
         ON CONFLICT (fingerprint) DO UPDATE SET seq = ?2, is_ambiguous = 1, expires = ?3",
        &values![&fingerprint(&entry.call.server, job), seq, expiry(entry.at)],
    )
}

pub fn find(tx: &mut Transaction, fingerprint: String) -> Result<Option<OpenJob>> {
    let sql = format!(
        "SELECT seq, is_ambiguous, {COLUMNS} FROM jobs JOIN journal USING (seq) \
         WHERE fingerprint = ?1 AND expires > ?2"
    );
    let mut found = tx.db.all(&sql, &values![&fingerprint, tx.now], |row| {
        Ok((row.take()?, row.take::<i64>()? != 0, Box::new(Entry::read(row)?)))
    })?;
    Ok(found.pop().map(|(seq, is_ambiguous, start)| OpenJob {
        fingerprint,
        seq,
        is_ambiguous,
        start,
        settles_after: Duration::ZERO,
    }))
}

/// The id itself is not stored: knowing it may be enough to read the job's result.
pub fn fingerprint(server: &str, job: &JobId) -> String {
    hex::encode(Sha256::digest(serde_json::json!([server, job.poll, job.id]).to_string()))
}
