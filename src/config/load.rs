//! Puts a [`Config`] together from a file, from `wrap`'s options, or from nothing.
//!
//! It fails closed. A fault in a server's entry skips that server. A fault anywhere else breaks
//! the policy, since the setting that was lost may have been a cap.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{Files, unreadable};
use super::fingerprint::Fingerprint;
use super::hosts::Host;
use super::layers::{Layer, Layers};
use super::origin::Origin;
use super::packs::{self, PackUse};
use super::relay::RelaySettings;
use super::sandboxes::Sandboxes;
use super::sections::Sections;
use super::{
    Config, Document, Environment, Finding, LoadError, ServerEntry, Source, WrapOptions, entries,
    root_keys, tables,
};
use crate::policy::Policy;

pub fn load(path: &Path) -> Result<Config, LoadError> {
    load_as(path, None)
}

/// Like [`load`], with the host to assume for a JSON file that does not show its own.
pub fn load_as(path: &Path, host: Option<&'static Host>) -> Result<Config, LoadError> {
    Origin::File(path.to_owned(), host).load(Environment::current(), Files::default())
}

/// Loads what `path` would hold if `text` were written to it.
pub fn load_unsaved(path: &Path, text: &str) -> Result<Config, LoadError> {
    let files = Files([(path.to_owned(), Ok(Source::new(path, text)))].into());
    Origin::File(path.to_owned(), None).load(Environment::current(), files)
}

pub fn for_wrap(options: WrapOptions) -> Result<Config, LoadError> {
    Origin::Wrap(options.into()).load(Environment::current(), Files::default())
}

pub fn without_file() -> Result<Config, LoadError> {
    Origin::Nothing.load(Environment::current(), Files::default())
}

impl Config {
    /// Under `wrap`, every entry of the host's files that can be read now.
    pub fn entries_in_host_files(&self) -> Vec<ServerEntry> {
        let Origin::Wrap(options) = &self.origin else { return Vec::new() };
        let read = |path: &PathBuf| {
            Origin::File(path.clone(), None).load(self.environment.clone(), Files::default())
        };
        options.host_files.iter().flat_map(read).flat_map(|config| config.servers).collect()
    }
}

impl Origin {
    /// Files that `files` already holds are not read again.
    pub fn load(self, environment: Environment, files: Files) -> Result<Config, LoadError> {
        let mut loader = Loader {
            environment,
            files,
            findings: Vec::new(),
            sections: Sections::default(),
            applied: HashSet::new(),
            packs: Vec::new(),
            sandboxes: Sandboxes::default(),
            fingerprint: Fingerprint::default(),
        };
        let (servers, policy) = match &self {
            Self::File(path, host) => loader.read_file(path, *host)?,
            Self::Wrap(options) => loader.read_wrap(options)?,
            Self::Nothing => Default::default(),
        };
        loader.finish(self, servers, policy)
    }
}

struct Loader {
    environment: Environment,
    files: Files,
    findings: Vec<Finding>,
    sections: Sections,
    /// Files whose settings are in `sections`. Many wrapped entries share one policy file.
    applied: HashSet<PathBuf>,
    packs: Vec<PackUse>,
    sandboxes: Sandboxes,
    fingerprint: Fingerprint,
}

type Loaded = Result<(Vec<ServerEntry>, Policy), LoadError>;

impl Loader {
    fn read_file(&mut self, path: &Path, host: Option<&'static Host>) -> Loaded {
        let source = self.files.read(path).map_err(|why| unreadable(path, &why))?;
        let document = Document::parse(source, host, &self.environment)?;
        let governs = root_keys::governs(&document.root);
        root_keys::check(&document.root, governs && document.host.is_none(), &mut self.findings);

        let mut layers = Layers::new(&self.environment, &mut self.files, &mut self.findings);
        layers.add(&document.root, &document.folder);
        let layers = layers.list;
        let shared = self.apply(&layers);

        let declared = entries::declared(&document, &self.environment, &mut self.findings);
        if declared.is_empty() && !governs {
            let message = format!("{} names no servers", path.display());
            let hint = "they go under [mcp_servers.NAME], or \"mcpServers\" in JSON";
            let start = document.source.locate(0..0);
            self.findings.push(Finding::note("no-servers", message).hint(hint).at(start));
        }
        let mut servers = Vec::new();
        let mut own_policies = HashMap::new();
        for entry in &declared {
            let (mut server, wrap) =
                entry.resolve(&document, &self.environment, &mut self.findings);
            if let Some(options) = wrap.filter(|_| server.skipped.is_none()) {
                match self.read_unwrapped(&options, &server, &layers) {
                    Ok(policy) => drop(own_policies.insert(server.name.clone(), policy)),
                    Err(error) => {
                        server.skipped = Some(error.finding.message.clone());
                        let finding = error.finding.server(&server.name);
                        self.findings.push(finding.at(server.location.clone()));
                    }
                }
            }
            servers.push(server);
        }
        self.findings.extend(packs::without_a_server(&self.packs, path, &servers));
        if own_policies.is_empty() {
            return Ok((servers, shared));
        }
        let part = |server: &ServerEntry| {
            (
                server.name.clone(),
                own_policies.remove(&server.name).unwrap_or_else(|| shared.clone()),
            )
        };
        let parts = servers.iter().filter(|server| server.skipped.is_none()).map(part).collect();
        Ok((servers, Policy::per_server(parts)))
    }

    /// The policy of a host's `gateway wrap` entry, whose rules know it by its `--name`.
    fn read_unwrapped(
        &mut self,
        options: &WrapOptions,
        server: &ServerEntry,
        shared: &[Layer],
    ) -> Result<Policy, LoadError> {
        let mut layers: Vec<Layer> = options.page_out_layer()?.into_iter().collect();
        layers.extend_from_slice(shared);
        layers.extend(self.wrap_layers(options, server)?);
        self.fingerprint.add_text(&server.name);
        // The file's own rules name the entry, and must go on matching it.
        let renamed = options.name() != server.name;
        if renamed && shared.iter().any(|layer| root_keys::governs(&layer.root)) {
            let message = "an entry's --name must be its name in a file that has its own policy";
            return Err(Finding::error("bad-entry", message).into());
        }
        let policy = self.apply(&layers);
        self.sandboxes.keep_last_for(&server.name);
        Ok(policy.seeing_server_as(options.name()))
    }

    fn read_wrap(&mut self, options: &WrapOptions) -> Loaded {
        let server = options.server(&self.environment)?;
        let layers = self.wrap_layers(options, &server)?;
        let policy = self.apply(&layers);
        if let Some(threshold) = options.threshold()? {
            self.sections.results.page_out_above = threshold;
        }
        Ok((vec![server], policy))
    }

    fn wrap_layers(
        &mut self,
        options: &WrapOptions,
        server: &ServerEntry,
    ) -> Result<Vec<Layer>, LoadError> {
        let base = server.launch().and_then(|launch| launch.cwd.clone()).unwrap_or_default();
        let named_at = Some(server.location.clone()).filter(|location| location.line > 0);
        let mut layers = Layers::new(&self.environment, &mut self.files, &mut self.findings);
        for path in &options.policy {
            layers.add_file(&base, path, named_at.clone());
        }
        let mut layers = layers.list;
        layers.extend(options.money_layer(&layers)?);
        Ok(layers)
    }

    fn apply(&mut self, layers: &[Layer]) -> Policy {
        let mut packs = Vec::new();
        for layer in layers {
            let uses =
                packs::read_tables(layer, &self.environment, &mut self.files, &mut self.findings);
            for used in &uses {
                self.fingerprint.add_text(&used.pack.source.text);
                if self.packs.iter().all(|known| known.location != used.location) {
                    self.packs.push(used.clone());
                }
            }
            packs.push(uses);
            self.fingerprint.add_settings(&layer.root);
            let file = layer.root.location().file;
            if layer.folder.as_os_str().is_empty() || self.applied.insert(file) {
                self.fingerprint.outline.add(&layer.root);
                self.sections.apply(layer, &self.environment, &mut self.findings);
            }
        }
        self.sandboxes.read(layers, &packs, &self.environment, &mut self.findings);
        let roots: Vec<_> = layers.iter().map(|layer| &layer.root).collect();
        tables::read(
            &roots,
            |index, own, currency, findings| {
                packs::rule_files(&packs[index], own, currency, findings)
            },
            &mut self.findings,
        )
    }

    fn finish(
        mut self,
        origin: Origin,
        mut servers: Vec<ServerEntry>,
        policy: Policy,
    ) -> Result<Config, LoadError> {
        let mut said = HashSet::new();
        self.findings.retain(|finding| said.insert((finding.server.clone(), finding.to_string())));
        let policy = match self.findings.iter().find(|finding| finding.breaks_policy()) {
            Some(fault) => Policy::broken(None, fault.without_folders()),
            None => policy,
        };
        let Sections {
            state_dir,
            results,
            ledger,
            catalog,
            limits,
            principals,
            groups,
            auth,
            alerts,
        } = self.sections;
        let state_dir = (self.environment.forced_state_dir.clone())
            .or(state_dir)
            .or_else(|| self.environment.default_state_dir.clone())
            .ok_or_else(|| {
                Finding::error("no-state-dir", "there is no home folder to keep the state in")
                    .hint("set GATEWAY_STATE_DIR")
            })?;
        self.sandboxes.assign(&mut servers, &origin, &self.files, &state_dir, &mut self.findings);
        Ok(Config {
            path: if let Origin::File(path, _) = &origin { Some(path.clone()) } else { None },
            servers,
            policy: Arc::new(policy),
            packs: self.packs,
            sandboxes: self.sandboxes,
            results,
            ledger,
            catalog,
            limits,
            relay: match origin {
                Origin::Wrap(_) => RelaySettings::WRAP,
                Origin::File(..) | Origin::Nothing => RelaySettings::MERGE,
            },
            principals,
            groups,
            auth,
            alerts,
            state_dir,
            findings: self.findings,
            origin,
            environment: self.environment,
            files: self.files,
            fingerprint: self.fingerprint,
        })
    }
}
