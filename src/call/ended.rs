//! How a request ended: the reply for the host, and what it cost.

use crate::downstream::{Cause, ForwardError, Reply};
use crate::era::Revision;
use crate::policy::{Amount, Refusal, RefusalCode};
use crate::wire::{Message, RpcError};

#[derive(Debug, Clone)]
pub struct Ended {
    /// A result or an error, whose id is still to be set.
    pub reply: Message,
    /// The revision that the reply is written in.
    pub revision: Revision,
    pub charged: Amount,
    /// The request may have reached a server.
    pub was_sent: bool,
    /// Set if the reply is the gateway's refusal.
    pub refusal: Option<Refusal>,
}

impl Ended {
    /// A reply of the gateway's own.
    pub fn own(reply: Message) -> Self {
        Self {
            reply,
            revision: Revision::LATEST_LEGACY,
            charged: Amount::ZERO,
            was_sent: false,
            refusal: None,
        }
    }

    /// A raw result of the gateway's own.
    pub fn result(result: &str) -> Self {
        Self::own(Message::result(result))
    }

    pub fn error(error: &RpcError) -> Self {
        Self::own(Message::error(error))
    }

    pub fn refused(refusal: Refusal) -> Self {
        Self { refusal: Some(refusal.clone()), ..Self::result(&refusal.to_result()) }
    }

    /// The host gets no reply to a request that it cancelled; a batch does get this one.
    pub fn cancelled() -> Self {
        Self::error(&RpcError::internal("The request was cancelled"))
    }

    /// The end of a request that needs no reservation.
    pub fn forwarded(server: &str, outcome: Result<Reply, ForwardError>) -> Self {
        match outcome {
            Ok(reply) => {
                Self { revision: reply.revision, was_sent: true, ..Self::own(reply.message) }
            }
            Err(error) => {
                Self::error(&RpcError::internal(format!("Server {server} gave no answer: {error}")))
            }
        }
    }
}

pub fn unavailable(why: &str) -> Refusal {
    let message =
        format!("{why}. The call was not sent and nothing was charged. Retrying later may help.");
    Refusal::new(RefusalCode::ServerUnavailable, message)
}

/// The refusal for a call that may have run.
pub fn unanswered(server: &str, cause: &Cause) -> Refusal {
    let (code, advice) = match cause {
        Cause::TooLarge(_) => (RefusalCode::LimitExceeded, "Ask for less at a time."),
        _ => (RefusalCode::OutcomeUnknown, "Check whether it took effect before you repeat it."),
    };
    Refusal::new(
        code,
        format!("Server {server} gave no answer: {cause}. The call may have run. {advice}"),
    )
}
