//! Systems other than Linux, where a server that must be confined does not start.

use std::path::Path;

use tokio::process::Command;

use super::{SandboxContext, SetupError};
use crate::config::ServerEntry;
use crate::config::sandboxes::Sandbox;
use crate::screen::Screened;

pub fn command(
    _: &Screened,
    _: &Path,
    _: &ServerEntry,
    _: &Sandbox,
    _: &SandboxContext,
) -> Result<Command, SetupError> {
    let SetupError(why) = unsupported();
    Err(SetupError(format!("{why}. To start it unconfined, take it out of [[sandboxes]]")))
}

pub fn availability() -> Result<(), SetupError> {
    Err(unsupported())
}

pub fn run_helper(_: i32) -> Result<u8, SetupError> {
    Err(unsupported())
}

fn unsupported() -> SetupError {
    SetupError("sandboxes work only on Linux".to_owned())
}
