//! `gateway__spend_status`: the budgets, the rules and the servers, as they stand.

use serde_json::{Value, json};

use crate::call::{Calls, ledger_unavailable};
use crate::config::ServerEntry;
use crate::downstream::Status;

pub const DEFINITION: &str = concat!(
    r#"{"name":"gateway__spend_status","description":"Shows what each budget has left and when it resets, "#,
    r#"the per-call caps and label needs, and which servers are down. Free.","#,
    r#""inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}}"#,
);

/// Whether it has anything to say.
pub fn applies(calls: &Calls) -> bool {
    let policy = calls.catalog.policy();
    policy.governs() || servers(calls).iter().any(|server| server["status"] == "down")
}

/// The raw result. It answers whatever else is broken, since it is how the model finds out.
pub async fn answer(calls: &Calls) -> String {
    let policy = calls.catalog.policy();
    let standings =
        calls.services.ledger.standings(policy.budgets(), calls.principal.as_deref()).await;
    let mut status = json!({
        "currency": policy.currency(),
        "budgets": standings.as_deref().unwrap_or_default(),
        "rules": policy.describe_rules(),
        "servers": servers(calls),
    });
    if let Some(error) = policy.error() {
        status["policy_error"] = error.into();
    }
    if let Err(error) = standings {
        status["ledger_error"] = ledger_unavailable(&error).to_string().into();
    }
    json!({ "content": [{ "type": "text", "text": status.to_string() }], "structuredContent": status }).to_string()
}

fn servers(calls: &Calls) -> Vec<Value> {
    let catalog = &calls.catalog;
    let describe = |entry: &ServerEntry| {
        let (status, reason) = match catalog.server(&entry.name).map(|server| server.status()) {
            Some(Status::Ready(_)) => ("up", None),
            Some(Status::Starting) => ("starting", None),
            Some(Status::Idle) => ("idle", None),
            Some(Status::Down { summary, .. }) => ("down", Some(summary)),
            Some(Status::Stopped) => ("down", Some("it was stopped".to_owned())),
            None => ("down", Some("its entry in the config cannot be used".to_owned())),
        };
        let mut server = json!({ "name": entry.name, "status": status });
        if let Some(reason) = reason {
            server["reason"] = reason.into();
        }
        server
    };
    let is_shadowed =
        |entry: &ServerEntry| entry.skipped.is_some() && catalog.server(&entry.name).is_some();
    catalog
        .config()
        .servers
        .iter()
        .filter(|entry| entry.enabled && !is_shadowed(entry))
        .map(describe)
        .collect()
}
