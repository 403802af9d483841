//! What a poll does to the charge of the call that started its job.

use super::Ledger;
use super::amend::{append, latest_amendable};
use super::call::{Outcome, Usage};
use super::db::Access;
use super::error::Result;
use super::jobs::{OpenJob, find, fingerprint, settle_if_due};
use super::journal::{ADJUSTMENT, CORRECTION, Entry};
use crate::policy::{Amount, JobId};

const DONE: &str = "its job is done";

impl Ledger {
    pub async fn open_job(&self, server: &str, job: &JobId) -> Result<Option<OpenJob>> {
        let fingerprint = fingerprint(server, job);
        self.with_current(|database, slot| {
            database.transact(slot, Access::Read, |tx| find(tx, fingerprint))
        })
        .await
    }

    /// Corrects the charge of the call that started the job, unless a person has adjusted it. Only
    /// the poll that settles the job can lower the charge. Any other can only raise it.
    /// Gives the charge before and after, if it wrote a correction.
    pub async fn end_job(&self, job: OpenJob, cost: Amount) -> Result<Option<(Amount, Amount)>> {
        self.write(move |tx| {
            // This locks the call, so of two polls the second sees what the first did.
            let amended = latest_amendable(tx, &job.start.call.id)?;
            let current = find(tx, job.fingerprint)?.filter(|now| now.seq == job.seq);
            let Some(OpenJob { seq, is_ambiguous, start, .. }) = current else { return Ok(None) };
            let before = amended.unwrap_or(*start);
            if before.kind == ADJUSTMENT {
                return Ok(None);
            }
            let settles = settle_if_due(tx, seq, job.settles_after)?;
            let charged = if settles && !is_ambiguous { cost } else { cost.max(before.charged) };
            let is_noted = before.note.as_deref() == Some(DONE);
            if charged == before.charged && (is_noted || !settles) {
                return Ok(None);
            }
            let entry = Entry {
                at: tx.now,
                kind: CORRECTION.into(),
                outcome: Outcome::Success.as_str().into(),
                charged,
                calls: 0,
                usage: Usage::default(),
                note: Some(DONE.to_owned()),
                ..before.clone()
            };
            append(tx, entry, before.charged, None).map(|_| Some((before.charged, charged)))
        })
        .await
    }
}
