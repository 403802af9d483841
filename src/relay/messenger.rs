//! Brings the servers' notifications and questions to the host, in the form of the host's era.

use std::sync::Arc;

use futures_util::future::try_join_all;

use super::exchange::Exchange;
use super::handshake::Handshake;
use super::listeners::Listeners;
use super::outlet::Outlet;
use super::questions::Questions;
use super::rounds::Rounds;
use crate::call::Calls;
use crate::catalog::Catalog;
use crate::era::{Era, questions};
use crate::os::random;
use crate::policy::excerpt;
use crate::wire::json::{self, Object};
use crate::wire::{Kind, Message, Raw, RawBuf, Unanswered, raw};

pub struct Messenger {
    catalog: Arc<Catalog>,
    calls: Arc<Calls>,
    host: Arc<HostState>,
}

/// What is open between the gateway and its host. It is there before any server is.
pub struct HostState {
    pub handshake: Handshake,
    pub questions: Questions,
    pub rounds: Arc<Rounds>,
    pub listeners: Listeners,
}

impl Messenger {
    pub fn new(catalog: Arc<Catalog>, calls: Arc<Calls>, host: Arc<HostState>) -> Self {
        Self { catalog, calls, host }
    }

    /// To a legacy host as it is; to a modern one on each subscription that asked for it.
    pub async fn broadcast(&self, server: Option<&str>, notification: Message) {
        if server.is_some_and(|server| self.calls.tasks().is_foreign(server, &notification)) {
            return;
        }
        let notification = self.calls.pass_on(server, notification).await;
        self.host.listeners.publish(&notification).await;
        self.host.handshake.notify(notification).await;
    }

    /// Sends progress or a log message that belongs to one request.
    pub async fn notify(&self, exchange: &Exchange, server: &str, notification: Message) {
        if self.calls.tasks().is_foreign(server, &notification) {
            return;
        }
        let Some(notification) = exchange.fit_notification(notification) else { return };
        let is_legacy = exchange.profile().era() == Era::Legacy;
        let standing = || is_legacy.then(|| self.host.handshake.outlet().clone());
        if let Some(outlet) = exchange.outlet().or_else(standing) {
            outlet.send(self.calls.pass_on(Some(server), notification).await);
            outlet.room().await;
        }
    }

    /// Asks a question that belongs to no request, which only a legacy host can take.
    pub async fn ask_unprompted(
        &self,
        server: Option<&str>,
        question: Message,
    ) -> Result<Message, Unanswered> {
        self.refuse_foreign(server, &question)?;
        if self.host.handshake.profile().is_none() {
            let what = "anything outside one of its own requests";
            return Err(Unanswered::Unsupported(what.to_owned()));
        }
        self.ask_legacy(self.host.handshake.outlet(), server, question).await
    }

    /// Asks a question as part of one request.
    pub async fn ask(
        &self,
        exchange: &Arc<Exchange>,
        server: Option<&str>,
        question: Message,
    ) -> Result<Message, Unanswered> {
        self.refuse_foreign(server, &question)?;
        if exchange.profile().era() == Era::Modern {
            return self.ask_as_round(exchange, server, question).await;
        }
        let outlet = exchange.outlet().ok_or(Unanswered::Ended)?;
        tokio::select! {
            biased;
            answer = self.ask_legacy(&outlet, server, question) => answer,
            _ = exchange.cancellation().cancelled() => Err(Unanswered::Cancelled),
        }
    }

    /// Puts a modern server's `inputRequests` to the host, and gives the `inputResponses`.
    pub async fn ask_round(
        &self,
        exchange: &Arc<Exchange>,
        server: &str,
        requests: Option<&Raw>,
    ) -> Result<Option<RawBuf>, Unanswered> {
        if exchange.profile().era() == Era::Modern {
            return self.park(exchange, Some(server), requests).await;
        }
        exchange.note_round();
        let entries = Object::or_empty(requests);
        let as_request =
            |raw| questions::from_input_request(&Object::or_empty(Some(raw)), random::token);
        let requests: Vec<_> =
            entries.iter().map(|(key, raw)| (key.to_owned(), as_request(raw))).collect();
        requests.iter().try_for_each(|(_, request)| check_supported(exchange, request))?;
        let ask = async |(key, request): (String, Message)| {
            let response = self.ask(exchange, Some(server), request).await?;
            if response.kind() != Kind::Result {
                let message = response.body().string("message").unwrap_or_default();
                return Err(Unanswered::Failed(excerpt(&message)));
            }
            Ok((key, response.shared_body()))
        };
        let responses = try_join_all(requests.into_iter().map(ask)).await?;
        Ok((!responses.is_empty()).then(|| json::object(responses)))
    }

    fn refuse_foreign(&self, server: Option<&str>, question: &Message) -> Result<(), Unanswered> {
        if server.is_some_and(|server| self.calls.tasks().is_foreign(server, question)) {
            return Err(Unanswered::Unsupported("a question about another session's task".into()));
        }
        Ok(())
    }

    async fn ask_legacy(
        &self,
        outlet: &Arc<dyn Outlet>,
        server: Option<&str>,
        question: Message,
    ) -> Result<Message, Unanswered> {
        self.host.handshake.wait_until_initialized().await;
        outlet.room().await;
        let question = self.calls.pass_on(server, question).await;
        let response = self.host.questions.ask(outlet, server, question).await?;
        Ok(self.catalog.task_ids().restore(response))
    }

    /// A legacy request, as a round of its own. A host that leaves the answer out is asked again.
    async fn ask_as_round(
        &self,
        exchange: &Arc<Exchange>,
        server: Option<&str>,
        question: Message,
    ) -> Result<Message, Unanswered> {
        const ATTEMPTS: usize = 3;
        check_supported(exchange, &question)?;
        let question = self.calls.pass_on(server, question).await;
        let key = question.method().split('/').next().unwrap_or_default();
        let requests =
            json::object([(key, questions::to_input_request(question.method(), &question.body()))]);
        for _ in 0..ATTEMPTS {
            // The stages have named the server already.
            let responses = self.park(exchange, None, Some(&requests)).await?;
            if let Some(response) = Object::or_empty(responses.as_deref()).get(key) {
                return Ok(Message::result(response));
            }
        }
        Err(Unanswered::Failed("it left the question unanswered".to_owned()))
    }

    async fn park(
        &self,
        exchange: &Arc<Exchange>,
        server: Option<&str>,
        requests: Option<&Raw>,
    ) -> Result<Option<RawBuf>, Unanswered> {
        let round = Message::result(&raw!({ "resultType": "input_required" }));
        let round = self.calls.pass_on(server, round.edit(&[("inputRequests", requests)])).await;
        self.host.rounds.park(exchange, round, &self.catalog.server_info()).await
    }
}

fn check_supported(exchange: &Exchange, question: &Message) -> Result<(), Unanswered> {
    match questions::is_supported(exchange.profile(), question.method(), &question.body()) {
        true => Ok(()),
        false => Err(Unanswered::Unsupported(excerpt(question.method()))),
    }
}
