//! The little that a database must offer. Everything above it is written once, in SQL that SQLite
//! and PostgreSQL both accept.

use jiff::Timestamp;

use super::value::{FromValue, Row, Value};
use crate::ledger::error::Result;

/// Where a ledger lives, and how its processes tell that another has died.
pub trait Backend: Send + Sync {
    /// A missing ledger is created only if `may_create`, and on SQLite only for writing.
    fn connect(&self, access: Access, may_create: bool) -> Result<Box<dyn Connection>>;

    /// Whether an idle connection can die, so that its failure is worth a try with a new one.
    fn drops_connections(&self) -> bool;

    /// Records that `process` is alive. Each of the writer's transactions starts with this, which
    /// also waits for any earlier commit of that process that is still running on the database.
    fn announce(&self, db: &mut dyn Connection, process: &str) -> Result<()>;

    fn is_alive(&self, db: &mut dyn Connection, process: &str) -> Result<bool>;

    /// Undoes `announce`, so that whatever the process still holds is recovered at once.
    fn withdraw(&self, db: Option<&mut dyn Connection>, process: &str);

    /// Removes the lock files or leases of dead processes.
    fn sweep(&self, db: &mut dyn Connection) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Reads a snapshot, and may take long.
    Read,
    Write,
    /// A write that need not wait for the disk. A power cut may undo it, until a later write is flushed.
    LazyWrite,
}

/// What every transaction reads first.
pub struct Header {
    pub format: i64,
    pub id: String,
    /// The database's clock, if it has its own.
    pub now: Option<Timestamp>,
}

pub type OnRow<'a> = &'a mut dyn FnMut(usize, &mut Row) -> Result<()>;

/// A blocking connection. One that has returned an error is dropped, which rolls it back.
pub trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<Header>;

    fn commit(&mut self) -> Result<()>;

    /// Runs a statement once for each set of parameters, in one round trip. `on_row` is told which
    /// set a row answers. Returns how many rows each run changed.
    fn run(&mut self, sql: &str, sets: &[&[Value]], on_row: OnRow) -> Result<Vec<u64>>;

    /// Runs a statement whose answer is not needed. It may be sent with the next one.
    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()>;

    /// [`Connection::write`] for each set of parameters.
    fn write_each(&mut self, sql: &str, sets: &[&[Value]]) -> Result<()> {
        sets.iter().try_for_each(|parameters| self.write(sql, parameters))
    }

    /// Runs several statements without parameters.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Keeps other writers away from `name` until the transaction ends.
    fn lock(&mut self, name: &str) -> Result<()>;

    /// A place in the journal before which no row can still appear. Called outside a transaction.
    fn journal_end(&mut self) -> Result<i64>;

    /// Whether another program answers, so that each row has to be sent.
    fn is_server(&self) -> bool {
        false
    }

    /// Faults that the database finds in its own storage.
    fn storage_faults(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Called between transactions, once their callers have been answered.
    fn checkpoint_if_due(&mut self) {}

    /// Removes what deleted rows left behind in the database's files. Called between transactions.
    /// False if another process was in the way.
    fn erase_deleted(&mut self) -> bool {
        true
    }

    /// False for the empty placeholder that is read when no ledger exists yet.
    fn is_reusable(&self) -> bool {
        true
    }
}

impl dyn Connection + '_ {
    /// Returns how many rows changed.
    pub fn change(&mut self, sql: &str, parameters: &[Value]) -> Result<u64> {
        Ok(self.run(sql, &[parameters], &mut |_, _| Ok(()))?.iter().sum())
    }

    /// Visits the rows without keeping them.
    pub fn each(
        &mut self,
        sql: &str,
        parameters: &[Value],
        mut visit: impl FnMut(&mut Row) -> Result<()>,
    ) -> Result<()> {
        self.run(sql, &[parameters], &mut |_, row| visit(row)).map(drop)
    }

    pub fn all<T>(
        &mut self,
        sql: &str,
        parameters: &[Value],
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, parameters, |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// The first column of the first row.
    pub fn first<T: FromValue>(&mut self, sql: &str, parameters: &[Value]) -> Result<Option<T>> {
        Ok(self.all(sql, parameters, |row| row.take())?.into_iter().next())
    }
}
