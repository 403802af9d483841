//! Plain copies of stored parts, for hosts that have a shell or file tools.
//!
//! They are kept outside the state folder, since a host is told their paths and the ledger should
//! stay out of an agent's reach. Each result has a folder named by its id, which tells its expiry.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;

use super::data::Format;
use super::disk::shortfall;
use super::document::{other_parts, parts_by_size};
use super::error::StoreError;
use super::file::{PartReader, Stored};
use super::id::Id;
use super::page::Page;
use super::table::HEAD_BYTES;
use super::text::Text;
use crate::os::files::{cache_dir, create_private_dir};
use crate::os::terminal::counted;
use crate::policy::{Refusal, RefusalCode};

/// Other processes save copies too, and a timer stands still while the machine sleeps.
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// Writes the copy unless it is there already, and answers with its path.
pub fn save(stored: &Stored, name: Option<&str>) -> Result<Page, Refusal> {
    let name = match name {
        None => parts_by_size(stored)?.first().copied().map(|largest| &*largest.name),
        named => named,
    };
    let part = stored.part(name)?;
    let path = write(stored, &part).map_err(|error| {
        tracing::warn!("cannot save a copy of a stored result: {error}");
        let cause = match error {
            StoreError::Io(cause) => cause.kind().to_string(),
            other => other.to_string(),
        };
        let message = format!(
            "The copy cannot be written to the user's cache folder: {cause}. The result can still \
             be read with `jq`, `grep` or `line`."
        );
        Refusal::new(RefusalCode::ResultNotFound, message)
    })?;
    let info = part.info;
    let note = format!(
        "[A read-only copy of part \"{}\": {} bytes{}, {}. It is kept until {:.0}.{}]",
        info.name,
        info.bytes,
        if info.base64 { " of base64" } else { "" },
        counted(info.lines, "line"),
        stored.expires(),
        other_parts(stored, Some(&info.name)),
    );
    let text = path.to_string_lossy().into_owned();
    Ok(Page { text, note, next_offset: None, facts: vec![("bytes", info.bytes)] })
}

/// Removes the copies of one result.
pub fn remove(id: &Id) {
    if let Err(error) = root().and_then(|root| remove_folder(&root.join(id.as_str())))
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!("cannot remove the saved copies of the result {id}: {error}");
    }
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    // Windows removes a read-only file only from NTFS.
    #[cfg(windows)]
    for copy in fs::read_dir(folder)?.flatten() {
        let mut permissions = copy.metadata()?.permissions();
        #[allow(clippy::permissions_set_readonly_false)]
        permissions.set_readonly(false);
        fs::set_permissions(copy.path(), permissions)?;
    }
    fs::remove_dir_all(folder)
}

/// Removes the copies that have expired, even if their results went some other way. Gives the
/// next expiry.
pub fn remove_expired(now: Timestamp) -> Option<Timestamp> {
    let folders = root().and_then(fs::read_dir).into_iter().flatten().flatten();
    let ids = folders.filter_map(|folder| Id::parse(folder.file_name().to_str()?));
    let (expired, kept): (Vec<Id>, Vec<Id>) = ids.partition(|id| id.expires() <= now);
    expired.iter().for_each(remove);
    kept.iter().map(Id::expires).min()
}

/// Removes each copy when its time comes, and never returns.
pub async fn remove_as_they_expire(copy_saved: &Notify) {
    loop {
        let next = tokio::task::spawn_blocking(|| remove_expired(Timestamp::now())).await;
        let until = |next: Timestamp| next.duration_since(Timestamp::now()).try_into();
        let wait = next.ok().flatten().map_or(LOOK_AGAIN, |next| until(next).unwrap_or_default());
        let _ = tokio::time::timeout(wait.min(LOOK_AGAIN), copy_saved.notified()).await;
    }
}

fn root() -> io::Result<PathBuf> {
    Ok(cache_dir()?.join("gateway-saved"))
}

fn write(stored: &Stored, part: &PartReader) -> Result<PathBuf, StoreError> {
    let folder = root()?.join(stored.id());
    // The name may come from another gateway's file, and must not lead out of the folder.
    let name = Path::new(&part.info.name).file_name().ok_or(StoreError::Damaged)?;
    let path = folder.join(name).with_extension(extension(&part.from(0, HEAD_BYTES)?.1));
    let is_untouched =
        |copy: fs::Metadata| copy.len() == part.info.bytes && copy.permissions().readonly();
    if fs::metadata(&path).is_ok_and(is_untouched) {
        return Ok(path);
    }
    if shortfall(&folder, part.info.bytes) > 0 {
        return Err(StoreError::DiskFull);
    }
    create_private_dir(&folder)?;
    let draft = tempfile::NamedTempFile::new_in(&folder)?;
    let (mut out, mut written) = (BufWriter::new(draft.as_file()), Ok(()));
    part.each_piece(|piece| {
        if written.is_ok() {
            written = out.write_all(piece.as_bytes());
        }
    })?;
    written.and(out.into_inner().map_err(io::IntoInnerError::into_error))?;
    let copy = match draft.persist(&path) {
        Ok(copy) => copy,
        // Another request has made the copy meanwhile, and Windows replaces no read-only file.
        Err(_) if fs::metadata(&path).is_ok_and(is_untouched) => return Ok(path),
        Err(failed) => return Err(failed.error.into()),
    };
    let mut permissions = copy.metadata()?.permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions)?;
    Ok(path)
}

/// Data tools choose their reader by the extension.
fn extension(head: &str) -> String {
    Format::of(head).map_or("txt", Format::name).to_ascii_lowercase()
}
