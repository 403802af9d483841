//! A server that is reached over HTTP.

use std::sync::Arc;

use super::StartError;
use super::inbox::Inbox;
use super::transport::Transport;
use crate::config::Remote;

pub fn open(_: &Remote, _: Arc<Inbox>) -> Result<Arc<dyn Transport>, StartError> {
    Err(StartError::Launch("remote servers are not supported".to_owned()))
}
