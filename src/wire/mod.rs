//! JSON-RPC as bytes: framing, peeking and splicing. Knows nothing of policy or processes.

mod envelope;
mod error;
pub mod json;
mod lines;
mod link;
mod message;
mod object;
mod outbox;
pub mod scan;
mod turns;
mod validate;

pub use error::RpcError;
pub use lines::{Line, LineReader};
pub use link::{Cancellation, HostLink, NoHost, Unanswered};
pub use message::{Kind, Malformed, Message, id_key};
pub use outbox::Outbox;
pub use turns::let_others_run;
