//! A connection to the SQLite ledger, which checks that its file was not damaged or replaced.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql};
use smallvec::SmallVec;

use super::connection::{Access, Connection, Header, OnRow};
use super::schema::{self, Dialect};
use super::value::{Row, Value};
use crate::config::SyncMode;
use crate::ledger::error::{LedgerError, Result};
use crate::os::files::{self, private_options};

/// How long to wait for another process's transaction.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
/// The WAL is copied into the database and starts over at this many pages of 4 KiB.
const WAL_PAGES: i64 = 1500;
/// A file up to this size is checked whole when opened: it is quick, and a truncated file is small.
const CHECKED_WHOLE: u64 = 1 << 20;
/// The byte of the `-shm` file that a writer locks, as SQLite's WAL format defines it.
const WRITE_LOCK_BYTE: u8 = 120;

const DIALECT: Dialect = Dialect {
    sequence: "INTEGER PRIMARY KEY",
    clustered: "WITHOUT ROWID",
    bytes: "BLOB",
    find_ledger: "SELECT count(*) FROM sqlite_schema WHERE name = 'ledger'",
    extra_sql: [("", ""); 2],
};

pub struct Sqlite {
    db: rusqlite::Connection,
    path: PathBuf,
    sync: SyncMode,
    /// Whether commits now wait for the disk. `None` while SQLite's default holds.
    is_flushing: Option<bool>,
    /// The file as last seen. `None` for a database that has none, or is being created.
    seen: Option<FileState>,
    is_suspect: Arc<AtomicBool>,
    checkpoint_checks: u32,
    /// How much of the WAL the last checkpoint had to leave in place.
    pinned_pages: i64,
    /// Holds the file that `db` has open, if that is an upgraded copy of a read-only ledger.
    copy: Option<tempfile::TempDir>,
}

#[derive(Clone, Copy)]
struct FileState {
    size: u64,
    identity: Option<(u64, u64)>,
    is_read_only: bool,
}

impl Sqlite {
    /// Opens a ledger that is known to have existed.
    pub fn open(path: &Path, sync: SyncMode, is_suspect: Arc<AtomicBool>) -> Result<Self> {
        // The file is checked first because SQLite deletes the WAL of an empty file.
        let seen = file_state(path)?;
        let mut this = Self { sync, seen: Some(seen), is_suspect, ..Self::connect(path)? };
        // On macOS a sync without `fullfsync` ends in the drive's cache. Other systems ignore it.
        // `secure_delete` overwrites what is deleted, such as an expired recording.
        this.script(&format!(
            "PRAGMA fullfsync = ON; PRAGMA cache_size = -160;
             PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {}",
            // The automatic checkpoint is for connections other than the writer's.
            5 * WAL_PAGES,
            2 * WAL_PAGES * 4096
        ))?;
        if seen.size <= CHECKED_WHOLE || this.is_suspect.load(Ordering::Relaxed) {
            let verdict = this.as_dyn().first::<String>("PRAGMA quick_check(1)", &[])?;
            if let Some(fault) = verdict.filter(|verdict| verdict != "ok") {
                return Err(this.damaged(&fault.replace('\n', " ")));
            }
            this.is_suspect.store(false, Ordering::Relaxed);
        }
        Ok(this)
    }

    /// Puts the tables in a file that may be empty, and returns the ledger's id.
    pub fn create(path: &Path) -> Result<String> {
        let mut this = Self::connect(path)?;
        this.script("PRAGMA journal_mode = WAL")?;
        let id = this.migrate()?;
        this.script("PRAGMA wal_checkpoint")?;
        Ok(id)
    }

    /// An empty ledger in memory, so that looking at a ledger does not create one.
    pub fn placeholder() -> Result<Self> {
        let mut this = Self::connect(Path::new(":memory:"))?;
        this.migrate()?;
        Ok(this)
    }

    /// Brings an existing ledger to the current format, and returns its id.
    pub fn upgrade(&mut self) -> Result<String> {
        match schema::stored_format(self, &DIALECT)? {
            0 => Err(self.damaged("it holds no ledger")),
            schema::FORMAT => Ok(self.header()?.id),
            _ if self.is_read_only() => self.migrate_a_copy(),
            _ => self.migrate(),
        }
    }

    fn is_read_only(&self) -> bool {
        self.seen.is_some_and(|file| file.is_read_only)
            || self.db.is_readonly(rusqlite::MAIN_DB).unwrap_or(false)
    }

    /// Lets an archived ledger be read without changing it.
    fn migrate_a_copy(&mut self) -> Result<String> {
        let folder = tempfile::tempdir().map_err(LedgerError::unavailable)?;
        let path = folder.path().join("ledger.db");
        private_options()
            .write(true)
            .create_new(true)
            .open(&path)
            .map_err(LedgerError::unavailable)?;
        self.write("VACUUM INTO ?1", &[Value::Text(&path.to_string_lossy())])?;
        let mut copy = Self::connect(&path)?;
        let id = copy.migrate()?;
        copy.script("PRAGMA query_only = ON")?;
        self.keep_wal();
        (self.db, self.copy) = (copy.db, Some(folder));
        Ok(id)
    }

    fn migrate(&mut self) -> Result<String> {
        self.script("BEGIN IMMEDIATE")?;
        schema::migrate(self, &DIALECT)?;
        self.commit()?;
        Ok(self.header()?.id)
    }

    fn connect(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db =
            rusqlite::Connection::open_with_flags(path, flags).map_err(LedgerError::unavailable)?;
        db.set_prepared_statement_cache_capacity(48);
        let mut this = Self {
            db,
            path: path.to_owned(),
            sync: SyncMode::Full,
            is_flushing: None,
            seen: None,
            is_suspect: Arc::default(),
            checkpoint_checks: 0,
            pinned_pages: 0,
            copy: None,
        };
        this.set_lock_timeout(LOCK_TIMEOUT);
        Ok(this)
    }

    /// All processes append to one WAL, so a flush also covers every earlier commit.
    fn set_flushing(&mut self, is_flushing: bool) -> Result<()> {
        if self.is_flushing != Some(is_flushing) {
            let level = if is_flushing { "FULL" } else { "NORMAL" };
            self.script(&format!("PRAGMA synchronous = {level}"))?;
            self.is_flushing = Some(is_flushing);
        }
        Ok(())
    }

    /// Polls often. SQLite's own wait backs off to 100 ms, and so loses the lock to a busy process.
    fn set_lock_timeout(&mut self, timeout: Duration) {
        let mut started = Instant::now();
        let _ = self.db.busy_handler(Some(move |tries: i32| {
            if tries == 0 {
                started = Instant::now();
            }
            let waits = started.elapsed() < timeout;
            if waits {
                std::thread::sleep(Duration::from_micros(50 << tries.clamp(0, 5)));
            }
            waits
        }));
    }

    /// Whether it was blocked, and the pages in the WAL: -1 while another checkpoint runs.
    fn checkpoint(&self, pragma: &str) -> Option<(bool, i64)> {
        self.db.query_row(pragma, [], |row| Ok((row.get(0)?, row.get(1)?))).ok()
    }

    fn header(&mut self) -> Result<Header> {
        let read = |row: &mut Row| Ok(Header { format: row.take()?, id: row.take()?, now: None });
        let header = self.as_dyn().all("SELECT format, id FROM ledger", &[], read)?.pop();
        header.ok_or_else(|| self.damaged("it has no header"))
    }

    /// An open file outlives its name and its pages stay cached, so SQLite would count on in a
    /// ledger that no other process can see.
    fn check_file(&mut self, access: Access) -> Result<()> {
        let Some(before) = self.seen else { return Ok(()) };
        let now = file_state(&self.path).inspect_err(|_| self.mark_suspect())?;
        if now.identity != before.identity {
            return Err(self.damaged("it was replaced while in use"));
        }
        if now.size < before.size {
            return Err(self.damaged("it was cut short while in use"));
        }
        if (now.is_read_only || self.copy.is_some()) && access != Access::Read {
            return Err(LedgerError::Unavailable(format!("{} is read-only", self.path.display())));
        }
        self.seen = Some(now);
        Ok(())
    }

    fn damaged(&self, why: &str) -> LedgerError {
        self.mark_suspect();
        LedgerError::Damaged(format!("{}: {why}", self.path.display()))
    }

    /// The WAL may be the only good copy.
    fn mark_suspect(&self) {
        self.is_suspect.store(true, Ordering::Relaxed);
        self.keep_wal();
    }

    /// Turns off the checkpoint on close, which would write the WAL into the file and delete it.
    fn keep_wal(&self) {
        let _ = self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    fn explain(&self, error: rusqlite::Error) -> LedgerError {
        let path = self.path.display();
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                self.damaged(&error.to_string())
            }
            Some(ErrorCode::DatabaseBusy) => {
                let holder = self.lock_holder().map(|it| format!(": {it}")).unwrap_or_default();
                LedgerError::Unavailable(format!("{path} is locked by another program{holder}"))
            }
            _ => LedgerError::Unavailable(format!("{path}: {error}")),
        }
    }

    fn lock_holder(&self) -> Option<String> {
        // SQLite puts its other files beside the target of a link.
        let mut index = fs::canonicalize(&self.path).ok()?.into_os_string();
        index.push("-shm");
        files::lock_holder(Path::new(&index), WRITE_LOCK_BYTE)
    }

    fn as_dyn(&mut self) -> &mut dyn Connection {
        self
    }
}

impl Connection for Sqlite {
    fn begin(&mut self, access: Access) -> Result<Header> {
        self.check_file(access)?;
        match access {
            Access::Read => {}
            Access::Write => self.set_flushing(self.sync == SyncMode::Full)?,
            Access::LazyWrite => self.set_flushing(false)?,
        }
        self.write(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }, &[])?;
        self.header()
    }

    fn commit(&mut self) -> Result<()> {
        self.write("COMMIT", &[])
    }

    fn run(&mut self, sql: &str, sets: &[&[Value]], on_row: OnRow) -> Result<Vec<u64>> {
        let explain = |error| self.explain(error);
        let mut statement = self.db.prepare_cached(sql).map_err(explain)?;
        let mut changes = Vec::with_capacity(sets.len());
        for (set, parameters) in sets.iter().enumerate() {
            let mut rows =
                statement.query(rusqlite::params_from_iter(*parameters)).map_err(explain)?;
            while let Some(row) = rows.next().map_err(explain)? {
                let columns = (0..row.as_ref().column_count()).map(|column| row.get_ref(column));
                let values: SmallVec<[Value; 36]> = columns.flatten().map(Value::from).collect();
                on_row(set, &mut Row::new(&values))?;
            }
            changes.push(self.db.changes());
        }
        Ok(changes)
    }

    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        let parameters = rusqlite::params_from_iter(parameters);
        let written = self.db.prepare_cached(sql).and_then(|mut sql| sql.execute(parameters));
        written.map(drop).map_err(|error| self.explain(error))
    }

    fn write_each(&mut self, sql: &str, sets: &[&[Value]]) -> Result<()> {
        self.run(sql, sets, &mut |_, _| Ok(())).map(drop)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.db.execute_batch(sql).map_err(|error| self.explain(error))
    }

    /// A writing transaction already has the whole database.
    fn lock(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn journal_end(&mut self) -> Result<i64> {
        Ok(self.as_dyn().first("SELECT coalesce(max(seq), 0) FROM journal", &[])?.unwrap_or(0))
    }

    fn storage_faults(&mut self) -> Result<Vec<String>> {
        let mut faults = self.as_dyn().all("PRAGMA integrity_check(20)", &[], |row| row.take())?;
        faults.retain(|fault| fault != "ok");
        Ok(faults)
    }

    /// SQLite's own checkpoint lets other writers go on, so under steady load the WAL never starts
    /// over, and from then on every commit syncs the disk twice. This one makes them wait once.
    fn checkpoint_if_due(&mut self) {
        self.checkpoint_checks = self.checkpoint_checks.wrapping_add(1);
        if self.checkpoint_checks % 16 != 1 {
            return;
        }
        let Some((_, pages)) = self.checkpoint("PRAGMA wal_checkpoint(NOOP)") else { return };
        self.pinned_pages = self.pinned_pages.min(pages.max(0));
        if pages < self.pinned_pages + WAL_PAGES {
            return;
        }
        // It waits for readers too, and a report can read for long: give up soon, and try less often.
        self.set_lock_timeout(Duration::from_millis(20));
        self.pinned_pages = match self.checkpoint("PRAGMA wal_checkpoint(RESTART)") {
            Some((true, pages)) => pages.max(0),
            _ => 0,
        };
        self.set_lock_timeout(LOCK_TIMEOUT);
    }

    /// Old copies of pages stay in the WAL until they are written over.
    fn erase_deleted(&mut self) -> bool {
        self.set_lock_timeout(Duration::from_millis(20));
        let done = self.checkpoint("PRAGMA wal_checkpoint(TRUNCATE)");
        self.set_lock_timeout(LOCK_TIMEOUT);
        done.is_some_and(|(was_blocked, _)| !was_blocked)
    }

    fn is_reusable(&self) -> bool {
        self.seen.is_some()
    }
}

fn file_state(path: &Path) -> Result<FileState> {
    let name = path.display();
    match fs::metadata(path) {
        Ok(file) if file.len() == 0 => Err(LedgerError::Damaged(format!("{name} is empty"))),
        Ok(file) => Ok(FileState {
            size: file.len(),
            identity: files::identity(&file),
            is_read_only: file.permissions().readonly(),
        }),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(LedgerError::Damaged(format!("{name} existed, and is missing")))
        }
        Err(error) => Err(LedgerError::Unavailable(format!("{name}: {error}"))),
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match *self {
            Self::Null => slot.assign_null(),
            Self::Int(number) => slot.assign_int(number),
            Self::Text(text) => slot.assign_transient_text(text),
            Self::Bytes(bytes) => slot.assign_transient_blob(bytes),
        }
    }
}

/// What the ledger never writes becomes bytes, which no reader of a number or text accepts.
impl<'a> From<ValueRef<'a>> for Value<'a> {
    fn from(value: ValueRef<'a>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Int(number),
            ValueRef::Text(text) => str::from_utf8(text).map_or(Self::Bytes(text), Self::Text),
            ValueRef::Blob(bytes) => Self::Bytes(bytes),
            ValueRef::Real(_) => Self::Bytes(&[]),
        }
    }
}
