//! Writes one host entry as a table of the gateway's own TOML. Variables stay references.

use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;

use super::edit::{toml_key as key, toml_string};
use crate::config::entries::{Declared, GatewayCall};
use crate::config::template::{Piece, Target, escaped};
use crate::config::{Document, Environment, ServerEntry, Syntax, Template, hosts};
use crate::policy::Glob;

pub struct Writer<'a> {
    document: &'a Document,
    environment: &'a Environment,
    pub toml: String,
    /// The variables that the TOML refers to.
    pub required_variables: IndexMap<String, RequiredVariable>,
}

pub struct RequiredVariable {
    /// How the host's file would supply the value.
    pub in_host: String,
    /// It stands for something that only the host knows.
    pub is_from_host: bool,
}

impl<'a> Writer<'a> {
    pub fn new(document: &'a Document, environment: &'a Environment) -> Self {
        Self { document, environment, toml: String::new(), required_variables: IndexMap::new() }
    }

    pub fn server(&mut self, entry: &Declared) {
        self.server_with(entry, &entry.settings, entry.inherit_env);
    }

    /// The entry, with these settings in place of its own.
    pub fn server_with(&mut self, entry: &Declared, settings: &ServerEntry, inherit_env: bool) {
        self.toml += &format!("\n[mcp_servers.{}]\n", key(&entry.settings.name));
        let wrapper = match entry.gateway_call() {
            Some(GatewayCall::Wrap { options, .. }) => entry.command.len() - options.command.len(),
            _ => 0,
        };
        match entry.command[wrapper..].split_first() {
            Some((program, args)) => self.launch(entry, program, args, inherit_env),
            None => self.remote(entry),
        }
        if let Some(env_file) = &entry.env_file {
            let path = self.path(env_file, entry);
            self.set("env_file", path);
        }
        self.settings(settings);
    }

    fn launch(
        &mut self,
        entry: &Declared,
        program: &Template,
        args: &[Template],
        inherit_env: bool,
    ) {
        let project =
            self.project(entry).map(|folder| toml_string(&escaped(&folder.to_string_lossy())));
        let cwd = entry.cwd.as_ref().map(|cwd| self.path(cwd, entry)).or(project);
        let is_beside = program.written.contains(['/', '\\'])
            && self.document.folder.join(&program.written).is_file();
        let command = if cwd.is_none() && is_beside {
            self.path(program, entry)
        } else {
            self.value(program, entry)
        };
        // In a list, a path with a space in it cannot be taken for a command line.
        self.set("command", if command.contains(' ') { format!("[{command}]") } else { command });
        let args = args.iter().map(|arg| self.argument(arg, entry)).collect();
        self.set_list("args", args);
        self.set_table("env", &entry.env, entry);
        self.set_list("env_vars", entry.env_vars.iter().map(|name| toml_string(name)).collect());
        for name in &entry.env_vars {
            self.need_variable(name, true);
        }
        if let Some(cwd) = cwd {
            self.set("cwd", cwd);
        }
        if inherit_env {
            self.set("inherit_env", true);
        }
    }

    fn remote(&mut self, entry: &Declared) {
        if let Some(url) = &entry.url {
            let url = self.value(url, entry);
            self.set("url", url);
        }
        if entry.sse {
            self.set("type", "\"sse\"");
        }
        self.set_table("headers", &entry.headers, entry);
        for (name, value) in [
            ("client_id", &entry.client_id),
            ("client_secret", &entry.client_secret),
            ("redirect_uri", &entry.redirect_uri),
            ("issuer", &entry.issuer),
        ] {
            if let Some(value) = value {
                let value = self.value(value, entry);
                self.set(&format!("oauth.{name}"), value);
            }
        }
        self.set_list(
            "oauth.scopes",
            entry.scopes.iter().flatten().map(|scope| toml_string(scope)).collect(),
        );
        if let Some(port) = entry.callback_port {
            self.set("oauth.callback_port", port);
        }
    }

    fn settings(&mut self, settings: &ServerEntry) {
        let default = ServerEntry::new("", None);
        let quoted = |globs: &[Glob]| {
            globs.iter().map(|glob| toml_string(&glob.to_string())).collect::<Vec<_>>()
        };
        if let Some(include) = &settings.include {
            self.set("include", format!("[{}]", quoted(include).join(", ")));
        }
        self.set_list("exclude", quoted(&settings.exclude));
        for (name, value, usual) in [
            ("startup_timeout", settings.startup_timeout, default.startup_timeout),
            ("timeout", settings.timeout, default.timeout),
            ("idle_timeout", Some(settings.idle_timeout), Some(default.idle_timeout)),
        ] {
            if value != usual {
                self.set(name, value.map_or("false".into(), duration));
            }
        }
        let protocol = settings.protocol.map(|revision| revision.as_str());
        for (name, value) in [("prefix", settings.prefix.as_deref()), ("protocol", protocol)] {
            if let Some(value) = value {
                self.set(name, toml_string(value));
            }
        }
        if settings.lazy {
            self.set("lazy", true);
        }
        if settings.daemons != default.daemons {
            self.set("daemons", toml_string("keep"));
        }
        if !settings.enabled {
            self.set("enabled", false);
        }
    }

    fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.toml += &format!("{name} = {value}\n");
    }

    fn set_list(&mut self, name: &str, items: Vec<String>) {
        match items.join(", ") {
            line if line.is_empty() => {}
            line if line.len() <= 80 => self.set(name, format!("[{line}]")),
            _ => self.set(name, format!("[\n  {},\n]", items.join(",\n  "))),
        }
    }

    fn set_table(&mut self, name: &str, pairs: &[(String, Template)], entry: &Declared) {
        let last_of_each: IndexMap<_, _> =
            pairs.iter().map(|(name, value)| (name, value)).collect();
        for (inner, value) in last_of_each {
            let value = self.value(value, entry);
            self.set(&format!("{name}.{}", key(inner)), value);
        }
    }

    fn project<'b>(&'b self, entry: &'b Declared) -> Option<&'b Path> {
        entry.project.as_deref().or(self.document.project.as_deref())
    }

    fn value(&mut self, template: &Template, entry: &Declared) -> String {
        toml_string(&self.translate(&template.pieces, entry))
    }

    /// VS Code expands a tilde at the start of an argument.
    fn argument(&mut self, template: &Template, entry: &Declared) -> String {
        let text = self.translate(&template.pieces, entry);
        let is_home = |rest: &&str| rest.is_empty() || rest.starts_with(['/', '\\']);
        match text.strip_prefix('~').filter(is_home).filter(|_| self.document.is_of(&hosts::VSCODE))
        {
            Some(rest) => toml_string(&format!("${{userHome}}{rest}")),
            None => toml_string(&text),
        }
    }

    /// The TOML may be kept anywhere, so a relative path is made absolute.
    pub fn path(&mut self, template: &Template, entry: &Declared) -> String {
        let text = self.translate(&template.pieces, entry);
        if text.starts_with(['~', '$', '/', '\\']) || text.get(1..2) == Some(":") {
            return toml_string(&text);
        }
        let base = self.project(entry).unwrap_or(&self.document.folder);
        toml_string(&self.environment.path(base, text).to_string_lossy())
    }

    fn translate(&mut self, pieces: &[Piece], entry: &Declared) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => escaped(text),
            Piece::Reference { target, written } => self.reference(target, written, entry),
        };
        pieces.iter().map(piece).collect()
    }

    fn reference(&mut self, target: &Target, written: &str, entry: &Declared) -> String {
        let stand_in = match (target, self.project(entry)) {
            (Target::Variable { name, default }, _) => {
                let is_own =
                    entry.env.iter().any(|(own, value)| own == name && !value.has_reference());
                if !is_own {
                    self.need_variable(name, default.is_some());
                }
                return match default {
                    Some(default) => format!("${{{name}:-{}}}", self.translate(default, entry)),
                    None if name.contains(['(', '.', '-']) => format!("${{env:{name}}}"),
                    None => format!("${{{name}}}"),
                };
            }
            (Target::File(path), _) if !path.starts_with('~') => {
                return format!(
                    "${{file:{}}}",
                    self.environment.path(&self.document.folder, path).display()
                );
            }
            (Target::File(path), _) => return format!("${{file:{path}}}"),
            (Target::Home | Target::PathSeparator, _) => return written.to_owned(),
            (Target::Workspace, Some(project)) => return escaped(&project.to_string_lossy()),
            (Target::Workspace, None) => "WORKSPACE_FOLDER",
            (Target::WorkspaceName, _) => "WORKSPACE_NAME",
            (Target::Input(id), _) => id,
            (Target::Unknowable, _) => written
                .trim_start_matches("${")
                .trim_end_matches('}')
                .trim_start_matches("process.env."),
        };
        let name = stand_in
            .to_ascii_uppercase()
            .replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let name =
            if name.starts_with(char::is_alphabetic) { name } else { format!("INPUT_{name}") };
        self.required_variables.insert(
            name.clone(),
            RequiredVariable { in_host: written.to_owned(), is_from_host: true },
        );
        format!("${{{name}}}")
    }

    fn need_variable(&mut self, name: &str, optional: bool) {
        let in_host = match self.document.syntax() {
            // If the variable is unset, the host would pass the reference on as text, and the
            // default would be lost.
            Syntax::Braces | Syntax::Shell | Syntax::Gateway if optional => {
                Some(format!("${{{name}:-}}"))
            }
            syntax => syntax.refer_to(name),
        };
        let variable =
            RequiredVariable { in_host: in_host.unwrap_or_default(), is_from_host: false };
        self.required_variables.entry(name.to_owned()).or_insert(variable);
    }
}

fn duration(duration: Duration) -> String {
    match duration.subsec_millis() {
        0 => format!("\"{}s\"", duration.as_secs()),
        _ => format!("\"{}ms\"", duration.as_millis()),
    }
}
