//! The work that waits for the ledger's writer. Whatever gathers here shares one commit.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::call::{CallRecord, Outcome, Settlement};
use super::error::ReserveError;
use super::journal::Entry;
use super::meter::MeteredClaim;
use crate::policy::{Amount, Standing};

/// A call waits no longer than this for the ledger, whatever the database does.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(4);
/// How long audit rows gather before they are written.
const AUDIT_DELAY: Duration = Duration::from_millis(50);
/// How long deferred settlements, which nobody waits for, gather before they are written.
const SETTLEMENT_DELAY: Duration = Duration::from_micros(250);
/// Once this many audit rows wait, they are written at once.
const FULL_BATCH: usize = 256;
/// While the ledger cannot be written, audit rows beyond this many are counted and dropped.
const MAX_QUEUED_AUDITS: usize = 16_384;
/// Once their recordings take this many bytes, they are written at once.
const FULL_RECORDINGS: usize = 1 << 20;
/// While the ledger cannot be written, audit rows lose their recordings beyond this many bytes.
const MAX_QUEUED_RECORDINGS: usize = 32 << 20;
/// While the ledger cannot be written, late replies beyond this many are logged and dropped.
const MAX_QUEUED_CORRECTIONS: usize = 16_384;
/// Late replies beyond this many lose their recorded results.
const MAX_QUEUED_LATE_RESULTS: usize = 256;

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    work: Work,
    /// When the writer must take the work.
    due: Option<Instant>,
    /// When the writer looks at the work again by itself. `None` while it is not waiting.
    sleeps_until: Option<Instant>,
    has_writer: bool,
    /// How many entries the writer has taken and not yet written.
    with_writer: u64,
}

/// Requests and endings are bounded by the calls in flight.
#[derive(Default)]
pub struct Work {
    pub requests: Vec<Request>,
    pub endings: Vec<Ending>,
    pub audits: Vec<Entry>,
    /// The size of the recordings in `audits`.
    pub recorded_bytes: usize,
    pub lost_audits: u64,
    /// Late replies, by call id.
    pub corrections: Vec<(String, Settlement)>,
    pub lost_corrections: u64,
    /// Tools and tokens, by server.
    pub definitions: BTreeMap<String, (u64, u64)>,
    /// Notified once the writer has tried all the work that was queued before them.
    pub waiters: Vec<oneshot::Sender<()>>,
    /// The writer disconnects after this work, and connects again if more comes.
    pub is_closing: bool,
    /// No more work can come, so the writer's thread ends after this.
    pub is_last: bool,
}

/// A call that wants a reservation.
pub struct Request {
    pub call: CallRecord,
    pub price: Amount,
    pub currency: String,
    pub claims: Vec<MeteredClaim>,
    pub reply: oneshot::Sender<Result<Hold, ReserveError>>,
}

/// A committed hold. Whoever has it must queue its [`Ending`].
pub struct Hold {
    pub entry: Entry,
    pub claims: Vec<MeteredClaim>,
    /// The budgets just after the hold was made.
    pub standings: Vec<Standing>,
}

/// A hold that is to be settled.
pub struct Ending {
    pub hold: Entry,
    pub claims: Vec<MeteredClaim>,
    pub settlement: Settlement,
    pub reply: Option<oneshot::Sender<Vec<Standing>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Now,
    Deferred,
    Soon,
}

impl Ending {
    /// Releases a hold that never reached its caller, whose call therefore cannot have been sent.
    pub fn never_sent(hold: Entry) -> Self {
        let settlement = Settlement::without_reply(Outcome::NeverSent, Amount::ZERO);
        Self { hold, claims: Vec::new(), settlement, reply: None }
    }

    /// Whether losing it errs on the safe side. A hold that nobody ended is charged in full, but
    /// nothing would lead a poll to the job that it started.
    fn is_safe_to_lose(&self) -> bool {
        self.settlement.charge <= self.hold.price && self.settlement.started_job.is_none()
    }
}

impl Work {
    pub fn audit(&mut self, mut entry: Entry) {
        if self.recorded_bytes >= MAX_QUEUED_RECORDINGS {
            (entry.call.recording, entry.result) = (None, None);
        }
        if self.audits.len() < MAX_QUEUED_AUDITS {
            self.recorded_bytes += entry.recorded_bytes();
            self.audits.push(entry);
        } else {
            self.lost_audits += 1;
        }
    }

    pub fn correct(&mut self, call_id: String, mut late: Settlement) {
        if self.corrections.len() >= MAX_QUEUED_LATE_RESULTS {
            late.result = None;
        }
        if self.corrections.len() < MAX_QUEUED_CORRECTIONS {
            self.corrections.push((call_id, late));
        } else {
            self.lost_corrections += 1;
            tracing::error!(
                "call {call_id} cost {}, but keeps its earlier charge: too many late replies wait \
                 for the ledger",
                late.charge
            );
        }
    }

    pub fn has_writes(&self) -> bool {
        !(self.requests.is_empty()
            && self.endings.is_empty()
            && self.audits.is_empty()
            && self.lost_corrections == 0
            && self.definitions.is_empty())
    }

    /// The entries of which the ledger would know nothing if the process ended now. It would still
    /// have the hold of an ending.
    fn unwritten(&self) -> u64 {
        let waiting = self.audits.len() + self.corrections.len();
        waiting as u64 + self.lost_audits + self.lost_corrections
    }

    /// Whether the commit of this work must wait for the disk.
    pub fn needs_flush(&self) -> bool {
        !(self.requests.is_empty()
            && self.audits.is_empty()
            && self.lost_audits + self.lost_corrections == 0
            && self.endings.iter().all(Ending::is_safe_to_lose))
    }

    /// Moves `later` behind this work.
    pub fn take_from(&mut self, later: &mut Self) {
        self.requests.append(&mut later.requests);
        self.endings.append(&mut later.endings);
        later.audits.drain(..).for_each(|entry| self.audit(entry));
        later.recorded_bytes = 0;
        later.audits.shrink_to(2 * FULL_BATCH);
        self.audits.shrink_to(2 * FULL_BATCH);
        self.lost_audits += std::mem::take(&mut later.lost_audits);
        later.corrections.drain(..).for_each(|(call_id, late)| self.correct(call_id, late));
        self.lost_corrections += std::mem::take(&mut later.lost_corrections);
        self.definitions.append(&mut later.definitions);
        self.waiters.append(&mut later.waiters);
        self.is_closing |= std::mem::take(&mut later.is_closing);
        self.is_last |= later.is_last;
    }
}

impl Queue {
    /// Adds work. Returns true if there is no writer, and the caller must start one.
    pub fn push(&self, urgency: Urgency, add: impl FnOnce(&mut Work)) -> bool {
        let mut state = self.state.lock();
        add(&mut state.work);
        let delay = match urgency {
            Urgency::Now => Duration::ZERO,
            Urgency::Deferred => SETTLEMENT_DELAY,
            Urgency::Soon if state.work.audits.len() == FULL_BATCH => Duration::ZERO,
            Urgency::Soon if state.work.recorded_bytes >= FULL_RECORDINGS => Duration::ZERO,
            Urgency::Soon => AUDIT_DELAY,
        };
        let wanted = Instant::now() + delay;
        let due = state.due.map_or(wanted, |due| due.min(wanted));
        state.due = Some(due);
        let must_wake = state.sleeps_until.take_if(|until| due < *until).is_some();
        let had_writer = std::mem::replace(&mut state.has_writer, true);
        drop(state);
        if must_wake {
            self.wake.notify_one();
        }
        !had_writer
    }

    /// Waits until work is due or `deadline` passes, and adds all that waits to `work`.
    pub fn take(&self, work: &mut Work, deadline: Instant) {
        let mut state = self.state.lock();
        // The first wait is short, so that a deferred settlement that arrives during it does not
        // have to wake this thread.
        let mut first_wait = Some(Instant::now() + SETTLEMENT_DELAY);
        loop {
            let until = state.due.map_or(deadline, |due| due.min(deadline));
            if until <= Instant::now() {
                break;
            }
            let until = first_wait.take().map_or(until, |first_wait| first_wait.min(until));
            state.sleeps_until = Some(until);
            self.wake.wait_until(&mut state, until);
        }
        (state.due, state.sleeps_until) = (None, None);
        work.take_from(&mut state.work);
        state.with_writer = work.unwritten();
    }

    /// The writer has tried its work, and this is what is left of it.
    pub fn note_left(&self, work: &Work) {
        self.state.lock().with_writer = work.unwritten();
    }

    /// How many entries wait, here or with the writer.
    pub fn unwritten(&self) -> u64 {
        let state = self.state.lock();
        state.with_writer + state.work.unwritten()
    }

    /// Whether callers should wait for the audit rows to drain. With the queue over half full the
    /// writer is stuck rather than slow, so waiting would not help.
    pub fn is_behind(&self) -> bool {
        let work = &self.state.lock().work;
        (4 * FULL_BATCH..MAX_QUEUED_AUDITS / 2).contains(&work.audits.len())
            || (4 * FULL_RECORDINGS..MAX_QUEUED_RECORDINGS / 2).contains(&work.recorded_bytes)
    }

    pub fn has_writer(&self) -> bool {
        self.state.lock().has_writer
    }

    /// Makes the next push start a writer.
    pub fn writer_is_gone(&self) {
        self.state.lock().has_writer = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_replies_beyond_the_bound_are_counted_and_the_count_is_to_be_written() {
        let (mut kept, mut later) = (Work::default(), Work::default());
        for _ in 0..2 {
            for call in 0..=MAX_QUEUED_CORRECTIONS {
                let late = Settlement::without_reply(Outcome::Success, Amount::ZERO);
                later.correct(call.to_string(), Settlement { result: Some("{}".into()), ..late });
            }
            kept.take_from(&mut later);
        }
        assert_eq!(kept.corrections.len(), MAX_QUEUED_CORRECTIONS);
        assert_eq!(kept.lost_corrections, MAX_QUEUED_CORRECTIONS as u64 + 2);
        let with_result = kept.corrections.iter().filter(|(_, late)| late.result.is_some());
        assert_eq!(with_result.count(), MAX_QUEUED_LATE_RESULTS);
        assert!(kept.has_writes());
    }
}
