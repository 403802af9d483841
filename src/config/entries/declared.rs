//! One entry as written, in terms that no longer depend on its host.

use std::path::PathBuf;

use super::{GatewayCall, Group, backslashes, command, gateway_call, keys, timeouts};
use crate::config::format::Format;
use crate::config::tree::{Member, Node, Reader, Value};
use crate::config::{Document, Finding, ServerEntry, Syntax, Template, hosts};
use crate::era::Revision;
use crate::os::process::Daemons;
use crate::policy::Glob;

pub struct Declared<'a> {
    /// Everything but the endpoint and the secrets, which need variables.
    pub settings: ServerEntry,
    pub member: &'a Member,
    /// The keys that lead to the table which holds this entry.
    pub group: Vec<&'a str>,
    pub project: Option<PathBuf>,
    /// The host ignores it, for a later entry of the same name.
    pub shadowed: bool,
    /// The entry is shadowed, or belongs to another project, or this project overrides it.
    pub unused: bool,
    /// Why the gateway cannot stand in front of it, though the host may start it.
    pub unwrappable: Option<String>,
    /// Some project switches or adjusts it by name, so it must stay an entry of the host's.
    pub keeps_name: bool,
    /// The entry's first error.
    pub fault: Option<String>,
    /// The program and its arguments.
    pub command: Vec<Template>,
    pub env: Vec<(String, Template)>,
    pub env_vars: Vec<String>,
    pub env_file: Option<Template>,
    pub inherit_env: bool,
    pub cwd: Option<Template>,
    pub url: Option<Template>,
    pub headers: Vec<(String, Template)>,
    pub sse: bool,
    pub client_id: Option<Template>,
    pub client_secret: Option<Template>,
    pub scopes: Option<Vec<String>>,
    pub callback_port: Option<u16>,
    pub redirect_uri: Option<Template>,
    pub issuer: Option<Template>,
}

impl<'a> Declared<'a> {
    pub(super) fn read(
        document: &Document,
        group: &Group<'a>,
        member: &'a Member,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let settings =
            ServerEntry { location: member.key_location(), ..ServerEntry::new(&member.key, None) };
        let mut entry = Self {
            settings,
            member,
            group: group.path.clone(),
            project: group.project.map(|project| PathBuf::from(&project.key)),
            shadowed: false,
            unused: false,
            unwrappable: None,
            keeps_name: false,
            fault: None,
            command: Vec::new(),
            env: Vec::new(),
            env_vars: Vec::new(),
            env_file: None,
            inherit_env: false,
            cwd: None,
            url: None,
            headers: Vec::new(),
            sse: false,
            client_id: None,
            client_secret: None,
            scopes: None,
            callback_port: None,
            redirect_uri: None,
            issuer: None,
        };
        let mut own = Vec::new();
        keys::check(&member.node, &mut own, findings);
        let node = flattened(&member.node);
        backslashes::check(&node, document.format, &mut own);
        if let Some(mut table) = Reader::open(&node, "a server entry", &mut own) {
            entry.read_launch(&mut table, document);
            entry.read_remote(&mut table, document.syntax());
            entry.read_tools(&mut table);
            entry.read_behaviour(&mut table, document);
            entry.check_shape(&mut table, document);
            entry.check_reach(document);
            entry.read_wrapper();
        }
        if let Some(fault) = own.iter().find(|finding| finding.is_error()) {
            entry.fault = Some(fault.without_folders());
            entry.settings.skipped.clone_from(&entry.fault);
        }
        findings.extend(own.into_iter().map(|finding| finding.server(&member.key)));
        entry
    }

    /// The program and its arguments, as written.
    pub fn words(&self) -> Vec<&str> {
        self.command.iter().map(|word| word.written.as_str()).collect()
    }

    pub fn gateway_call(&self) -> Option<GatewayCall> {
        gateway_call(&self.words())
    }

    pub fn host_only_key(&self) -> Option<&'a str> {
        keys::host_only(&self.member.node)
    }

    /// The list of the only tools that the host will offer.
    pub fn allow_list(&self) -> Option<&'a Node> {
        let lists = keys::ALLOW_LISTS.iter().chain(&["tools"]);
        lists.filter_map(|key| self.member.node.get(key)).find(|list| list.array().is_ok())
    }

    fn read_launch(&mut self, table: &mut Reader, document: &Document) {
        let syntax = document.syntax();
        let has_args = table.get("args").is_some_and(|args| !args.one_or_many().is_empty());
        let read = |node: &Node| command::read(node, has_args, syntax, &document.folder);
        self.command = table.read("command", read).unwrap_or_default();
        let args = table.read("args", |node| command::words(node, syntax)).unwrap_or_default();
        if !self.command.is_empty() {
            self.command.extend(args);
        }
        for key in ["env", "environment"] {
            self.env.extend(table.read(key, |node| pairs(node, syntax)).unwrap_or_default());
        }
        let names = table.read("env_vars", |node| {
            let name = |item: &Node| item.get("name").unwrap_or(item).string().map(str::to_owned);
            let names: Result<_, _> = node.one_or_many().iter().map(name).collect();
            names.map_err(|_| "must be a list of variable names".to_owned())
        });
        self.env_vars = names.unwrap_or_default();
        self.env_file = first(table, &["env_file", "envFile"], syntax);
        self.inherit_env = table.read("inherit_env", Node::boolean).unwrap_or_default();
        self.cwd = first(table, &["cwd"], syntax).filter(|cwd| !cwd.written.is_empty());
    }

    fn read_tools(&mut self, table: &mut Reader) {
        let globs =
            |node: &Node| Ok(node.strings()?.into_iter().map(Glob::new).collect::<Vec<_>>());
        // A list under `tools` is Copilot's allow-list. A table there is Codex's per-tool settings.
        let listed = table.get("tools").filter(|tools| tools.strings().is_ok()).map(|_| &"tools");
        for key in keys::ALLOW_LISTS.iter().chain(listed) {
            let Some(allowed) = table.read(key, globs) else { continue };
            if self.settings.include.replace(allowed).is_some() {
                let message = format!("`{key}` is this entry's second list of allowed tools");
                table.findings.push(self.error("duplicate-key", message).hint("join the two"));
            }
        }
        for key in keys::DENY_LISTS {
            self.settings.exclude.extend(table.read(key, globs).unwrap_or_default());
        }
        let own_spelling = ["mcp__".to_owned(), format!("{}/", self.settings.name)];
        let mut patterns = self.settings.include.iter().flatten().chain(&self.settings.exclude);
        let prefixed =
            |glob: &&Glob| own_spelling.iter().any(|start| glob.to_string().starts_with(start));
        if let Some(pattern) = patterns.find(prefixed) {
            let message = format!("`{pattern}` is unlikely to match one of this server's tools");
            let hint = "an entry's lists take the tool's own name, without the server's";
            let finding = Finding::warning("prefixed-tool", message).hint(hint);
            table.findings.push(finding.at(self.settings.location.clone()));
        }
    }

    fn read_behaviour(&mut self, table: &mut Reader, document: &Document) {
        let settings = &mut self.settings;
        let switched_off = table.read("disabled", Node::boolean) == Some(true);
        if table.read("enabled", Node::boolean) == Some(false) || switched_off {
            settings.switch_off();
        }
        settings.prefix = table.read("prefix", Node::string).map(str::to_owned);
        settings.lazy = table.read("lazy", Node::boolean).unwrap_or_default();
        settings.shared = table.read("shared", Node::boolean).unwrap_or_default();
        let daemons = [("keep", Daemons::Keep), ("stop", Daemons::Stop)];
        settings.daemons = table.read("daemons", |node| node.choice(&daemons)).unwrap_or_default();
        let mut protocols = vec![
            ("auto", None),
            ("legacy", Some(Revision::LATEST_LEGACY)),
            ("modern", Some(Revision::LATEST)),
        ];
        protocols.extend(Revision::ALL.map(|revision| (revision.as_str(), Some(revision))));
        settings.protocol = table.read("protocol", |node| node.choice(&protocols)).flatten();
        timeouts::read(settings, table, document);
    }

    fn check_shape(&mut self, table: &mut Reader, document: &Document) {
        let problem = match (self.command.is_empty(), self.url.is_none()) {
            _ if self.settings.name.is_empty() => "a server needs a name",
            (false, false) => "a server has either `command` or `url`, not both",
            (true, true) if table.failed() || !self.settings.enabled => return,
            (true, true)
                if document.is_of(&hosts::OPENCODE)
                    || document.is_of(&hosts::CODEX) && document.project.is_some() =>
            {
                return self.leave_to_host("it only adjusts an entry that another file defines");
            }
            (true, true) if document.is_of(&hosts::ZED) || document.format == Format::Yaml => {
                return self.leave_to_host("the host provides this server itself");
            }
            (true, true) => "a server needs `command` or `url`",
            _ => return,
        };
        table.findings.push(self.error("bad-entry", problem));
    }

    /// Notes an entry that is valid for its host, but out of the gateway's reach.
    fn check_reach(&mut self, document: &Document) {
        let is_on = |key| self.member.node.get(key).is_some_and(|flag| flag.boolean() == Ok(true));
        let scheme = self.url.as_ref().and_then(|url| url.written.split_once("://"));
        let scheme = scheme.map(|(scheme, _)| scheme).filter(|_| document.host.is_some());
        if let Some(scheme @ ("ws" | "wss" | "unix" | "pipe")) = scheme {
            self.leave_to_host(&format!("the gateway cannot connect to a {scheme}:// address"));
        } else if is_on("sandboxEnabled") {
            self.unwrappable =
                Some("the host's sandbox would keep the gateway from its ledger".into());
        } else if is_on("remote") && document.is_of(&hosts::ZED) {
            self.unwrappable = Some("it runs on the remote machine, not on this one".into());
        }
    }

    fn leave_to_host(&mut self, why: &str) {
        self.settings.skipped.get_or_insert(why.into());
        self.unwrappable = Some(why.into());
    }

    fn error(&self, rule: &'static str, message: impl Into<String>) -> Finding {
        Finding::error(rule, message).at(self.settings.location.clone())
    }
}

/// The entry without its nulls, and with the keys that Zed and Cline nest brought up to the top.
fn flattened(entry: &Node) -> Node {
    let mut flat = entry.clone();
    if let Value::Table(members) = &mut flat.value {
        for nest in ["command", "transport"] {
            let Some(inner) = entry.get(nest).and_then(|nest| nest.table().ok()) else { continue };
            members.retain(|member| member.key != nest);
            members.extend(inner.iter().cloned().map(|mut member| {
                if member.key == "path" {
                    member.key = "command".into();
                }
                member
            }));
        }
        members.retain(|member| !member.node.is_null());
    }
    flat
}

/// The value of the first of `keys` that the table has.
pub(super) fn first(table: &mut Reader, keys: &[&str], syntax: Syntax) -> Option<Template> {
    let template = |node: &Node| Ok(Template::parse(node.string()?, syntax, node.location()));
    keys.iter().find_map(|key| table.read(key, template))
}

/// Names with their values. A null value, which VS Code allows, sets nothing.
pub(super) fn pairs(node: &Node, syntax: Syntax) -> Result<Vec<(String, Template)>, String> {
    let pair = |Member { key, node, .. }: &Member| {
        if key.is_empty() || key.contains(['=', '\0']) {
            return Err("has a name that is empty or holds `=`".to_owned());
        }
        let text = node.scalar().map_err(|why| format!("has `{key}`, which {why}"))?;
        Ok((key.clone(), Template::parse(text, syntax, node.location())))
    };
    node.table()?.iter().filter(|member| !member.node.is_null()).map(pair).collect()
}
