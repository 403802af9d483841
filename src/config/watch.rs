//! Notices edits to a config and its policy files while the gateway runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::files::{self, Files};
use super::fingerprint::Fingerprint;
use super::origin::Origin;
use super::outline::Outline;
use super::{AlertSettings, Config, Environment, Finding, Roster, WEBHOOK_OFF};
use crate::policy::Policy;

/// File times can be this coarse, so a younger file may change again and keep its time.
const FILE_TIME_RESOLUTION: Duration = Duration::from_secs(2);

pub struct PolicyWatch {
    origin: Origin,
    environment: Environment,
    files: Files,
    /// Length and time of the files whose text in `files` is known to be current.
    stamps: HashMap<PathBuf, (u64, SystemTime)>,
    /// The settings or the fault that `changed` reported last, so that neither is reported twice.
    reported: Result<Fingerprint, String>,
    /// The last settings that were valid, and how they differed from those before.
    outline: Outline,
    changes: String,
    alerts: Vec<AlertSettings>,
    roster: Arc<Roster>,
    webhooks_off: Vec<Finding>,
    ledger: (PathBuf, Option<String>),
    running: Vec<String>,
}

impl PolicyWatch {
    pub fn new(config: &Config) -> Self {
        let running = config.usable_servers();
        Self {
            origin: config.origin.clone(),
            environment: config.environment.clone(),
            files: config.files.clone(),
            stamps: HashMap::new(),
            reported: match config.policy.error() {
                Some(why) => Err(why.to_owned()),
                None => Ok(config.fingerprint.clone()),
            },
            outline: config.fingerprint.outline.clone(),
            changes: String::new(),
            alerts: config.alerts.clone(),
            roster: Arc::new(Roster::of(config)),
            webhooks_off: Vec::new(),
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
        if let Ok(Fingerprint { outline, .. }) = &outcome {
            self.changes = outline.changes_since(&self.outline);
            self.outline = outline.clone();
        }
        self.reported = outcome;
        Some(reloaded.map(|config| {
            self.roster = Arc::new(self.roster.edited(&config));
            self.alerts = config.alerts;
            self.webhooks_off = config.findings;
            self.webhooks_off.retain(|finding| finding.rule == WEBHOOK_OFF);
            Arc::unwrap_or_clone(config.policy)
        }))
    }

    /// Those of the last valid settings.
    pub fn alerts(&self) -> &[AlertSettings] {
        &self.alerts
    }

    /// That of the last valid settings, without the tokens that were withdrawn since.
    pub fn roster(&self) -> Arc<Roster> {
        self.roster.clone()
    }

    /// The webhooks that the last valid edit left without an address.
    pub fn webhooks_off(&self) -> &[Finding] {
        &self.webhooks_off
    }

    /// What the last valid edit changed, in words. Empty if it only mended a fault.
    pub fn changes(&self) -> &str {
        &self.changes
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
                current.is_ok() && time.elapsed().is_ok_and(|age| age > FILE_TIME_RESOLUTION)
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
        let checked = self.check(&config);
        if checked.is_err()
            && let Some(fewer) = self.roster.without_withdrawn_tokens(&config)
        {
            self.roster = Arc::new(fewer);
        }
        checked.map(|()| config)
    }

    /// Whether these settings can be put into force.
    fn check(&self, config: &Config) -> Result<(), String> {
        if let Some(why) = config.policy.error() {
            return Err(why.to_owned());
        }
        if (&config.state_dir, &config.ledger.url) != (&self.ledger.0, &self.ledger.1) {
            return Err("`state_dir` or the ledger's `url` has changed; restart the gateway".into());
        }
        // Servers run until a restart, and the new rules were not written for one that has gone.
        let kept = |name: &&String| config.usable_servers().any(|server| server.name == **name);
        match self.running.iter().find(|name| !kept(name)) {
            Some(name) if self.reported.as_ref() != Ok(&config.fingerprint) => Err(format!(
                "the server `{name}` is running but was removed, renamed or switched off; restart the gateway"
            )),
            _ => Ok(()),
        }
    }
}
