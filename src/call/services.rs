//! What all the hosts of one process share: the config, the policy in force, the pool of servers,
//! the ledger and the store.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, watch};

use super::otlp::Otlp;
use super::reload::{Edits, Reloader};
use crate::alerts::Alerts;
use crate::catalog::{Access, Catalog};
use crate::config::{Config, Principal, Roster};
use crate::ledger::{CallRecord, Ledger, Settlement};
use crate::policy::{Amount, Policy};
use crate::pool::{Audience, Pool, Servers};
use crate::redact::Redactor;
use crate::results::{SharedCopies, Store};
use crate::worker::Turns;

const LARGE_REQUESTS_AT_ONCE: usize = 4;
const REMEMBERED_WARNINGS: usize = 1024;

pub struct Services {
    config: Arc<Config>,
    policy: watch::Sender<Arc<Policy>>,
    roster: watch::Sender<Arc<Roster>>,
    edits: OnceLock<Edits>,
    pool: Arc<Pool>,
    ledger: Ledger,
    store: Store,
    redactor: Arc<OnceLock<Redactor>>,
    alerts: Arc<Alerts>,
    fixed_label: Option<String>,
    observers: RwLock<Vec<Arc<dyn Observer>>>,
    otlp: OnceLock<Otlp>,
    late_replies: Semaphore,
    validations: Turns,
    large_requests: Turns,
    warnings: Mutex<HashSet<String>>,
}

/// Hears of every call that finishes, whatever its outcome. It must not block.
pub trait Observer: Send + Sync {
    fn finished(&self, call: &Finished);

    /// A late reply, or the end of a job, has changed what a finished call is charged.
    fn recharged(&self, _call: &CallRecord, _before: Amount, _after: Amount) {}
}

pub struct Finished<'a> {
    pub record: &'a CallRecord,
    pub settlement: &'a Settlement,
    /// The call has finished once already, as unknown, and this is its late reply.
    pub is_correction: bool,
}

impl Services {
    /// `fixed_label` is the label of every call, whatever the caller says.
    pub fn new(config: Config, fixed_label: Option<String>) -> Arc<Self> {
        let config = Arc::new(config);
        let ledger = Ledger::open(&config.ledger, &config.state_dir);
        let redactor = Arc::new(OnceLock::new());
        Arc::new(Self {
            policy: watch::Sender::new(config.policy.clone()),
            roster: watch::Sender::new(Arc::new(Roster::of(&config))),
            edits: OnceLock::new(),
            pool: Arc::new(Pool::new(config.clone(), ledger.clone())),
            alerts: Arc::new(Alerts::new(&config, ledger.clone(), redactor.clone())),
            ledger,
            store: Store::new(&config.state_dir, &config.results),
            redactor,
            fixed_label,
            observers: RwLock::default(),
            otlp: OnceLock::new(),
            late_replies: Semaphore::new(config.limits.calls_in_flight.min(Semaphore::MAX_PERMITS)),
            validations: Turns::new(),
            large_requests: Turns::for_threads(LARGE_REQUESTS_AT_ONCE),
            warnings: Mutex::default(),
            config,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The policy in force now.
    pub fn policy(&self) -> Arc<Policy> {
        self.policy.borrow().clone()
    }

    pub fn policy_changes(&self) -> watch::Receiver<Arc<Policy>> {
        self.policy.subscribe()
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn alerts(&self) -> &Alerts {
        &self.alerts
    }

    /// It is made at its first use, so that it costs nothing where no rule needs it.
    pub fn redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| Redactor::new(&self.config))
    }

    /// Starts a host's servers, and returns at once.
    pub fn open_catalog(&self, audience: Audience, principal: Option<&Principal>) -> Arc<Catalog> {
        let servers = Servers::start(self.pool.clone(), audience);
        let access = Access::new(&self.config, principal);
        Arc::new(Catalog::new(self.config.clone(), servers, self.policy_changes(), access))
    }

    pub fn observe(&self, observer: Arc<dyn Observer>) {
        self.observers.write().push(observer);
    }

    /// From now on calls are traced, if the `OTEL_*` variables ask for it.
    pub fn export_traces(&self) {
        if let Some(otlp) = Otlp::from_environment() {
            let _ = self.otlp.set(otlp);
        }
    }

    pub(super) fn otlp(&self) -> Option<&Otlp> {
        self.otlp.get()
    }

    /// The principals and groups of the last valid settings.
    pub fn roster(&self) -> Arc<Roster> {
        self.roster.borrow().clone()
    }

    pub fn roster_changes(&self) -> watch::Receiver<Arc<Roster>> {
        self.roster.subscribe()
    }

    /// Reloads the policy whenever its files are edited.
    pub fn follow_policy_edits(&self) {
        self.edits.get_or_init(|| {
            Edits::follow(Reloader {
                config: self.config.clone(),
                in_force: self.policy.clone(),
                roster: self.roster.clone(),
                ledger: self.ledger.clone(),
                alerts: self.alerts.clone(),
            })
        });
    }

    /// Ends once every edit that was saved before now is in force, if edits are followed.
    pub async fn catch_up_with_edits(&self) {
        if let Some(edits) = self.edits.get() {
            edits.catch_up().await;
        }
    }

    /// Also keeps stored results in the ledger's database, where other machines can read them.
    pub fn share_results(&self) {
        self.store.share_through(Arc::new(CopiesInLedger(self.ledger.clone())));
    }

    /// From now on, saved copies of results are removed when they expire.
    pub fn expire_saved_copies(&self) {
        self.store.expire_saved_copies();
    }

    /// Writes out what the ledger and the traces still hold in memory, for `patience` at most.
    pub async fn close(&self, patience: Duration) {
        let spans = async {
            if let Some(otlp) = self.otlp() {
                otlp.close(patience).await;
            }
        };
        let _ = tokio::join!(tokio::time::timeout(patience, self.ledger.close()), spans);
    }

    /// Private to `call`, so that nothing is stored that has not been through the result stages.
    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn fixed_label(&self) -> Option<&str> {
        self.fixed_label.as_deref()
    }

    /// Bounds how many abandoned calls are still watched for a late reply.
    pub(super) fn late_replies(&self) -> &Semaphore {
        &self.late_replies
    }

    pub(super) fn validations(&self) -> &Turns {
        &self.validations
    }

    /// The threads that take large requests through the argument stages.
    pub(super) fn large_requests(&self) -> &Turns {
        &self.large_requests
    }

    /// For a fault of the policy that every call of a tool would repeat.
    pub(super) fn warn_once(&self, warning: String) {
        let mut warnings = self.warnings.lock();
        // A warning names a tool, and a server can go on inventing those.
        if warnings.len() == REMEMBERED_WARNINGS {
            warnings.clear();
        }
        if warnings.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }

    pub(super) fn tell_of_recharge(&self, call: &CallRecord, before: Amount, after: Amount) {
        self.observers.read().iter().for_each(|observer| observer.recharged(call, before, after));
    }

    pub(super) fn tell_observers(&self, call: &Finished) {
        self.observers.read().iter().for_each(|observer| observer.finished(call));
    }
}

struct CopiesInLedger(Ledger);

#[async_trait]
impl SharedCopies for CopiesInLedger {
    async fn put(&self, id: &str, file: Vec<u8>, keep_for: Duration) -> io::Result<()> {
        self.0.put_result(id, file.into(), keep_for).await.map_err(io::Error::other)
    }

    async fn get(&self, id: &str) -> io::Result<Option<Vec<u8>>> {
        self.0.get_result(id).await.map_err(io::Error::other)
    }
}
