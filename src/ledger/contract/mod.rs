//! What every ledger must do. These tests run on SQLite, or on the PostgreSQL server that
//! `GATEWAY_TEST_POSTGRES` names, as `tests/postgres/run` has them do.

mod alerts;
mod books;
mod doubt;
mod model;
mod money;
mod records;
mod sharing;
mod stories;
mod summaries;

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::db::{Access, Database};
use super::error::Result;
use super::*;
use crate::config::LedgerSettings;
use crate::config::SyncMode;
use crate::policy::{Amount, Claim};
use crate::policy::{Budget, Standing, Window};

/// One ledger, and a clock. Each [`Ledger`] opened on it stands for a process.
struct Site {
    folder: TempDir,
    settings: LedgerSettings,
    now: Arc<Mutex<Timestamp>>,
}

impl Site {
    async fn new() -> Self {
        let mut settings = LedgerSettings { sync: SyncMode::Normal, ..LedgerSettings::default() };
        if let Ok(server) = std::env::var("GATEWAY_TEST_POSTGRES") {
            let (url, name) = (format!("{server}/postgres"), format!("t{}", new_call_id()));
            let (admin, link) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(link);
            admin.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
            settings.url = Some(format!("{server}/{name}"));
        }
        let now = Arc::new(Mutex::new("2026-03-10T12:00:00Z".parse().unwrap()));
        Self { folder: TempDir::new().unwrap(), settings, now }
    }

    /// Its settlements are written before they return, so that a test can look at once from elsewhere.
    fn open(&self) -> Ledger {
        self.open_on(self.database())
    }

    fn open_on(&self, database: Database) -> Ledger {
        let settings = LedgerSettings { defers_settlements: false, ..self.settings.clone() };
        Ledger::with_database(&settings, database)
    }

    fn open_deferring(&self) -> Ledger {
        Ledger::with_database(&self.settings, self.database())
    }

    fn database(&self) -> Database {
        let now = self.now.clone();
        Database::new(&self.settings, self.folder.path(), Some(Arc::new(move || *now.lock())))
    }

    fn pass_hours(&self, hours: i64) {
        *self.now.lock() += SignedDuration::from_hours(hours);
    }

    /// Changes the ledger behind its back.
    async fn tamper(&self, sql: &'static str) {
        self.open().write(move |tx| tx.db.script(sql)).await.unwrap();
    }
}

fn amount(text: &str) -> Amount {
    text.parse().unwrap()
}

fn call() -> CallRecord {
    let (server, tool) = ("shop".into(), "buy".into());
    CallRecord { id: new_call_id(), server, tool, ..CallRecord::default() }
}

fn daily(limit: &str) -> Budget {
    Budget::new("daily", amount(limit), Window::Day)
}

fn claim(budget: Budget) -> Claim {
    Claim { budget: Arc::new(budget), key: None }
}

fn ended(outcome: Outcome, charge: &str) -> Settlement {
    Settlement::without_reply(outcome, amount(charge))
}

impl Ledger {
    async fn hold(&self, price: &str, claim: &Claim) -> Result<Reservation, ReserveError> {
        self.reserve(call(), amount(price), "USD", std::slice::from_ref(claim)).await
    }

    /// Makes a call that succeeds at its price. Returns its id, or `None` if it does not fit.
    async fn buy(&self, price: &str, claim: &Claim) -> Option<String> {
        let call = call();
        match self.reserve(call.clone(), amount(price), "USD", std::slice::from_ref(claim)).await {
            Ok(held) => held.settle(ended(Outcome::Success, price)).await,
            Err(ReserveError::Exceeded { .. }) => return None,
            Err(error) => panic!("{error}"),
        };
        Some(call.id)
    }

    async fn standing(&self, claim: &Claim) -> Standing {
        self.standings(std::slice::from_ref(&claim.budget), None).await.unwrap().remove(0)
    }

    /// `spent+reserved`.
    async fn used(&self, claim: &Claim) -> String {
        let Standing { spent, reserved, .. } = self.standing(claim).await;
        format!("{spent}+{reserved}")
    }

    /// Each entry as `kind outcome change`.
    async fn history(&self) -> Vec<String> {
        let entries = self.log(&Filter::default(), 1000).await.unwrap().entries;
        entries.iter().map(|it| format!("{} {} {}", it.kind, it.outcome, it.change)).collect()
    }

    async fn assert_sound(&self) {
        assert_eq!(self.verify().await.unwrap().faults, Vec::<String>::new());
    }

    /// Stops as a killed process does: the reservations never end.
    async fn die(self, open: Vec<Reservation>) {
        open.into_iter().for_each(Reservation::abandon);
        self.close().await;
    }
}
