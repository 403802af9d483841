//! Stores large results whole, replaces them with a preview, and reads them back exactly.
//!
//! `layout` finds a result's parts in one pass, `file` and `folder` keep it, `replacement` and
//! `preview` write what the host gets, and `read` answers `gateway__read_result`.

mod file;
mod folder;
mod grep;
mod id;
mod layout;
mod outline;
mod page;
mod preview;
mod query;
mod read;
mod reference;
mod replacement;
mod request;
mod schema;
mod segment;
mod sharing;
mod store;
#[cfg(test)]
mod tests;
mod tokens;

pub use file::{Origin, Stored};
pub use folder::StoreError;
pub use request::READ_RESULT_TOOL;
pub use schema::widen_output_schema;
pub use store::{Store, result_tokens};
pub use tokens::estimate_tokens;
