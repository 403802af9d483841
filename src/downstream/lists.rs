//! Reads a server's lists, every page of them.

use std::collections::HashSet;
use std::sync::Arc;

use bytestring::ByteString;

use super::{Connection, ForwardError};
use crate::wire::json::{self, Object};
use crate::wire::{Kind, Message};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl ListKind {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub fn method(self) -> &'static str {
        ["tools/list", "prompts/list", "resources/list", "resources/templates/list"][self as usize]
    }

    /// The member of the result that holds the items.
    pub fn member(self) -> &'static str {
        ["tools", "prompts", "resources", "resourceTemplates"][self as usize]
    }

    /// The member of an item that tells it from the others.
    pub fn identity(self) -> &'static str {
        ["name", "name", "uri", "uriTemplate"][self as usize]
    }

    pub fn capability(self) -> &'static str {
        ["tools", "prompts", "resources", "resources"][self as usize]
    }

    pub fn changed_method(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources | Self::Templates => "notifications/resources/list_changed",
        }
    }
}

/// A whole list, as if the server had sent it on one page.
#[derive(Debug)]
pub struct List {
    /// A result, or the error with which the server declined.
    pub reply: Message,
    /// The identity of each item, and its raw definition.
    pub items: Vec<(String, ByteString)>,
}

impl List {
    /// Items without an identity, and repeats, are left out.
    pub fn of(kind: ListKind, reply: Message) -> Self {
        let mut seen = HashSet::new();
        let item = |raw| {
            let identity = Object::parse(raw)?.string(kind.identity())?;
            seen.insert(identity.clone())
                .then(|| (identity.into_owned(), reply.text().slice_ref(raw)))
        };
        let items = reply
            .body()
            .array(kind.member())
            .unwrap_or_default()
            .into_iter()
            .filter_map(item)
            .collect();
        Self { items, reply }
    }
}

/// How many more pages than items a list may have, which ends one that only turns empty pages.
const SPARE_PAGES: usize = 100;
const MOST_OTHER_ITEMS: usize = 100_000;

impl Connection {
    pub(super) async fn fetch(self: &Arc<Self>, kind: ListKind) -> Result<List, ForwardError> {
        let limits = &self.inbox.around.limits;
        let most = if kind == ListKind::Tools { limits.tools_per_server } else { MOST_OTHER_ITEMS };
        let first = List::of(kind, self.request(Message::request(kind.method(), "{}")).await?);
        let mut cursor = next_cursor(&first.reply);
        if cursor.is_none() && first.items.len() <= most {
            return Ok(first);
        }
        let List { reply, mut items } = first;
        let (mut cursors, mut bytes) = (HashSet::new(), reply.text().len());
        let mut seen: HashSet<_> = items.iter().map(|(identity, _)| identity.clone()).collect();
        while let Some(next) = cursor.take().filter(|next| cursors.insert(next.clone())) {
            if items.len() > most
                || cursors.len() > items.len() + SPARE_PAGES
                || bytes > limits.server_message
            {
                self.warn_cut_short(kind, "it is too long");
                break;
            }
            let page = self
                .request(Message::request(kind.method(), &json::object([("cursor", next)])))
                .await?;
            if page.kind() == Kind::Error {
                self.warn_cut_short(kind, "a later page failed");
            }
            (cursor, bytes) = (next_cursor(&page), bytes + page.text().len());
            let is_new = |(identity, _): &(String, _)| seen.insert(identity.clone());
            items.extend(List::of(kind, page).items.into_iter().filter(is_new));
        }

        if items.len() > most {
            self.warn_cut_short(kind, &format!("LIMIT_EXCEEDED: it has more than {most} entries"));
        }
        let all = json::join(items.iter().take(most).map(|(_, raw)| raw));
        Ok(List::of(kind, reply.edit(&[(kind.member(), Some(&all)), ("nextCursor", None)])))
    }

    fn warn_cut_short(&self, kind: ListKind, why: &str) {
        tracing::warn!(server = self.inbox.entry().name, "{} was cut short: {why}", kind.method());
    }
}

/// Any string is a cursor, the empty one too.
fn next_cursor(page: &Message) -> Option<String> {
    page.body().get("nextCursor").filter(|raw| raw.starts_with('"')).map(str::to_owned)
}
