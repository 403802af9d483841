//! Smoke tests: an MCP client that drives a real gateway process and judges what comes back.

mod client;
mod expect;
mod file;
pub mod junit;
pub mod record;
mod run;

pub use client::{Client, ClientError, throw_away_gateway};
pub use file::Scenario;
pub use run::{Stage, Verdict};
