//! The table of tools: each published name with its server and its policy, worked out once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use bytestring::ByteString;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Catalog, REFRESH_WAIT, definition, names, same_lists};
use crate::config::Endpoint;
use crate::downstream::{Lease, List, ListKind, Server};
use crate::era::{Era, headers};
use crate::os::terminal::one_line;
use crate::policy::{Policy, ToolPolicy};
use crate::wire::json::{self, Object};

pub struct Tool {
    pub published: String,
    /// In the server's own spelling.
    pub name: String,
    pub server: Arc<Server>,
    pub policy: ToolPolicy,
    /// As published, raw.
    pub definition: ByteString,
    /// As the server gave it, raw.
    pub original: ByteString,
    /// The server's own spelling as a raw string, if it is published under another name.
    pub raw_name: Option<String>,
    /// The server's own, raw.
    pub input_schema: String,
    /// It differs from its pin.
    pub is_withheld: bool,
    page_out_above: Option<u64>,
    is_unwidened: bool,
}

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

#[derive(Default)]
pub struct Cache {
    table: Mutex<Option<(u64, Arc<Table>)>>,
    /// The tools whose `outputSchema` the host last received as it is.
    unwidened: Mutex<HashSet<String>>,
}

struct Table {
    policy: Arc<Policy>,
    lists: Vec<Option<Arc<List>>>,
    listed: Arc<[Arc<Tool>]>,
    by_name: HashMap<String, Arc<Tool>>,
    clashes: Vec<String>,
}

impl Catalog {
    /// The tools that the host is offered, in order.
    pub fn tools(&self) -> Arc<[Arc<Tool>]> {
        self.table().listed.clone()
    }

    /// A sentence for each tool that lost its usual name to another.
    pub fn clashes(&self) -> Vec<String> {
        self.table().clashes.clone()
    }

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

    /// The size above which this tool's results are paged, if they are.
    pub fn page_out_above(&self, tool: &Tool) -> Option<u64> {
        tool.page_out_above.filter(|_| !self.tools.unwidened.lock().contains(&tool.published))
    }

    /// Whether any result can be paged, so that the host needs the tool that reads them.
    pub fn pages_results(&self) -> bool {
        self.tools().iter().any(|tool| tool.page_out_above.is_some())
    }

    /// Records that the host is about to get the list as it is now.
    pub fn note_tools_listed(&self) {
        let unwidened = self
            .tools()
            .iter()
            .filter(|tool| tool.is_unwidened)
            .map(|tool| tool.published.clone())
            .collect();
        *self.tools.unwidened.lock() = unwidened;
    }

    fn find(&self, published: &str) -> Option<Arc<Tool>> {
        self.table().by_name.get(published).cloned()
    }

    fn table(&self) -> Arc<Table> {
        let changes = *self.around.changes.borrow();
        let mut cached = self.tools.table.lock();
        let policy = self.policy();
        if let Some((seen, table)) = &mut *cached
            && Arc::ptr_eq(&table.policy, &policy)
            && (*seen == changes || same_lists(&table.lists, &self.lists(ListKind::Tools)))
        {
            *seen = changes;
            return table.clone();
        }
        let table = Arc::new(self.build_table(policy));
        let known = cached.as_ref().map_or(&[][..], |(_, old)| &old.clashes);
        for clash in table.clashes.iter().filter(|clash| !known.contains(clash)) {
            tracing::warn!("{}", one_line(clash));
        }
        cached.insert((changes, table)).1.clone()
    }

    fn build_table(&self, policy: Arc<Policy>) -> Table {
        let lists = self.lists(ListKind::Tools);
        let offered: Vec<_> = (self.servers.iter().zip(&lists))
            .flat_map(|(server, list)| {
                list.iter().flat_map(|list| &list.items).map(move |(name, raw)| (server, name, raw))
            })
            .filter(|(server, name, raw)| {
                self.offers_tool(server, name) && self.can_be_called(server, name, raw)
            })
            .collect();
        let items: Vec<_> =
            offered.iter().map(|(server, name, _)| (&*server.entry, name.as_str())).collect();
        let naming = names::assign(&items, self.config.catalog.max_name_length);
        let tools: Vec<_> = (offered.into_iter().zip(naming.names))
            .map(|((server, name, raw), published)| {
                Arc::new(self.tool(server, name, raw, published, &policy))
            })
            .collect();
        if let withheld @ 1.. = tools.iter().filter(|tool| tool.is_withheld).count() {
            tracing::warn!(withheld, "tools differ from the lock file; see `gateway pin`");
        }
        Table {
            listed: tools
                .iter()
                .filter(|tool| !tool.policy.is_denied() && !tool.is_withheld)
                .cloned()
                .collect(),
            by_name: tools.into_iter().map(|tool| (tool.published.clone(), tool)).collect(),
            clashes: naming.clashes,
            lists,
            policy,
        }
    }

    fn tool(
        &self,
        server: &Arc<Server>,
        name: &str,
        original: &ByteString,
        published: String,
        policy: &Policy,
    ) -> Tool {
        let object = Object::or_empty(Some(original));
        let input_schema = definition::input_schema(&object).into_owned();
        let policy = policy.for_tool(server.name(), name, &input_schema);
        let shown = definition::publish(
            &object,
            &published,
            &policy,
            &self.config,
            self.around.profile.era(),
        );
        Tool {
            raw_name: object.get("name").filter(|_| published != name).map(str::to_owned),
            published,
            name: name.to_owned(),
            server: server.clone(),
            policy,
            definition: shown.definition.into(),
            original: original.clone(),
            input_schema,
            is_withheld: (self.pins.as_ref())
                .is_some_and(|pins| !pins.allows(server.name(), name, original)),
            page_out_above: shown.page_out_above,
            is_unwidened: shown.is_unwidened,
        }
    }

    fn offers_tool(&self, server: &Server, name: &str) -> bool {
        let allowed = self.principal.as_ref().and_then(|principal| principal.tools.as_ref());
        server.entry.allows_tool(name)
            && allowed.is_none_or(|globs| {
                globs.iter().any(|glob| glob.matches(&format!("{}/{name}", server.name())))
            })
    }

    /// Whether the protocol lets this host reach the tool at all.
    fn can_be_called(&self, server: &Server, name: &str, raw: &str) -> bool {
        let is_remote = matches!(server.entry.endpoint, Some(Endpoint::Remote(_)));
        let tool = || Object::or_empty(Some(raw));
        match (self.around.profile.era(), server.era()) {
            (Era::Modern, Some(Era::Legacy)) => {
                let support = tool().object("execution").and_then(|it| it.string("taskSupport"));
                support.is_none_or(|support| support != "required")
            }
            (_, Some(Era::Modern)) if is_remote => {
                let fault = tool().get("inputSchema").and_then(headers::schema_fault);
                if let Some(fault) = &fault {
                    tracing::warn!(
                        server = server.name(),
                        "{} is left out: {}",
                        one_line(name),
                        one_line(fault)
                    );
                }
                fault.is_none()
            }
            _ => true,
        }
    }
}

async fn lease(tool: Arc<Tool>) -> Result<(Arc<Tool>, Lease), Miss> {
    match tool.server.lease().await {
        Ok(lease) => Ok((tool, lease)),
        Err(why) => Err(Miss::Unavailable { server: tool.server.name().to_owned(), why }),
    }
}
