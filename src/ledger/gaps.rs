//! Entries that the ledger had not taken when a gateway stopped. A file in the state folder keeps
//! their number, until the next gateway that can write turns it into an `audit_gap` event.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use super::call::{new_call_id, time_of_call_id};
use super::db::{Access, Database, Slot, Transaction, location, values};
use super::error::Result;
use super::journal::Entry;
use super::queue::Queue;
use crate::config::LedgerSettings;
use crate::os::files::{name_of, write_private};
use crate::os::terminal::counted;

/// Calls wait while these are written.
const MOST_AT_ONCE: usize = 32;

pub struct Gaps {
    settings: LedgerSettings,
    state_dir: PathBuf,
    /// Found when first needed, since reading a URL may load certificates.
    folder: OnceLock<PathBuf>,
}

/// Notes what is still unwritten when it is dropped, which it also is if the wait is given up.
pub struct Closing<'a> {
    pub queue: &'a Queue,
    pub gaps: &'a Gaps,
}

impl Gaps {
    pub fn new(settings: &LedgerSettings, state_dir: &Path) -> Self {
        Self {
            settings: settings.clone(),
            state_dir: state_dir.to_owned(),
            folder: OnceLock::new(),
        }
    }

    /// One state folder may serve configs with different ledgers.
    fn folder(&self) -> &Path {
        self.folder
            .get_or_init(|| {
                let place = location(&self.settings, &self.state_dir);
                let ledger = match self.settings.url {
                    Some(_) => hex::encode(&Sha256::digest(place)[..8]),
                    None => "sqlite".to_owned(),
                };
                self.state_dir.join("ledger.gaps").join(ledger)
            })
            .as_path()
    }
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let lost = self.queue.unwritten();
        if lost == 0 {
            return;
        }
        // A commit that is still under way may yet succeed.
        tracing::error!("lost up to {} that the ledger had not taken", counted(lost, "entry"));
        let path = self.gaps.folder().join(new_call_id());
        if let Err(error) = write_private(&path, lost.to_string().as_bytes()) {
            tracing::error!("no audit_gap event will count them: {}: {error}", path.display());
        }
    }
}

/// A file's name is the id of its event, so two gateways that find it write only one.
pub fn record(database: &Database, connection: &mut Slot) -> Result<()> {
    let files = fs::read_dir(database.gaps.folder()).into_iter().flatten().flatten();
    let gaps = files.filter_map(|file| {
        let path = file.path();
        let id = name_of(&path).to_owned();
        // A name with an ending is that of a file that is still being written.
        let stopped = time_of_call_id(&id).filter(|_| path.extension().is_none())?;
        let lost: u64 = fs::read_to_string(&path).ok()?.parse().ok()?;
        let lost = counted(lost, "entry");
        let detail = format!("up to {lost} went missing when a gateway stopped at {stopped}");
        Some((path, id, detail))
    });
    for (path, id, detail) in gaps.take(MOST_AT_ONCE) {
        database.transact(connection, Access::Write, |tx: &mut Transaction| {
            // The condition is that of the index.
            let sql = "SELECT count(*) FROM journal \
                       WHERE call_id = ?1 AND (kind <> 'call' OR outcome = 'unknown')";
            if tx.db.first::<i64>(sql, &values![&id])? != Some(0) {
                return Ok(());
            }
            let mut gap = Entry::event("audit_gap", detail, tx.now);
            gap.call.id = id;
            gap.append(tx.db)
        })?;
        let _ = fs::remove_file(path);
    }
    Ok(())
}
