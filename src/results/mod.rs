//! Stores large results whole, replaces them with a preview, and reads them back exactly.
//!
//! `layout` finds a result's parts in one pass, `file` and `folder` keep it, `replacement` and
//! `preview` write what the host gets, and `read` answers `gateway__read_result`. A read that
//! can be slow runs in a `worker` process.

mod bounds;
mod data;
mod disk;
mod document;
mod error;
mod file;
mod folder;
mod grep;
mod id;
mod jq;
mod json_path;
mod layout;
mod outline;
mod page;
mod preview;
mod query;
mod read;
mod reference;
mod replacement;
mod request;
mod saved;
mod schema;
mod segment;
mod sharing;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod viewer;
mod window;
mod worker;

pub use error::StoreError;
pub use file::{Origin, Stored};
pub use preview::READING_TOOL;
pub use reference::PREFIX as REFERENCE_PREFIX;
pub use request::read_result_tool;
pub use schema::widen_output_schema;
pub use sharing::SharedCopies;
pub use store::{Store, result_tokens};
pub use text::Text;
pub use tokens::estimate_tokens;
pub use viewer::Viewer;
pub use worker::run_search_job;
