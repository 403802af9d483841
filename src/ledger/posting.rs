//! The transaction that moves money: it ends holds and makes new ones, for many calls at once.

use super::audits::{self, Audited};
use super::counters::Counters;
use super::db::{Connection, Transaction, values};
use super::error::{ReserveError, Result};
use super::journal::Entry;
use super::queue::Work;
use super::{jobs, recordings};
use crate::os::terminal::counted;
use crate::policy::{Amount, Standing};

/// What a transaction decided, in the order of its work. It takes effect only with the commit.
#[derive(Default)]
pub struct Decisions {
    /// The hold and the budgets after it, or why there is none.
    pub requests: Vec<Result<(Entry, Vec<Standing>), ReserveError>>,
    /// Whether the hold was still there, and the budgets after the charge.
    pub endings: Vec<(bool, Vec<Standing>)>,
    pub audited: Audited,
}

/// Ends holds before it makes new ones, since that may free room in a budget.
pub fn post(tx: &mut Transaction, work: &Work, decisions: &mut Decisions) -> Result<()> {
    let mut counters = Counters::default();
    for ending in &work.endings {
        counters.want_draws(&ending.hold);
        counters.want_claims(&ending.claims, tx.now);
    }
    for request in &work.requests {
        counters.want_claims(&request.claims, tx.now);
    }
    counters.lock(tx.db)?;
    let taken = take_holds(tx.db, work.endings.iter().map(|ending| &ending.hold))?;
    counters.load(tx.db)?;

    let (mut ended, mut started) = (Vec::with_capacity(taken.len()), Vec::new());
    for (ending, was_held) in work.endings.iter().zip(taken) {
        if was_held {
            let mut entry = ending.hold.clone();
            entry.end(ending.settlement.clone(), tx.now);
            counters.release(&entry);
            counters.post(&mut entry);
            match &ending.settlement.started_job {
                Some(job) => started.push((entry, job)),
                None => ended.push(entry),
            }
        }
        decisions.endings.push((was_held, counters.standings(&ending.claims, tx.now)));
    }
    for request in &work.requests {
        let mut hold = Entry {
            currency: Some(request.currency.clone()),
            price: request.price.max(Amount::ZERO),
            process: Some(tx.process.to_owned()),
            ..Entry::pending(request.call.clone(), tx.now)
        };
        let reserved = counters.reserve(&mut hold, &request.claims);
        if reserved.is_ok() {
            hold.hold(tx.db)?;
        }
        let standings = || counters.standings(&request.claims, tx.now);
        decisions.requests.push(reserved.map(|()| (hold, standings())));
    }
    counters.save(tx.db, tx.now)?;
    // Recorded arguments are written with the hold, so that they outlive a crash, and only then.
    recordings::write(tx.db, decisions.requests.iter().flatten().map(|(hold, _)| hold))?;
    for (hold, _) in decisions.requests.iter_mut().flatten() {
        hold.call.recording.iter_mut().for_each(|recording| recording.arguments = None);
    }

    for (server, (tools, tokens)) in &work.definitions {
        tx.db.write(
            "INSERT INTO definitions VALUES (?1, ?2, ?3) \
             ON CONFLICT (server) DO UPDATE SET tools = ?2, tokens = ?3",
            &values![server, *tools, *tokens],
        )?;
    }
    if work.lost_audits > 0 {
        let lost = counted(work.lost_audits, "entry");
        let detail = format!("{lost} went missing while the ledger was unavailable");
        Entry::event("audit_gap", detail, tx.now).append(tx.db)?;
    }
    if work.lost_corrections > 0 {
        let detail = format!(
            "{} went missing while the ledger was unavailable; each such call keeps its earlier \
             charge, and the gateway's log has its id and cost",
            counted(work.lost_corrections, "late reply")
        );
        Entry::event("audit_gap", detail, tx.now).append(tx.db)?;
    }
    decisions.audited = audits::append(tx, &work.audits)?;
    Entry::append_all(tx.db, &ended)?;
    started.iter().try_for_each(|(entry, job)| jobs::append_start(tx.db, entry, job))
}

/// Removes holds, and says which were there. Only whoever removes a hold may charge it, so a
/// repeated or racing attempt to end a call charges nothing twice.
pub fn take_holds<'a>(
    db: &mut dyn Connection,
    holds: impl Iterator<Item = &'a Entry>,
) -> Result<Vec<bool>> {
    let ids: Vec<_> = holds.map(|hold| values![&hold.call.id]).collect();
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let sets: Vec<_> = ids.iter().map(|id| &id[..]).collect();
    let removed = db.run("DELETE FROM holds WHERE call_id = ?1", &sets, &mut |_, _| Ok(()))?;
    Ok(removed.into_iter().map(|rows| rows > 0).collect())
}
