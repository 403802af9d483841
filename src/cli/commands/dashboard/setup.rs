//! What the dashboard says about this machine: its servers, and commands that work on it.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use crate::cli::commands::doctor::diagnose;
use crate::config::host_files::real;
use crate::config::{self, Config, Level, ServerEntry};
use crate::doctor::{self, Governance};
use crate::http::dashboard::Survey;
use crate::install::binary;
use crate::os::shell;
use crate::redact::Redactor;

pub struct Setup {
    config: Config,
    /// `gateway`, or this program's path if that name would not find it.
    program: String,
    /// Whether to look at the configs of the hosts on this machine.
    includes_hosts: bool,
}

#[derive(Serialize)]
struct Server {
    /// `None` for one that only the dashboard's config names.
    host: Option<&'static str>,
    file: String,
    name: String,
    governed: bool,
    priced: bool,
    why: Option<String>,
    #[serde(flatten)]
    governance: Governance,
    /// The command that shows its calls, if they go to another ledger.
    other_dashboard: Option<String>,
    #[serde(skip)]
    can_start: bool,
}

#[derive(Serialize)]
struct Step {
    purpose: String,
    command: String,
}

impl Setup {
    pub fn new(config: Config) -> Self {
        let on_path = which::which("gateway").ok();
        let is_elsewhere =
            |own: &String| on_path.as_ref().is_none_or(|found| real(found) != real(Path::new(own)));
        let program = binary::own_path().filter(is_elsewhere).unwrap_or_else(|| "gateway".into());
        Self { config, program, includes_hosts: true }
    }

    pub fn without_hosts(self) -> Self {
        Self { includes_hosts: false, ..self }
    }

    pub fn approve_command(&self) -> String {
        self.ledger_command("approve")
    }

    /// Reads the files as they are now.
    pub fn survey(&self) -> Survey {
        let edited = self.config.path.as_deref().filter(|path| path.is_file()).map(config::load);
        let mut config = edited.and_then(Result::ok).unwrap_or_else(|| self.config.clone());
        // `diagnose` fails only if there is no default state folder, and then no host is set up.
        let diagnosis = self.includes_hosts.then(diagnose).and_then(Result::ok);
        let (found, mut findings, entries) =
            diagnosis.map(|it| (it.servers, it.findings, it.entries)).unwrap_or_default();
        findings.retain(|finding| finding.level != Level::Note);

        let mut servers: Vec<Server> = found.into_iter().map(|it| self.of_host(it)).collect();
        let file = config.path.as_deref().map(real);
        if servers.iter().all(|server| Some(real(Path::new(&server.file))) != file) {
            servers.extend(config.usable_servers().map(|entry| of_config(&config, entry)));
        }
        let steps = self.first_steps(&servers);
        // A secret that an edit has removed may still be in use, and in the ledger.
        config.servers.extend(entries.into_iter().chain(self.config.servers.iter().cloned()));
        Survey {
            setup: json!({ "servers": servers, "findings": findings, "first_steps": steps }),
            redactor: Redactor::new(&config),
        }
    }

    fn of_host(&self, server: doctor::Server) -> Server {
        let doctor::Server { host, file, name, governed, priced, why, governance, .. } = server;
        let elsewhere = governance.as_ref().filter(|it| !it.shares_ledger_with(&self.config));
        Server {
            other_dashboard: elsewhere.map(|it| self.dashboard_of(it)),
            can_start: governance.is_some(),
            governance: governance.unwrap_or_default(),
            host: Some(host),
            file,
            name,
            governed,
            priced,
            why,
        }
    }

    fn dashboard_of(&self, server: &Governance) -> String {
        let file = server.file.as_deref().map(Path::to_string_lossy);
        let command = self.command(["dashboard"].into_iter().chain(file.as_deref()));
        match &server.own_state {
            Some(folder) => {
                shell::with_variable("GATEWAY_STATE_DIR", &folder.to_string_lossy(), &command)
            }
            None => command,
        }
    }

    fn first_steps(&self, servers: &[Server]) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut step =
            |purpose: &str, command| steps.push(Step { purpose: purpose.into(), command });
        if let Some(command) = servers.iter().find_map(|server| server.other_dashboard.clone()) {
            step("Some servers here use another ledger. See their calls", command);
        }
        if servers.iter().any(|server| !server.governed) {
            let purpose = "Put the gateway in front of your hosts' servers";
            step(purpose, self.command(["install", "--all"]));
        }
        match servers.iter().rfind(|server| server.can_start && server.other_dashboard.is_none()) {
            Some(Server { file, .. }) => {
                step("List the tools and their prices", self.command(["tools", file]));
                let purpose = "Call one from the terminal, with its name in place of TOOL";
                step(purpose, self.command(["call", file, "TOOL"]));
                step("Follow the calls in a terminal", self.ledger_command("log") + " --follow");
            }
            None => {
                step("See which hosts and servers are here", self.command(["doctor"]));
                step("Try the gateway on mock servers, in a terminal", self.command(["demo"]));
            }
        }
        steps
    }

    /// With `--config`, unless the dashboard's ledger is the default one.
    fn ledger_command(&self, name: &str) -> String {
        let is_default = self.config.ledger.url.is_none()
            && config::without_file().is_ok_and(|it| it.state_dir == self.config.state_dir);
        match self.config.path.as_deref().filter(|_| !is_default) {
            Some(path) => self.command([name, "--config", &real(path).to_string_lossy()]),
            None => self.command([name]),
        }
    }

    fn command<'a>(&'a self, words: impl IntoIterator<Item = &'a str>) -> String {
        shell::command_line([self.program.as_str()].into_iter().chain(words))
    }
}

fn of_config(config: &Config, entry: &ServerEntry) -> Server {
    let priced = config.policy.prices_server(&entry.name);
    Server {
        host: None,
        file: config.path.as_deref().map(real).unwrap_or_default().to_string_lossy().into_owned(),
        name: entry.name.clone(),
        governed: true,
        priced,
        why: (!priced).then(|| "no rule prices its tools".to_owned()),
        governance: Governance::of(config, entry, &entry.name, None),
        other_dashboard: None,
        can_start: true,
    }
}
