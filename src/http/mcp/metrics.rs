//! What `/metrics` shows: each principal's own figures, and everyone's to a monitor.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::health::Gauges;
use super::tenant::Tenant;
use crate::call::{Finished, Observer};
use crate::ledger::{CallRecord, Outcome, Settlement};
use crate::policy::Amount;

pub struct Metrics {
    own: Mutex<HashMap<String, Figures>>,
    /// Kept only if there is a monitor to read them.
    everyone: Option<Figures>,
    monitors: Vec<String>,
}

type Labels = Vec<(&'static str, String)>;

#[derive(Clone)]
struct Figures {
    calls: Family<Labels, Counter>,
    duration: Family<Labels, Histogram, fn() -> Histogram>,
    /// A float is fine for a graph. The ledger has the exact amounts.
    spend: Family<Labels, Counter<f64, AtomicU64>>,
    /// A counter cannot go down, so what is taken off a charge is counted apart.
    refunds: Family<Labels, Counter<f64, AtomicU64>>,
    refusals: Family<Labels, Counter>,
    paged_bytes: Family<Labels, Counter>,
    /// The tools that have series of their own.
    tools: Arc<Mutex<HashSet<String>>>,
}

/// A series stays for good, and a server can go on inventing tools.
const MOST_TOOLS: usize = 10_000;
const SECONDS: [f64; 14] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

impl Metrics {
    pub fn new(monitors: Vec<String>) -> Self {
        Self {
            own: Mutex::default(),
            everyone: (!monitors.is_empty()).then(Figures::new),
            monitors,
        }
    }

    pub fn is_monitor(&self, name: &str) -> bool {
        self.monitors.iter().any(|monitor| monitor == name)
    }

    pub fn scrape(&self, reader: &Tenant, tenants: &[Arc<Tenant>], gauges: Gauges) -> Response {
        let name = reader.name().unwrap_or_default();
        let (figures, tenants): (_, Vec<&Tenant>) = if self.is_monitor(name) {
            (self.everyone.clone(), tenants.iter().map(Arc::as_ref).collect())
        } else {
            let own = tenants.iter().filter(|it| it.name() == reader.name());
            (self.own.lock().get(name).cloned(), own.map(Arc::as_ref).collect())
        };
        let mut registry = Registry::with_prefix("gateway");
        figures.unwrap_or_else(Figures::new).register(&mut registry);
        register_sessions(&tenants, &mut registry);
        gauges.register(&mut registry);
        let mut page = String::new();
        match text::encode(&mut page, &registry) {
            Ok(()) => ([(CONTENT_TYPE, OPEN_METRICS)], page).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}

impl Observer for Metrics {
    fn finished(&self, call: &Finished) {
        // The call was counted when it first finished, and `recharged` hears of its new charge.
        if call.is_correction {
            return;
        }
        let (record, settlement) = (call.record, call.settlement);
        let (principal, server) = (record.principal.as_deref(), record.server.as_str());
        // A call that was not routed may name any tool at all, and each name would be a series.
        let tool = if server.is_empty() { "" } else { &record.tool };
        let mut all = self.own.lock();
        let own = all.entry(principal.unwrap_or_default().to_owned()).or_insert_with(Figures::new);
        for figures in std::iter::once(&*own).chain(&self.everyone) {
            figures.count(labels(principal, Some(server)), tool, settlement);
        }
    }

    fn recharged(&self, call: &CallRecord, before: Amount, after: Amount) {
        let principal = call.principal.as_deref();
        let mut all = self.own.lock();
        let own = all.entry(principal.unwrap_or_default().to_owned()).or_insert_with(Figures::new);
        for figures in std::iter::once(&*own).chain(&self.everyone) {
            let mut labels = labels(principal, Some(&call.server));
            labels.push(("tool", figures.label_of(&call.tool).to_owned()));
            if after > before {
                figures.spend.get_or_create(&labels).inc_by(after.saturating_sub(before).to_f64());
            } else if after < before {
                figures
                    .refunds
                    .get_or_create(&labels)
                    .inc_by(before.saturating_sub(after).to_f64());
            }
        }
    }
}

impl Figures {
    fn new() -> Self {
        Self {
            calls: Family::default(),
            duration: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            spend: Family::default(),
            refunds: Family::default(),
            refusals: Family::default(),
            paged_bytes: Family::default(),
            tools: Arc::default(),
        }
    }

    fn count(&self, mut labels: Labels, tool: &str, settlement: &Settlement) {
        let Settlement { outcome, charge, usage, .. } = settlement;
        // A refused call may name any tool at all, and each name would be a series for good.
        if let Outcome::Refused(code) = outcome {
            labels.push(("code", code.as_str().to_owned()));
            self.refusals.get_or_create(&labels).inc();
            return;
        }
        self.duration.get_or_create(&labels).observe(usage.duration.as_secs_f64());
        if usage.result_id.is_some() {
            self.paged_bytes.get_or_create(&labels).inc_by(usage.result_bytes);
        }
        labels.push(("tool", self.label_of(tool).to_owned()));
        if !charge.is_zero() {
            self.spend.get_or_create(&labels).inc_by(charge.to_f64());
        }
        labels.push(("outcome", outcome.as_str().to_owned()));
        self.calls.get_or_create(&labels).inc();
    }

    fn label_of<'a>(&self, tool: &'a str) -> &'a str {
        let mut tools = self.tools.lock();
        let has_series =
            tools.contains(tool) || (tools.len() < MOST_TOOLS && tools.insert(tool.to_owned()));
        if has_series { tool } else { "(other)" }
    }

    fn register(self, registry: &mut Registry) {
        registry.register("calls", "Tool calls that passed every gate", self.calls);
        registry.register("call_duration_seconds", "From reservation to settlement", self.duration);
        registry.register("spend", "Charges, in the policy's currency", self.spend);
        registry.register("refunds", "What later corrections took off charges", self.refunds);
        registry.register("refusals", "Tool calls that were refused", self.refusals);
        registry.register(
            "paged_bytes",
            "The size of the results that were paged out",
            self.paged_bytes,
        );
    }
}

fn register_sessions(tenants: &[&Tenant], registry: &mut Registry) {
    let (sessions, restarts) =
        (Family::<Labels, Gauge>::default(), Family::<Labels, Counter>::default());
    // A user whose tokens name different groups has a tenant for each set.
    let mut seen = HashSet::new();
    for tenant in tenants {
        sessions.get_or_create(&labels(tenant.name(), None)).inc_by(tenant.open_sessions() as i64);
        if !seen.insert(tenant.name()) {
            continue;
        }
        for (server, count) in tenant.restarts() {
            restarts.get_or_create(&labels(tenant.name(), Some(&server))).inc_by(count);
        }
    }
    registry.register("sessions", "Open sessions", sessions);
    registry.register("server_restarts", "Restarts of servers that had stopped", restarts);
}

fn labels(principal: Option<&str>, server: Option<&str>) -> Labels {
    let labels = [("principal", principal), ("server", server)];
    labels.into_iter().filter_map(|(name, value)| Some((name, value?.to_owned()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_higher_charge_adds_to_spend_and_a_lower_one_to_refunds() {
        let metrics = Metrics::new(vec!["watch".to_owned()]);
        let call = CallRecord { server: "s".into(), tool: "t".into(), ..CallRecord::default() };
        let two = Amount::ONE.saturating_add(Amount::ONE);
        metrics.recharged(&call, Amount::ONE, two);
        metrics.recharged(&call, two, Amount::ZERO);
        let figures = metrics.everyone.unwrap();
        let series: Labels = vec![("server", "s".into()), ("tool", "t".into())];
        assert_eq!(figures.spend.get_or_create(&series).get(), 1.0);
        assert_eq!(figures.refunds.get_or_create(&series).get(), 2.0);
    }

    #[test]
    fn tools_past_the_limit_share_one_label() {
        let figures = Figures::new();
        for tool in (0..MOST_TOOLS).map(|n| n.to_string()) {
            assert_eq!(figures.label_of(&tool), tool);
        }
        assert_eq!((figures.label_of("new"), figures.label_of("0")), ("(other)", "0"));
    }
}
