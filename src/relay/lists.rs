//! Answers the four lists, and tells the host when one of them is no longer what it got.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytestring::ByteString;
use parking_lot::Mutex;

use super::Session;
use crate::builtin;
use crate::call::{Calls, Ended};
use crate::downstream::{Caller, List, ListKind, Server};
use crate::era::{Era, Revision};
use crate::wire::{Kind, Message, RpcError, json};

#[derive(Default)]
pub struct Told(Mutex<[Heard; 4]>);

#[derive(Default)]
struct Heard {
    /// The list as the host last got it, or was last told to fetch it.
    items: Option<Vec<ByteString>>,
    /// Requests for it that are being answered, and so need no announcement.
    answering: usize,
}

/// Some hosts do not follow cursors, so a list is split only where one message would be too large.
const LARGEST_PAGE: usize = 8 << 20;

impl Session {
    pub(super) async fn list(
        &self,
        calls: &Calls,
        kind: ListKind,
        request: Message,
        caller: &Caller,
    ) -> Ended {
        let catalog = &calls.catalog;
        let cursor = request.body().get("cursor").filter(|cursor| *cursor != "null");
        if cursor.is_none() {
            self.told.0.lock()[kind as usize].answering += 1;
            catalog.update(kind).await;
            self.told.0.lock()[kind as usize].answering -= 1;
        }
        let is_silent_on_it = |server: &&Arc<Server>| {
            server.known().greeting.is_some_and(|greeting| !greeting.offers(kind.capability()))
        };
        if let Some(server) = catalog
            .sole_server()
            .filter(is_silent_on_it)
            .filter(|_| kind != ListKind::Tools && catalog.config().is_wrap())
        {
            return Ended::forwarded(server.name(), server.forward(request.clone(), caller).await);
        }
        let items = current(calls, kind);
        let start = cursor
            .map_or(Some(0), |cursor| json::string(cursor)?.strip_prefix("gateway:")?.parse().ok());
        let Some((start, rest)) = start.and_then(|start| Some((start, items.get(start..)?))) else {
            return Ended::error(&RpcError::invalid_params("Invalid cursor"));
        };
        let mut size = 0;
        let page = &rest[..rest
            .iter()
            .take_while(|item| {
                let fits = size == 0 || size + item.len() < LARGEST_PAGE;
                size += item.len();
                fits
            })
            .count()];
        let next = (page.len() < rest.len())
            .then(|| json::quote(&format!("gateway:{}", start + page.len())));
        let ended = frame(calls, kind, page, next.as_deref(), caller);
        if kind == ListKind::Tools {
            catalog.note_tools_listed();
            calls.note_definitions();
        }
        self.told.0.lock()[kind as usize].items = Some(items);
        ended
    }

    /// The notifications that are due, one a method.
    fn changes(&self, calls: &Calls) -> Vec<Message> {
        let mut said = std::mem::take(&mut *calls.catalog.surroundings().change_notices.lock());
        let mut due = HashMap::new();
        for (kind, heard) in ListKind::ALL.into_iter().zip(self.told.0.lock().iter_mut()) {
            let method = kind.changed_method();
            let now =
                heard.items.as_ref().filter(|_| heard.answering == 0).map(|_| current(calls, kind));
            let differs = now.is_some() && now != heard.items;
            // With nothing to compare, or under `wrap`, the server's own word stands.
            let is_unchecked = (heard.items.is_none() && kind != ListKind::Templates)
                || calls.services.config.is_wrap();
            if differs || (is_unchecked && said.contains_key(method)) {
                due.entry(method).or_insert_with(|| {
                    said.remove(method).unwrap_or_else(|| Message::bare_notification(method))
                });
            }
            if differs {
                heard.items = now;
            }
        }
        due.into_values().collect()
    }
}

pub async fn announce_changes(session: Weak<Session>, calls: Arc<Calls>) {
    const DEBOUNCE: Duration = Duration::from_millis(5);
    let mut servers = calls.catalog.surroundings().changes.subscribe();
    let mut policy = calls.services.policy.subscribe();
    loop {
        tokio::select! {
            _ = servers.changed() => {}
            _ = policy.changed() => {}
        }
        tokio::time::sleep(DEBOUNCE).await;
        let Some(session) = session.upgrade() else { return };
        for notification in session.changes(&calls) {
            session.broadcast(notification).await;
        }
    }
}

fn current(calls: &Calls, kind: ListKind) -> Vec<ByteString> {
    if kind == ListKind::Tools { builtin::offered_tools(calls) } else { calls.catalog.items(kind) }
}

/// Puts `items` into a reply. With one server that is the server's own, with all else that it holds.
fn frame(
    calls: &Calls,
    kind: ListKind,
    items: &[ByteString],
    next: Option<&str>,
    caller: &Caller,
) -> Ended {
    let catalog = &calls.catalog;
    let lists = catalog.lists(kind);
    let own = catalog
        .sole_server()
        .and_then(|server| server.known().greeting)
        .zip(lists.first().cloned().flatten());
    let (reply, revision) = match own {
        Some((greeting, list)) if list.reply.kind() == Kind::Result => {
            (list.reply.clone(), greeting.revision)
        }
        Some((greeting, list)) if items.is_empty() && catalog.config().is_wrap() => {
            return Ended { revision: greeting.revision, ..Ended::own(list.reply.clone()) };
        }
        _ => (Message::result("{}"), Revision::LATEST_LEGACY),
    };
    let is_unchanged = next.is_none()
        && reply
            .body()
            .array(kind.member())
            .is_some_and(|own| own.into_iter().eq(items.iter().map(|item| &**item)));
    let mut reply = if is_unchanged {
        reply
    } else {
        reply.edit(&[(kind.member(), Some(&json::join(items))), ("nextCursor", next)])
    };
    if caller.profile.era() == Era::Modern {
        let (ttl, is_public) = cache_hints(&lists);
        let scope =
            if is_public && calls.principal.is_none() { r#""public""# } else { r#""private""# };
        reply = reply.edit(&[("ttlMs", Some(&ttl.to_string())), ("cacheScope", Some(scope))]);
    }
    Ended { revision, ..Ended::own(reply) }
}

/// The shortest life of the merged lists, and whether all of them may be shared.
fn cache_hints(lists: &[Option<Arc<List>>]) -> (u64, bool) {
    let hints = |list: &Option<Arc<List>>| {
        let result = list.as_ref()?.reply.body();
        Some((result.get("ttlMs")?.parse().ok()?, result.string("cacheScope")? == "public"))
    };
    let each = lists.iter().map(|list| hints(list).unwrap_or_default());
    each.reduce(|left: (u64, bool), right| (left.0.min(right.0), left.1 && right.1))
        .unwrap_or_default()
}
