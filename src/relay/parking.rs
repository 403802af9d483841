//! Questions for a modern host. Its request is answered with `input_required`, the work stays
//! parked with its reservation, and the host's retry picks it up again without a second call.
//!
//! Our `requestState` is a random key into this table, so it cannot be forged, works once, and
//! never reaches a server.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::Session;
use super::exchange::{Exchange, Leg};
use crate::era::{GATEWAY_INFO, key, questions};
use crate::os::random;
use crate::policy::{arguments_digest, excerpt};
use crate::wire::json::{self, Object};
use crate::wire::{Cancellation, Message, RpcError, Unanswered};

#[derive(Default)]
pub struct Parked(Mutex<HashMap<String, Round>>);

struct Round {
    exchange: Arc<Exchange>,
    responses: oneshot::Sender<Option<String>>,
    _expiry: AbortOnDropHandle<()>,
}

const EXPIRES_AFTER: Duration = Duration::from_mins(10);

impl Parked {
    pub fn close(&self) {
        self.0
            .lock()
            .drain()
            .for_each(|(_, round)| round.exchange.cancellation.cancel("The host went away"));
    }
}

impl Session {
    /// Hands a retry to the request that it continues.
    pub(super) fn resume(&self, retry: &Message, leg: Leg) -> Result<Cancellation, RpcError> {
        let params = retry.body();
        let responses = params.get("inputResponses");
        let is_malformed = |raw| {
            Object::parse(raw)
                .is_none_or(|all| all.iter().any(|(_, response)| Object::parse(response).is_none()))
        };
        if responses.is_some_and(is_malformed) {
            return Err(RpcError::invalid_params("`inputResponses` must be an object of results"));
        }
        let state = params.string("requestState").unwrap_or_default();
        let mut parked = self.parked.0.lock();
        let is_its_own = parked
            .get(&*state)
            .is_some_and(|round| subject(&round.exchange.request) == subject(retry));
        let Some(round) = is_its_own.then(|| parked.remove(&*state)).flatten() else {
            return Err(RpcError::invalid_params(
                "This requestState is unknown, used, expired or for another request. Repeat the request without it.",
            ));
        };
        drop(parked);
        round.exchange.attach(self, leg);
        let _ = round.responses.send(responses.map(str::to_owned));
        Ok(round.exchange.cancellation.clone())
    }
}

impl Exchange {
    /// Answers the host's request with these raw `inputRequests`, and waits for its retry.
    pub(super) async fn park(
        &self,
        session: &Arc<Session>,
        requests: Option<String>,
    ) -> Result<Option<String>, Unanswered> {
        let exchange = self.this.upgrade().ok_or(Unanswered::Ended)?;
        let leg = self
            .take_leg(false)
            .await
            .filter(|_| !self.cancellation.is_cancelled())
            .ok_or(Unanswered::Ended)?;
        let state = random::token();
        let (responses, responded) = oneshot::channel();
        let expiry =
            AbortOnDropHandle::new(tokio::spawn(expire(Arc::downgrade(session), state.clone())));
        session
            .parked
            .0
            .lock()
            .insert(state.clone(), Round { exchange, responses, _expiry: expiry });
        let info = session
            .calls()
            .map_or_else(|| GATEWAY_INFO.to_owned(), |calls| calls.catalog.server_info());
        let reply = Message::result(r#"{"resultType":"input_required"}"#).edit(&[
            ("inputRequests", requests.as_deref()),
            ("requestState", Some(&json::quote(&state))),
            ("_meta", Some(&json::object([(key::SERVER_INFO, info)]))),
        ]);
        leg.reply(&reply).await;
        responded.await.map_err(|_| Unanswered::Failed("it never answered".to_owned()))
    }

    /// A legacy request, as a round of its own. A host that leaves the answer out is asked again.
    pub(super) async fn ask_in_rounds(
        &self,
        session: &Arc<Session>,
        server: Option<&str>,
        request: Message,
    ) -> Result<Message, Unanswered> {
        const ATTEMPTS: usize = 3;
        let request = server.map_or(request.clone(), |server| session.as_from(server, request));
        if !questions::is_supported(&self.profile, request.method(), &request.body()) {
            return Err(Unanswered::Unsupported(excerpt(request.method())));
        }
        let key = request.method().split('/').next().unwrap_or_default();
        let requests =
            json::object([(key, questions::to_input_request(request.method(), &request.body()))]);
        for _ in 0..ATTEMPTS {
            let responses = self.park(session, Some(requests.clone())).await?;
            if let Some(response) = Object::or_empty(responses.as_deref()).get(key) {
                return Ok(Message::result(response));
            }
        }
        Err(Unanswered::Failed("it left the question unanswered".to_owned()))
    }
}

/// What a retry must repeat.
fn subject(request: &Message) -> (&str, Option<String>, String) {
    let params = request.body();
    let name = params.string("name").or(params.string("uri")).map(Into::into);
    (request.method(), name, arguments_digest(params.get("arguments")))
}

async fn expire(session: Weak<Session>, state: String) {
    tokio::time::sleep(EXPIRES_AFTER).await;
    if let Some(round) =
        session.upgrade().and_then(|session| session.parked.0.lock().remove(&state))
    {
        round.exchange.cancellation.cancel("The host did not come back with its answers");
    }
}
