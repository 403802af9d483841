//! Requests to a legacy host, under ids of our own, because the servers' ids collide.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::exchange::Exchange;
use super::{Outlet, Session, Stage};
use crate::era::questions;
use crate::os::random;
use crate::policy::excerpt;
use crate::wire::json::{self, Object};
use crate::wire::{Cancellation, HostLink, Kind, Message, Unanswered, id_key};

#[derive(Default)]
pub struct Asked(Mutex<State>);

#[derive(Default)]
struct State {
    last_id: u64,
    open: HashMap<u64, Question>,
    is_closed: bool,
}

struct Question {
    answer: oneshot::Sender<Message>,
    progress: Option<Progress>,
}

/// Where the host's progress on a question goes.
struct Progress {
    server: String,
    /// Raw, as the server gave it.
    own_token: String,
    /// As the host knows it.
    token: String,
}

impl Asked {
    pub fn answer(&self, response: Message) {
        if let Some(question) =
            response.id().and_then(|id| self.0.lock().open.remove(&id.parse().ok()?))
        {
            let _ = question.answer.send(response);
        }
    }

    pub fn close(&self) {
        let mut state = self.0.lock();
        state.is_closed = true;
        state.open.clear();
    }
}

impl Session {
    pub(super) async fn ask_legacy_host(
        &self,
        outlet: &Arc<dyn Outlet>,
        server: Option<&str>,
        request: Message,
    ) -> Result<Message, Unanswered> {
        let _ = self.stage.subscribe().wait_for(|stage| *stage == Stage::Initialized).await;
        outlet.room().await;
        let mut request = server.map_or(request.clone(), |server| self.as_from(server, request));
        let (answer, answered) = oneshot::channel();
        let id = {
            let mut state = self.asked.0.lock();
            if state.is_closed {
                return Err(Unanswered::Ended);
            }
            state.last_id += 1;
            let id = state.last_id;
            let progress =
                server.zip(request.body().meta().get("progressToken")).map(|(server, own)| {
                    let in_use = state
                        .open
                        .values()
                        .filter_map(|question| question.progress.as_ref())
                        .any(|other| other.token == id_key(own));
                    let token =
                        if in_use { format!("\"gateway-{id}\"") } else { id_key(own).into_owned() };
                    Progress { server: server.to_owned(), own_token: own.to_owned(), token }
                });
            if let Some(progress) =
                progress.as_ref().filter(|progress| progress.token != id_key(&progress.own_token))
            {
                request = request.edit_meta(&[("progressToken", Some(&progress.token))]);
            }
            state.open.insert(id, Question { answer, progress });
            id
        };
        let _withdrawal = Withdrawal { asked: &self.asked, outlet, id };
        if !outlet.send(request.with_id(&id.to_string())) {
            return Err(Unanswered::Ended);
        }
        let response = answered.await.map_err(|_| Unanswered::Ended)?;
        Ok(self.calls().map_or(response.clone(), |calls| calls.restore_task_ids(response)))
    }

    /// A modern server's round, as requests of their own.
    pub(super) async fn ask_round_of_legacy_host(
        &self,
        exchange: &Exchange,
        server: &str,
        requests: Option<&str>,
    ) -> Result<Option<String>, Unanswered> {
        let entries = Object::or_empty(requests);
        let request = |(key, raw): (&str, _)| {
            (
                key.to_owned(),
                questions::from_input_request(&Object::or_empty(Some(raw)), random::token),
            )
        };
        let requests: Vec<_> = entries.iter().map(request).collect();
        if let Some((_, odd)) = requests.iter().find(|(_, request)| {
            !questions::is_supported(&exchange.profile, request.method(), &request.body())
        }) {
            return Err(Unanswered::Unsupported(excerpt(odd.method())));
        }
        let ask = async |(key, request): (String, Message)| {
            let response = exchange.ask(Some(server), request).await?;
            match response.raw_body().filter(|_| response.kind() == Kind::Result) {
                Some(result) => Ok((key, result.to_owned())),
                None => Err(Unanswered::Failed(excerpt(
                    &response.body().string("message").unwrap_or_default(),
                ))),
            }
        };
        let responses = try_join_all(requests.into_iter().map(ask)).await?;
        Ok((!responses.is_empty()).then(|| json::object(responses)))
    }

    /// The host's progress on a question goes to the server that asked it.
    pub(super) fn pass_progress(&self, notification: &Message) {
        let token = id_key(notification.body().get("progressToken").unwrap_or_default());
        let state = self.asked.0.lock();
        let mut asked = state.open.values().filter_map(|question| question.progress.as_ref());
        let Some(progress) = asked.find(|progress| progress.token == token) else { return };
        if let Some(server) =
            self.calls().and_then(|calls| calls.catalog.server(&progress.server)?.connection())
        {
            server.tell(notification.edit(&[("progressToken", Some(&progress.own_token))]));
        }
    }
}

/// Tells the host when a question is dropped unanswered.
struct Withdrawal<'a> {
    asked: &'a Asked,
    outlet: &'a Arc<dyn Outlet>,
    id: u64,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        if self.asked.0.lock().open.remove(&self.id).is_some() {
            let notice = Cancellation::notice("The question is no longer open");
            self.outlet.send(notice.edit(&[("requestId", Some(&self.id.to_string()))]));
        }
    }
}
