//! Makes a batch's calls, several at a time, under its ceiling.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::json;

use super::Priced;
use super::plan::{Member, Plan};
use super::request::Request;
use crate::call::{Calls, Ended, ledger_unavailable};
use crate::downstream::Caller;
use crate::policy::{Amount, Per, Refusal, RefusalCode};
use crate::wire::Message;

/// A run holds its results in memory, so it stops at this many bytes of them.
const MAX_HELD: usize = 64 << 20;

#[derive(Default)]
pub struct Run {
    pub done: Vec<(Member, Ended)>,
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
    Done(Ended),
    NotNow(Stop),
    /// Another run of the same batch has the call.
    Taken,
}

pub async fn run(
    calls: &Arc<Calls>,
    caller: &Caller,
    request: &Request<'_>,
    plan: &Plan,
    priced: &[Priced],
) -> Run {
    let concurrency = request.concurrency.min(calls.services.config.limits.calls_in_flight).max(1);
    let (mut run, mut reserved, mut held) = (Run::default(), Amount::ZERO, 0);
    let mut waiting = priced.iter().peekable();
    let mut flying = FuturesUnordered::new();
    loop {
        while run.stop.is_none() && flying.len() < concurrency {
            let committed = run.spent.saturating_add(reserved);
            let fits = |call: &&Priced| {
                plan.max_cost.is_none_or(|max| committed.saturating_add(call.price()) <= max)
            };
            let Some(call) = waiting.next_if(fits) else { break };
            reserved = reserved.saturating_add(call.price());
            flying.push(async move { (call, attempt(calls, caller, request, plan, call).await) });
        }
        // A call in flight may settle below its price, so the ceiling is final only once none is.
        let Some((call, attempt)) = flying.next().await else { break };
        reserved = reserved.saturating_sub(call.price());
        match attempt {
            Attempt::Done(ended) => {
                run.spent = run.spent.saturating_add(ended.charged);
                held += ended.reply.text().len();
                run.done.push((call.member.clone(), ended));
                run.stop = run.stop.or((held > MAX_HELD).then_some(Stop::TooLarge));
            }
            Attempt::NotNow(stop) => {
                run.left.push(call.member.clone());
                run.stop = run.stop.or(Some(stop));
            }
            Attempt::Taken => {}
        }
        if let Some(token) = request.meta.get("progressToken") {
            let counts = json!({ "progress": priced.len() - waiting.len() - flying.len(), "total": priced.len() });
            let progress = Message::notification("notifications/progress", &counts.to_string());
            caller.link.notify("gateway", progress.edit(&[("progressToken", Some(token))])).await;
        }
    }
    run.stop = run.stop.or(waiting.peek().map(|next| Stop::Ceiling { next_price: next.price() }));
    run.left.extend(waiting.map(|call| call.member.clone()));
    run.left.sort_by_key(|member| member.index);
    run.done.sort_by_key(|(member, _)| member.index);
    run
}

async fn attempt(
    calls: &Arc<Calls>,
    caller: &Caller,
    request: &Request<'_>,
    plan: &Plan,
    call: &Priced,
) -> Attempt {
    let (ledger, index) = (&calls.services.ledger, call.member.index);
    if caller.cancellation.is_cancelled() {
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
    let mut ended =
        calls.call(call.member.request(request, plan, Some(call.price())), caller).await;
    if ended.reply.body().string("resultType").is_some_and(|kind| kind == "task") {
        ended.charged = ended.charged.max(call.price());
    }
    let stop = postponed(calls, call, &ended, caller);
    if let Some(id) = &plan.id {
        let recorded = match stop {
            Some(_) => ledger.unclaim_batch_item(id, index).await,
            None => ledger.finish_batch_item(id, index, ended.charged).await,
        };
        // The claim then stands, which can only keep the call from being made twice.
        if let Err(error) = recorded {
            tracing::error!("cannot record call {index} of a batch: {error}");
        }
    }
    stop.map_or(Attempt::Done(ended), Attempt::NotNow)
}

/// Why an unsent call is kept for a later run. Any other refusal is that call's result.
fn postponed(calls: &Calls, call: &Priced, ended: &Ended, caller: &Caller) -> Option<Stop> {
    use RefusalCode::*;
    if ended.was_sent {
        return None;
    }
    if caller.cancellation.is_cancelled() {
        return Some(Stop::Cancelled);
    }
    let refusal = ended.refusal.as_ref()?;
    let quoted = call.quote.as_ref().err().and_then(|ended| ended.refusal.as_ref());
    let may_pass_later = match refusal.code {
        ApprovalRequired | PolicyInvalid | LedgerUnavailable | ServerUnavailable => true,
        // A repeat that a loop guard stops would stand in the way of every later run.
        BudgetExceeded => !calls.catalog.policy().budgets().iter().any(|budget| {
            budget.per == Some(Per::Arguments)
                && refusal.text("budget") == Some(budget.name.as_str())
        }),
        // The question was dismissed, not declined, and now waits in a terminal.
        ApprovalDenied => refusal.text("approval_id").is_some(),
        CallCapExceeded if quoted.is_none_or(|quoted| quoted.code != CallCapExceeded) => {
            let why = "A call's price rose after the batch was priced. Resume to price it anew.";
            return Some(Stop::Refused(Refusal::new(CallCapExceeded, why)));
        }
        _ => false,
    };
    may_pass_later.then(|| Stop::Refused(refusal.clone()))
}
