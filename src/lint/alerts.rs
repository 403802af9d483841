//! Lints on `[[alerts]]`.

use std::collections::BTreeMap;

use super::Input;
use crate::alerts::desktop;
use crate::config::auth::is_on_loopback;
use crate::config::{AlertSettings, Destination, Finding};
use crate::os::environment::find_program;

pub fn destinations(input: &Input) -> Vec<Finding> {
    let located = |alert: &AlertSettings| -> Vec<_> {
        concerns(alert).into_iter().map(|finding| finding.at(alert.location.clone())).collect()
    };
    input.config.alerts.iter().flat_map(located).collect()
}

fn concerns(alert: &AlertSettings) -> Vec<Finding> {
    let Destination::Webhook(webhook) = &alert.destination else {
        let missing = find_program(desktop::PROGRAM, &BTreeMap::new(), None).err().map(|error| {
            Finding::warning("missing-program", format!("{error}, so no notice can be shown"))
                .hint("on Linux it comes with the package libnotify-bin or libnotify")
        });
        return missing.into_iter().collect();
    };
    let is_local = is_on_loopback(&webhook.url);
    let literal = (alert.is_literal && !is_local).then(|| {
        Finding::warning("literal-secret", "`webhook` holds a secret address in plain text")
            .hint("write \"${ALERT_URL}\" or \"${file:PATH}\" if this file is ever shared")
    });
    let plain = (webhook.url.scheme() == "http" && !is_local).then(|| {
        Finding::warning("plain-http", "`webhook` uses plain HTTP to another machine")
            .hint("use https://, or anyone on the way can read the address and the alerts")
    });
    literal.into_iter().chain(plain).collect()
}
