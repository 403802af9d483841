//! The ledger as its users hold it: the way to the writing thread and to the pool of connections.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use super::db::{Access, Database, Slot, Transaction};
use super::error::Result;
use super::gaps::Closing;
use super::journal::{CALL, Entry, PROMPT, RESOURCE};
use super::meter::MeteredClaim;
use super::queue::{ANSWER_WITHIN, Request, Urgency, Work};
use super::reservation::PendingReservation;
use super::writer::WriterHandle;
use crate::config::LedgerSettings;
use crate::policy::{Amount, Claim};

use super::{CallRecord, LedgerError, Reservation, ReserveError, Settlement, upkeep};

/// How long a call waits for audit rows to be written when they pile up. It is short because
/// unbudgeted calls must go on while the ledger is locked.
const PACING: Duration = Duration::from_millis(20);
const POOL_SIZE: usize = 3;

#[derive(Clone)]
pub struct Ledger {
    pub(super) database: Arc<Database>,
    pub(super) writer: Arc<WriterHandle>,
    pub(super) pool: Arc<Semaphore>,
    /// Whether a settlement that changes no total may be written after the reply has left.
    defers_settlements: bool,
    pub(super) keep_recordings_for: Duration,
}

impl Ledger {
    /// Opens no database and starts no thread until the ledger is first used.
    pub fn open(settings: &LedgerSettings, state_dir: &Path) -> Self {
        let folder = crate::os::folders::ledger_dir(state_dir);
        Self::with_database(settings, Database::new(settings, &folder, None))
    }

    pub(super) fn with_database(settings: &LedgerSettings, database: Database) -> Self {
        let database = Arc::new(database);
        Self {
            writer: Arc::new(WriterHandle::new(database.clone(), settings.keep_free_calls_for)),
            database,
            pool: Arc::new(Semaphore::new(POOL_SIZE)),
            defers_settlements: settings.defers_settlements && settings.url.is_none(),
            keep_recordings_for: settings.keep_recordings_for,
        }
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
        let request = Request { call, price, currency, claims, reply };
        self.writer.submit(Urgency::Now, |work| work.requests.push(request));
        PendingReservation { writer: &self.writer, answer }.wait(self.defers_settlements).await
    }

    /// Records a refusal, or a call that had no reservation, within about 50 ms.
    pub fn audit(&self, call: CallRecord, settlement: Settlement) {
        self.audit_as(CALL, call, settlement);
    }

    /// Like [`Ledger::audit`], for the reading of a resource. Its URI stands for the tool.
    pub fn audit_resource(&self, call: CallRecord, settlement: Settlement) {
        self.audit_as(RESOURCE, call, settlement);
    }

    /// Like [`Ledger::audit`], for the getting of a prompt. Its name stands for the tool.
    pub fn audit_prompt(&self, call: CallRecord, settlement: Settlement) {
        self.audit_as(PROMPT, call, settlement);
    }

    fn audit_as(&self, kind: &'static str, call: CallRecord, settlement: Settlement) {
        let now = self.database.now();
        let mut entry = Entry { kind: kind.into(), ..Entry::pending(call.clipped(), now) };
        entry.end(Settlement { charge: Amount::ZERO, ..settlement }, now);
        self.writer.submit(Urgency::Soon, |work| work.audit(entry));
    }

    /// Waits a moment if audit rows come faster than a healthy ledger takes them, so that they
    /// neither pile up in memory nor get dropped.
    pub async fn keep_pace(&self) {
        if self.writer.queue().is_behind() {
            let _ = Box::pin(tokio::time::timeout(PACING, self.submit_and_wait(|_| {}))).await;
        }
    }

    /// Records something that is not a call, such as a reload of the policy.
    pub fn audit_event(&self, kind: &'static str, detail: String) {
        let entry = Entry::event(kind, detail, self.database.now());
        self.writer.submit(Urgency::Soon, |work| work.audit(entry));
    }

    /// Like [`Ledger::audit_event`], for an event that a call caused. It is filed under the call's
    /// tool, label and requester.
    pub fn audit_event_of(&self, call: &CallRecord, kind: &'static str, detail: String) {
        let mut entry = Entry::event(kind, detail, self.database.now());
        let id = entry.call.id;
        entry.call = CallRecord { id, approval: None, recording: None, ..call.clone() }.clipped();
        self.writer.submit(Urgency::Soon, |work| work.audit(entry));
    }

    /// Applies a late reply to a call that ended as unknown. Any other call stays as it is.
    pub async fn correct(&self, call_id: &str, late: Settlement) {
        self.submit_and_wait(|work| work.correct(call_id.to_owned(), late)).await;
    }

    /// Records what a server's tool definitions put into the context.
    pub fn note_definitions(&self, server: &str, tools: u64, tokens: u64) {
        self.writer.submit(Urgency::Soon, |work| {
            work.definitions.insert(server.to_owned(), (tools, tokens));
        });
    }

    /// Writes what is queued, and disconnects. Reservations still open count as a dead process's.
    pub async fn close(&self) {
        let _closing = Closing { queue: self.writer.queue(), gaps: &self.database.gaps };
        if self.writer.queue().has_writer() {
            self.submit_and_wait(|work| work.is_closing = true).await;
        }
        self.database.close_pool();
    }

    pub(super) async fn submit_and_wait(&self, add: impl FnOnce(&mut Work)) {
        let (waiter, done) = oneshot::channel();
        self.writer.submit(Urgency::Now, |work| {
            add(work);
            work.waiters.push(waiter);
        });
        let _ = tokio::time::timeout(ANSWER_WITHIN, done).await;
    }

    pub(super) fn metered(&self, claims: &[Claim]) -> Vec<MeteredClaim> {
        let process = &self.database.process;
        claims.iter().map(|claim| MeteredClaim::new(claim.clone(), process)).collect()
    }

    /// Runs `look` on a consistent snapshot of the ledger.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_current(|database, slot| database.transact(slot, Access::Read, look)).await
    }

    /// Runs after this process's own writes, and after recovering the holds of dead processes.
    pub(super) async fn with_current<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &mut Slot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.writer.queue().has_writer() {
            self.submit_and_wait(|_| {}).await;
        }
        self.pooled(|database, slot| {
            upkeep::recover_if_writable(database, slot)?;
            work(database, slot)
        })
        .await
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.pooled(|database, slot| database.transact(slot, Access::Write, change)).await
    }

    pub(super) async fn pooled<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &mut Slot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = self.database.clone();
        let permit = tokio::time::timeout(ANSWER_WITHIN, self.pool.clone().acquire_owned()).await;
        let permit =
            permit.map_err(|_| LedgerError::unavailable("all its connections are busy"))?;
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            database.pooled(|slot| work(&database, slot))
        });
        task.await.map_err(LedgerError::unavailable)?
    }
}
