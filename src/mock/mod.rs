//! An MCP server that does what a TOML fixture says, however badly behaved.
//!
//! It shares nothing with the relay but `wire::json`, so that it can judge the relay.

mod answer;
mod exchange;
mod fixture;
pub mod http;
mod journal;
mod listing;
mod placeholders;
mod play;
mod questions;
mod rpc;
mod script;
mod server;
mod session;
pub mod stdio;
mod tasks;

pub use fixture::Fixture;
pub use listing::Kind;
pub use server::Server;
