//! Puts edits of the policy's files into force while the gateway runs.
//!
//! A thread of its own reads and parses the files, when a request asks it to and on a slow timer.
//! A request need not ask while the files' stamps show that nothing has changed.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use crate::alerts::Alerts;
use crate::config::{Config, PolicyWatch, Roster, Stamps};
use crate::ledger::Ledger;
use crate::os::terminal::one_line;
use crate::policy::Policy;
use crate::redact::{self, Redactor};

/// How soon an edit is noticed when no request comes. Each look wakes an idle gateway.
const INTERVAL: Duration = Duration::from_secs(2);
/// How long a request waits for a file system that does not answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// The requests' end of the thread, which ends when this is dropped.
pub struct Edits {
    known: Arc<Mutex<Known>>,
    /// Each sender is dropped after a look that began after it was sent.
    asks: mpsc::Sender<oneshot::Sender<()>>,
}

enum Known {
    /// The policy in force is that of the files with these stamps.
    Stamps(Stamps),
    /// Only the thread can tell whether there was an edit.
    Nothing,
    /// A look has outlasted a request's patience, and has not ended.
    Stuck,
}

/// Where an edit takes effect.
pub struct Reloader {
    pub config: Arc<Config>,
    pub in_force: watch::Sender<Arc<Policy>>,
    pub roster: watch::Sender<Arc<Roster>>,
    pub ledger: Ledger,
    pub alerts: Arc<Alerts>,
}

impl Edits {
    pub fn follow(reloader: Reloader) -> Self {
        let (asks, asked) = mpsc::channel();
        let known = Arc::new(Mutex::new(Known::Nothing));
        let shared = known.clone();
        let run = move || reloader.run(&asked, &shared);
        if let Err(error) = thread::Builder::new().name("policy".to_owned()).spawn(run) {
            tracing::error!("edits of the policy will take a restart: {error}");
        }
        Self { known, asks }
    }

    /// Ends once every edit that was saved before now is in force.
    pub async fn catch_up(&self) {
        let must_ask = match &*self.known.lock() {
            Known::Stamps(stamps) => !stamps.are_current(),
            Known::Nothing => true,
            Known::Stuck => false,
        };
        if must_ask {
            Box::pin(self.ask()).await;
        }
    }

    async fn ask(&self) {
        let (ask, looked) = oneshot::channel();
        if self.asks.send(ask).is_err() || timeout(PATIENCE, looked).await.is_ok() {
            return;
        }
        let mut known = self.known.lock();
        if matches!(*known, Known::Nothing) {
            *known = Known::Stuck;
            tracing::warn!("the policy's files do not answer, so the last policy stays in force");
        }
    }
}

impl Reloader {
    fn run(&self, asked: &mpsc::Receiver<oneshot::Sender<()>>, known: &Mutex<Known>) {
        let mut files = PolicyWatch::new(&self.config);
        loop {
            let first = match asked.recv_timeout(INTERVAL) {
                Ok(ask) => Some(ask),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let waiting: Vec<_> = first.into_iter().chain(asked.try_iter()).collect();
            *known.lock() = Known::Nothing;
            self.look(&mut files);
            let stamps = files.stamps();
            *known.lock() = stamps.map_or(Known::Nothing, Known::Stamps);
            drop(waiting);
        }
    }

    fn look(&self, files: &mut PolicyWatch) {
        let Self { config, in_force, roster, ledger, alerts } = self;
        let earlier = files.roster();
        let edited = files.changed_once_saved();
        let latest = files.roster();
        if !Arc::ptr_eq(&latest, &earlier) {
            if !matches!(edited, Some(Ok(_))) {
                let note = "the tokens that the invalid policy no longer has were withdrawn";
                tracing::warn!("{note}");
                ledger.audit_event("policy_reload", note.to_owned());
            }
            let tokens = latest.principals.iter().flat_map(|it| it.secrets.declared());
            redact::keep_secret(tokens.cloned());
            roster.send_replace(latest);
        }
        let policy = match edited {
            None => return,
            Some(Ok(policy)) => {
                alerts.configure(files.alerts());
                for finding in files.webhooks_off() {
                    tracing::warn!("{}", one_line(&finding.to_string()));
                }
                let note = match files.changes() {
                    "" => "reloaded".to_owned(),
                    changes => format!("reloaded: {}", Redactor::new(config).mask(changes)),
                };
                tracing::info!("the policy was {}", one_line(&note));
                ledger.audit_event("policy_reload", note);
                policy
            }
            Some(Err(why)) => {
                let why = why.to_string();
                tracing::error!(
                    "the policy is invalid, so governed calls are refused: {}",
                    one_line(&why)
                );
                ledger.audit_event("policy_reload", format!("invalid: {why}"));
                Policy::broken(Some(&in_force.borrow()), why)
            }
        };
        in_force.send_replace(Arc::new(policy));
    }
}
