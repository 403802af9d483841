//! The gateway over HTTP: the MCP endpoint with its metrics, and the dashboard. Knows no SQL.

mod access;
pub mod dashboard;
mod listener;
pub mod mcp;
pub mod settings;
mod sign_in;
mod slots;
pub mod tls;

use access::Sites;
