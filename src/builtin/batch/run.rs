//! Makes a batch's calls, several at a time, under its ceiling.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::member::{Member, Priced};
use super::plan::Plan;
use super::request::Request;
use crate::call::{Calls, Response, Services, ledger_unavailable};
use crate::catalog::Catalog;
use crate::downstream::HostRequest;
use crate::policy::{Amount, Per, Refusal, RefusalCode};
use crate::wire::{Message, raw};

pub struct Runner<'a> {
    pub services: &'a Services,
    pub catalog: &'a Catalog,
    pub calls: &'a Calls,
    pub from: &'a HostRequest,
    pub request: &'a Request<'a>,
    pub plan: &'a Plan,
}

/// A run holds its results in memory, so it stops at this many bytes of them.
const MAX_HELD: usize = 64 << 20;

#[derive(Default)]
pub struct Run {
    pub done: Vec<(Member, Response)>,
    /// Never sent, in order.
    pub left: Vec<Member>,
    pub spent: Amount,
    pub stop: Option<Stop>,
}

/// Why no more calls were started.
pub enum Stop {
    Ceiling { next_price: Amount },
    Refused(Refusal),
    TooLarge,
    Cancelled,
}

enum Attempt {
    Done(Response),
    NotNow(Stop),
    /// Another run of the same batch has the call.
    Taken,
}

impl Runner<'_> {
    pub async fn run(&self, priced: &[Priced]) -> Run {
        // Progress is sent beside the calls. If they waited for a host that is not reading, their
        // replies would stay untaken, and hold up the server for everyone.
        let (progress, counts) = mpsc::unbounded_channel();
        tokio::join!(self.make_calls(priced, progress), self.report(counts, priced.len())).0
    }

    async fn report(&self, mut counts: mpsc::UnboundedReceiver<usize>, total: usize) {
        let Some(token) = self.request.meta.get("progressToken") else { return };
        while let Some(count) = counts.recv().await {
            let params = raw!({ "progress": count, "total": total });
            let progress = Message::notification("notifications/progress", &params);
            self.from.link.notify("gateway", progress.with_member("progressToken", token)).await;
        }
    }

    async fn make_calls(&self, priced: &[Priced], progress: mpsc::UnboundedSender<usize>) -> Run {
        let Self { request, plan, .. } = self;
        let concurrency =
            request.concurrency.min(self.services.config().limits.calls_in_flight).max(1);
        let (mut run, mut reserved, mut held) = (Run::default(), Amount::ZERO, 0);
        let mut waiting = priced.iter().peekable();
        let mut flying = FuturesUnordered::new();
        loop {
            // Once for all the calls that start now, so that they keep their order.
            if run.stop.is_none() && waiting.peek().is_some() {
                self.services.catch_up_with_edits().await;
            }
            while run.stop.is_none() && flying.len() < concurrency {
                let committed = run.spent.saturating_add(reserved);
                let fits = |call: &&Priced| {
                    plan.max_cost.is_none_or(|max| committed.saturating_add(call.price()) <= max)
                };
                let Some(call) = waiting.next_if(fits) else { break };
                reserved = reserved.saturating_add(call.price());
                flying.push(async move { (call, self.attempt(call).await) });
            }
            // A call in flight may settle below its price, so the ceiling is final only once none is.
            let Some((call, attempt)) = flying.next().await else { break };
            reserved = reserved.saturating_sub(call.price());
            match attempt {
                Attempt::Done(response) => {
                    run.spent = run.spent.saturating_add(response.charged);
                    held += response.reply.text().len();
                    run.done.push((call.member.clone(), response));
                    run.stop = run.stop.or((held > MAX_HELD).then_some(Stop::TooLarge));
                }
                Attempt::NotNow(stop) => {
                    run.left.push(call.member.clone());
                    run.stop = run.stop.or(Some(stop));
                }
                Attempt::Taken => {}
            }
            let _ = progress.send(priced.len() - waiting.len() - flying.len());
        }
        run.stop =
            run.stop.or(waiting.peek().map(|next| Stop::Ceiling { next_price: next.price() }));
        run.left.extend(waiting.map(|call| call.member.clone()));
        run.left.sort_by_key(|member| member.index);
        run.done.sort_by_key(|(member, _)| member.index);
        run
    }

    async fn attempt(&self, call: &Priced) -> Attempt {
        let Self { request, plan, from, .. } = self;
        let (ledger, index) = (self.services.ledger(), call.member.index);
        if from.cancellation.is_cancelled() {
            return Attempt::NotNow(Stop::Cancelled);
        }
        if let Some(id) = &plan.id {
            match ledger.claim_batch_item(id, index, call.price()).await {
                Ok(true) => {}
                Ok(false) => return Attempt::Taken,
                Err(error) => return Attempt::NotNow(Stop::Refused(ledger_unavailable(&error))),
            }
        }
        // Capped at its quote, so that a policy edit in mid-run cannot carry it past the ceiling.
        // A call with no upper bound fits under no ceiling.
        let cap = if call.is_unbounded() { plan.max_cost } else { Some(call.price()) };
        let mut response = match call.member.unknown_if_app_only(self.catalog) {
            Some(unknown) => unknown,
            None => self.calls.call(plan.request_for(&call.member, request, cap), from).await,
        };
        // A call with no quote was capped at zero, which must not hide the value that would pass.
        let is_over_cap = |it: &Response| {
            it.refusal.as_ref().is_some_and(|it| it.code == RefusalCode::CallCapExceeded)
        };
        if let Err(quoted) = &call.quote
            && is_over_cap(quoted)
            && is_over_cap(&response)
        {
            response = quoted.clone();
        }
        if response.reply.body().string("resultType").is_some_and(|kind| kind == "task") {
            response.charged = response.charged.max(call.price());
        }
        let stop = self.postponed(call, &response);
        if let Some(id) = &plan.id {
            let recorded = match stop {
                Some(_) => ledger.unclaim_batch_item(id, index).await,
                None => ledger.finish_batch_item(id, index, response.charged).await,
            };
            // The claim then stands, which can only keep the call from being made twice.
            if let Err(error) = recorded {
                tracing::error!("cannot record call {index} of a batch: {error}");
            }
        }
        stop.map_or(Attempt::Done(response), Attempt::NotNow)
    }

    /// Why an unsent call is kept for a later run. Any other refusal is that call's result.
    fn postponed(&self, call: &Priced, response: &Response) -> Option<Stop> {
        use RefusalCode::*;
        if response.was_sent {
            return None;
        }
        if self.from.cancellation.is_cancelled() {
            return Some(Stop::Cancelled);
        }
        let refusal = response.refusal.as_ref()?;
        let quoted = call.quote.as_ref().err().and_then(|response| response.refusal.as_ref());
        let may_pass_later = match refusal.code {
            ApprovalRequired | PolicyInvalid | LedgerUnavailable | ServerUnavailable => true,
            // A repeat that a loop guard stops would stand in the way of every later run.
            BudgetExceeded => !self.services.policy().budgets().iter().any(|budget| {
                budget.per == Some(Per::Arguments)
                    && refusal.text("budget") == Some(budget.name.as_str())
            }),
            CallCapExceeded if call.is_unbounded() => false,
            CallCapExceeded if quoted.is_none_or(|quoted| quoted.code != CallCapExceeded) => {
                let why =
                    "A call's price rose after the batch was priced. Resume to price it anew.";
                return Some(Stop::Refused(Refusal::new(CallCapExceeded, why)));
            }
            _ => false,
        };
        may_pass_later.then(|| Stop::Refused(refusal.clone()))
    }
}
