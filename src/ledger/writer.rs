//! The thread that writes calls to the ledger, so that the relay never waits for a disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::audits::Audited;
use super::db::{Access, Database, Slot, Transaction};
use super::error::{LedgerError, Result};
use super::journal::Entry;
use super::posting::{Decisions, post};
use super::queue::{Ending, Hold, Queue, Urgency, Work};
use super::recordings::Expiry;
use super::saved_budgets::SavedBudgets;
use super::{amend, gaps, upkeep};

/// How often the writer renews the lease on its holds, and retries what it could not write.
const TICK: Duration = Duration::from_secs(1);
/// How often a busy writer charges the holds of dead processes and deletes old rows.
const UPKEEP_EVERY: Duration = Duration::from_secs(60);
/// Bounds the endings that are kept for another try, since on a full disk every commit fails. A hold
/// that is forgotten for this reason, and does exist, is charged when the process exits.
const MAX_UNWRITTEN_ENDINGS: usize = 8192;

/// Queues work for the writer. Its thread starts with the first work, and ends when this is dropped.
pub struct WriterHandle {
    database: Arc<Database>,
    queue: Arc<Queue>,
    keep_free_calls_for: Duration,
}

impl WriterHandle {
    pub fn new(database: Arc<Database>, keep_free_calls_for: Duration) -> Self {
        Self { database, queue: Arc::default(), keep_free_calls_for }
    }

    pub fn submit(&self, urgency: Urgency, add: impl FnOnce(&mut Work)) {
        if !self.queue.push(urgency, add) {
            return;
        }
        let writer = Writer {
            database: self.database.clone(),
            queue: self.queue.clone(),
            keep_free_calls_for: self.keep_free_calls_for,
            connection: None,
            work: Work::default(),
            budgets: SavedBudgets::default(),
            open_holds: 0,
            next_upkeep: Instant::now(),
            expiry: Expiry::default(),
            last_error: None,
            audit_error: None,
        };
        if let Err(error) = std::thread::Builder::new().name("ledger".into()).spawn(|| writer.run())
        {
            tracing::error!("cannot start the ledger's thread: {error}");
            self.queue.writer_is_gone();
        }
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn now(&self) -> Timestamp {
        self.database.now()
    }
}

impl Drop for WriterHandle {
    fn drop(&mut self) {
        self.queue.push(Urgency::Now, |work| (work.is_closing, work.is_last) = (true, true));
    }
}

struct Writer {
    database: Arc<Database>,
    queue: Arc<Queue>,
    keep_free_calls_for: Duration,
    connection: Slot,
    /// What is being written, and what is kept from failed attempts.
    work: Work,
    budgets: SavedBudgets,
    open_holds: usize,
    next_upkeep: Instant,
    expiry: Expiry,
    /// The failure last logged, so that an outage is logged once.
    last_error: Option<LedgerError>,
    /// Likewise for audit rows that could not be written with the rest.
    audit_error: Option<LedgerError>,
}

impl Writer {
    fn run(mut self) {
        while !self.work.is_last {
            let pause = if self.is_idle() { UPKEEP_EVERY } else { TICK };
            self.queue.take(&mut self.work, Instant::now() + pause);
            self.write_work();
        }
    }

    fn is_idle(&self) -> bool {
        self.open_holds == 0
            && !self.work.has_writes()
            && self.work.corrections.is_empty()
            && !self.expiry.is_due(self.database.now())
    }

    fn write_work(&mut self) {
        self.work.requests.retain(|request| !request.reply.is_closed());
        let mut has_written = false;
        if self.work.has_writes() || self.open_holds > 0 {
            let (written, decisions) = self.post();
            has_written = written.is_ok();
            match &written {
                Ok(()) => self.answer(decisions),
                Err(error) => self.fail(decisions, error),
            }
            self.log_availability(written);
        }
        if !self.work.corrections.is_empty() && (has_written || !self.work.has_writes()) {
            let corrected = self.correct();
            self.log_availability(corrected);
        }
        self.queue.note_left(&self.work);
        if Instant::now() >= self.next_upkeep
            && (has_written || self.expiry.is_due(self.database.now()))
        {
            let Self { database, connection, .. } = self;
            if let Err(error) = gaps::record(database, connection) {
                tracing::warn!("an earlier gateway's audit_gap event waits because {error}");
            }
            let pruned = upkeep::run(database, connection, self.keep_free_calls_for);
            let has_more = pruned.and_then(|pruned| {
                let has_expired = self.expiry.delete_some(database, connection)?;
                Ok(has_expired || matches!(pruned, upkeep::Progress::MoreToPrune))
            });
            let pause = if has_more == Ok(true) { Duration::from_millis(20) } else { UPKEEP_EVERY };
            self.next_upkeep = Instant::now() + pause;
        }
        if std::mem::take(&mut self.work.is_closing) {
            self.disconnect();
        }
        for waiter in self.work.waiters.drain(..) {
            let _ = waiter.send(());
        }
        if let Some(connection) = &mut self.connection {
            connection.checkpoint_if_due();
        }
    }

    fn post(&mut self) -> (Result<()>, Decisions) {
        let Self { database, connection, work, budgets, open_holds, expiry, .. } = self;
        let calls =
            work.requests.iter().map(|it| &it.call).chain(work.audits.iter().map(|it| &it.call));
        expiry.expect(calls.filter_map(|call| call.recording.as_ref()));
        let mut decisions = Decisions::default();
        let holds_anything = *open_holds > 0 || !work.requests.is_empty();
        let access = if work.needs_flush() { Access::Write } else { Access::LazyWrite };
        let written = database.transact(connection, access, |tx: &mut Transaction| {
            if holds_anything {
                database.backend.announce(tx.db, tx.process)?;
            }
            post(tx, work, &mut decisions)?;
            budgets.record(tx.db, &work.requests)
        });
        (written, decisions)
    }

    fn answer(&mut self, decisions: Decisions) {
        let work = &mut self.work;
        for (ending, (was_held, standings)) in work.endings.drain(..).zip(decisions.endings) {
            self.open_holds = self.open_holds.saturating_sub(1);
            if let Some(reply) = ending.reply {
                let _ = reply.send(standings);
            }
            if !was_held {
                // The hold was already ended: by a process that took this one for dead, or by an
                // earlier commit that reported an error and succeeded.
                work.corrections.push((ending.hold.call.id, ending.settlement));
            }
        }
        for (request, decision) in work.requests.drain(..).zip(decisions.requests) {
            self.open_holds += usize::from(decision.is_ok());
            let claims = request.claims;
            let hold = decision.map(|(entry, standings)| Hold { entry, claims, standings });
            if let Err(Ok(unwanted)) = request.reply.send(hold) {
                let ending = Ending::never_sent(unwanted.entry);
                self.queue.push(Urgency::Now, |next| next.endings.push(ending));
            }
        }
        let Audited { done, error } = decisions.audited;
        work.audits.drain(..done);
        work.recorded_bytes = work.audits.iter().map(Entry::recorded_bytes).sum();
        if let Some(error) = error.as_ref().filter(|_| error != self.audit_error) {
            tracing::error!("entries of unbudgeted calls wait in memory because {error}");
        }
        self.audit_error = error;
        work.lost_audits = 0;
        work.lost_corrections = 0;
        work.definitions.clear();
    }

    /// Refuses the requests, and keeps the rest for the next try.
    fn fail(&mut self, decisions: Decisions, error: &LedgerError) {
        self.budgets = SavedBudgets::default();
        for ending in &mut self.work.endings {
            ending.reply = None;
        }
        for request in self.work.requests.drain(..) {
            let _ = request.reply.send(Err(error.clone().into()));
        }
        // A commit that reported an error may still have succeeded. Ending its holds by id is right
        // either way, because ending a hold that does not exist changes nothing.
        let room = MAX_UNWRITTEN_ENDINGS.saturating_sub(self.work.endings.len());
        for (hold, _) in decisions.requests.into_iter().flatten().take(room) {
            self.work.endings.push(Ending::never_sent(hold));
            self.open_holds += 1;
        }
    }

    fn correct(&mut self) -> Result<()> {
        while let Some((call_id, late)) = self.work.corrections.last() {
            let correct = |tx: &mut Transaction| amend::correct(tx, call_id, late.clone());
            self.database.transact(&mut self.connection, Access::Write, correct)?;
            self.work.corrections.pop();
        }
        Ok(())
    }

    fn disconnect(&mut self) {
        let database = &self.database;
        let mut connection = self.connection.take();
        database.backend.withdraw(connection.as_deref_mut().map(|db| db as _), &database.process);
        database.close_pool();
        self.open_holds = self.work.endings.len();
    }

    fn log_availability(&mut self, result: Result<()>) {
        match (result, &self.last_error) {
            (Ok(()), Some(_)) => {
                tracing::info!("the ledger is available again");
                self.last_error = None;
            }
            (Err(error), last_error) if last_error.as_ref() != Some(&error) => {
                let hint = error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
                tracing::error!("budgeted calls are refused because {error}{hint}");
                self.last_error = Some(error);
            }
            _ => {}
        }
    }
}
