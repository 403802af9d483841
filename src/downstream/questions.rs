//! A legacy server's own requests, such as sampling, elicitation and roots: put to the host, and
//! answered with what it says.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::inbox::Inbox;
use crate::wire::{Message, RpcError, Unanswered, id_key};

#[derive(Default)]
pub struct Questions(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the server's own id.
    open: HashMap<String, AbortHandle>,
    last_closed: Option<Instant>,
}

const MOST_OPEN: usize = 256;

impl Questions {
    /// The last moment at which the server was waiting for the host.
    pub fn last_open(&self) -> Option<Instant> {
        let state = self.0.lock();
        if state.open.is_empty() { state.last_closed } else { Some(Instant::now()) }
    }

    pub fn withdraw(&self, id: &str) {
        if let Some(question) = self.close(id) {
            question.abort();
        }
    }

    pub fn withdraw_all(&self) {
        self.0.lock().open.drain().for_each(|(_, question)| question.abort());
    }

    fn close(&self, id: &str) -> Option<AbortHandle> {
        let mut state = self.0.lock();
        let question = state.open.remove(&*id_key(id))?;
        state.last_closed = Some(Instant::now());
        Some(question)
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
        let (inbox, mut links) = (self.clone(), self.links(related, true));
        links.push(self.around.host.clone());
        let asking = tokio::spawn(async move {
            let mut answer = Err(Unanswered::Ended);
            // The request that a question rides on may end first, when it was not the cause.
            for link in links {
                answer = link.ask(Some(&inbox.entry().name), question.clone()).await;
                if !matches!(answer, Err(Unanswered::Ended)) {
                    break;
                }
            }
            inbox.questions.close(&id);
            inbox.tell(answer.unwrap_or_else(|why| Message::error(&refusal(&why))).with_id(&id));
        });
        state.open.insert(key, asking.abort_handle());
    }
}

fn refusal(why: &Unanswered) -> RpcError {
    let is_unsupported = matches!(why, Unanswered::Unsupported(_));
    RpcError::new(
        if is_unsupported { RpcError::METHOD_NOT_FOUND } else { RpcError::INTERNAL },
        why.to_string(),
    )
}
