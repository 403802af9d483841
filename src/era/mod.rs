//! Translates messages between protocol revisions. Pure: knows no transport and no money.

mod revision;

pub use revision::{Era, Revision};
