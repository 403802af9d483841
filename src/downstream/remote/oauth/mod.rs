//! OAuth for remote servers: logging in, and keeping the access token fresh. The protocol is
//! rmcp's work; the storage, the locking and the network rules are here.

mod flow;
mod network;
mod store;
mod tokens;

pub use flow::{LoginError, PendingLogin};
pub use tokens::Tokens;
