//! The messages that a mock writes, and the protocol's names for things.

use crate::wire::json::quote;

pub const LEGACY_REVISIONS: &[&str] = &["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
pub const MODERN_REVISION: &str = "2026-07-28";

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
pub const RELATED_TASK_KEY: &str = "io.modelcontextprotocol/related-task";
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const RESOURCE_NOT_FOUND: i32 = -32002;
pub const HEADER_MISMATCH: i32 = -32020;
pub const MISSING_CAPABILITY: i32 = -32021;
pub const UNSUPPORTED_VERSION: i32 = -32022;

/// How a request ends. Every payload is raw JSON.
#[derive(Debug, Clone)]
pub enum Reply {
    Result(String),
    Error(String),
    /// The whole message, as the fixture wrote it.
    Line(String),
    Silence,
}

impl Reply {
    pub fn empty() -> Self {
        Self::Result("{}".to_owned())
    }

    pub fn error(code: i32, message: &str) -> Self {
        Self::Error(format!(r#"{{"code":{code},"message":{}}}"#, quote(message)))
    }

    pub fn error_with(code: i32, message: &str, data: &str) -> Self {
        Self::Error(format!(r#"{{"code":{code},"message":{},"data":{data}}}"#, quote(message)))
    }

    pub fn into_message(self, id: &str) -> Option<String> {
        match self {
            Self::Result(raw) => Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{raw}}}"#)),
            Self::Error(raw) => Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{raw}}}"#)),
            Self::Line(line) => Some(line),
            Self::Silence => None,
        }
    }
}

pub fn request(id: &str, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{},"params":{params}}}"#, quote(method))
}

pub fn notification(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, quote(method))
}
