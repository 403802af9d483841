//! Files in every dialect become one validated [`Config`], with located findings.

mod error;
mod finding;
mod secrets;
mod server;
mod settings;
mod source;
mod tables;
pub mod tree;

pub use error::LoadError;
pub use finding::{Finding, Level, Location};
pub use secrets::Secrets;
pub use server::{Endpoint, Field, Launch, OAuthSettings, Remote, ServerEntry, Written};
pub use settings::{
    CatalogMode, CatalogSettings, LedgerSettings, Limits, Principal, ResultSettings, SyncMode,
};
pub use source::Source;
