//! The gateway's own settings, with their defaults.

use std::fmt;
use std::time::Duration;

const DAY: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResultSettings {
    /// `None` switches page-out off.
    pub page_out_above: Option<u64>,
    pub preview: u64,
    pub keep_for: Duration,
    pub max_store: u64,
    /// What one search of a stored result may take.
    pub read_timeout: Duration,
    pub read_memory: u64,
}

impl Default for ResultSettings {
    fn default() -> Self {
        Self {
            page_out_above: Some(32 << 10),
            preview: 2 << 10,
            keep_for: 7 * DAY,
            max_store: 1 << 30,
            read_timeout: Duration::from_secs(30),
            read_memory: 2 << 30,
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct LedgerSettings {
    pub sync: SyncMode,
    /// PostgreSQL's address, with variables expanded. It may hold a password.
    pub url: Option<String>,
    pub keep_free_calls_for: Duration,
    pub keep_recordings_for: Duration,
    /// Whether a reply may leave just before its charge is written. No config key sets this.
    pub defers_settlements: bool,
}

impl Default for LedgerSettings {
    fn default() -> Self {
        Self {
            sync: SyncMode::Full,
            url: None,
            keep_free_calls_for: 30 * DAY,
            keep_recordings_for: 7 * DAY,
            defers_settlements: true,
        }
    }
}

impl fmt::Debug for LedgerSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LedgerSettings").field("sync", &self.sync).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SyncMode {
    /// A reservation survives a power cut.
    #[default]
    Full,
    /// A reservation survives a killed process.
    Normal,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogSettings {
    pub mode: CatalogMode,
    pub max_name_length: usize,
    pub max_description: Option<usize>,
    pub batch: bool,
}

impl Default for CatalogSettings {
    fn default() -> Self {
        Self { mode: CatalogMode::List, max_name_length: 64, max_description: None, batch: false }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CatalogMode {
    #[default]
    List,
    Search,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limits {
    pub server_message: usize,
    pub host_message: usize,
    pub calls_in_flight: usize,
    pub tools_per_server: usize,
    pub principal_servers: usize,
    pub principal_requests: usize,
    pub principal_unread: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            server_message: 256 << 20,
            host_message: 32 << 20,
            calls_in_flight: 4096,
            tools_per_server: 10_000,
            principal_servers: 512,
            principal_requests: 1024,
            principal_unread: 128 << 20,
        }
    }
}
