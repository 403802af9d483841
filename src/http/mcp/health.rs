//! Whether budgeted calls can be served: `/readyz`, and the gauges of the ledger and the budgets.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::call::Services;
use crate::ledger::Filter;
use crate::policy::{Per, Standing};

/// Twice this is within the 10 s that Prometheus gives a scrape.
const PATIENCE: Duration = Duration::from_secs(3);
/// `/readyz` needs no token, so it must not be a way to keep the ledger busy.
const FRESH_FOR: Duration = Duration::from_secs(1);

pub struct Health {
    services: Arc<Services>,
    probed: LastProbe,
}

/// When the ledger was last tried, and whether it answered.
#[derive(Default)]
struct LastProbe(Arc<Mutex<Option<(Instant, bool)>>>);

/// What one scrape found in the ledger.
pub struct Gauges {
    is_ledger_up: bool,
    standings: Vec<Standing>,
}

impl Health {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, probed: LastProbe::default() }
    }

    /// Anyone may ask, so the answer gives no detail.
    pub async fn readiness(&self) -> Response {
        let is_policy_broken = self.services.policy().error().is_some();
        let why = if is_policy_broken {
            "the policy has an error\n"
        } else if !self.is_ledger_up().await {
            "the ledger is unavailable\n"
        } else {
            return "ok\n".into_response();
        };
        (StatusCode::SERVICE_UNAVAILABLE, why).into_response()
    }

    pub async fn gauges(&self, with_budgets: bool) -> Gauges {
        let is_ledger_up = self.is_ledger_up().await;
        if !is_ledger_up || !with_budgets {
            return Gauges { is_ledger_up, standings: Vec::new() };
        }
        let mut budgets = self.services.policy().budgets().to_vec();
        // Their keys never come back, and each would be a series.
        budgets.retain(|budget| !matches!(budget.per, Some(Per::Arguments | Per::Session)));
        let read = timeout(PATIENCE, self.services.ledger().standings(&budgets, None)).await;
        let Ok(Ok(mut standings)) = read else {
            return Gauges { is_ledger_up: false, standings: Vec::new() };
        };
        for key in standings.iter_mut().filter_map(|standing| standing.key.as_mut()) {
            let masked = self.services.redactor().mask(key).into_owned();
            *key = masked;
        }
        Gauges { is_ledger_up, standings }
    }

    async fn is_ledger_up(&self) -> bool {
        let services = self.services.clone();
        let probe = async move {
            let all = Filter::default();
            // Not `log`, which on PostgreSQL makes every gateway's writer wait for the slowest one.
            let read = services.ledger().start_of_last(&all, 0);
            matches!(timeout(PATIENCE, read).await, Ok(Ok(_)))
        };
        self.probed.or_refresh(probe).await
    }
}

impl LastProbe {
    async fn or_refresh(&self, probe: impl Future<Output = bool> + Send + 'static) -> bool {
        let mut probed = self.0.clone().lock_owned().await;
        if let Some((_, is_up)) = (*probed).filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return is_up;
        }
        // A task of its own, so that the answer is kept even if whoever asked has gone.
        let probing = tokio::spawn(async move {
            let is_up = probe.await;
            *probed = Some((Instant::now(), is_up));
            is_up
        });
        probing.await.unwrap_or(false)
    }
}

impl Gauges {
    pub fn register(self, registry: &mut Registry) {
        type Amounts = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;
        let (limit, remaining) = (Amounts::default(), Amounts::default());
        for standing in &self.standings {
            let budget = &standing.budget;
            let mut labels = vec![
                ("budget", budget.name.clone()),
                ("unit", budget.unit.as_str().to_owned()),
                ("mode", budget.mode.as_str().to_owned()),
            ];
            labels.extend(standing.key.clone().map(|key| ("key", key)));
            limit.get_or_create(&labels).set(budget.limit.to_f64());
            remaining.get_or_create(&labels).set(standing.remaining().to_f64());
        }
        let up: Gauge = Gauge::default();
        up.set(i64::from(self.is_ledger_up));
        registry.register("budget_limit", "A budget's limit for one window", limit);
        registry.register("budget_remaining", "What new calls may still take", remaining);
        registry.register("ledger_up", "Whether the ledger can be read", up);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_probe_is_kept_though_whoever_asked_has_gone() {
        let probed = LastProbe::default();
        let slow = async {
            sleep(PATIENCE).await;
            true
        };
        assert!(timeout(PATIENCE / 2, probed.or_refresh(slow)).await.is_err());
        assert!(probed.or_refresh(async { false }).await);
        sleep(FRESH_FOR).await;
        assert!(!probed.or_refresh(async { false }).await);
    }
}
