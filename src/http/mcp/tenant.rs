//! One principal's sessions. No session is reachable from another principal's table, so no server,
//! task, question or notification is either.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::channel::Channels;
use super::quota::Quota;
use super::rejection::Rejection;
use super::standalone::Standalone;
use crate::call::Services;
use crate::config::Principal;
use crate::downstream::Grace;
use crate::os::random;
use crate::relay::{Peer, Session};

/// How many idle timeouts work may go on with no host connected. A host may come back for a task,
/// but one that died over a question would otherwise keep its servers for good.
const UNATTENDED: u32 = 4;

pub struct Tenant {
    account: Arc<Account>,
    services: Arc<Services>,
    /// `None` is whoever can reach a gateway that has no principals.
    principal: Option<Principal>,
    table: Mutex<Table>,
    /// The sessions that have left the table and are still stopping their servers.
    ending: TaskTracker,
}

/// The limits of one name. A signed-in user has a tenant for each set of groups that its tokens name.
struct Account {
    quota: Quota,
    max_sessions: usize,
    /// Held while a session is opened, and taken before any table.
    tenants: Mutex<Vec<Weak<Tenant>>>,
}

#[derive(Default)]
struct Table {
    legacy: HashMap<String, Arc<Hosted>>,
    /// Shared by all the modern requests.
    modern: Option<Arc<Hosted>>,
    is_closed: bool,
    /// It is closed because the principal's access changed, while the gateway goes on.
    is_dismissed: bool,
}

/// A session, with what HTTP adds to it.
pub struct Hosted {
    pub session: Arc<Session>,
    pub standalone: Arc<Standalone>,
    pub channels: Channels,
    used: Mutex<Instant>,
    visits: TaskTracker,
}

/// Keeps a session from expiring while a request is on its way into it.
pub struct Visit {
    hosted: Arc<Hosted>,
    _counted: TaskTrackerToken,
}

impl Deref for Visit {
    type Target = Hosted;

    fn deref(&self) -> &Hosted {
        &self.hosted
    }
}

/// At the limit, a session that has been idle for this long gives way to a new one.
const SPARE_AFTER: Duration = Duration::from_secs(60);

impl Tenant {
    pub fn new(
        services: Arc<Services>,
        principal: Option<Principal>,
        max_sessions: usize,
    ) -> Arc<Self> {
        let quota = Quota::new(&services.config().limits);
        Self::on(
            Arc::new(Account { quota, max_sessions, tenants: Mutex::default() }),
            services,
            principal,
        )
    }

    /// The same user in other groups, with sessions of its own and the same limits to share.
    pub fn sibling(&self, principal: Principal) -> Arc<Self> {
        Self::on(self.account.clone(), self.services.clone(), Some(principal))
    }

    fn on(
        account: Arc<Account>,
        services: Arc<Services>,
        principal: Option<Principal>,
    ) -> Arc<Self> {
        let (table, ending) = (Mutex::default(), TaskTracker::new());
        let tenant = Arc::new(Self { account, services, principal, table, ending });
        let mut tenants = tenant.account.tenants.lock();
        tenants.retain(|other| other.strong_count() > 0);
        tenants.push(Arc::downgrade(&tenant));
        drop(tenants);
        tenant
    }

    pub fn quota(&self) -> &Quota {
        &self.account.quota
    }

    pub fn name(&self) -> Option<&str> {
        self.principal.as_ref().map(|principal| principal.name.as_str())
    }

    pub fn modern(&self) -> Result<Visit, Rejection> {
        let tenants = self.account.tenants.lock();
        self.table.lock().ensure_open()?;
        let has_modern = |tenant: &Self| {
            let table = tenant.table.lock();
            !table.is_closed && table.modern.is_some()
        };
        // A user's first is free, so that legacy sessions never lock the modern hosts out.
        if !has_modern(self) && tenants.iter().filter_map(Weak::upgrade).any(|it| has_modern(&it)) {
            self.make_room(&tenants)?;
        }
        let mut table = self.table.lock();
        table.ensure_open()?;
        Ok(table.modern.get_or_insert_with(|| self.host()).visit())
    }

    /// Opens a legacy session, and gives its id.
    pub fn begin(&self) -> Result<(String, Visit), Rejection> {
        let tenants = self.account.tenants.lock();
        self.table.lock().ensure_open()?;
        self.make_room(&tenants)?;
        let mut table = self.table.lock();
        table.ensure_open()?;
        let (id, hosted) = (random::token(), self.host());
        table.legacy.insert(id.clone(), hosted.clone());
        Ok((id, hosted.visit()))
    }

    pub fn find(&self, id: &str) -> Result<Visit, Rejection> {
        let table = self.table.lock();
        table.ensure_open()?;
        table.legacy.get(id).map(Hosted::visit).ok_or_else(|| {
            let message =
                "This session is unknown or has ended. Send `initialize` to open a new one.";
            Rejection::new(StatusCode::NOT_FOUND, message)
        })
    }

    /// Ends a legacy session. Its servers stop in the background.
    pub fn end(&self, id: &str) {
        let mut table = self.table.lock();
        if let Some(hosted) = table.legacy.remove(id) {
            self.retire(hosted);
        }
    }

    /// Ends the sessions that no host has been connected to for `idle`.
    pub fn expire(&self, idle: Duration) {
        let mut table = self.table.lock();
        let mut expired: Vec<_> =
            table.legacy.extract_if(|_, hosted| hosted.has_idled(idle)).map(|(_, it)| it).collect();
        expired.extend(table.modern.take_if(|hosted| hosted.has_idled(idle)));
        for hosted in expired {
            tracing::info!(principal = self.name(), "ended an idle session");
            self.retire(hosted);
        }
    }

    /// Takes no more requests, and gives the open ones `patience` to finish.
    pub async fn drain(&self, patience: Duration) {
        let open = self.shut();
        join_all(open.iter().map(|hosted| hosted.session.drain(patience))).await;
    }

    /// Takes no more requests, because the principal's access has changed.
    pub fn dismiss(&self) {
        let mut table = self.table.lock();
        table.is_closed = true;
        table.is_dismissed = true;
    }

    pub fn is_dismissed(&self) -> bool {
        self.table.lock().is_dismissed
    }

    /// Stops every server.
    pub async fn close(&self, grace: Grace) {
        let open = self.shut();
        self.ending.close();
        tokio::join!(join_all(open.iter().map(|hosted| hosted.close(grace))), self.ending.wait());
    }

    pub fn open_sessions(&self) -> usize {
        self.table.lock().all().count()
    }

    /// How often each server was restarted, in all the sessions that there have been.
    pub fn restarts(&self) -> HashMap<String, u64> {
        self.services.pool().restarts(self.name())
    }

    /// At a limit, ends the account's longest idle session, or fails if there is none to spare.
    fn make_room(&self, tenants: &[Weak<Self>]) -> Result<(), Rejection> {
        let tenants: Vec<_> = tenants.iter().filter_map(Weak::upgrade).collect();
        let mut open: Vec<_> = tenants.iter().map(|tenant| (tenant, tenant.table.lock())).collect();
        open.retain(|(_, table)| !table.is_closed);
        let legacy: usize = open.iter().map(|(_, table)| table.legacy.len()).sum();
        let modern = open.iter().filter(|(_, table)| table.modern.is_some()).count();
        let Some(reached) = self.limit_reached(legacy + modern.saturating_sub(1)) else {
            return Ok(());
        };
        let spare = (open.iter().enumerate())
            .flat_map(|(place, (_, table))| {
                table.legacy.iter().map(move |(id, it)| (place, id, it))
            })
            .filter(|(.., hosted)| !hosted.session.is_busy() && hosted.has_idled(SPARE_AFTER))
            .min_by_key(|(.., hosted)| *hosted.used.lock())
            .map(|(place, id, _)| (place, id.clone()));
        let Some((place, id)) = spare else {
            let message =
                format!("LIMIT_EXCEEDED: {reached}. End a session with DELETE, or retry later.");
            return Err(Rejection::new(StatusCode::TOO_MANY_REQUESTS, message));
        };
        let (owner, table) = &mut open[place];
        if let Some(hosted) = table.legacy.remove(&id) {
            owner.retire(hosted);
        }
        Ok(())
    }

    /// What leaves no room for another session.
    fn limit_reached(&self, sessions: usize) -> Option<String> {
        let servers = self.services.pool().count(self.name());
        if sessions >= self.account.max_sessions {
            return Some(format!("{sessions} sessions are already open (--max-sessions)"));
        }
        (servers >= self.services.config().limits.principal_servers)
            .then(|| format!("{servers} servers are already in use (limits.principal_servers)"))
    }

    fn shut(&self) -> Vec<Arc<Hosted>> {
        let mut table = self.table.lock();
        table.is_closed = true;
        table.all().cloned().collect()
    }

    fn host(&self) -> Arc<Hosted> {
        let standalone = Arc::<Standalone>::default();
        let session = Session::new(
            self.services.clone(),
            Peer::Remote(self.principal.clone()),
            standalone.clone(),
        );
        Arc::new(Hosted {
            session,
            standalone,
            channels: Channels::default(),
            used: Mutex::new(Instant::now()),
            visits: TaskTracker::new(),
        })
    }

    fn retire(&self, hosted: Arc<Hosted>) {
        self.ending.spawn(async move { hosted.close(Grace::ORDERLY).await });
    }
}

impl Table {
    fn all(&self) -> impl Iterator<Item = &Arc<Hosted>> {
        self.legacy.values().chain(&self.modern)
    }

    fn ensure_open(&self) -> Result<(), Rejection> {
        if self.is_closed {
            let message = if self.is_dismissed {
                "Your access changed while this request arrived. Nothing was sent, so try again."
            } else {
                "The gateway is stopping. Nothing was sent."
            };
            return Err(Rejection::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        Ok(())
    }
}

impl Hosted {
    fn visit(self: &Arc<Self>) -> Visit {
        *self.used.lock() = Instant::now();
        Visit { hosted: self.clone(), _counted: self.visits.token() }
    }

    fn has_idled(&self, idle: Duration) -> bool {
        if !self.visits.is_empty() || self.channels.has_reader() {
            *self.used.lock() = Instant::now();
            return false;
        }
        let patience = if self.session.is_busy() { idle.saturating_mul(UNATTENDED) } else { idle };
        self.used.lock().elapsed() >= patience
    }

    async fn close(&self, grace: Grace) {
        self.standalone.close();
        self.session.close(grace).await;
    }
}
