//! Copies stored results through the ledger's database, so that a gateway on another machine can
//! read what this one stored. Everything here blocks, and runs on a thread of the runtime's pool.

use std::io;
use std::time::Duration;

use tokio::runtime::Handle;

use super::folder::{Folder, StoreError};
use super::id::Id;
use crate::ledger::Ledger;

/// A failure is only logged: this gateway can still read its own copy.
pub fn upload(folder: &Folder, ledger: &Ledger, id: &Id, keep_for: Duration) {
    let uploaded = folder.export(id).and_then(|file| {
        let putting = ledger.put_result(id.as_str(), file.into(), keep_for);
        Handle::current().block_on(putting).map_err(io::Error::other)
    });
    if let Err(error) = uploaded {
        tracing::warn!("cannot share a stored result with other gateways: {error}");
    }
}

/// Brings another gateway's result into the folder.
pub fn download(folder: &Folder, ledger: &Ledger, id: &str, cap: u64) -> Result<(), StoreError> {
    let id = Id::parse(id).ok_or(StoreError::Unknown)?;
    let file = Handle::current().block_on(ledger.get_result(id.as_str()));
    folder.import(&id, &file.map_err(io::Error::other)?.ok_or(StoreError::Unknown)?, cap)
}
