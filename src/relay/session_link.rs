//! The way to the host for what belongs to no request, and the marks of who is speaking.

use std::sync::Weak;

use async_trait::async_trait;

use super::{Session, Stage};
use crate::era::questions;
use crate::wire::json::{self, Object};
use crate::wire::{HostLink, Message, Unanswered};

pub struct SessionLink(pub Weak<Session>);

#[async_trait]
impl HostLink for SessionLink {
    async fn notify(&self, server: &str, notification: Message) {
        let Some((session, calls)) =
            self.0.upgrade().and_then(|session| Some((session.clone(), session.calls()?.clone())))
        else {
            return;
        };
        let mut notification = session.as_from(server, notification);
        if notification.method().starts_with("notifications/tasks") {
            notification = calls.observe_task_notification(server, notification).await;
        }
        session.broadcast(notification).await;
    }

    async fn ask(&self, server: Option<&str>, request: Message) -> Result<Message, Unanswered> {
        let session = self.0.upgrade().ok_or(Unanswered::Ended)?;
        if session.legacy.lock().is_none() {
            return Err(Unanswered::Unsupported(
                "anything outside one of its own requests".to_owned(),
            ));
        }
        session.ask_legacy_host(&session.outlet, server, request).await
    }

    async fn ask_round(&self, _: &str, _: Option<&str>) -> Result<Option<String>, Unanswered> {
        Err(Unanswered::Ended)
    }
}

impl Session {
    /// To a legacy host as it is; to a modern one on each subscription that asked for it.
    pub(super) async fn broadcast(&self, notification: Message) {
        const MOST_EARLY: usize = 256;
        self.listens.publish(&notification).await;
        if self.legacy.lock().is_none() {
            return;
        }
        {
            let mut early = self.early.lock();
            if *self.stage.borrow() < Stage::Answered {
                early.push(notification);
                early.truncate(MOST_EARLY);
                return;
            }
        }
        self.outlet.send(notification);
        self.outlet.room().await;
    }

    /// A server's request or notification as the host must get it, since the host sees one server.
    pub(super) fn as_from(&self, server: &str, message: Message) -> Message {
        let Some(calls) = self.calls().filter(|_| !self.services.config.is_wrap()) else {
            return message;
        };
        let has_others = calls.catalog.sole_server().is_none();
        // A server's `tasks/…` request names one of the host's own tasks.
        let is_about_the_host = message.method().starts_with("tasks/");
        let message =
            if is_about_the_host { message } else { calls.publish_task_ids(server, message) };
        let params = message.body();
        let edited = match message.method() {
            "elicitation/create" => questions::naming(server, &params),
            "notifications/message" if has_others => {
                let logger = params
                    .string("logger")
                    .map_or_else(|| server.to_owned(), |own| format!("{server}/{own}"));
                Some(params.with("logger", &json::quote(&logger)))
            }
            "notifications/resources/updated" if has_others => {
                let published =
                    params.string("uri").and_then(|uri| calls.catalog.published_uri(server, &uri));
                published.map(|uri| params.with("uri", &json::quote(&uri)))
            }
            _ => None,
        };
        edited.map_or(message.clone(), |params| message.with_body(&params))
    }

    /// [`Session::as_from`] for raw `inputRequests`.
    pub(super) fn round_as_from(&self, server: &str, requests: &str) -> String {
        if self.services.config.is_wrap() {
            requests.to_owned()
        } else {
            questions::naming_round(server, &Object::or_empty(Some(requests)))
        }
    }
}
