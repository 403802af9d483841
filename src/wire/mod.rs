//! JSON-RPC as bytes: framing, peeking and splicing. Knows nothing of policy or processes.

mod cursor;
mod envelope;
mod error;
pub mod json;
mod lenient;
mod lines;
mod link;
mod members;
mod message;
mod object;
mod outbox;
mod raw;
pub mod scan;
mod strings;
mod validate;

pub use error::RpcError;
pub(crate) use json::raw;
pub use lenient::Flaw;
pub use lines::{Line, LineReader};
pub use link::{Caller, Cancellation, HostLink, NoHost, Unanswered};
pub use message::{Kind, Malformed, Message, id_key};
pub use outbox::Outbox;
pub use raw::{Raw, RawBuf};
