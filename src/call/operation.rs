//! One call from its reservation to its charge. It outlives rounds and tasks, and ending it
//! consumes it, so it is settled exactly once.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::correction::Correction;
use super::{Calls, Ended, Stopped, ended};
use crate::catalog::{Tool, with_own_meta};
use crate::downstream::ForwardError;
use crate::era::{Revision, content, replies};
use crate::ledger::{CallRecord, Outcome, Reservation, ReserveError, Settlement, Usage};
use crate::os::terminal::one_line;
use crate::policy::{Admission, Amount, Answered, Refusal, RefusalCode, Standing, cost_notice};
use crate::results::{Origin, estimate_tokens};
use crate::wire::json;
use crate::wire::{Kind, Message, let_others_run};

pub struct Operation {
    pub(super) tool: Arc<Tool>,
    id: String,
    price: Option<Amount>,
    hold: Box<Hold>,
    began: Instant,
}

enum Hold {
    Reserved(Reservation),
    /// No budget counts the call, so it is only audited.
    Unbudgeted(CallRecord),
}

impl Operation {
    pub(super) async fn reserve(
        calls: &Calls,
        tool: Arc<Tool>,
        admission: &Admission,
        record: CallRecord,
    ) -> Result<Self, Box<Stopped>> {
        let id = record.id.clone();
        let hold = if admission.claims.is_empty() {
            Hold::Unbudgeted(record)
        } else {
            let (policy, price) = (calls.catalog.policy(), admission.price.unwrap_or_default());
            let reserving = calls.services.ledger.reserve(
                record.clone(),
                price,
                policy.currency(),
                &admission.claims,
            );
            let reservation = Box::pin(reserving)
                .await
                .map_err(|error| Stopped::refused(record, refusal(error, policy.currency())))?;
            Hold::Reserved(reservation)
        };
        Ok(Self { tool, id, price: admission.price, hold: Box::new(hold), began: Instant::now() })
    }

    /// Logs the reservation, if there is one, once the request has been written.
    pub(super) async fn announce(&self, calls: &Calls) {
        let Hold::Reserved(reservation) = &*self.hold else { return };
        let_others_run(1).await;
        let left = fmt::from_fn(|out| {
            reservation.standings().iter().try_for_each(|standing| {
                let Standing { budget, .. } = standing;
                write!(
                    out,
                    "; {} left in {:?}",
                    budget.unit.number(standing.remaining()),
                    budget.name
                )
            })
        });
        let (policy, price) = (calls.catalog.policy(), self.price.unwrap_or_default());
        let (server, name) = (self.tool.server.name(), one_line(&self.tool.name));
        tracing::info!(
            call = self.id,
            "reserved {price} {} for {server}/{name}{left}",
            policy.currency()
        );
    }

    /// Ends with the server's final reply. Paging comes before the settlement so that one write
    /// records the charge, the tokens and the stored result.
    pub(super) async fn conclude(self, calls: &Calls, reply: Message, revision: Revision) -> Ended {
        let (outcome, charge) = judge(&self.tool, self.price, &reply, revision);
        let (reply, usage) = calls.page_out(&self.tool, reply).await;
        let ended = Ended { revision, was_sent: true, ..Ended::own(reply) };
        self.settle(calls, Settlement { outcome, charge, usage }, ended).await
    }

    /// Ends with no reply: released if the call never left, and charged otherwise.
    pub(super) async fn abandon(self, calls: &Calls, error: ForwardError) -> Ended {
        let server = self.tool.server.name();
        let (outcome, charge, ended, late) = match error {
            ForwardError::NeverSent(cause) => {
                let refusal =
                    ended::unavailable(&format!("Server {server} is unavailable: {cause}"));
                (Outcome::NeverSent, Amount::ZERO, Ended::refused(refusal), None)
            }
            ForwardError::PossiblySent(cause, late) => {
                let ended =
                    Ended { was_sent: true, ..Ended::refused(ended::unanswered(server, &cause)) };
                (Outcome::Unknown, self.price.unwrap_or_default(), ended, late)
            }
        };
        let watch =
            late.filter(|_| self.price.is_some()).map(|late| (self.correction(calls), late));
        let ended = self
            .settle(calls, Settlement { outcome, charge, usage: Usage::default() }, ended)
            .await;
        if let Some((correction, late)) = watch {
            tokio::spawn(correction.await_reply(late));
        }
        ended
    }

    /// What a reply needs that comes after this operation was given up.
    pub(super) fn correction(&self, calls: &Calls) -> Correction {
        Correction {
            services: calls.services.clone(),
            origin: calls.origin(&self.tool),
            tool: self.tool.clone(),
            id: self.id.clone(),
            began: self.began,
            price: self.price,
        }
    }

    async fn settle(self, calls: &Calls, mut settlement: Settlement, ended: Ended) -> Ended {
        settlement.usage.duration = self.began.elapsed();
        calls.observe(self.tool.server.name(), &self.tool.name, &settlement);
        let charged = settlement.charge;
        let standings = match *self.hold {
            Hold::Reserved(reservation) => Box::pin(reservation.settle(settlement)).await,
            Hold::Unbudgeted(record) => {
                calls.services.ledger.audit(record, settlement.outcome, settlement.usage);
                calls.services.ledger.keep_pace().await;
                Vec::new()
            }
        };
        let is_worth_telling =
            ended.was_sent && (self.price.is_some() || standings.iter().any(Standing::is_warning));
        if !is_worth_telling {
            return Ended { charged, ..ended };
        }
        let (line, cost) =
            cost_notice(&self.id, charged, calls.catalog.policy().currency(), &standings);
        Ended { reply: annotate(ended.reply, &line, &cost), charged, ..ended }
    }
}

impl Calls {
    /// Whether the budgets would take the call now, holding nothing.
    pub(super) async fn test_budgets(
        &self,
        admission: &Admission,
    ) -> Result<Vec<Standing>, Refusal> {
        if admission.claims.is_empty() {
            return Ok(Vec::new());
        }
        let quote = self
            .services
            .ledger
            .quote(admission.price.unwrap_or_default(), &admission.claims)
            .await;
        quote.map_err(|error| refusal(error, self.catalog.policy().currency()))
    }

    /// A server's reply as the host gets it: small enough, and without claims made in our name.
    pub(super) async fn page_out(&self, tool: &Tool, reply: Message) -> (Message, Usage) {
        let mut usage =
            Usage { result_bytes: reply.raw_body().map_or(0, str::len) as u64, ..Usage::default() };
        if reply.kind() != Kind::Result {
            usage.tokens = estimate_tokens(reply.raw_body().unwrap_or_default());
            return (reply, usage);
        }
        let above = self.catalog.page_out_above(tool);
        let delivery =
            self.services.store.page_out(reply.shared_body(), above, || self.origin(tool)).await;
        let reply = delivery.replacement.map(|result| reply.with_body(&result)).unwrap_or(reply);
        let result = reply.body();
        let stored = delivery
            .id
            .as_ref()
            .and(result.meta().get("gateway/result"))
            .map(|raw| ("gateway/result", raw));
        let reply = with_own_meta(&result, stored.as_slice())
            .map(|result| reply.with_body(&result))
            .unwrap_or(reply);
        (usage.tokens, usage.tokens_saved, usage.result_id) =
            (delivery.tokens, delivery.tokens_saved, delivery.id);
        (self.catalog.publish_uris(tool.server.name(), "tools/call", reply), usage)
    }

    fn origin(&self, tool: &Tool) -> Origin {
        Origin {
            server: tool.server.name().to_owned(),
            tool: tool.name.clone(),
            principal: self.principal.clone(),
        }
    }
}

/// How a reply ends its call, and what that costs.
pub(super) fn judge(
    tool: &Tool,
    price: Option<Amount>,
    reply: &Message,
    revision: Revision,
) -> (Outcome, Amount) {
    let (outcome, answered) = match reply.raw_body().filter(|_| reply.kind() == Kind::Result) {
        Some(result) if reply.body().is_true("isError") => {
            (Outcome::ToolError, Answered::Result(result))
        }
        Some(result) => (Outcome::Success, Answered::Result(result)),
        None => (Outcome::RpcError, Answered::Error),
    };
    let price = price.filter(|_| !replies::was_not_executed(revision, reply));
    (outcome, price.map_or(Amount::ZERO, |price| tool.policy.charge(price, answered)))
}

/// Hosts do not show `_meta` to the model, so the cost is also the last text block.
fn annotate(reply: Message, line: &str, cost: &str) -> Message {
    if reply.kind() != Kind::Result || !reply.raw_body().is_some_and(|raw| raw.starts_with('{')) {
        return reply;
    }
    let result = reply.body();
    let line = content::text_block(line);
    let content =
        json::join(result.array("content").unwrap_or_default().into_iter().chain([line.as_str()]));
    let meta = result.meta().with("gateway/cost", cost);
    reply.edit(&[("content", Some(&content)), ("_meta", Some(&meta))])
}

fn refusal(error: ReserveError, currency: &str) -> Refusal {
    match error {
        ReserveError::Exceeded { standing, needed } => {
            Refusal::budget_exceeded(&standing, needed, currency)
        }
        ReserveError::Unavailable(error) => ledger_unavailable(&error),
    }
}

pub fn ledger_unavailable(error: &dyn std::error::Error) -> Refusal {
    tracing::error!("the ledger is unavailable: {error}");
    let message = "The ledger cannot be used, so nothing was sent or charged. Retrying may help if it is only busy; \
                   otherwise tell the user to look at the gateway's log.";
    Refusal::new(RefusalCode::LedgerUnavailable, message)
}
