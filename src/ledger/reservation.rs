//! A hold on budgets, which ends exactly once.

use std::sync::Arc;

use jiff::SignedDuration;
use tokio::sync::oneshot;

use super::call::{Outcome, Settlement};
use super::error::{LedgerError, ReserveError};
use super::journal::Entry;
use super::meter::MeteredClaim;
use super::queue::{ANSWER_WITHIN, Ending, Hold, Urgency};
use super::writer::WriterHandle;
use crate::policy::{Amount, Standing, Unit};

/// For how long the budgets as a hold saw them may stand in for those after its charge.
const FRESH_FOR: SignedDuration = SignedDuration::from_millis(25);

/// Proof that a call's price is held in the ledger. Dropping it charges the whole price as
/// `unknown`, since the call may have been sent.
#[must_use]
pub struct Reservation {
    writer: Arc<WriterHandle>,
    /// `None` once settled.
    open: Option<Box<(Entry, Vec<MeteredClaim>)>>,
    standings: Vec<Standing>,
    may_defer: bool,
}

impl Reservation {
    /// The budgets just after this hold.
    pub fn standings(&self) -> &[Standing] {
        &self.standings
    }

    /// Returns the budgets after the charge. If the ledger cannot be written they are an estimate,
    /// and the write is tried again until it succeeds.
    pub async fn settle(mut self, settlement: Settlement) -> Vec<Standing> {
        let (price, has_run) = (self.price(), settlement.outcome.may_have_run());
        let charge = settlement.charge;
        // Recovery after a kill would charge the same amount, so the reply need not wait for the write.
        // But another process may poll a job as soon as the reply has left, and recovery would not
        // bring back a recorded result.
        let is_plain = has_run
            && charge == price
            && settlement.started_job.is_none()
            && settlement.result.is_none();
        if self.may_defer && is_plain && self.has_fresh_standings() {
            self.end(settlement, Urgency::Deferred, None);
        } else {
            let (reply, answer) = oneshot::channel();
            self.end(settlement, Urgency::Now, Some(reply));
            if let Ok(Ok(standings)) = tokio::time::timeout(ANSWER_WITHIN, answer).await {
                return standings;
            }
        }
        let mut standings = std::mem::take(&mut self.standings);
        for standing in &mut standings {
            let is_cost = standing.budget.unit == Unit::Cost;
            let (held, spent) = if is_cost { (price, charge) } else { (Amount::ONE, Amount::ONE) };
            standing.reserved = standing.reserved.saturating_sub(held);
            if has_run {
                standing.spent = standing.spent.saturating_add(spent);
            }
        }
        standings
    }

    #[cfg(test)]
    pub(super) fn abandon(mut self) {
        self.open = None;
    }

    /// During a longer call others may have spent much, and the model is told what is left.
    fn has_fresh_standings(&self) -> bool {
        let now = self.writer.now();
        self.open.as_ref().is_some_and(|open| now.duration_since(open.0.at).abs() < FRESH_FOR)
            && self.standings.iter().all(|standing| standing.resets_at.is_none_or(|end| now < end))
    }

    fn price(&self) -> Amount {
        self.open.as_ref().map_or(Amount::ZERO, |open| open.0.price)
    }

    fn end(
        &mut self,
        settlement: Settlement,
        urgency: Urgency,
        reply: Option<oneshot::Sender<Vec<Standing>>>,
    ) {
        if let Some(open) = self.open.take() {
            let (hold, claims) = *open;
            let ending = Ending { hold, claims, settlement, reply };
            self.writer.submit(urgency, |work| work.endings.push(ending));
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.end(Settlement::without_reply(Outcome::Unknown, self.price()), Urgency::Now, None);
    }
}

impl std::fmt::Debug for Reservation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Reservation").field("price", &self.price()).finish_non_exhaustive()
    }
}

/// A request that the writer has yet to answer. Dropping it releases any hold that was made for it.
pub(super) struct PendingReservation<'a> {
    pub writer: &'a Arc<WriterHandle>,
    pub answer: oneshot::Receiver<Result<Hold, ReserveError>>,
}

impl PendingReservation<'_> {
    pub async fn wait(mut self, may_defer: bool) -> Result<Reservation, ReserveError> {
        let Ok(Ok(decision)) = tokio::time::timeout(ANSWER_WITHIN, &mut self.answer).await else {
            return Err(LedgerError::unavailable("it did not answer in time").into());
        };
        let Hold { entry, claims, standings } = decision?;
        let open = Some(Box::new((entry, claims)));
        Ok(Reservation { writer: self.writer.clone(), open, standings, may_defer })
    }
}

impl Drop for PendingReservation<'_> {
    fn drop(&mut self) {
        // Once the channel is closed, the writer releases a hold that it cannot send.
        self.answer.close();
        if let Ok(Ok(hold)) = self.answer.try_recv() {
            let ending = Ending::never_sent(hold.entry);
            self.writer.submit(Urgency::Now, |work| work.endings.push(ending));
        }
    }
}
