//! Files in every dialect become one validated [`Config`], with located findings.
//!
//! `load` is the place to start. Bytes become text (`files`, `encoding`), then a located `tree`
//! with a known host (`document`). `entries` reads the servers from it; `layers` adds the policy
//! files, whose budgets and rules `tables` reads, and whose other settings `sections` does.

mod alerts;
pub mod auth;
mod document;
mod encoding;
pub mod entries;
mod environment;
mod error;
mod expand;
pub mod files;
mod finding;
mod fingerprint;
mod format;
pub mod host_files;
pub mod hosts;
mod layers;
mod load;
mod loaded;
mod origin;
mod outline;
pub mod packs;
pub mod places;
mod relay;
pub mod root_keys;
mod roster;
pub mod sandboxes;
pub mod schema;
pub mod secrets;
mod sections;
mod server;
mod settings;
mod source;
mod stamp;
mod tables;
pub mod template;
#[cfg(test)]
mod tests;
pub mod tree;
mod watch;
mod wrap;
mod wrap_remote;
mod yaml_hosts;

pub use alerts::{AlertEvent, AlertSettings, Destination, WEBHOOK_OFF};
pub use document::Document;
pub use encoding::{DecodeError, Encoding};
pub use environment::Environment;
pub use error::LoadError;
pub use finding::{Finding, Level, Location};
pub use format::Format;
pub use load::{for_wrap, load, load_as, load_unsaved, without_file};
pub use relay::RelaySettings;
pub use roster::{Principal, Roster};
pub use secrets::Secrets;
pub use server::{Endpoint, Field, Launch, OAuthSettings, Remote, ServerEntry, Written};
pub use settings::{
    CatalogMode, CatalogSettings, LedgerSettings, Limits, ResultSettings, SyncMode,
};
pub use source::Source;
pub use stamp::Stamps;
pub use template::{Syntax, Template};
pub use watch::PolicyWatch;
pub use wrap::{WrapOptions, parse_amount, parse_budget};
pub use wrap_remote::RemoteOptions;

pub use loaded::Config;
