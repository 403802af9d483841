//! Notices edits to a config and its policy files while the gateway runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::files::{self, Files};
use super::fingerprint::Fingerprint;
use super::origin::Origin;
use super::outline::Outline;
use super::stamp::{self, Stamp, Stamps};
use super::{AlertSettings, Config, Environment, Finding, Roster, WEBHOOK_OFF};
use crate::policy::Policy;

/// Files that have not changed for this long are taken to be saved whole.
const STILL_FOR: Duration = Duration::from_millis(50);
/// How many times that is waited for.
const MOST_WAITS: usize = 10;

pub struct PolicyWatch {
    origin: Origin,
    environment: Environment,
    files: Files,
    seen: HashMap<PathBuf, Seen>,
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

/// What the last look at one file found.
struct Seen {
    stamp: Option<Stamp>,
    /// When it was first found with this stamp.
    since: Instant,
    /// Its text was read so long after that, that any later write changes the stamp.
    is_settled: bool,
    /// It is on the root file system or that of the state folder, so it is as quick as those.
    is_near: bool,
    /// A config that came through a pipe cannot be read twice.
    is_piped: bool,
}

impl PolicyWatch {
    pub fn new(config: &Config) -> Self {
        let running = config.usable_servers();
        Self {
            origin: config.origin.clone(),
            environment: config.environment.clone(),
            files: config.files.clone(),
            seen: HashMap::new(),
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
        if self.refresh() { self.take_edit() } else { None }
    }

    /// Like [`PolicyWatch::changed`], but gives a save that is under way a moment to finish.
    pub fn changed_once_saved(&mut self) -> Option<Result<Policy, String>> {
        if !self.refresh() {
            return None;
        }
        for _ in 0..MOST_WAITS {
            let began = Instant::now();
            std::thread::sleep(STILL_FOR);
            if !self.refresh() && self.seen.values().all(|seen| seen.since <= began) {
                break;
            }
        }
        self.take_edit()
    }

    /// What shows the next edit without a read. `None` while a write could leave a stamp as it is,
    /// or if a file may be on a network, where even asking for its stamp can hang.
    pub fn stamps(&self) -> Option<Stamps> {
        let mut stamps = Vec::new();
        for path in self.files.0.keys() {
            let seen = self.seen.get(path)?;
            if !seen.is_piped {
                stamps.push((seen.is_settled && seen.is_near).then(|| (path.clone(), seen.stamp))?);
            }
        }
        Some(Stamps(stamps))
    }

    fn take_edit(&mut self) -> Option<Result<Policy, String>> {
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
            let stamp = Stamp::of(path);
            let first_seen = || Seen {
                stamp,
                since: Instant::now(),
                is_settled: false,
                is_near: is_near(path, &self.ledger.0),
                is_piped: false,
            };
            let seen = self.seen.entry(path.clone()).or_insert_with(first_seen);
            seen.is_piped = known.is_ok() && stamp.is_some_and(|stamp| !stamp.is_file);
            if seen.is_piped || (seen.is_settled && seen.stamp == stamp) {
                continue;
            }
            if seen.stamp != stamp {
                *seen = first_seen();
            }
            let is_old = seen.since.elapsed() > stamp.map_or(STILL_FOR, Stamp::resolution);
            let current = files::read_regular(path);
            // A file that is there and cannot be read may be readable next time, with this stamp.
            seen.is_settled = is_old && (current.is_ok() || stamp.is_none_or(|it| !it.is_file));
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

fn is_near(path: &Path, state_dir: &Path) -> bool {
    let device = stamp::device(path);
    device.is_some()
        && [state_dir, Path::new("/")].into_iter().any(|it| stamp::device(it) == device)
}
