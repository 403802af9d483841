//! JSON-RPC as bytes: framing, peeking and splicing. Knows nothing of policy or processes.

pub mod json;
mod scan;
