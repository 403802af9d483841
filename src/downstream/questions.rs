//! A legacy server's own requests, such as sampling, elicitation and roots: put to the host, and
//! answered with what it says.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::inbox::Inbox;
use crate::wire::{HostLink, Message, RpcError, Unanswered, id_key};

#[derive(Default)]
pub struct Questions(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the server's own id.
    open: HashMap<String, Question>,
    last_closed: Option<Instant>,
}

struct Question {
    asking: AbortHandle,
    /// A person may be looking at it.
    pauses_timeouts: bool,
}

const MOST_OPEN: usize = 256;

impl Questions {
    /// The last moment at which the server was waiting for the host.
    pub fn last_open(&self) -> Option<Instant> {
        let state = self.0.lock();
        let is_waiting = state.open.values().any(|question| question.pauses_timeouts);
        if is_waiting { Some(Instant::now()) } else { state.last_closed }
    }

    pub fn withdraw(&self, id: &str) {
        if let Some(question) = self.close(id) {
            question.abort();
        }
    }

    pub fn withdraw_all(&self) {
        self.0.lock().open.drain().for_each(|(_, question)| question.asking.abort());
    }

    fn close(&self, id: &str) -> Option<AbortHandle> {
        let mut state = self.0.lock();
        let question = state.open.remove(&*id_key(id))?;
        state.last_closed = Some(Instant::now());
        Some(question.asking)
    }
}

impl Inbox {
    pub(super) fn take_question(self: &Arc<Self>, question: Message, related: Option<u64>) {
        let id = question.id().unwrap_or_default().to_owned();
        if question.method() == "ping" {
            return self.tell(Message::result("{}").with_id(&id));
        }
        let mut state = self.questions.0.lock();
        let key = id_key(&id).into_owned();
        if state.open.len() >= MOST_OPEN || state.open.contains_key(&key) {
            let error =
                RpcError::invalid_request("Too many open requests, or this id is still in use");
            return self.tell(Message::error(&error).with_id(&id));
        }
        let (inbox, links) = (self.clone(), self.links(related, true));
        let pauses_timeouts = question.method() != "roots/list";
        let asking = tokio::spawn(async move {
            let answer = inbox.ask_on(links, question).await;
            inbox.questions.close(&id);
            inbox.tell(answer.unwrap_or_else(|why| Message::error(&refusal(&why))).with_id(&id));
        });
        state.open.insert(key, Question { asking: asking.abort_handle(), pauses_timeouts });
    }

    /// The request that a question rides on may not be its cause, and may end or be cancelled first.
    async fn ask_on(
        &self,
        links: Vec<Arc<dyn HostLink>>,
        question: Message,
    ) -> Result<Message, Unanswered> {
        let server = Some(self.entry().name.as_str());
        let mut refusal = None;
        for link in links {
            match link.ask(server, question.clone()).await {
                Err(Unanswered::Ended) => {}
                Err(why @ (Unanswered::Cancelled | Unanswered::Unsupported(_))) => {
                    refusal = Some(why)
                }
                answer => return answer,
            }
        }
        match refusal {
            Some(why) => Err(why),
            None => self.around.host.ask(server, question).await,
        }
    }
}

fn refusal(why: &Unanswered) -> RpcError {
    let is_unsupported = matches!(why, Unanswered::Unsupported(_));
    RpcError::new(
        if is_unsupported { RpcError::METHOD_NOT_FOUND } else { RpcError::INTERNAL },
        why.to_string(),
    )
}
