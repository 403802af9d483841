//! What differs between operating systems. Knows nothing of MCP.

pub mod files;
pub mod random;
pub mod terminal;
