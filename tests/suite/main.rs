//! The integration tests, in one binary because linking is slow. They drive the real `gateway`
//! program and need no service.

mod adopt;
mod alerts;
mod config;
// Only Linux confines servers.
#[cfg(target_os = "linux")]
mod confined;
mod context;
mod inspect;
mod isolation;
mod layers;
mod ledger;
mod money;
mod record;
mod relay;
mod released;
mod remote;
mod stress;
pub mod support;
mod testing;
mod web;
mod windows;
