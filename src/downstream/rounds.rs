//! Forwards a host's request and follows it to its final reply, through any rounds of input.

use std::sync::Arc;
use std::time::Duration;

use super::{Caller, Cause, Connection, ForwardError, Reply};
use crate::era::{Era, questions, requests};
use crate::wire::json::Object;
use crate::wire::{Kind, Message, RpcError};

/// The official clients stop at 10. This only ends a server that would ask for ever.
const MOST_ROUNDS: usize = 64;
/// A round that asks nothing means "not yet", and a legacy host has no way to pace it.
const PAUSE: Duration = Duration::from_millis(250);

impl Connection {
    pub async fn forward(
        self: &Arc<Self>,
        request: Message,
        caller: &Caller,
        input_schema: Option<&str>,
    ) -> Result<Reply, ForwardError> {
        let request = requests::for_server_in(self.revision(), request, &caller.profile);
        let reply = self.exchange(&request, caller, input_schema).await?;
        if self.revision().era() == Era::Legacy && caller.profile.era() == Era::Legacy {
            return Ok(reply);
        }
        // Boxed to keep the common path's future small.
        let outcome = Box::pin(self.follow(request, reply, caller, input_schema)).await;
        // The first round was sent, whatever became of a later one.
        outcome.map_err(|error| match error {
            ForwardError::NeverSent(cause) => ForwardError::PossiblySent(cause, None),
            error => error,
        })
    }

    async fn follow(
        self: &Arc<Self>,
        request: Message,
        mut reply: Reply,
        caller: &Caller,
        input_schema: Option<&str>,
    ) -> Result<Reply, ForwardError> {
        for _ in 0..MOST_ROUNDS {
            let retry = match self.revision().era() {
                _ if !requests::can_ask(request.method()) => None,
                Era::Modern => self.answer_round(&request, &reply.message, caller).await?,
                Era::Legacy => {
                    self.visit_urls(&reply.message, caller).await.then(|| request.clone())
                }
            };
            let Some(retry) = retry else { return Ok(reply) };
            drop(reply);
            reply = self.exchange(&retry, caller, input_schema).await?;
        }
        Err(ForwardError::PossiblySent(
            Cause::Broken(format!("it asked for input {MOST_ROUNDS} times")),
            None,
        ))
    }

    /// The request to send next, if `reply` asks for input.
    async fn answer_round(
        &self,
        request: &Message,
        reply: &Message,
        caller: &Caller,
    ) -> Result<Option<Message>, ForwardError> {
        let result = reply.body();
        if reply.kind() != Kind::Result
            || result.string("resultType").is_none_or(|kind| kind != "input_required")
        {
            return Ok(None);
        }
        let asked = result.get("inputRequests");
        if Object::or_empty(asked).is_empty() && caller.profile.era() == Era::Legacy {
            tokio::time::sleep(PAUSE).await;
        }
        let responses = self
            .ask_host(asked, caller)
            .await
            .map_err(|cause| ForwardError::PossiblySent(cause, None))?;
        Ok(Some(request.edit(&[
            ("inputResponses", responses.as_deref()),
            ("requestState", result.get("requestState")),
        ])))
    }

    /// A legacy server declines a request until the person has visited a page; a modern host
    /// expects that as a round. True if the person agreed, so that the request can be made anew.
    async fn visit_urls(&self, reply: &Message, caller: &Caller) -> bool {
        if reply.error_code() != Some(RpcError::URL_ELICITATION_REQUIRED) {
            return false;
        }
        let Some(asked) = questions::from_url_error(&reply.body()) else { return false };
        let Ok(responses) = self.ask_host(Some(&asked), caller).await else { return false };
        let responses = Object::or_empty(responses.as_deref());
        let is_accepted = |key| {
            responses
                .object(key)
                .and_then(|response| response.string("action"))
                .is_some_and(|action| action == "accept")
        };
        Object::or_empty(Some(&asked)).iter().all(|(key, _)| is_accepted(key))
    }

    async fn ask_host(
        &self,
        requests: Option<&str>,
        caller: &Caller,
    ) -> Result<Option<String>, Cause> {
        tokio::select! {
            biased;
            _ = caller.cancellation.cancelled() => Err(Cause::Cancelled),
            responses = caller.link.ask_round(&self.inbox.entry().name, requests) => Ok(responses?),
            cause = self.inbox.closed() => Err(cause),
        }
    }
}
