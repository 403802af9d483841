//! Transactions on SQLite or PostgreSQL: the only part of the ledger that knows which it is.

mod connection;
mod folder;
mod location;
mod postgres;
mod postgres_text;
mod postgres_url;
mod schema;
mod server;
mod sqlite;
mod value;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

pub use connection::{Access, Backend, Connection};
#[cfg(test)]
pub use connection::{Header, OnRow};
pub use location::location;
pub(super) use value::values;
pub use value::{Row, Value};

use super::error::{LedgerError, Result};
use super::gaps::Gaps;
use crate::config::LedgerSettings;
use crate::os::random;

/// Replaces both this machine's clock and the database's.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// A place for a connection, filled when first needed and emptied by a failure.
pub type Slot = Option<Box<dyn Connection>>;

pub struct Database {
    pub backend: Box<dyn Backend>,
    /// Names this process in its holds.
    pub process: String,
    pub gaps: Gaps,
    clock: Option<Clock>,
    /// The first ledger seen. Meeting another means that it was replaced.
    ledger_id: OnceLock<String>,
    idle: Mutex<Vec<Box<dyn Connection>>>,
}

pub struct Transaction<'a> {
    pub db: &'a mut dyn Connection,
    pub now: Timestamp,
    pub process: &'a str,
}

impl Database {
    pub fn new(settings: &LedgerSettings, state_dir: &Path, clock: Option<Clock>) -> Self {
        Self {
            backend: match &settings.url {
                Some(url) => Box::new(server::PostgresBackend { url: url.clone() }),
                None => Box::new(folder::SqliteBackend::new(state_dir, settings.sync)),
            },
            process: hex::encode(random::bytes::<8>()),
            gaps: Gaps::new(settings, state_dir),
            clock,
            ledger_id: OnceLock::new(),
            idle: Mutex::default(),
        }
    }

    /// The time on this machine.
    pub fn now(&self) -> Timestamp {
        self.clock.as_ref().map_or_else(Timestamp::now, |clock| clock())
    }

    /// Commits what `work` does, or none of it. After an error from the commit itself, either
    /// may have happened.
    pub fn transact<T>(
        &self,
        slot: &mut Slot,
        access: Access,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let (mut db, now) = self.begin(slot.take(), access)?;
        let done = work(&mut Transaction { db: &mut *db, now, process: &self.process })?;
        db.commit()?;
        *slot = db.is_reusable().then_some(db);
        Ok(done)
    }

    fn begin(&self, kept: Slot, access: Access) -> Result<(Box<dyn Connection>, Timestamp)> {
        let (db, header) = match kept.map(|mut db| db.begin(access).map(|header| (db, header))) {
            Some(Ok(begun)) => begun,
            Some(Err(error)) if !self.backend.drops_connections() => return Err(error),
            _ => {
                // A new ledger in place of one that was seen would count from zero.
                let mut db = self.backend.connect(access, self.ledger_id.get().is_none())?;
                db.begin(access).map(|header| (db, header))?
            }
        };
        if header.format > schema::FORMAT {
            return Err(LedgerError::NewerFormat { found: header.format, known: schema::FORMAT });
        }
        let is_placeholder = !db.is_reusable() && self.ledger_id.get().is_none();
        if !is_placeholder && *self.ledger_id.get_or_init(|| header.id.clone()) != header.id {
            return Err(LedgerError::damaged("it was deleted or replaced while this gateway ran"));
        }
        let now = header.now.filter(|_| self.clock.is_none()).unwrap_or_else(|| self.now());
        Ok((db, now))
    }

    /// Lends a connection from the pool. The caller bounds how many are out at once.
    pub fn pooled<T>(&self, work: impl FnOnce(&mut Slot) -> T) -> T {
        let mut slot = self.idle.lock().pop();
        let done = work(&mut slot);
        self.idle.lock().extend(slot);
        done
    }

    pub fn close_pool(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        drop(idle);
    }
}

impl Transaction<'_> {
    pub fn after(&self, duration: SignedDuration) -> Timestamp {
        self.now.checked_add(duration).unwrap_or(Timestamp::MAX)
    }
}
