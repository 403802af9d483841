//! How talking to a server fails. The types say what a charge depends on.

use std::time::Duration;

use super::LateReply;
use crate::os::environment::NotFound;
use crate::screen::Refused;
use crate::wire::Unanswered;

#[derive(Debug, thiserror::Error)]
pub enum ForwardError {
    /// No byte of the request reached the server.
    #[error("{0}")]
    NeverSent(Cause),
    /// The server may have carried the request out, and may even still answer.
    #[error("{0}")]
    PossiblySent(Cause, Option<LateReply>),
}

impl ForwardError {
    pub fn cause(&self) -> &Cause {
        match self {
            Self::NeverSent(cause) | Self::PossiblySent(cause, _) => cause,
        }
    }
}

/// Its text is shown to the model, so it holds no path, address or secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Cause {
    #[error("the host cancelled the request")]
    Cancelled,
    #[error("it was silent for {0:?}")]
    Silent(Duration),
    #[error("it sent a message larger than limits.server_message ({0} bytes)")]
    TooLarge(usize),
    #[error("it needed input, but {0}")]
    NoInput(String),
    #[error("{0}")]
    Broken(String),
}

impl From<Unanswered> for Cause {
    fn from(unanswered: Unanswered) -> Self {
        Self::NoInput(unanswered.to_string())
    }
}

/// Its text is for the log. [`StartError::summary`] is for the model.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Refused(Refused),
    #[error(transparent)]
    NotFound(#[from] NotFound),
    #[error("{0}")]
    Launch(String),
    #[error("{0}")]
    Handshake(Cause),
}

impl StartError {
    pub fn summary(&self) -> String {
        match self {
            Self::Refused(_) => "the screen refused its launch entry".to_owned(),
            Self::NotFound(_) => "its program was not found".to_owned(),
            Self::Launch(_) => "it could not be started".to_owned(),
            Self::Handshake(cause) => format!("it failed to start: {cause}"),
        }
    }
}
