//! Commits, counted, and commits whose answer is lost.

use std::sync::mpsc;

use futures_util::future::join_all;

use super::*;
use crate::ledger::db::{Backend, Connection, Header, OnRow, Value};

#[tokio::test]
async fn a_reservation_in_doubt_is_refused_and_given_back() {
    for (fate, story) in [(Fate::Kept, &["call never_sent 0.00"][..]), (Fate::Lost, &[])] {
        let site = Site::new().await;
        let ((ledger, link), budget) = (open_through_link(&site).await, claim(daily("1")));
        link.lock().next = Some(fate);
        assert!(matches!(ledger.hold("1", &budget).await, Err(ReserveError::Unavailable(_))));
        assert_eq!(ledger.history().await[1..], *story);
        ledger.buy("1", &budget).await.unwrap();
        ledger.assert_sound().await;
    }
}

#[tokio::test]
async fn a_settlement_in_doubt_is_charged_exactly_once() {
    for fate in [Fate::Kept, Fate::Lost] {
        let site = Site::new().await;
        let ((ledger, link), budget) = (open_through_link(&site).await, claim(daily("1")));
        let held = ledger.hold("0.50", &budget).await.unwrap();
        link.lock().next = Some(fate);
        assert_eq!(
            held.settle(ended(Outcome::Success, "0.20")).await[0].remaining(),
            amount("0.80")
        );
        assert_eq!(ledger.history().await[1..], ["call success 0.20"]);
        assert_eq!(ledger.used(&budget).await, "0.20+0.00");
    }
}

#[tokio::test]
async fn only_a_reservation_and_a_charge_above_it_wait_for_the_disk() {
    let site = Site::new().await;
    let ((ledger, link), budget) = (open_through_link(&site).await, claim(daily("100")));
    for (charge, access) in
        [("0.50", Access::LazyWrite), ("1", Access::LazyWrite), ("1.01", Access::Write)]
    {
        let held = ledger.hold("1", &budget).await.unwrap();
        assert_eq!(link.lock().last_commit, Some(Access::Write));
        held.settle(ended(Outcome::Success, charge)).await;
        assert_eq!(link.lock().last_commit, Some(access), "{charge}");
    }
}

#[tokio::test]
async fn calls_that_overlap_share_commits() {
    let site = Site::new().await;
    let ((ledger, link), budget) = (open_through_link(&site).await, claim(daily("100")));
    let mut calls = std::pin::pin!(join_all((0..24).map(|_| ledger.hold("1", &budget))));
    {
        // While the writer is held up in one commit, the other calls gather.
        let mut link = link.lock();
        link.commits = 0;
        assert!(futures_util::FutureExt::now_or_never(calls.as_mut()).is_none());
    }
    let held = calls.await;
    assert!(link.lock().commits <= 2 && held.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_hold_is_released_whether_its_caller_leaves_during_the_commit_or_after_it() {
    for leaves_during_commit in [true, false] {
        let site = Site::new().await;
        let ((ledger, link), budget) = (open_through_link(&site).await, claim(daily("1")));
        let ((reached, at_commit), (go_on, resume)) = (mpsc::channel(), mpsc::channel());
        link.lock().pause = Some((reached, resume));
        let mut call = Box::pin(ledger.hold("1", &budget));
        assert!(futures_util::FutureExt::now_or_never(call.as_mut()).is_none());
        at_commit.recv().unwrap();
        let call = (!leaves_during_commit).then_some(call);
        go_on.send(()).unwrap();
        // This waits until the writer has answered.
        ledger.history().await;
        drop(call);
        assert_eq!(ledger.history().await[1..], ["call never_sent 0.00"]);
        assert_eq!(ledger.used(&budget).await, "0.00+0.00");
    }
}

#[tokio::test]
async fn the_writer_outlives_the_ledger_until_the_last_reservation_ends() {
    let (site, budget) = (Site::new().await, claim(daily("1")));
    // The database owns the clock, so this channel closes when the writer's thread has ended.
    let (alive, writer_ended) = mpsc::channel::<()>();
    let now = *site.now.lock();
    let clock = Arc::new(move || {
        let _alive = &alive;
        now
    });
    let ledger = site.open_on(Database::new(&site.settings, site.folder.path(), Some(clock)));
    let held = ledger.hold("1", &budget).await.unwrap();
    drop(ledger);
    held.settle(ended(Outcome::Success, "0.20")).await;
    let ending = writer_ended.recv_timeout(Duration::from_secs(60));
    assert_eq!(ending, Err(mpsc::RecvTimeoutError::Disconnected));
    assert_eq!(site.open().history().await, ["call success 0.20"]);
}

/// What became of a commit that was reported as failed.
#[derive(Clone, Copy)]
enum Fate {
    Kept,
    Lost,
}

#[derive(Default)]
struct Link {
    next: Option<Fate>,
    commits: usize,
    last_commit: Option<Access>,
    /// The next commit says that it has begun, and waits to be told to go on.
    pause: Option<(mpsc::Sender<()>, mpsc::Receiver<()>)>,
}

/// The real database, behind a link that can fail. Only transactions that touch holds count.
struct Through<T> {
    real: T,
    link: Arc<Mutex<Link>>,
    touches_holds: bool,
    access: Access,
}

impl<T> Through<T> {
    fn new(real: T, link: &Arc<Mutex<Link>>) -> Box<Self> {
        Box::new(Self { real, link: link.clone(), touches_holds: false, access: Access::Read })
    }
}

async fn open_through_link(site: &Site) -> (Ledger, Arc<Mutex<Link>>) {
    let (mut database, link) = (site.database(), Arc::<Mutex<Link>>::default());
    let real = database.backend;
    database.backend = Through::new(real, &link);
    let ledger = site.open_on(database);
    ledger.audit_event("started", String::new());
    ledger.history().await;
    (ledger, link)
}

impl Backend for Through<Box<dyn Backend>> {
    fn connect(&self, access: Access, may_create: bool) -> Result<Box<dyn Connection>> {
        let real = self.real.connect(access, may_create)?;
        Ok(Through::new(real, &self.link))
    }

    fn drops_connections(&self) -> bool {
        self.real.drops_connections()
    }

    fn announce(&self, db: &mut dyn Connection, process: &str) -> Result<()> {
        self.real.announce(db, process)
    }

    fn is_alive(&self, db: &mut dyn Connection, process: &str) -> Result<bool> {
        self.real.is_alive(db, process)
    }

    fn withdraw(&self, db: Option<&mut dyn Connection>, process: &str) {
        self.real.withdraw(db, process);
    }

    fn sweep(&self, db: &mut dyn Connection) -> Result<()> {
        self.real.sweep(db)
    }
}

impl Connection for Through<Box<dyn Connection>> {
    fn commit(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.touches_holds) {
            return self.real.commit();
        }
        let mut link = self.link.lock();
        link.commits += 1;
        link.last_commit = Some(self.access);
        if let Some((reached, resume)) = link.pause.take() {
            reached.send(()).unwrap();
            resume.recv().unwrap();
        }
        match link.next.take() {
            None => self.real.commit(),
            Some(Fate::Kept) => self.real.commit().and(Err(LedgerError::unavailable("no answer"))),
            Some(Fate::Lost) => Err(LedgerError::unavailable("no answer")),
        }
    }

    fn run(&mut self, sql: &str, sets: &[&[Value]], on_row: OnRow) -> Result<Vec<u64>> {
        self.touches_holds |= sql.starts_with("DELETE FROM holds");
        self.real.run(sql, sets, on_row)
    }

    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        self.touches_holds |= sql.starts_with("INSERT INTO holds");
        self.real.write(sql, parameters)
    }

    fn begin(&mut self, access: Access) -> Result<Header> {
        self.access = access;
        self.real.begin(access)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.real.script(sql)
    }

    fn lock(&mut self, name: &str) -> Result<()> {
        self.real.lock(name)
    }

    fn journal_end(&mut self) -> Result<i64> {
        self.real.journal_end()
    }
}
