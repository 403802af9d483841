//! Notices edits to a config and its policy files while the gateway runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::files::{self, Files};
use super::load::Origin;
use super::tree::{Node, Value};
use super::{Config, Environment, root_keys};
use crate::policy::Policy;

/// File times can be this coarse, so a younger file may change again and keep its time.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

pub struct PolicyWatch {
    origin: Origin,
    environment: Environment,
    files: Files,
    /// Length and time of the files whose text in `files` is known to be current.
    stamps: HashMap<PathBuf, (u64, SystemTime)>,
    /// What was reported last, or the fault that was.
    reported: Result<Fingerprint, String>,
    ledger: (PathBuf, Option<String>),
    running: Vec<String>,
}

impl PolicyWatch {
    pub fn new(config: &Config) -> Self {
        let running = config.servers.iter().filter(|server| server.skipped.is_none());
        Self {
            origin: config.origin.clone(),
            environment: config.environment.clone(),
            files: config.files.clone(),
            stamps: HashMap::new(),
            reported: match config.policy.error() {
                Some(why) => Err(why.to_owned()),
                None => Ok(config.fingerprint.clone()),
            },
            ledger: (config.state_dir.clone(), config.ledger.url.clone()),
            running: running.map(|server| server.name.clone()).collect(),
        }
    }

    /// The new policy, or why there is none, if an edit has changed either. Blocks on the disk.
    pub fn changed(&mut self) -> Option<Result<Policy, String>> {
        if !self.refresh() {
            return None;
        }
        let reloaded = self.reload();
        let outcome =
            reloaded.as_ref().map(|config| config.fingerprint.clone()).map_err(String::clone);
        if outcome == self.reported {
            return None;
        }
        self.reported = outcome;
        Some(reloaded.map(|config| Arc::unwrap_or_clone(config.policy)))
    }

    /// Reads again whatever may have changed, and says whether anything has.
    fn refresh(&mut self) -> bool {
        let mut changed = false;
        for (path, known) in &mut self.files.0 {
            let found = path.metadata().ok();
            // A config that came through a pipe cannot be read twice.
            if known.is_ok() && found.as_ref().is_some_and(|found| !found.is_file()) {
                continue;
            }
            let stamp = found.and_then(|found| Some((found.len(), found.modified().ok()?)));
            if stamp.is_some() && stamp.as_ref() == self.stamps.get(path) {
                continue;
            }
            let current = files::read_regular(path);
            let settled = |(_, time): &(u64, SystemTime)| {
                current.is_ok() && time.elapsed().is_ok_and(|age| age > CLOCK_GRAIN)
            };
            match stamp.filter(settled) {
                Some(stamp) => self.stamps.insert(path.clone(), stamp),
                None => self.stamps.remove(path),
            };
            changed |= current.as_ref().map(|new| &new.text) != known.as_ref().map(|old| &old.text);
            *known = current;
        }
        changed
    }

    fn reload(&mut self) -> Result<Config, String> {
        if let Origin::File(path, _) = &self.origin {
            let name = Path::new(path.file_name().unwrap_or_default()).display();
            match self.files.read(path) {
                Err(why) => return Err(format!("{name} {why}")),
                Ok(source) if source.text.trim().is_empty() => {
                    return Err(format!("{name} is empty"));
                }
                Ok(_) => {}
            }
        }
        let loaded = self.origin.clone().load(self.environment.clone(), self.files.clone());
        let config = loaded.map_err(|error| error.finding.without_folders())?;
        self.files = config.files.clone();
        if let Some(why) = config.policy.error() {
            return Err(why.to_owned());
        }
        if (&config.state_dir, &config.ledger.url) != (&self.ledger.0, &self.ledger.1) {
            return Err("`state_dir` or the ledger's `url` has changed; restart the gateway".into());
        }
        // Servers run until a restart, and the new rules were not written for one that has gone.
        let kept = |name: &&String| {
            config.servers.iter().any(|server| server.name == **name && server.skipped.is_none())
        };
        match self.running.iter().find(|name| !kept(name)) {
            Some(name) if self.reported.as_ref() != Ok(&config.fingerprint) => Err(format!(
                "the server `{name}` is running but was removed, renamed or switched off; restart the gateway"
            )),
            _ => Ok(config),
        }
    }
}

/// A digest of the gateway's own settings. Hosts rewrite their files often, for other reasons.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn add_settings(&mut self, root: &Node) {
        self.add_text("file");
        for member in root.members() {
            if root_keys::GATEWAY.contains(&member.key.as_str()) {
                self.add_text(&member.key);
                self.add_node(&member.node);
            }
        }
    }

    pub fn add_text(&mut self, text: &str) {
        self.0 = Sha256::new().chain_update(self.0).chain_update(text).finalize().into();
    }

    fn add_node(&mut self, node: &Node) {
        match &node.value {
            Value::Array(items) => {
                self.add_text(&format!("list of {}", items.len()));
                items.iter().for_each(|item| self.add_node(item));
            }
            Value::Table(members) => {
                self.add_text(&format!("table of {}", members.len()));
                for member in members {
                    self.add_text(&member.key);
                    self.add_node(&member.node);
                }
            }
            scalar => self.add_text(&format!("{scalar:?}")),
        }
    }
}
