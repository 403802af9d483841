//! Stored results as opaque bytes, so that any gateway on the same database can serve them.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;

use super::Ledger;
use super::db::values;
use super::error::Result;

/// A result is sent in parts of this size, so that no message holds all of a large one.
const PART: usize = 1 << 20;

impl Ledger {
    /// Others see all of the result or none. The same id replaces it.
    pub async fn put_result(&self, id: &str, contents: Bytes, keep_for: Duration) -> Result<()> {
        let id = id.to_owned();
        self.write(move |tx| {
            let expires = tx.now.checked_add(keep_for).unwrap_or(Timestamp::MAX);
            tx.db.lock(&id)?;
            tx.db.write("DELETE FROM stored_results WHERE id = ?1", &values![&id])?;
            let empty = contents.is_empty().then_some(&[][..]);
            for (number, part) in contents.chunks(PART).chain(empty).enumerate() {
                let row = values![&id, number, expires, part];
                tx.db.change("INSERT INTO stored_results VALUES (?1, ?2, ?3, ?4)", &row)?;
            }
            Ok(())
        })
        .await
    }

    /// `None` if it was never stored or has expired. Expired results are deleted during upkeep.
    pub async fn get_result(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let id = id.to_owned();
        self.read(move |tx| {
            let mut contents = None::<Vec<u8>>;
            tx.db.each(
                "SELECT contents FROM stored_results WHERE id = ?1 AND expires > ?2 ORDER BY part",
                &values![&id, tx.now],
                |row| row.take().map(|mut part| contents.get_or_insert_default().append(&mut part)),
            )?;
            Ok(contents)
        })
        .await
    }
}
