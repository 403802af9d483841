//! `gateway wrap`'s options, as a server entry and as the policy file that they stand for.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::error::unusable;
use super::layers::Layer;
use super::template::escaped;
use super::tree::{Node, closest, parse_json, parse_threshold};
use super::{
    Endpoint, Environment, Finding, Launch, LoadError, RemoteOptions, Secrets, ServerEntry, Source,
    secrets,
};
use crate::os::process::Daemons;
use crate::policy::{Amount, Keyword, Window};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WrapOptions {
    pub name: Option<String>,
    pub price: Option<String>,
    pub budget: Option<String>,
    pub policy: Vec<PathBuf>,
    pub page_out_above: Option<String>,
    /// The host's files that declare the server. The last holds this entry.
    pub host_files: Vec<PathBuf>,
    pub lazy: bool,
    pub daemons: Option<Daemons>,
    pub remote: RemoteOptions,
    /// Empty for a remote server.
    pub command: Vec<String>,
    /// The `GATEWAY_STATE_DIR` that a host's entry sets for itself.
    pub state_dir: Option<String>,
}

impl WrapOptions {
    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("server")
    }

    pub(super) fn server(&self, environment: &Environment) -> Result<ServerEntry, LoadError> {
        if self.name().is_empty() {
            return Err(unusable("--name is empty", "give the server a name, as in --name search"));
        }
        let (endpoint, values) = match self.command.split_first() {
            Some((program, args)) => {
                let launch = Launch {
                    program: program.clone(),
                    args: args.to_vec(),
                    inherit_env: true,
                    ..Launch::default()
                };
                (Endpoint::Stdio(launch), secrets::in_arguments(args))
            }
            None if self.remote.names_a_server() => {
                let (mut remote, values) = self.remote.resolve(environment)?;
                remote.oauth.host_file = self.host_files.last().cloned();
                (Endpoint::Remote(remote), values)
            }
            None => {
                let hint = "put its command after --, or give --url";
                return Err(unusable("there is no server to wrap", hint));
            }
        };
        Ok(ServerEntry {
            prefix: Some(String::new()),
            startup_timeout: None,
            timeout: None,
            lazy: self.lazy,
            secrets: Secrets::new(values).inheriting(environment.secrets().to_vec()),
            daemons: self.daemons.unwrap_or(Daemons::Keep),
            ..ServerEntry::new(self.name(), Some(endpoint))
        })
    }

    /// `--page-out-above`, if it was given.
    pub(super) fn threshold(&self) -> Result<Option<Option<u64>>, LoadError> {
        let parsed = self.page_out_above.as_deref().map(parse_threshold).transpose();
        parsed.map_err(|why| Finding::error("bad-value", format!("--page-out-above {why}")).into())
    }

    /// The threshold as a rule, for a server that shares the gateway with others.
    pub(super) fn page_out_layer(&self) -> Result<Option<Layer>, LoadError> {
        let Some(threshold) = self.threshold()? else { return Ok(None) };
        let threshold = threshold.map_or(json!(false), Value::from);
        layer(&json!({"rules": [{"tools": "*", "page_out_above": threshold}]})).map(Some)
    }

    /// `--price` and `--budget`, and the state folder that a host's entry sets for itself.
    pub(super) fn money_layer(&self, policies: &[Layer]) -> Result<Option<Layer>, LoadError> {
        let mut file = serde_json::Map::new();
        if let Some(folder) = &self.state_dir {
            file.insert("state_dir".into(), escaped(folder).into());
        }
        if let Some(price) = &self.price {
            let price = parse_amount("--price", price, "--price 0.01")?;
            // A flat price reads no argument, so it is no reason to refuse what the server takes.
            file.insert("rules".into(), json!([{"tools": "*", "price": price, "validate": "off"}]));
        }
        if let Some(budget) = &self.budget {
            let (limit, window) = parse_budget(budget)?;
            let Some(name) = &self.name else {
                let hint = "the name identifies the counter, so each server needs its own";
                return Err(unusable("--budget needs --name", hint));
            };
            let is_priced = |layer| sets_a_price(layer, name);
            let unread_policy = policies.len() < self.policy.len();
            if self.price.is_none() && !unread_policy && !policies.iter().any(is_priced) {
                let hint = "add --price, or a --policy file with prices or a pack for this server";
                return Err(unusable("--budget needs a price, or nothing would count", hint));
            }
            let name = format!("wrap:{name}");
            file.insert(
                "budgets".into(),
                json!([{"name": name, "limit": limit, "window": window}]),
            );
        }
        (!file.is_empty()).then(|| layer(&file.into())).transpose()
    }
}

/// Reads `5/day`.
pub fn parse_budget(budget: &str) -> Result<(Amount, Window), LoadError> {
    let Some((limit, window)) = budget.split_once('/') else {
        return Err(unusable("--budget needs a limit and a window", "write it as --budget 5/day"));
    };
    let limit = parse_amount("--budget", limit, "--budget 5/day")?;
    let window = window.trim().to_lowercase();
    let Some(window) = Window::parse(&window) else {
        let known: Vec<&str> = Window::ALL.iter().map(|(word, _)| *word).collect();
        let hint = match closest(&window, &known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the windows are {}", known.join(", ")),
        };
        return Err(unusable(&format!("--budget has an unknown window, `{window}`"), &hint));
    };
    Ok((limit, window))
}

pub fn parse_amount(flag: &str, text: &str, example: &str) -> Result<Amount, LoadError> {
    text.trim().parse().map_err(|error| {
        unusable(&format!("{flag} cannot be `{text}`: {error}"), &format!("write it as {example}"))
    })
}

fn sets_a_price(layer: &Layer, server: &str) -> bool {
    let tables = |key| layer.root.get(key).map(Node::one_or_many).unwrap_or_default().iter();
    tables("rules").any(|rule| rule.get("price").is_some())
        || tables("packs").any(|pack| pack.get("server").map(Node::string) == Some(Ok(server)))
}

fn layer(file: &Value) -> Result<Layer, LoadError> {
    let root = parse_json(&Source::new("gateway wrap", file.to_string()))?;
    Ok(Layer { root, folder: PathBuf::new() })
}
