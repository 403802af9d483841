//! Batches that can be resumed: their plan, and which of their calls some process has started.

use jiff::SignedDuration;

use super::Ledger;
use super::db::values;
use super::error::Result;
use crate::os::random;
use crate::policy::Amount;

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SavedBatch {
    pub plan: String,
    /// The claimed items, in order.
    pub items: Vec<BatchItem>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BatchItem {
    pub index: usize,
    /// Its price, until it has finished.
    pub charge: Amount,
    pub finished: bool,
}

impl Ledger {
    /// Returns an id that cannot be guessed.
    pub async fn save_batch(&self, principal: Option<&str>, plan: String) -> Result<String> {
        let (id, principal) = (random::token(), principal.map(str::to_owned));
        self.write(move |tx| {
            let row = values![&id, &principal, tx.after(KEPT_FOR), &plan];
            tx.db.write("INSERT INTO batches VALUES (?1, ?2, ?3, ?4)", &row)?;
            Ok(id)
        })
        .await
    }

    /// `None` if it never existed, has expired, or is another principal's.
    pub async fn load_batch(
        &self,
        id: &str,
        principal: Option<&str>,
    ) -> Result<Option<SavedBatch>> {
        let (id, principal) = (id.to_owned(), principal.map(str::to_owned));
        self.read(move |tx| {
            let plan = tx.db.first(
                "SELECT plan FROM batches \
                 WHERE id = ?1 AND principal IS NOT DISTINCT FROM ?2 AND expires > ?3",
                &values![&id, &principal, tx.now],
            )?;
            let Some(plan) = plan else { return Ok(None) };
            let items = tx.db.all(
                "SELECT item, charge, finished FROM batch_items WHERE batch = ?1 ORDER BY item",
                &values![&id],
                |row| {
                    let (index, charge) = (row.take()?, row.take()?);
                    Ok(BatchItem { index, charge, finished: row.take::<i64>()? != 0 })
                },
            )?;
            Ok(Some(SavedBatch { plan, items }))
        })
        .await
    }

    /// Returns false if any process has claimed the item already, or the batch is gone.
    pub async fn claim_batch_item(&self, id: &str, index: usize, price: Amount) -> Result<bool> {
        let id = id.to_owned();
        let sql = "INSERT INTO batch_items SELECT id, ?2, ?3, 0 FROM batches WHERE id = ?1 \
                   ON CONFLICT DO NOTHING";
        self.write(move |tx| Ok(tx.db.change(sql, &values![&id, index, price])? > 0)).await
    }

    /// For an item whose call was never sent.
    pub async fn unclaim_batch_item(&self, id: &str, index: usize) -> Result<()> {
        let id = id.to_owned();
        let sql = "DELETE FROM batch_items WHERE batch = ?1 AND item = ?2 AND finished = 0";
        self.write(move |tx| tx.db.write(sql, &values![&id, index])).await
    }

    pub async fn finish_batch_item(&self, id: &str, index: usize, charge: Amount) -> Result<()> {
        let id = id.to_owned();
        let sql = "UPDATE batch_items SET charge = ?3, finished = 1 WHERE batch = ?1 AND item = ?2";
        self.write(move |tx| tx.db.write(sql, &values![&id, index, charge])).await
    }
}
