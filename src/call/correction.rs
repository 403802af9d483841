//! A call that was charged as unknown, and is answered after all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::operation::judge;
use super::{Calls, Ended, Services};
use crate::catalog::Tool;
use crate::downstream::LateReply;
use crate::era::Revision;
use crate::ledger::{Settlement, Usage};
use crate::policy::Amount;
use crate::results::Origin;
use crate::wire::{Kind, Message};

pub struct Correction {
    pub services: Arc<Services>,
    pub origin: Origin,
    pub tool: Arc<Tool>,
    pub id: String,
    pub began: Instant,
    pub price: Option<Amount>,
}

const WATCH_FOR: Duration = Duration::from_hours(1);

impl Correction {
    /// For a call that the host no longer waits for. The reply was paid for, so it is stored.
    pub async fn await_reply(self, late: LateReply) {
        let Ok(_permit) = self.services.late_replies.try_acquire() else { return };
        let Ok(Some(reply)) = tokio::time::timeout(WATCH_FOR, late.wait()).await else { return };
        let result = reply.shared_body();
        let mut usage = Usage { result_bytes: result.len() as u64, ..Usage::default() };
        if reply.kind() == Kind::Result {
            match self.services.store.keep(result, self.origin.clone()).await {
                Ok(id) => usage.result_id = Some(id),
                Err(error) => tracing::warn!(call = self.id, "cannot store a late reply: {error}"),
            }
        }
        self.record(&reply, usage).await;
    }

    /// For a task whose result the host has asked for.
    pub async fn deliver(self, calls: &Calls, reply: Message, revision: Revision) -> Ended {
        let (delivered, usage) = calls.page_out(&self.tool, reply.clone()).await;
        self.record(&reply, usage).await;
        Ended { revision, was_sent: true, ..Ended::own(delivered) }
    }

    async fn record(&self, reply: &Message, usage: Usage) {
        // Servers answer a cancellation itself with an error, which says nothing of the cost.
        if reply.kind() == Kind::Result {
            let (outcome, charge) = judge(&self.tool, self.price, reply, Revision::LATEST_LEGACY);
            let usage = Usage { duration: self.began.elapsed(), ..usage };
            self.services.ledger.correct(&self.id, Settlement { outcome, charge, usage }).await;
        }
    }
}
