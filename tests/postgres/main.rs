//! Real gateways on one PostgreSQL database. `tests/postgres/run` starts the server and runs these.

mod access;
mod cluster;
mod outages;
#[path = "../suite/support/mod.rs"]
pub mod support;
mod team;
