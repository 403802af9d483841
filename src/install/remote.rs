//! Turns a remote entry into one that starts `gateway wrap --url`, and back.

use serde_json::{Map, Value, json};

use super::address::may_hold_key;
use super::rewrite::Rewrite;
use crate::config::entries::{Declared, GatewayCall};
use crate::config::template::{Piece, Target};
use crate::config::tree::Node;
use crate::config::{Document, Template, hosts};

/// The keys that say where and how a host connects.
pub const CONNECTION_KEYS: &[&str] = &[
    "type",
    "transportType",
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token",
    "bearer_token_env_var",
    "oauth",
    "auth",
    "scopes",
];
const LAUNCH_KEYS: &[&str] = &["command", "args", "env", "environment", "env_vars"];
/// Codex uses these for its own connections, and passes a server only the variables that it names.
pub const NETWORK_VARIABLES: &[&str] = &[
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

/// The new keys of the entry, and its whole command. `words` is the command up to the server.
/// Values move as they are written, so the host expands their references as it did before.
pub fn wrap(
    entry: &Declared,
    document: &Document,
    mut words: Vec<String>,
) -> (Rewrite, Vec<String>) {
    let is_codex = document.is_of(&hosts::CODEX);
    let mut env: Map<_, _> =
        entry.env.iter().map(|(name, value)| (name.clone(), json!(value.written))).collect();
    let mut forwarded: Vec<&str> = Vec::new();
    let mut variable = |name: &str, value: &Template| {
        let mut name = format!("GATEWAY_{name}")
            .to_ascii_uppercase()
            .replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        while env.contains_key(&name) {
            name.push('_');
        }
        env.insert(name.clone(), json!(value.written));
        name
    };
    let mut option = |flag: &str, value: String| match value.starts_with('-') {
        true => words.push(format!("{flag}={value}")),
        false => words.extend([flag.to_owned(), value]),
    };
    match &entry.url {
        Some(url) if is_plain(url) => option("--url", url.written.clone()),
        Some(url) => option("--url-env", variable("URL", url)),
        None => {}
    }
    for (header, value) in &entry.headers {
        match value.pieces.last().filter(|_| is_codex) {
            Some(Piece::Reference { target: Target::Variable { name, default }, .. }) => {
                forwarded.push(name);
                match default {
                    Some(_) => option("--header-env", format!("{header}={name}")),
                    None => option("--bearer-env", name.clone()),
                }
            }
            _ => {
                let name = variable(&format!("HEADER_{header}"), value);
                option("--header-env", format!("{header}={name}"));
            }
        }
    }
    entry.client_id.iter().for_each(|id| option("--client-id", id.written.clone()));
    if let Some(secret) = &entry.client_secret {
        option("--client-secret-env", variable("CLIENT_SECRET", secret));
    }
    entry.scopes.iter().flatten().for_each(|scope| option("--scope", scope.clone()));
    entry.callback_port.iter().for_each(|port| option("--callback-port", port.to_string()));
    entry.redirect_uri.iter().for_each(|uri| option("--redirect-uri", uri.written.clone()));
    entry.issuer.iter().for_each(|issuer| option("--issuer", issuer.written.clone()));
    words.extend(entry.sse.then(|| "--sse".into()));

    let (table, path) = connection(entry);
    let mut add = launch_keys(document, &words, table.get("type").is_some());
    if !env.is_empty() {
        add.push((env_key(document).into(), env.into()));
    }
    if is_codex {
        add.push(("env_vars".into(), json!([&forwarded, NETWORK_VARIABLES].concat())));
    }
    (Rewrite { table: path, remove: replaced_keys(table), add }, words)
}

/// The remote entry that a wrapped one stands for now. `earlier` is the entry before the install.
pub fn unwrap(
    entry: &Declared,
    document: &Document,
    earlier: Option<&Declared>,
) -> Option<Rewrite> {
    let GatewayCall::Wrap { options, .. } = entry.gateway_call()? else { return None };
    let (table, path) = connection(entry);
    let earlier = earlier.map(|earlier| connection(earlier).0);
    let mut add = connection_keys(entry, document, earlier);
    if document.is_of(&hosts::CODEX) {
        let is_set = |name: &str| entry.env.iter().any(|(own, _)| own == name);
        let named: Map<_, _> = (options.remote.header_variables()?.into_iter())
            .filter(|(_, name)| !is_set(name))
            .map(|(header, name)| (header.to_owned(), json!(name)))
            .collect();
        add.extend((!named.is_empty()).then(|| ("env_http_headers".into(), named.into())));
        add.extend(options.remote.bearer_env.map(|it| ("bearer_token_env_var".into(), json!(it))));
    }
    Some(Rewrite { table: path, remove: replaced_keys(table), add })
}

/// The keys that make this host start `words`.
pub fn launch_keys(document: &Document, words: &[String], is_typed: bool) -> Vec<(String, Value)> {
    let keys = match document.is_of(&hosts::OPENCODE) {
        true => vec![("type", json!("local")), ("command", json!(words))],
        false => {
            let kind =
                (is_typed || document.is_of(&hosts::VSCODE)).then(|| ("type", json!("stdio")));
            let command = [("command", json!(words.first())), ("args", json!(words.get(1..)))];
            kind.into_iter().chain(command).collect()
        }
    };
    keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

pub fn env_key(document: &Document) -> &'static str {
    if document.is_of(&hosts::OPENCODE) { "environment" } else { "env" }
}

/// The keys that make this host connect to the entry's server, spelled as in `earlier` if given.
pub fn connection_keys(
    entry: &Declared,
    document: &Document,
    earlier: Option<&Node>,
) -> Vec<(String, Value)> {
    let is_codex = document.is_of(&hosts::CODEX);
    let had = |key: &&str| earlier.is_some_and(|earlier| earlier.get(key).is_some());
    let mut keys = Vec::new();
    let kind = match entry.sse {
        _ if document.is_of(&hosts::OPENCODE) => "remote",
        true => "sse",
        false if document.is_of(&hosts::CLINE) => "streamableHttp",
        false => "http",
    };
    keys.extend((earlier.is_none() && !is_codex).then(|| ("type", json!(kind))));
    for key in
        ["type", "transportType", "oauth", "auth", "scopes"].into_iter().chain([env_key(document)])
    {
        keys.extend(earlier.and_then(|earlier| Some((key, earlier.get(key)?.to_json()))));
    }
    let url_key = ["httpUrl", "url", "serverUrl"].into_iter().find(had).unwrap_or("url");
    keys.push((url_key, json!(entry.url.as_ref().map(|url| &url.written))));
    let headers: Map<_, _> = (entry.headers.iter())
        .filter(|(_, value)| !(is_codex && value.has_reference()))
        .map(|(name, value)| (name.clone(), json!(value.written)))
        .collect();
    if !headers.is_empty() {
        keys.push((if is_codex { "http_headers" } else { "headers" }, headers.into()));
    }
    let text = |value: &Option<Template>| value.as_ref().map(|value| json!(value.written));
    let login: Map<_, _> = [
        (["clientId", "client_id"], text(&entry.client_id)),
        (["clientSecret", "client_secret"], text(&entry.client_secret)),
        (["callbackPort", "callback_port"], entry.callback_port.map(Value::from)),
        (["redirectUri", "redirect_uri"], text(&entry.redirect_uri)),
        (["issuer", "issuer"], text(&entry.issuer)),
    ]
    .into_iter()
    .filter_map(|(names, value)| Some((names[usize::from(is_codex)].to_owned(), value?)))
    .collect();
    keys.extend((earlier.is_none() && !login.is_empty()).then(|| ("oauth", login.into())));
    keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn replaced_keys(table: &Node) -> Vec<&'static str> {
    let kind = table.get("transport").filter(|it| it.string().is_ok()).map(|_| "transport");
    [CONNECTION_KEYS, LAUNCH_KEYS, kind.as_slice()].concat()
}

/// The table that holds the connection, which Cline nests, and the keys that lead to it.
pub fn connection<'a>(entry: &Declared<'a>) -> (&'a Node, Vec<String>) {
    let nested = entry.member.node.get("transport").filter(|nested| nested.table().is_ok());
    let path = entry.group.iter().copied().chain([&*entry.member.key]);
    let path = path.chain(nested.map(|_| "transport")).map(str::to_owned);
    (nested.unwrap_or(&entry.member.node), path.collect())
}

/// Whether nothing in the address could be a key. One in doubt stays off the command line.
fn is_plain(url: &Template) -> bool {
    !url.has_reference() && !may_hold_key(&url.written)
}
