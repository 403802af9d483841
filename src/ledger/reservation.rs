//! A hold on budgets, which ends exactly once.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::call::{Outcome, Settlement};
use super::journal::Entry;
use super::meter::Metered;
use super::queue::{Ending, Urgency};
use super::{ANSWER_WITHIN, Shared};
use crate::policy::{Amount, Standing, Unit};

/// Proof that a call's price is held in the ledger. Dropping it charges the whole price as
/// `unknown`, since the call may have been sent.
#[must_use]
pub struct Reservation {
    shared: Arc<Shared>,
    /// `None` once settled.
    open: Option<Box<(Entry, Vec<Metered>)>>,
    standings: Vec<Standing>,
    /// Until the caller has it, the call cannot have been sent.
    is_received: bool,
    _presence: Arc<()>,
}

impl Reservation {
    pub(super) fn new(
        shared: Arc<Shared>,
        hold: Entry,
        claims: Vec<Metered>,
        standings: Vec<Standing>,
        presence: Arc<()>,
    ) -> Self {
        let open = Some(Box::new((hold, claims)));
        Self { shared, open, standings, is_received: false, _presence: presence }
    }

    pub(super) fn received(mut self) -> Self {
        self.is_received = true;
        self
    }

    /// The budgets just after this hold.
    pub fn standings(&self) -> &[Standing] {
        &self.standings
    }

    /// Returns the budgets after the charge. If the ledger cannot be written they are an estimate,
    /// and the write is tried again until it succeeds.
    pub async fn settle(mut self, settlement: Settlement) -> Vec<Standing> {
        let (price, has_run) = (self.price(), settlement.outcome.may_have_run());
        let charge = settlement.charge;
        // Recovery after a kill would charge exactly this, so the cap does not wait on the write.
        if self.shared.trails_settlements && has_run && charge == price && self.is_in_its_windows()
        {
            self.end(settlement, Urgency::Trailing, None);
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

    fn is_in_its_windows(&self) -> bool {
        let now = self.shared.database.now();
        self.standings.iter().all(|standing| standing.resets_at.is_none_or(|end| now < end))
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
            self.shared.submit(urgency, |work| work.endings.push(ending));
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let outcome = if self.is_received { Outcome::Unknown } else { Outcome::NeverSent };
        self.end(Settlement::without_reply(outcome, self.price()), Urgency::Now, None);
    }
}

impl std::fmt::Debug for Reservation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Reservation").field("price", &self.price()).finish_non_exhaustive()
    }
}
