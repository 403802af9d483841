//! What all of a mock's connections share: its lists, its tasks and its journal.

use std::collections::HashMap;
use std::mem::take;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::json;

use super::fixture::{Fixture, FixtureError};
use super::journal::Journal;
use super::listing::{Kind, Listing};
use super::rpc::TASKS_EXTENSION;
use super::session::{Change, Outlet, Session};
use super::tasks::Tasks;

#[derive(Debug)]
pub struct Server {
    /// Its lists have moved to `listings`.
    pub(super) fixture: Fixture,
    pub(super) journal: Journal,
    pub(super) tasks: Tasks,
    /// Held by the running request when the fixture says `one_at_a_time`.
    pub(super) turn: tokio::sync::Mutex<()>,
    pub(super) stopped_reading: AtomicBool,
    listings: [Listing; 4],
    sessions: Mutex<Vec<Weak<Session>>>,
    arrivals: Mutex<HashMap<String, u64>>,
}

impl Server {
    pub fn new(mut fixture: Fixture) -> Result<Arc<Self>, FixtureError> {
        Ok(Arc::new(Self {
            listings: [
                Listing::new(Kind::Tools, take(&mut fixture.tools))?,
                Listing::new(Kind::Prompts, take(&mut fixture.prompts))?,
                Listing::new(Kind::Resources, take(&mut fixture.resources))?,
                Listing::new(Kind::Templates, take(&mut fixture.templates))?,
            ],
            journal: Journal::open(fixture.journal.as_ref().map(|path| fixture.folder.join(path)))?,
            fixture,
            tasks: Tasks::default(),
            turn: tokio::sync::Mutex::default(),
            stopped_reading: AtomicBool::new(false),
            sessions: Mutex::default(),
            arrivals: Mutex::default(),
        }))
    }

    /// Opens a connection. `outlet` takes the messages that belong to no request.
    pub(super) fn connect(self: &Arc<Self>, outlet: Outlet) -> Arc<Session> {
        let session = Arc::new(Session::new(self.clone(), outlet));
        let mut sessions = self.sessions.lock();
        sessions.retain(|session| session.strong_count() > 0);
        sessions.push(Arc::downgrade(&session));
        session
    }

    pub(super) fn listing(&self, kind: Kind) -> &Listing {
        &self.listings[kind as usize]
    }

    pub(super) fn toggle(&self, key: &str) {
        self.listings.iter().for_each(|listing| listing.toggle(key));
    }

    /// Counts one more request of this kind, and gives the count.
    pub(super) fn count_arrival(&self, kind: String) -> u64 {
        *self.arrivals.lock().entry(kind).and_modify(|count| *count += 1).or_insert(1)
    }

    /// Tells every connection that asked to know.
    pub(super) async fn announce(&self, change: Change<'_>) {
        let sessions: Vec<_> = self.sessions.lock().iter().filter_map(Weak::upgrade).collect();
        for session in sessions {
            session.announce(change).await;
        }
    }

    pub(super) fn info(&self) -> String {
        json!({ "name": self.fixture.name.as_deref().unwrap_or("mock"), "version": "1.0.0" })
            .to_string()
    }

    pub(super) fn capabilities(&self, is_modern: bool) -> String {
        if let Some(capabilities) = &self.fixture.capabilities {
            return capabilities.0.clone();
        }
        let has = |kind| self.listing(kind).items().next().is_some();
        let items = || self.listings.iter().flat_map(Listing::items);
        let mut offered = json!({ "tools": { "listChanged": true }, "logging": {} });
        if has(Kind::Prompts) {
            offered["prompts"] = json!({ "listChanged": true });
        }
        if has(Kind::Resources) || has(Kind::Templates) {
            offered["resources"] = json!({ "listChanged": true, "subscribe": true });
        }
        if items().any(|item| !item.completions.is_empty()) {
            offered["completions"] = json!({});
        }
        match (items().any(|item| item.task.is_some()), is_modern) {
            (true, true) => offered["extensions"] = json!({ TASKS_EXTENSION: {} }),
            (true, false) => {
                offered["tasks"] =
                    json!({ "list": {}, "cancel": {}, "requests": { "tools": { "call": {} } } });
            }
            (false, _) => {}
        }
        offered.to_string()
    }
}
