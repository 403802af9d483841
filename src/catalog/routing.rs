//! From a published name to a tool that can be called now, starting or waiting for its server.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::{Catalog, REFRESH_WAIT, Tool, names};
use crate::downstream::{Lease, ListKind, Server};
use crate::wire::json;

/// Why a name leads to no tool that can be called now.
#[derive(Debug)]
pub enum Miss {
    Unknown,
    /// `why` is for the model.
    Unavailable {
        server: String,
        why: String,
    },
}

impl Catalog {
    /// Finds a tool in its server's live list, starting or waiting for the server if need be.
    pub async fn route(&self, published: &str) -> Result<(Arc<Tool>, Lease), Miss> {
        let is_settled = |tool: &Arc<Tool>| {
            tool.server.connection().is_some() && tool.server.waiting_line.try_lock().is_ok()
        };
        if let Some(tool) = self.find(published).filter(is_settled) {
            return lease(tool).await;
        }
        Box::pin(self.route_slowly(published)).await
    }

    async fn route_slowly(&self, published: &str) -> Result<(Arc<Tool>, Lease), Miss> {
        let (since, max_length) = (Instant::now(), self.config.catalog.max_name_length);
        let owner = self.find(published).map(|tool| tool.server.clone());
        let could_own = |server: &&Arc<Server>| match &owner {
            Some(owner) => Arc::ptr_eq(owner, server),
            None => names::could_belong(published, &server.entry, max_length),
        };
        let candidates: Vec<_> = self.servers.iter().filter(could_own).collect();
        let _turn = match candidates[..] {
            [only] => Some(only.waiting_line.lock().await),
            _ => None,
        };
        let look = async |server: &Arc<Server>| {
            let was_running = server.connection().is_some() && self.find(published).is_none();
            let unavailable = |why| Miss::Unavailable { server: server.name().to_owned(), why };
            let lease = server.lease().await.map_err(unavailable)?;
            if was_running {
                let _ = timeout(REFRESH_WAIT, server.refresh(ListKind::Tools, since)).await;
            }
            Ok::<_, Miss>(lease)
        };
        let looks = join_all(candidates.into_iter().map(look));
        let found = async {
            let mut changes = self.around.changes.subscribe();
            while self.find(published).is_none_or(|tool| tool.server.connection().is_none()) {
                let _ = changes.changed().await;
            }
        };
        let looked = tokio::select! {
            biased;
            looked = looks => looked,
            () = found => Vec::new(),
        };
        let miss = looked.into_iter().find_map(Result::err);
        match self.find(published).or_else(|| self.unlisted(published)) {
            Some(tool) => lease(tool).await,
            None => Err(miss.unwrap_or_else(|| self.miss_among_skipped(published))),
        }
    }

    /// A wrapped server may take names that it does not list. They pass only while nothing is
    /// governed by name, since a server that ignores case would run `SEARCH` as the priced `search`.
    fn unlisted(&self, name: &str) -> Option<Arc<Tool>> {
        let server = self.sole_server().filter(|_| self.config.is_wrap())?;
        let policy = self.policy();
        let original = json::object([("name", json::quote(name))]).into();
        (!policy.governs() && self.offers_tool(server, name))
            .then(|| Arc::new(self.tool(server, name, &original, name.to_owned(), &policy)))
    }

    fn miss_among_skipped(&self, published: &str) -> Miss {
        let max_length = self.config.catalog.max_name_length;
        let mut skipped = self
            .config
            .servers
            .iter()
            .filter(|entry| entry.enabled && self.server(&entry.name).is_none());
        let owner = skipped.find(|entry| {
            entry.prefix.as_deref() != Some("") && names::could_belong(published, entry, max_length)
        });
        owner.map_or(Miss::Unknown, |entry| Miss::Unavailable {
            server: entry.name.clone(),
            why: format!("Server {} is down: its entry in the config cannot be used", entry.name),
        })
    }
}

async fn lease(tool: Arc<Tool>) -> Result<(Arc<Tool>, Lease), Miss> {
    match tool.server.lease().await {
        Ok(lease) => Ok((tool, lease)),
        Err(why) => Err(Miss::Unavailable { server: tool.server.name().to_owned(), why }),
    }
}
