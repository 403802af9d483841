//! The table of tools: each published name with its server and its policy, worked out once.

use std::sync::Arc;

use bytestring::ByteString;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::{Catalog, definition, names, offers, same_lists};
use crate::config::Endpoint;
use crate::downstream::{List, ListKind, Server};
use crate::era::{Era, headers};
use crate::os::terminal::one_line;
use crate::policy::{Policy, ToolPolicy};
use crate::wire::json::Object;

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

    pub(super) fn find(&self, published: &str) -> Option<Arc<Tool>> {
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
        let offered: Vec<_> = offers(&self.servers, &lists)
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

    pub(super) fn tool(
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

    pub(super) fn offers_tool(&self, server: &Server, name: &str) -> bool {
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
