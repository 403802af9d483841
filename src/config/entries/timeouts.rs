//! Reads an entry's timeouts, for which each host has its own keys and units.

use std::time::Duration;

use crate::config::format::Format;
use crate::config::tree::{Node, Reader};
use crate::config::{Document, ServerEntry, hosts};

/// Where the host is unknown, a larger `timeout` is read as milliseconds. This is Cline's maximum.
const MAX_TIMEOUT_SECONDS: f64 = 3600.0;
/// Timeouts are capped so that adding one to the current time cannot overflow.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24 * 365);

pub fn read(settings: &mut ServerEntry, table: &mut Reader, document: &Document) {
    let (second, millisecond) = (Some(Duration::from_secs(1)), Some(Duration::from_millis(1)));
    let hosts_unit = match document.format {
        Format::Toml => second,
        Format::Json | Format::Yaml => document.host.and_then(|host| host.timeout_unit),
    };
    for (key, unit) in [
        ("startup_timeout_ms", millisecond),
        ("startup_timeout_sec", second),
        ("startup_timeout", second),
        ("tool_timeout_sec", second),
        ("timeout", hosts_unit),
        ("idle_timeout", second),
    ] {
        if key == "timeout" && document.is_of(&hosts::OPENCODE) {
            read_opencode_timeout(settings, table);
            continue;
        }
        let Some(limit) = table.read(key, |node| timeout(node, unit)) else { continue };
        match key {
            "idle_timeout" => settings.idle_timeout = limit.unwrap_or(LONGEST_TIMEOUT),
            _ if key.starts_with("startup") => settings.startup_timeout = limit,
            _ => settings.timeout = limit,
        }
    }
}

/// One number limits both the start and each call. A table has a limit for each.
fn read_opencode_timeout(settings: &mut ServerEntry, table: &mut Reader) {
    let limits = table.read("timeout", |node| {
        let limit = |keys: &[&str]| {
            let given = keys.iter().find_map(|key| node.get(key));
            let given = if node.table().is_ok() { given } else { Some(node) };
            given.map(|limit| timeout(limit, Some(Duration::from_millis(1)))).transpose()
        };
        Ok((limit(&["startup", "catalog"])?, limit(&["execution"])?))
    });
    let (start, call) = limits.unwrap_or_default();
    settings.startup_timeout = start.unwrap_or(settings.startup_timeout);
    settings.timeout = call.unwrap_or(settings.timeout);
}

/// A time with its unit, or a number of `unit`s. Zero and `false` mean no limit.
fn timeout(node: &Node, unit: Option<Duration>) -> Result<Option<Duration>, String> {
    let limit = match node.scalar().ok().and_then(|text| text.parse::<f64>().ok()) {
        Some(number) => {
            let guess = if number > MAX_TIMEOUT_SECONDS { 0.001 } else { 1.0 };
            Duration::try_from_secs_f64(number * unit.map_or(guess, |unit| unit.as_secs_f64()))
                .map_err(|_| "must be a time, 0 or more")?
        }
        None if node.boolean() == Ok(false) => Duration::ZERO,
        None => node.duration()?,
    };
    Ok(Some(limit.min(LONGEST_TIMEOUT)).filter(|limit| !limit.is_zero()))
}
