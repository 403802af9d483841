//! The durable record of money: reservations, charges, approvals and the audit trail.
//!
//! Calls queue for one writing thread, which commits all that overlap together (`posting`).
//! Everything else runs on a small pool of connections. `db` hides which database it is.

mod amend;
mod approvals;
mod batches;
mod budgets;
mod call;
#[cfg(test)]
mod contract;
mod counters;
mod db;
mod error;
mod journal;
mod log;
mod meter;
mod posting;
mod queue;
mod report;
mod reservation;
mod stored;
mod upkeep;
mod verify;
mod writer;

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

pub use approvals::{Approval, ApprovalRequest, Decision, PendingApproval};
pub use call::{CallRecord, Outcome, Settlement, Usage, new_call_id};
pub use error::{LedgerError, ReserveError};
pub use log::{Cursor, Filter, LogEntry};
pub use report::{Grouping, Report, Sums};
pub use reservation::Reservation;

use crate::config::{LedgerSettings, SyncMode};
use crate::policy::{Amount, Claim};
use db::{Access, Clock, Database, Slot, Transaction};
use error::Result;
use journal::Entry;
use meter::Metered;
use queue::{Queue, Request, Urgency, Work};
use writer::Writer;

/// A call waits no longer than this for the ledger, whatever the database does.
const ANSWER_WITHIN: Duration = Duration::from_secs(4);
/// Short, because unbudgeted calls must go on while the ledger is locked.
const PACING: Duration = Duration::from_millis(20);
const POOL_SIZE: usize = 3;

#[derive(Clone)]
pub struct Ledger {
    shared: Arc<Shared>,
}

struct Shared {
    database: Database,
    queue: Queue,
    pool: Arc<Semaphore>,
    keep_free_calls_for: Duration,
    writer: OnceLock<Weak<Mutex<Writer>>>,
    /// Each call that wants or holds a reservation has a clone.
    open_calls: Arc<()>,
    /// A lone call makes its own reservation, which saves waking two threads.
    reserves_in_place: bool,
    /// A settlement that changes no total is written behind the reply.
    trails_settlements: bool,
}

impl Ledger {
    /// Touches no disk and starts no thread until the ledger is first used.
    pub fn open(settings: &LedgerSettings, state_dir: &Path) -> Self {
        Self::with_clock(settings, state_dir, None)
    }

    fn with_clock(settings: &LedgerSettings, state_dir: &Path, clock: Option<Clock>) -> Self {
        let is_unsynced = settings.sync == SyncMode::Normal && settings.url.is_none();
        let shared = Shared {
            database: Database::new(settings, state_dir, clock),
            queue: Queue::default(),
            pool: Arc::new(Semaphore::new(POOL_SIZE)),
            keep_free_calls_for: settings.keep_free_calls_for,
            writer: OnceLock::new(),
            open_calls: Arc::default(),
            reserves_in_place: is_unsynced,
            trails_settlements: is_unsynced,
        };
        Self { shared: Arc::new(shared) }
    }

    /// Holds `price` against every claim, or against none. If this future is dropped, a hold that
    /// it made is released.
    pub async fn reserve(
        &self,
        call: CallRecord,
        price: Amount,
        currency: &str,
        claims: &[Claim],
    ) -> Result<Reservation, ReserveError> {
        let (reply, answer) = oneshot::channel();
        let (call, currency, claims) = (call.clipped(), currency.to_owned(), self.metered(claims));
        let presence = self.shared.open_calls.clone();
        let request = Request { call, price, currency, claims, reply, presence };
        if let Some(request) = self.shared.reserve_if_alone(request) {
            self.shared.submit(Urgency::Now, |work| work.requests.push(request));
        }
        match tokio::time::timeout(ANSWER_WITHIN, answer).await {
            Ok(Ok(decision)) => decision.map(Reservation::received),
            _ => Err(LedgerError::unavailable("it did not answer in time").into()),
        }
    }

    /// Records a refusal, or a call that had no reservation, within about 50 ms.
    pub fn audit(&self, call: CallRecord, outcome: Outcome, usage: Usage) {
        let now = self.shared.database.now();
        let mut entry = Entry::pending(call.clipped(), now);
        entry.end(Settlement { outcome, charge: Amount::ZERO, usage }, now);
        self.shared.submit(Urgency::Soon, |work| work.audit(entry));
    }

    /// Waits a moment if audit rows come faster than a healthy ledger takes them, so that they
    /// neither pile up in memory nor get dropped.
    pub async fn keep_pace(&self) {
        if self.shared.queue.is_behind() {
            let _ = Box::pin(tokio::time::timeout(PACING, self.submit_and_wait(|_| {}))).await;
        }
    }

    /// Records something that is not a call, such as a reload of the policy.
    pub fn audit_event(&self, kind: &'static str, detail: String) {
        let entry = Entry::event(kind, detail, self.shared.database.now());
        self.shared.submit(Urgency::Soon, |work| work.audit(entry));
    }

    /// Applies a late reply to a call that ended [`Outcome::Unknown`]. Any other call stays as it is.
    pub async fn correct(&self, call_id: &str, late: Settlement) {
        let correction = (call_id.to_owned(), late);
        self.submit_and_wait(|work| work.corrections.push(correction)).await;
    }

    /// Records what a server's tool definitions put into the context.
    pub fn note_definitions(&self, server: &str, tools: u64, tokens: u64) {
        self.shared.submit(Urgency::Soon, |work| {
            work.definitions.insert(server.to_owned(), (tools, tokens));
        });
    }

    /// Writes what is queued, and disconnects. Reservations still open count as a dead process's.
    pub async fn close(&self) {
        if self.shared.queue.has_writer() {
            self.submit_and_wait(|work| work.is_closing = true).await;
        }
        self.shared.database.close_pool();
    }

    async fn submit_and_wait(&self, add: impl FnOnce(&mut Work)) {
        let (waiter, done) = oneshot::channel();
        self.shared.submit(Urgency::Now, |work| {
            add(work);
            work.waiters.push(waiter);
        });
        let _ = tokio::time::timeout(ANSWER_WITHIN, done).await;
    }

    fn metered(&self, claims: &[Claim]) -> Vec<Metered> {
        let process = &self.shared.database.process;
        claims.iter().map(|claim| Metered::new(claim.clone(), process)).collect()
    }

    /// Looks at one moment of the ledger.
    async fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_current(|database, slot| database.transact(slot, Access::Read, look)).await
    }

    /// Runs after this process's own writes, and after recovering the holds of dead processes.
    async fn with_current<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &mut Slot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.shared.queue.has_writer() {
            self.submit_and_wait(|_| {}).await;
        }
        self.pooled(|database, slot| {
            upkeep::recover_if_writable(database, slot)?;
            work(database, slot)
        })
        .await
    }

    async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.pooled(|database, slot| database.transact(slot, Access::Write, change)).await
    }

    async fn pooled<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &mut Slot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        let turn = tokio::time::timeout(ANSWER_WITHIN, shared.pool.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| LedgerError::unavailable("all its connections are busy"))?;
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            shared.database.pooled(|slot| work(&shared.database, slot))
        });
        task.await.map_err(LedgerError::unavailable)?
    }
}

impl Shared {
    /// Gives the request back if it must queue. Calls that overlap do, so that they share a commit.
    fn reserve_if_alone(&self, request: Request) -> Option<Request> {
        let is_alone = self.reserves_in_place && Arc::strong_count(&self.open_calls) == 2;
        let writer = self.writer.get().filter(|_| is_alone).and_then(Weak::upgrade);
        match writer.as_deref().and_then(Mutex::try_lock) {
            Some(mut writer) => writer.reserve_at_once(request),
            None => Some(request),
        }
    }

    fn submit(self: &Arc<Self>, urgency: Urgency, add: impl FnOnce(&mut Work)) {
        if !self.queue.push(urgency, add) {
            return;
        }
        let shared = self.clone();
        let thread = std::thread::Builder::new().name("ledger".into());
        if let Err(error) = thread.spawn(|| Writer::run(shared)) {
            tracing::error!("cannot start the ledger's thread: {error}");
            self.queue.writer_is_gone();
        }
    }
}
