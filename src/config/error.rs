//! Why a file gave no config at all.

use std::fmt;
use std::sync::Arc;

use super::{Finding, Source};

/// A file that cannot be read or parsed.
#[derive(Debug, Clone)]
pub struct LoadError {
    pub finding: Box<Finding>,
    /// The file's text, if it could be decoded.
    pub text: Option<Arc<Source>>,
}

impl From<Finding> for LoadError {
    fn from(finding: Finding) -> Self {
        Self { finding: Box::new(finding), text: None }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.finding.fmt(formatter)
    }
}

impl std::error::Error for LoadError {}

/// For an option on the command line.
pub(super) fn unusable(message: &str, hint: &str) -> LoadError {
    Finding::error("bad-value", message).hint(hint).into()
}
