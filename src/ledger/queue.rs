//! The work that waits for the ledger's writer. Whatever gathers here shares one commit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::call::{CallRecord, Settlement};
use super::error::ReserveError;
use super::journal::Entry;
use super::meter::Metered;
use super::reservation::Reservation;
use crate::policy::{Amount, Standing};

/// How long audit rows gather before they are written.
const LINGER: Duration = Duration::from_millis(50);
/// How long endings that nobody waits for gather.
const TRAIL: Duration = Duration::from_millis(1);
/// So many audit rows are written without waiting for more.
const FULL_BATCH: usize = 256;
/// While the ledger cannot be written, audit rows beyond this many are counted and dropped.
const MOST_WAITING: usize = 16_384;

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
}

/// Requests and endings are bounded by the calls in flight.
#[derive(Default)]
pub struct Work {
    pub requests: Vec<Request>,
    pub endings: Vec<Ending>,
    pub audits: Vec<Entry>,
    pub lost_audits: u64,
    /// Late replies, by call id.
    pub corrections: Vec<(String, Settlement)>,
    /// Tools and tokens, by server.
    pub definitions: BTreeMap<String, (u64, u64)>,
    /// Told when everything before them has been tried.
    pub waiters: Vec<oneshot::Sender<()>>,
    pub is_closing: bool,
}

/// A call that wants a reservation.
pub struct Request {
    pub call: CallRecord,
    pub price: Amount,
    pub currency: String,
    pub claims: Vec<Metered>,
    pub reply: oneshot::Sender<Result<Reservation, ReserveError>>,
    /// A clone of `Shared::open_calls`.
    pub presence: Arc<()>,
}

/// A reservation that wants settling.
pub struct Ending {
    pub hold: Entry,
    pub claims: Vec<Metered>,
    pub settlement: Settlement,
    pub reply: Option<oneshot::Sender<Vec<Standing>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Now,
    Trailing,
    Soon,
}

impl Work {
    pub fn audit(&mut self, entry: Entry) {
        if self.audits.len() < MOST_WAITING {
            self.audits.push(entry);
        } else {
            self.lost_audits += 1;
        }
    }

    pub fn has_writes(&self) -> bool {
        !(self.requests.is_empty()
            && self.endings.is_empty()
            && self.audits.is_empty()
            && self.definitions.is_empty())
    }

    /// Moves `later` behind this work.
    pub fn take_from(&mut self, later: &mut Self) {
        self.requests.append(&mut later.requests);
        self.endings.append(&mut later.endings);
        later.audits.drain(..).for_each(|entry| self.audit(entry));
        later.audits.shrink_to(2 * FULL_BATCH);
        self.audits.shrink_to(2 * FULL_BATCH);
        self.lost_audits += std::mem::take(&mut later.lost_audits);
        self.corrections.append(&mut later.corrections);
        self.definitions.append(&mut later.definitions);
        self.waiters.append(&mut later.waiters);
        self.is_closing |= std::mem::take(&mut later.is_closing);
    }
}

impl Queue {
    /// Adds work. Returns true if there is no writer, and the caller must start one.
    pub fn push(&self, urgency: Urgency, add: impl FnOnce(&mut Work)) -> bool {
        let mut state = self.state.lock();
        add(&mut state.work);
        let delay = match urgency {
            Urgency::Now => Duration::ZERO,
            Urgency::Trailing => TRAIL,
            Urgency::Soon if state.work.audits.len() == FULL_BATCH => Duration::ZERO,
            Urgency::Soon => LINGER,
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
        // A first short nap, so that a trailing ending that comes during it need not wake us.
        let mut nap = Some(Instant::now() + TRAIL);
        loop {
            let until = state.due.map_or(deadline, |due| due.min(deadline));
            if until <= Instant::now() {
                break;
            }
            let until = nap.take().map_or(until, |nap| nap.min(until));
            state.sleeps_until = Some(until);
            self.wake.wait_until(&mut state, until);
        }
        (state.due, state.sleeps_until) = (None, None);
        work.take_from(&mut state.work);
    }

    /// Past half the bound the writer is stuck, not slow, and waiting for it would not help.
    pub fn is_behind(&self) -> bool {
        (4 * FULL_BATCH..MOST_WAITING / 2).contains(&self.state.lock().work.audits.len())
    }

    pub fn has_writer(&self) -> bool {
        self.state.lock().has_writer
    }

    /// Makes the next push start a writer.
    pub fn writer_is_gone(&self) {
        self.state.lock().has_writer = false;
    }
}
