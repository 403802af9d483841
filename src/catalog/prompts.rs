//! Prompts: named as tools are, and routed by those names.

use std::sync::Arc;

use bytestring::ByteString;

use super::{Catalog, names, offers};
use crate::downstream::{ListKind, Server};
use crate::wire::json::{self, Object};

pub struct Prompt {
    published: String,
    pub server: Arc<Server>,
    /// The server's own spelling as a raw string, if it is published under another name.
    pub raw_name: Option<String>,
    pub definition: ByteString,
}

impl Catalog {
    pub async fn route_prompt(&self, published: &str) -> Option<Prompt> {
        // Under its own names a server can say for itself what it does not know.
        if let Some(server) =
            self.sole_server().filter(|server| names::prefix(&server.entry).is_empty())
        {
            return Some(Prompt {
                published: published.to_owned(),
                server: server.clone(),
                raw_name: None,
                definition: ByteString::new(),
            });
        }
        let find = || self.prompts().into_iter().find(|prompt| prompt.published == published);
        if find().is_none() {
            self.update(ListKind::Prompts).await;
        }
        find()
    }

    pub(super) fn prompts(&self) -> Vec<Prompt> {
        let lists = self.lists(ListKind::Prompts);
        let offered: Vec<_> = offers(&self.servers, &lists).collect();
        let items: Vec<_> =
            offered.iter().map(|(server, name, _)| (&*server.entry, name.as_str())).collect();
        let names = names::assign(&items, self.config.catalog.max_name_length).names;
        let prompt =
            |((server, name, raw), published): ((&Arc<Server>, &String, &ByteString), String)| {
                let object = Object::or_empty(Some(raw));
                let raw_name = object.get("name").filter(|_| published != *name).map(str::to_owned);
                let definition = if raw_name.is_some() {
                    object.with("name", &json::quote(&published)).into()
                } else {
                    raw.clone()
                };
                Prompt { published, server: server.clone(), raw_name, definition }
            };
        offered.into_iter().zip(names).map(prompt).collect()
    }
}
