//! What all the hosts of one process share: the config, the policy in force, the ledger and the store.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use crate::config::{Config, PolicyWatch};
use crate::ledger::{Ledger, Settlement};
use crate::os::terminal::one_line;
use crate::policy::Policy;
use crate::results::Store;

pub struct Services {
    pub config: Arc<Config>,
    pub policy: watch::Sender<Arc<Policy>>,
    pub ledger: Ledger,
    pub store: Store,
    /// The label that every call carries, whatever the caller says.
    pub label: Option<String>,
    pub observer: OnceLock<Arc<dyn Observer>>,
    /// Bounds how many abandoned calls are still watched for a late reply.
    pub(super) late_replies: Arc<Semaphore>,
}

/// Hears of every call that ends, refused ones too.
pub trait Observer: Send + Sync {
    fn ended(&self, server: &str, tool: &str, principal: Option<&str>, settlement: &Settlement);
}

impl Services {
    pub fn new(config: Config, label: Option<String>) -> Arc<Self> {
        Arc::new(Self {
            policy: watch::Sender::new(config.policy.clone()),
            ledger: Ledger::open(&config.ledger, &config.state_dir),
            store: Store::new(&config.state_dir, &config.results),
            label,
            observer: OnceLock::new(),
            late_replies: Arc::new(Semaphore::new(
                config.limits.calls_in_flight.min(Semaphore::MAX_PERMITS),
            )),
            config: Arc::new(config),
        })
    }

    /// Reloads the policy whenever its files are edited, for as long as the services live.
    pub fn follow_policy_edits(self: &Arc<Self>) {
        tokio::spawn(follow(Arc::downgrade(self), PolicyWatch::new(&self.config)));
    }

    /// Writes out what the ledger still holds in memory, for `patience` at most.
    pub async fn close(&self, patience: Duration) {
        let _ = tokio::time::timeout(patience, self.ledger.close()).await;
    }

    fn adopt(&self, edited: Result<Policy, String>) {
        let policy = match edited {
            Ok(policy) => {
                tracing::info!("the policy was reloaded");
                if !self.config.principals.is_empty() {
                    tracing::warn!(
                        "edits to [[principals]] take a restart; until then the old tokens work"
                    );
                }
                self.ledger.audit_event("policy_reload", "reloaded".to_owned());
                policy
            }
            Err(why) => {
                tracing::error!(
                    "the policy is invalid, so governed calls are refused: {}",
                    one_line(&why)
                );
                self.ledger.audit_event("policy_reload", format!("invalid: {why}"));
                Policy::broken(Some(&self.policy.borrow()), why)
            }
        };
        self.policy.send_replace(Arc::new(policy));
    }
}

async fn follow(services: Weak<Services>, mut watch: PolicyWatch) {
    const INTERVAL: Duration = Duration::from_millis(250);
    loop {
        tokio::time::sleep(INTERVAL).await;
        let looking = tokio::task::spawn_blocking(move || (watch.changed(), watch));
        let (Ok((edited, same)), Some(services)) = (looking.await, services.upgrade()) else {
            return;
        };
        watch = same;
        if let Some(edited) = edited {
            services.adopt(edited);
        }
    }
}
