//! A blocking connection to PostgreSQL. It sends statements without waiting for each answer, so a
//! transaction takes a few round trips however many calls share it.
//!
//! A pooler may give each transaction another session, and that session to another application next.
//! So nothing here outlasts a transaction: no setting, no lock and no named statement.

use std::cell::RefCell;
use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::stream::FuturesOrdered;
use futures_util::{StreamExt, TryStreamExt};
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::{Access, Connection, Header, OnRow};
use super::postgres_text::{Alphabet, try_characters, unescape};
use super::postgres_url;
use super::value::{Row, Value, values};
use crate::ledger::error::{LedgerError, Result};

/// How long the server may be silent, except while it works on a report.
const TIMEOUT: Duration = Duration::from_millis(3500);
/// The default for each host of a list. It leaves a waiting call time for the next host.
const LISTED_HOST_TIMEOUT: Duration = Duration::from_secs(2);
const READ_TIMEOUT: Duration = Duration::from_secs(600);

/// A gateway that freezes in a transaction loses its locks, and a commit always waits for the disk:
/// a reservation lost in a crash of the database could be spent twice.
const SETTINGS: &str = "SELECT set_config('search_path', 'gateway', true), \
    set_config('lock_timeout', '3s', true), \
    set_config('idle_in_transaction_session_timeout', '10s', true), \
    CASE current_setting('synchronous_commit') \
        WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

pub struct Postgres {
    client: Client,
    driver: Driver,
    unsent: Vec<(String, Vec<(Parameter, Type)>)>,
    timeout: Duration,
    /// Set if the database's encoding lacks characters.
    pub alphabet: Option<Alphabet>,
}

/// Runs the connection's task while this thread waits for it.
struct Driver(Option<Runtime>);

impl Postgres {
    pub fn connect(url: &str) -> Result<Self> {
        let (config, tls) = postgres_url::settings(url)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let driver = Driver(Some(runtime.map_err(LedgerError::unavailable)?));
        let client = driver.block_on(first_to_answer(&config, tls))?;
        Ok(Self { client, driver, unsent: Vec::new(), timeout: TIMEOUT, alphabet: None })
    }

    /// Starts a transaction. Only inside one do the ledger's tables go by their short names.
    pub fn start(&mut self, access: Access) -> Result<()> {
        let begin = match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            // What is read after taking a lock must include the work of its last holder.
            Access::Write | Access::LazyWrite => "BEGIN ISOLATION LEVEL READ COMMITTED",
        };
        self.write(begin, &[])?;
        self.write(SETTINGS, &[])
    }

    /// Asks whether the encoding has the characters in `sets`, which sends all that is unsent.
    fn learn_characters(&mut self, sets: &[&[Value]]) -> Result<()> {
        let untried = self.alphabet.as_ref().map(|alphabet| alphabet.untried(sets));
        let Some(untried) = untried.filter(|untried| !untried.is_empty()) else { return Ok(()) };
        let known = try_characters(self, &untried)?;
        if let Some(alphabet) = &mut self.alphabet {
            alphabet.learn(untried, &known);
        }
        Ok(())
    }

    /// Sends all that is unsent. Only the statements from `first_wanted` on report back.
    fn send(&mut self, first_wanted: usize, on_row: OnRow) -> Result<Vec<u64>> {
        let (client, on_row) = (&self.client, &RefCell::new(on_row));
        let is_escaped = self.alphabet.is_some();
        let unsent = std::mem::take(&mut self.unsent).into_iter().enumerate();
        // Each request leaves when its future is first polled, and that happens in this order.
        let mut answers: FuturesOrdered<_> = unsent
            .map(|(position, (sql, parameters))| async move {
                let rows = client.query_typed_raw(&sql, parameters).await.map_err(explain)?;
                let mut rows = pin!(rows);
                while let Some(row) = rows.try_next().await.map_err(explain)? {
                    if let Some(set) = position.checked_sub(first_wanted) {
                        let values = (0..row.len()).map(|column| row.try_get(column));
                        let values: Vec<Value> =
                            values.collect::<Result<_, _>>().map_err(explain)?;
                        deliver(&values, is_escaped, |row| on_row.borrow_mut()(set, row))?;
                    }
                }
                Ok::<_, LedgerError>(rows.rows_affected().unwrap_or(0))
            })
            .collect();
        self.driver.block_on(async {
            let mut changes = Vec::new();
            while let Some(changed) = within(self.timeout, answers.next()).await? {
                changes.push(changed?);
            }
            Ok(changes.into_iter().skip(first_wanted).collect())
        })
    }

    fn flush(&mut self) -> Result<()> {
        self.send(usize::MAX, &mut |_, _| Ok(())).map(drop)
    }
}

impl Connection for Postgres {
    fn begin(&mut self, access: Access) -> Result<Header> {
        self.start(access)?;
        let header = (self as &mut dyn Connection).all(
            "SELECT format, id, floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint FROM ledger",
            &[],
            |row| Ok(Header { format: row.take()?, id: row.take()?, now: row.take()? }),
        );
        self.timeout = if access == Access::Read { READ_TIMEOUT } else { TIMEOUT };
        header?.pop().ok_or_else(|| LedgerError::damaged("it has no header"))
    }

    fn is_server(&self) -> bool {
        true
    }

    fn commit(&mut self) -> Result<()> {
        self.timeout = TIMEOUT;
        self.write("COMMIT", &[])?;
        self.flush()
    }

    fn run(&mut self, sql: &str, sets: &[&[Value]], on_row: OnRow) -> Result<Vec<u64>> {
        if sets.is_empty() {
            return Ok(Vec::new());
        }
        // First, so that no `write` below sends anything.
        self.learn_characters(sets)?;
        let first_wanted = self.unsent.len();
        sets.iter().try_for_each(|parameters| self.write(sql, parameters))?;
        self.send(first_wanted, on_row)
    }

    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        self.learn_characters(&[parameters])?;
        let alphabet = self.alphabet.as_ref();
        let typed =
            parameters.iter().map(|value| (Parameter::new(value, alphabet), type_of(value)));
        self.unsent.push((sql.replace('?', "$"), typed.collect()));
        Ok(())
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.flush()?;
        self.driver.block_on(within(READ_TIMEOUT, self.client.batch_execute(sql)))?.map_err(explain)
    }

    fn lock(&mut self, name: &str) -> Result<()> {
        let key =
            Sha256::digest(name).iter().take(8).fold(0, |key, byte| key << 8 | i64::from(*byte));
        self.write("SELECT pg_advisory_xact_lock(?1)", &values![key])
    }

    /// Entries are numbered in one order and committed in another. This waits out every writer that
    /// has a number.
    fn journal_end(&mut self) -> Result<i64> {
        let sql = "SELECT coalesce(max(seq), 0) FROM journal";
        self.start(Access::Write)?;
        self.write("SELECT pg_advisory_xact_lock(1734440037, 1)", &[])?;
        let end = (self as &mut dyn Connection).first(sql, &[])?;
        self.commit().map(|()| end.unwrap_or(0))
    }
}

impl Driver {
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("the runtime is taken only on drop").block_on(work)
    }
}

/// A connection may be dropped on an asynchronous thread, where a runtime must not block.
impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Gives each host its own `connect_timeout`, which covers TLS and signing in.
async fn first_to_answer(config: &Config, tls: MakeRustlsConnect) -> Result<Client> {
    let hosts = postgres_url::each_host(config);
    let usual = if hosts.len() > 1 { LISTED_HOST_TIMEOUT } else { TIMEOUT };
    let timeout = config.get_connect_timeout().copied().unwrap_or(usual);
    let mut failures = Vec::new();
    for host in &hosts {
        let connected = within(timeout, host.connect(tls.clone())).await;
        match connected.and_then(|connected| connected.map_err(explain)) {
            Ok((client, connection)) => {
                tokio::spawn(connection);
                return Ok(client);
            }
            Err(LedgerError::Unavailable(why) | LedgerError::Rejected(why)) => failures.push(why),
            Err(error) => return Err(error),
        }
    }
    Err(LedgerError::Unavailable(failures.join("; at the next host, ")))
}

async fn within<T>(timeout: Duration, work: impl Future<Output = T>) -> Result<T> {
    let done = tokio::time::timeout(timeout, work).await;
    done.map_err(|_| LedgerError::unavailable("PostgreSQL did not answer in time"))
}

/// What a role needs in order to use a ledger that another role made.
pub fn grants(role: &str) -> String {
    format!(
        "GRANT USAGE ON SCHEMA gateway TO {role}; \
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA gateway TO {role}; \
         GRANT USAGE ON ALL SEQUENCES IN SCHEMA gateway TO {role};"
    )
}

fn explain(error: tokio_postgres::Error) -> LedgerError {
    // These classes are bad data, a broken constraint, and a value beyond a limit.
    if let Some(said) = error.as_db_error()
        && matches!(said.code().code().get(..2), Some("22" | "23" | "54"))
    {
        return LedgerError::Rejected(format!("PostgreSQL: {}", said.message()));
    }
    LedgerError::Unavailable(match (error.as_db_error(), error.source()) {
        (Some(said), _) if *said.code() == SqlState::INSUFFICIENT_PRIVILEGE => format!(
            "PostgreSQL: {}; creating the ledger takes CREATE on the database, upgrading it takes \
             its owner, and using it takes: {}",
            said.message(),
            grants("<role>")
        ),
        (Some(said), _) => format!("PostgreSQL: {}", said.message()),
        (None, Some(cause)) if cause.to_string().contains("does not support TLS") => {
            "PostgreSQL offers no TLS; on a network that you trust, add ?sslmode=disable to the `url`"
                .to_owned()
        }
        (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
        (None, None) => format!("PostgreSQL: {error}"),
    })
}

fn deliver(
    values: &[Value],
    is_escaped: bool,
    visit: impl FnOnce(&mut Row) -> Result<()>,
) -> Result<()> {
    if !is_escaped {
        return visit(&mut Row::new(values));
    }
    let texts: Vec<Option<String>> = values
        .iter()
        .map(|value| if let Value::Text(text) = value { Some(unescape(text)) } else { None })
        .collect();
    let restored: Vec<Value> = values
        .iter()
        .zip(&texts)
        .map(|(value, text)| text.as_deref().map_or(*value, Value::Text))
        .collect();
    visit(&mut Row::new(&restored))
}

fn type_of(value: &Value) -> Type {
    match value {
        // The server takes the type from where the parameter stands.
        Value::Null => Type::UNKNOWN,
        Value::Int(_) => Type::INT8,
        Value::Text(_) => Type::TEXT,
        Value::Bytes(_) => Type::BYTEA,
    }
}

/// A value in PostgreSQL's binary form, kept until it is sent.
#[derive(Debug)]
struct Parameter(Option<Vec<u8>>);

impl Parameter {
    fn new(value: &Value, alphabet: Option<&Alphabet>) -> Self {
        Self(match *value {
            Value::Null => None,
            Value::Int(number) => Some(number.to_be_bytes().into()),
            // PostgreSQL's text cannot hold NUL, and one such label must not fail a whole commit.
            Value::Text(text) => {
                let text = text.replace('\0', "\u{fffd}");
                Some(alphabet.map(|alphabet| alphabet.escape(&text)).unwrap_or(text).into())
            }
            Value::Bytes(bytes) => Some(bytes.into()),
        })
    }
}

type Converted<T> = Result<T, Box<dyn Error + Sync + Send>>;

impl ToSql for Parameter {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        out.extend_from_slice(self.0.as_deref().unwrap_or_default());
        Ok(if self.0.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::TEXT | Type::BYTEA | Type::UNKNOWN)
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Converted<Self> {
        Ok(match *kind {
            Type::INT8 => Self::Int(i64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(str::from_utf8(raw)?),
            _ => Self::Bytes(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
