//! The thread that writes calls to the ledger, so that the relay never waits for a disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::budgets::Remembered;
use super::call::{Outcome, Settlement};
use super::db::{Access, Slot, Transaction};
use super::error::{LedgerError, Result};
use super::posting::{Decisions, post};
use super::queue::{Ending, Request, Work};
use super::reservation::Reservation;
use super::{Shared, amend, upkeep};
use crate::policy::Amount;

/// How often an idle writer renews its lease and retries what it could not write.
const TICK: Duration = Duration::from_secs(1);
/// How often a writer in use recovers and prunes.
const UPKEEP_EVERY: Duration = Duration::from_secs(60);

pub struct Writer {
    shared: Arc<Shared>,
    connection: Slot,
    /// What is being written, and what is kept from failed attempts.
    work: Work,
    budgets: Remembered,
    open_holds: usize,
    next_upkeep: Instant,
    /// The failure last logged, so that an outage is one line.
    trouble: Option<LedgerError>,
}

impl Writer {
    /// Runs until nothing else refers to the ledger.
    pub fn run(shared: Arc<Shared>) {
        let writer = Arc::new(Mutex::new(Self {
            shared: shared.clone(),
            connection: None,
            work: Work::default(),
            budgets: Remembered::default(),
            open_holds: 0,
            next_upkeep: Instant::now(),
            trouble: None,
        }));
        shared.writer.get_or_init(|| Arc::downgrade(&writer));
        let mut arrived = Work::default();
        loop {
            // This function and the writer have one each.
            let is_last = Arc::strong_count(&shared) == 2;
            let wait = if is_last { Duration::ZERO } else { TICK };
            shared.queue.take(&mut arrived, Instant::now() + wait);
            let mut writer = writer.lock();
            writer.work.take_from(&mut arrived);
            writer.work.is_closing |= is_last;
            writer.turn();
            if is_last {
                return;
            }
        }
    }

    /// Makes a reservation on the caller's thread, if that needs no waiting. Gives the request back
    /// otherwise, and also if it does not fit: endings that are still queued may make room.
    pub fn reserve_at_once(&mut self, request: Request) -> Option<Request> {
        let is_idle = self.trouble.is_none() && !self.work.has_writes();
        if !is_idle || !self.connection.as_mut().is_some_and(|db| db.try_to_begin_writing()) {
            return Some(request);
        }
        self.work.requests.push(request);
        let (written, decisions) = self.post();
        if written.is_ok() && decisions.requests.iter().any(|decision| decision.is_err()) {
            return self.work.requests.pop();
        }
        self.conclude(written, decisions);
        None
    }

    fn turn(&mut self) {
        self.work.requests.retain(|request| !request.reply.is_closed());
        let mut has_written = false;
        if self.work.has_writes() || self.open_holds > 0 {
            let (written, decisions) = self.post();
            has_written = written.is_ok();
            self.conclude(written, decisions);
        }
        if !self.work.corrections.is_empty() && !self.work.has_writes() {
            let corrected = self.correct();
            self.report(corrected);
        }
        if has_written && Instant::now() >= self.next_upkeep {
            let pause = match upkeep::run(&self.shared, &mut self.connection) {
                Ok(upkeep::Progress::MoreToPrune) => Duration::from_millis(20),
                Ok(upkeep::Progress::Done) | Err(_) => UPKEEP_EVERY,
            };
            self.next_upkeep = Instant::now() + pause;
        }
        if std::mem::take(&mut self.work.is_closing) {
            self.disconnect();
        }
        for waiter in self.work.waiters.drain(..) {
            let _ = waiter.send(());
        }
        if let Some(connection) = &mut self.connection {
            connection.rest();
        }
    }

    fn post(&mut self) -> (Result<()>, Decisions) {
        let Self { shared, connection, work, budgets, open_holds, .. } = self;
        let mut decisions = Decisions::default();
        let holds_anything = *open_holds > 0 || !work.requests.is_empty();
        let written =
            shared.database.transact(connection, Access::Write, |tx: &mut Transaction| {
                if holds_anything {
                    shared.database.backend.announce(tx.db, tx.process)?;
                }
                post(tx, work, &mut decisions)?;
                budgets.record(tx.db, &work.requests)
            });
        (written, decisions)
    }

    fn conclude(&mut self, written: Result<()>, decisions: Decisions) {
        match &written {
            Ok(()) => self.answer(decisions),
            Err(error) => self.fail(decisions, error),
        }
        self.report(written);
    }

    fn answer(&mut self, decisions: Decisions) {
        let work = &mut self.work;
        for (ending, (was_held, standings)) in work.endings.drain(..).zip(decisions.endings) {
            self.open_holds = self.open_holds.saturating_sub(1);
            if let Some(reply) = ending.reply {
                let _ = reply.send(standings);
            }
            if !was_held {
                // Another process took this one for dead, or an earlier commit did succeed.
                work.corrections.push((ending.hold.call.id, ending.settlement));
            }
        }
        for (request, decision) in work.requests.drain(..).zip(decisions.requests) {
            self.open_holds += usize::from(decision.is_ok());
            let _ = request.reply.send(decision.map(|(hold, standings)| {
                Reservation::new(
                    self.shared.clone(),
                    hold,
                    request.claims,
                    standings,
                    request.presence,
                )
            }));
        }
        work.audits.clear();
        work.lost_audits = 0;
        work.definitions.clear();
    }

    /// Refuses the requests, and keeps the rest for the next try.
    fn fail(&mut self, decisions: Decisions, error: &LedgerError) {
        self.budgets = Remembered::default();
        for ending in &mut self.work.endings {
            ending.reply = None;
        }
        for request in self.work.requests.drain(..) {
            let _ = request.reply.send(Err(error.clone().into()));
        }
        // The commit may have gone through unheard. Ending these holds by id settles that either way.
        for (hold, _) in decisions.requests.into_iter().flatten().take(self.room_for_doubt()) {
            let settlement = Settlement::without_reply(Outcome::NeverSent, Amount::ZERO);
            self.work.endings.push(Ending { hold, claims: Vec::new(), settlement, reply: None });
            self.open_holds += 1;
        }
    }

    /// On a full disk every commit fails, and doubts must not pile up without end. A hold that is
    /// forgotten here and does exist is charged when the process exits.
    fn room_for_doubt(&self) -> usize {
        8192_usize.saturating_sub(self.work.endings.len())
    }

    fn correct(&mut self) -> Result<()> {
        while let Some((call_id, late)) = self.work.corrections.last() {
            let correct = |tx: &mut Transaction| amend::correct(tx, call_id, late.clone());
            self.shared.database.transact(&mut self.connection, Access::Write, correct)?;
            self.work.corrections.pop();
        }
        Ok(())
    }

    fn disconnect(&mut self) {
        let database = &self.shared.database;
        let mut connection = self.connection.take();
        database.backend.withdraw(connection.as_deref_mut().map(|db| db as _), &database.process);
        database.close_pool();
        self.open_holds = self.work.endings.len();
    }

    fn report(&mut self, result: Result<()>) {
        match (result, &self.trouble) {
            (Ok(()), Some(_)) => {
                tracing::info!("the ledger is available again");
                self.trouble = None;
            }
            (Err(error), trouble) if trouble.as_ref() != Some(&error) => {
                let hint = error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
                tracing::error!("budgeted calls are refused because {error}{hint}");
                self.trouble = Some(error);
            }
            _ => {}
        }
    }
}
