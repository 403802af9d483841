//! The survey: one row for each server, and the findings.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;

use super::Governance;
use super::checks::{self, Governed};
use super::inventory::{self, Entry};
use crate::config::entries::GatewayCall;
use crate::config::hosts::Host;
use crate::config::{self, Config, Finding, Level, LoadError, ServerEntry};
use crate::install::{Action, InstallError, LastingCopy, Options, Rollout, Setup, binary};
use crate::{lint, sandbox};

#[derive(Default)]
pub struct Survey {
    pub servers: Vec<Server>,
    /// By the host's file that led to them. Secrets are not masked yet.
    pub findings: IndexMap<PathBuf, Vec<Finding>>,
    /// Every entry that was read, whose secrets are those to mask.
    pub entries: Vec<ServerEntry>,
    /// Why this machine cannot confine a server.
    pub no_sandbox: Option<String>,
}

#[derive(Serialize)]
pub struct Server {
    pub host: &'static str,
    pub file: String,
    pub name: String,
    pub governed: bool,
    pub priced: bool,
    pub confined: bool,
    /// Why it is not governed, or else why it is not priced, and what mends that.
    pub why: Option<String>,
    /// `None` unless a gateway can start it.
    #[serde(skip)]
    pub governance: Option<Governance>,
}

/// What a survey would find outside the gateway.
pub struct Gaps {
    pub ungoverned: usize,
    /// Hosts' files whose servers cannot be counted.
    pub unreadable: usize,
}

/// It reads only the hosts' files.
pub fn count_gaps() -> Gaps {
    let count = |setup: &Setup| {
        let documents = inventory::parse(setup);
        let entries = inventory::in_use(setup, &documents);
        let bundled: usize = setup.bundles.iter().map(|bundle| bundle.servers.len()).sum();
        bundled + entries.iter().filter(|entry| !entry.is_governed()).count()
    };
    let setups = Setup::all();
    let unreadable: HashSet<_> =
        setups.iter().flat_map(|setup| &setup.unreadable).map(|(path, _)| path).collect();
    Gaps { ungoverned: setups.iter().map(count).sum(), unreadable: unreadable.len() }
}

impl Survey {
    pub fn take() -> Result<Self, LoadError> {
        let state_dir = config::without_file()?.state_dir;
        let copy = LastingCopy::of_this_program(&state_dir);
        let options =
            Options::plain(binary::for_hosts(copy.as_ref()).unwrap_or_default(), state_dir);
        let mut surveyor = Surveyor {
            rollout: Rollout::install(Setup::all(), &options),
            options,
            copy,
            survey: Self {
                no_sandbox: sandbox::availability().err().map(|error| error.0),
                ..Self::default()
            },
            governed: Vec::new(),
            ungoverned: Vec::new(),
        };
        Setup::all().into_iter().for_each(|setup| surveyor.visit(setup));
        let Surveyor { mut survey, governed, ungoverned, .. } = surveyor;
        for (file, finding) in checks::across_servers(&governed, &ungoverned) {
            survey.note(&file, finding);
        }
        survey.entries.extend(governed.into_iter().map(|it| it.entry).chain(ungoverned));
        Ok(survey)
    }

    /// Whether every server is governed and no entry is broken.
    pub fn is_healthy(&self) -> bool {
        self.servers.iter().all(|server| server.governed)
            && !self.findings.values().flatten().any(Finding::is_error)
    }

    /// Hosts share files and entries share policies, so one finding can come up many times.
    fn note(&mut self, file: &Path, finding: Finding) {
        let file = finding.location.as_ref().map_or(file, |location| &location.file);
        let known = self.findings.entry(file.to_owned()).or_default();
        if !known.contains(&finding) {
            known.push(finding);
        }
    }
}

struct Surveyor {
    options: Options,
    copy: Option<LastingCopy>,
    /// What `install --all` would do, which says why an entry is not governed.
    rollout: Rollout,
    survey: Survey,
    governed: Vec<Governed>,
    ungoverned: Vec<ServerEntry>,
}

impl Surveyor {
    fn visit(&mut self, setup: Setup) {
        let documents = inventory::parse(&setup);
        let entries = inventory::in_use(&setup, &documents);
        for (file, _) in &documents {
            let own = || entries.iter().filter(|entry| entry.file.path == file.path);
            if let Ok(config) = config::load_as(&file.path, Some(file.host)) {
                let places =
                    own().map(|entry| &entry.declared.settings.location).collect::<Vec<_>>();
                self.lint(&file.path, &config, |entry| places.contains(&&entry.location));
            }
            own().for_each(|entry| self.visit_entry(setup.host, entry));
        }
        for bundle in &setup.bundles {
            for name in &bundle.servers {
                self.add_ungoverned(setup.host, &bundle.path, name, bundle.reason());
            }
        }
        for (path, error) in setup.unreadable {
            let finding = match error {
                InstallError::Unreadable(error) => *error.finding,
                other => Finding::error("unreadable", other.to_string()),
            };
            self.survey.note(&path, finding);
        }
    }

    fn visit_entry(&mut self, host: &'static Host, entry: &Entry) {
        let Entry { file, document, declared, .. } = entry;
        for finding in checks::of_entry(entry, &self.options.binary, self.copy.as_ref()) {
            self.survey.note(&file.path, finding);
        }
        let (server, wrap) = declared.resolve(document, &file.environment, &mut Vec::new());
        let folder = server.launch().and_then(|launch| launch.cwd.clone()).unwrap_or_default();
        let loaded = match (declared.gateway_call(), wrap) {
            (None, _) => {
                self.add_ungoverned(
                    host,
                    &file.path,
                    entry.name(),
                    self.why_ungoverned(host, entry),
                );
                return self.ungoverned.push(server);
            }
            (_, Some(mut options)) => {
                options
                    .policy
                    .iter_mut()
                    .for_each(|path| *path = file.environment.path(&folder, &path));
                // Only the policy is wanted. A remote server's variables are set by its host.
                options.remote = Default::default();
                options.command = vec![server.name.clone()];
                config::for_wrap(options)
            }
            (Some(GatewayCall::Run), None) => match config_of_run(&server) {
                Some(path) => config::load(&file.environment.path(&folder, path)),
                None => Err(Finding::error("bad-entry", "`gateway run` is given no config").into()),
            },
            (Some(_), None) => {
                Err(Finding::error("bad-entry", "its `gateway wrap` cannot be read").into())
            }
        };
        match loaded {
            Ok(config) => self.add_governed(host, entry, server, config),
            Err(error) => {
                let why = Some(format!("the gateway cannot start: {}", error.finding.message));
                let row =
                    Server { governed: true, why, ..Server::new(host, &file.path, &server.name) };
                self.survey.servers.push(row);
                let location = error.finding.location.clone().unwrap_or(server.location.clone());
                self.survey.note(&file.path, error.finding.server(&server.name).at(location));
                self.survey.entries.push(server);
            }
        }
    }

    /// `outer` is the host's entry, which starts a gateway on `config`.
    fn add_governed(&mut self, host: &Host, written: &Entry, outer: ServerEntry, config: Config) {
        let file = &*written.file.path;
        let own_state = written.state_dir(&outer);
        if let Some(fault) = config.findings.iter().find(|it| it.breaks_policy() && it.is_error()) {
            self.survey.note(file, fault.clone());
        }
        if let Some(path) = &config.path {
            self.lint(path, &config, |entry| entry.enabled);
        }
        for inner in config.servers.iter().filter(|inner| inner.enabled) {
            let mut entry = if config.path.is_some() { inner } else { &outer }.clone();
            entry.sandbox = entry.launch().and(inner.sandbox.clone());
            let confined = entry.sandbox.as_ref().is_some_and(|it| it.fault.is_none());
            if let Some(why) = self.survey.no_sandbox.as_ref().filter(|_| confined) {
                let message =
                    format!("it cannot start, since this machine cannot confine it: {why}");
                let finding = Finding::error("no-sandbox", message).server(&entry.name);
                self.survey.note(file, finding.at(entry.location.clone()));
            }
            let priced = config.policy.prices_server(&inner.name);
            let why = match config.policy.error() {
                Some(_) => Some("its policy has an error, so its calls are refused".to_owned()),
                None => (!priced).then(|| "no rule prices its tools".to_owned()),
            };
            let row = Server::new(host, config.path.as_deref().unwrap_or(file), &entry.name);
            let governance = Some(Governance::of(&config, &entry, &inner.name, own_state));
            self.survey.servers.push(Server {
                governed: true,
                priced,
                confined,
                why,
                governance,
                ..row
            });
            self.governed.push(Governed::new(entry, &inner.name, own_state, &config));
        }
        self.survey.entries.push(outer);
    }

    fn add_ungoverned(&mut self, host: &Host, file: &Path, name: &str, why: String) {
        self.survey.servers.push(Server { why: Some(why), ..Server::new(host, file, name) });
    }

    fn why_ungoverned(&self, host: &Host, entry: &Entry) -> String {
        let step = self.rollout.steps.iter().find(|step| step.path == entry.file.path);
        let report =
            step.and_then(|step| step.report_on(entry.name(), entry.declared.project.as_deref()));
        match report.map(|report| (report.action, report.reason.as_ref())) {
            Some((Action::Refused, Some(why))) => {
                format!("the host may still start it, but it is not wrapped: {why}")
            }
            Some((Action::Unchanged, Some(why))) => why.clone(),
            _ => format!("it is not wrapped; run `gateway install --host {}`", host.id),
        }
    }

    /// Keeps the errors that `check` finds in the entries that are in use.
    fn lint(&mut self, path: &Path, config: &Config, is_in_use: impl Fn(&ServerEntry) -> bool) {
        let input = lint::Input { path, config, host: None, allowed_digests: &[], live: None };
        for mut finding in lint::review(&input).findings {
            let entry = finding.server.as_ref().and_then(|name| config.server(name).ok());
            let is_missing = finding.rule == "missing-program";
            // A bare name may be on the host's PATH, but a full path is the same for everyone.
            let launch = entry.and_then(|entry| entry.launch());
            // Behind `cmd /c`, what is missing is not the program at that path.
            let is_full = |path: &Path| path.is_absolute() && !path.ends_with("cmd.exe");
            if is_missing && launch.is_some_and(|it| is_full(Path::new(&it.program))) {
                finding.level = Level::Error;
            }
            let matters = finding.level == Level::Error || is_missing;
            if matters && entry.is_some_and(&is_in_use) {
                self.survey.note(path, finding);
            }
        }
    }
}

impl Server {
    fn new(host: &Host, file: &Path, name: &str) -> Self {
        let (file, name) = (file.to_string_lossy().into_owned(), name.to_owned());
        Self {
            host: host.id,
            file,
            name,
            governed: false,
            priced: false,
            confined: false,
            why: None,
            governance: None,
        }
    }
}

/// The first argument after `run` that is neither an option nor an option's value.
fn config_of_run(entry: &ServerEntry) -> Option<&String> {
    let mut words = entry.launch()?.args.iter().skip_while(|word| *word != "run").skip(1);
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            return Some(word);
        }
        if !word.contains('=') && word != "--" {
            words.next();
        }
    }
    None
}
