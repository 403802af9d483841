//! Puts edits of the policy's files into force while the gateway runs.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::alerts::Alerts;
use crate::config::{Config, PolicyWatch, Roster};
use crate::ledger::Ledger;
use crate::os::terminal::one_line;
use crate::policy::Policy;
use crate::redact::{self, Redactor};

const INTERVAL: Duration = Duration::from_millis(250);

/// Runs for as long as the runtime does.
pub async fn follow(
    config: Arc<Config>,
    in_force: watch::Sender<Arc<Policy>>,
    roster: watch::Sender<Arc<Roster>>,
    ledger: Ledger,
    alerts: Arc<Alerts>,
) {
    let mut files = PolicyWatch::new(&config);
    loop {
        tokio::time::sleep(INTERVAL).await;
        let earlier = files.roster();
        let looking = tokio::task::spawn_blocking(move || (files.changed(), files));
        let Ok((edited, same)) = looking.await else { return };
        files = same;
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
            None => continue,
            Some(Ok(policy)) => {
                alerts.configure(files.alerts());
                for finding in files.webhooks_off() {
                    tracing::warn!("{}", one_line(&finding.to_string()));
                }
                let note = match files.changes() {
                    "" => "reloaded".to_owned(),
                    changes => format!("reloaded: {}", Redactor::new(&config).mask(changes)),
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
