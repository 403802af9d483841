//! Webhooks and desktop notices, from real gateways.

mod delivery;
// Elsewhere the notifier is the system's own, and would show real notices.
#[cfg(target_os = "linux")]
mod desktop;
mod events;
mod rig;
mod settings;
mod sharing;

/// For `sharing`: the default ledger.
fn ledger_table() -> String {
    String::new()
}
