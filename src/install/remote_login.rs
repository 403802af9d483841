//! Whether a remote entry depends on its host's login, or on a way of connecting that only it has.

use std::path::Path;

use super::remote::connection;
use crate::config::entries::Declared;
use crate::config::template::{Piece, Target};
use crate::config::{Document, Endpoint, ServerEntry, auth, hosts, packs, secrets};
use crate::os::shell;

/// With these the host authenticates or connects in a way that the gateway cannot.
const HOST_CONNECTS: &[&str] = &[
    "authProviderType",
    "environment_id",
    "headersHelper",
    "http_headers_helper",
    "oauth_resource",
    "targetAudience",
    "targetServiceAccount",
];
/// In lower case, and without underscores.
const OAUTH_KEYS: &[&str] = &[
    "clientid",
    "clientsecret",
    "scope",
    "scopes",
    "callbackport",
    "redirecturi",
    "issuer",
    "enabled",
];

/// Why the gateway could not connect as the host does, if it could not.
pub fn obstacle(entry: &Declared) -> Option<String> {
    let table = entry.url.as_ref().map(|_| connection(entry).0)?;
    if table.get("type").is_some_and(|kind| kind.string() == Ok("ws")) {
        return Some("the gateway cannot connect over a WebSocket".into());
    }
    let own = HOST_CONNECTS.iter().copied().find(|key| table.get(key).is_some());
    let login = ["oauth", "auth"].into_iter().find(|key| {
        table.get(key).is_some_and(|login| {
            let is_read = |key: &str| OAUTH_KEYS.contains(&&*key.to_lowercase().replace('_', ""));
            login.string().is_ok_and(|kind| kind != "oauth")
                || login.members().iter().any(|member| !is_read(&member.key))
        })
    });
    own.or(login).map(|key| format!("only the host can apply its `{key}`"))
}

/// Whether the entry shows that the server needs no login of the host's.
fn carries_key(entry: &Declared) -> bool {
    let Some(url) = &entry.url else { return false };
    let is_key = |piece: &Piece| match piece {
        Piece::Reference {
            target: Target::Variable { name, .. } | Target::Input(name), ..
        } => secrets::looks_secret(name),
        _ => false,
    };
    let headers = entry.headers.iter().map(|(name, value)| (&**name, &*value.written));
    let values = entry.headers.iter().map(|(_, value)| value).chain([url]);
    !secrets::in_named(headers).is_empty()
        || !secrets::in_url(&url.written).is_empty()
        || values.flat_map(|value| &value.pieces).any(is_key)
}

/// Why `install` takes this remote entry only when asked to, if it does.
pub fn needs_asking(
    entry: &Declared,
    server: &ServerEntry,
    document: &Document,
) -> Option<&'static str> {
    let is_local =
        matches!(&server.endpoint, Some(Endpoint::Remote(it)) if is_on_loopback(&it.url));
    if document.is_of(&hosts::CLAUDE_DESKTOP) {
        return Some("Claude Desktop does not connect to a `url` in this file; --remote makes it");
    }
    let is_paid = packs::recognise(server).is_some();
    let is_safe = !names_a_login(entry) && (carries_key(entry) || is_local || is_paid);
    (!is_safe).then_some("it is remote and may depend on the host's login; --remote wraps it")
}

/// What to tell a person about a remote entry that may need a login. `file` is where it now stands.
pub fn login_advice(entry: &Declared, file: &Path) -> Option<String> {
    let is_local = is_on_loopback(&entry.url.as_ref()?.written);
    let file = file.to_string_lossy();
    let command = shell::command_line(["gateway", "login", &file, &entry.settings.name]);
    (names_a_login(entry) || !(carries_key(entry) || is_local))
        .then(|| format!("the host's login does not carry over; if it needs one, run `{command}`"))
}

fn is_on_loopback(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| auth::is_on_loopback(&url))
}

/// Whether the entry sets up an OAuth login.
fn names_a_login(entry: &Declared) -> bool {
    let table = connection(entry).0;
    ["oauth", "auth", "scopes"]
        .iter()
        .filter_map(|key| table.get(key))
        .any(|it| it.boolean() != Ok(false))
}
