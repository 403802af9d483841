//! A modern host's `subscriptions/listen` requests, fed from the notifications of servers of
//! either era.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::exchange::Exchange;
use super::{Outlet, Session, routed};
use crate::call::{Calls, Ended};
use crate::downstream::Topic;
use crate::era::{capabilities, key};
use crate::wire::json::{self, Object};
use crate::wire::{Kind, Message, RpcError};

#[derive(Default)]
pub struct Listens {
    open: Mutex<Vec<Arc<Listen>>>,
    /// How many listens want each published topic. Held while servers are told of a change.
    counts: tokio::sync::Mutex<HashMap<Topic, usize>>,
    closing: CancellationToken,
}

struct Listen {
    /// Raw.
    id: String,
    outlet: Arc<dyn Outlet>,
    /// The notification methods of the lists that it follows.
    lists: Vec<String>,
    topics: Vec<Topic>,
}

const LISTS: [&str; 3] = ["tools", "prompts", "resources"];

impl Listens {
    pub async fn publish(&self, notification: &Message) {
        let wanting: Vec<_> =
            self.open.lock().iter().filter(|listen| listen.wants(notification)).cloned().collect();
        for listen in wanting {
            listen.send(notification);
            listen.outlet.room().await;
        }
    }

    pub fn close(&self) {
        self.closing.cancel();
    }
}

impl Listen {
    fn wants(&self, notification: &Message) -> bool {
        let (method, params) = (notification.method(), notification.body());
        let concerns = |topic: &Topic| match (method, topic) {
            // An update may name a part of what was subscribed to.
            ("notifications/resources/updated", Topic::Resource(own)) => {
                let is_part = |rest: &str| {
                    rest.is_empty() || own.ends_with('/') || rest.starts_with(['/', '#', '?'])
                };
                params.string("uri").is_some_and(|uri| uri.strip_prefix(own).is_some_and(is_part))
            }
            ("notifications/tasks", Topic::Task(own)) => {
                params.string("taskId").is_some_and(|id| id == *own)
            }
            _ => false,
        };
        self.lists.iter().any(|list| list == method) || self.topics.iter().any(concerns)
    }

    fn send(&self, notification: &Message) {
        self.outlet.send(notification.edit_meta(&[(key::SUBSCRIPTION, Some(&self.id))]));
    }
}

impl Session {
    /// Stays open until the host cancels it or the session ends.
    pub(super) async fn listen(&self, calls: &Calls, exchange: &Exchange) -> Ended {
        let (Some(filter), Some(id), Some(outlet)) = (
            exchange.request.body().object("notifications"),
            exchange.request.id(),
            exchange.outlet(),
        ) else {
            return Ended::error(&RpcError::invalid_params(
                "`params.notifications` must be an object",
            ));
        };
        if filter.get("taskIds").is_some()
            && !capabilities::has_tasks_extension(&exchange.profile.capabilities())
        {
            return Ended::error(&capabilities::tasks_extension_required());
        }
        // So that no change is missed once the host has its acknowledgement.
        calls.catalog.wait_for_greetings().await;
        let mut topics = Vec::new();
        for topic in topics_of(&filter) {
            if self.add_interest(calls, &topic).await {
                topics.push(topic);
            }
        }
        let lists: Vec<_> = LISTS
            .into_iter()
            .filter(|list| filter.is_true(&format!("{list}ListChanged")))
            .collect();
        let acknowledgement = acknowledgement(&lists, &topics);
        let lists = lists.iter().map(|list| format!("notifications/{list}/list_changed")).collect();
        let listen = Arc::new(Listen { id: id.to_owned(), outlet, lists, topics });
        if !exchange.cancellation.is_cancelled() {
            listen.send(&acknowledgement);
            self.listens.open.lock().push(listen.clone());
        }
        tokio::select! {
            _ = exchange.cancellation.cancelled() => {}
            () = self.listens.closing.cancelled() => {}
        }
        self.listens.open.lock().retain(|other| !Arc::ptr_eq(other, &listen));
        for topic in listen.topics.iter().filter(|_| !self.listens.closing.is_cancelled()) {
            self.drop_interest(calls, topic).await;
        }
        Ended::result(&json::object([("_meta", json::object([(key::SUBSCRIPTION, id)]))]))
    }

    /// False if no server agreed to send it.
    async fn add_interest(&self, calls: &Calls, topic: &Topic) -> bool {
        let mut counts = self.listens.counts.lock().await;
        let is_served = counts.contains_key(topic)
            || match topic {
                Topic::Resource(uri) => {
                    routed::subscribe(&calls.catalog, uri, None).await.kind() == Kind::Result
                }
                Topic::Task(id) => match calls.reachable_task(id) {
                    Some((server, own)) => {
                        server.subscribe(Topic::Task(own.to_owned()), None).await.kind()
                            == Kind::Result
                    }
                    None => false,
                },
            };
        if is_served {
            *counts.entry(topic.clone()).or_default() += 1;
        }
        is_served
    }

    async fn drop_interest(&self, calls: &Calls, topic: &Topic) {
        let mut counts = self.listens.counts.lock().await;
        if let Some(count) = counts.get_mut(topic).filter(|count| **count > 1) {
            *count -= 1;
            return;
        }
        counts.remove(topic);
        match topic {
            Topic::Resource(uri) => drop(routed::unsubscribe(&calls.catalog, uri, None).await),
            Topic::Task(id) => {
                if let Some((server, own)) = calls.reachable_task(id) {
                    server.unsubscribe(&Topic::Task(own.to_owned()), None).await;
                }
            }
        }
    }
}

fn topics_of(filter: &Object) -> Vec<Topic> {
    let names = |member| {
        filter
            .array(member)
            .unwrap_or_default()
            .into_iter()
            .filter_map(json::string)
            .map(String::from)
    };
    names("resourceSubscriptions")
        .map(Topic::Resource)
        .chain(names("taskIds").map(Topic::Task))
        .collect()
}

fn acknowledgement(lists: &[&str], topics: &[Topic]) -> Message {
    let mut accepted: serde_json::Map<_, _> =
        lists.iter().map(|list| (format!("{list}ListChanged"), true.into())).collect();
    for (member, name) in topics.iter().map(Topic::in_filter) {
        if let Some(names) = accepted.entry(member).or_insert_with(|| json!([])).as_array_mut() {
            names.push(name.into());
        }
    }
    Message::notification(
        "notifications/subscriptions/acknowledged",
        &json!({ "notifications": accepted }).to_string(),
    )
}
