//! `gateway__batch`: many calls under one `max_cost`. Each takes the same path as a lone call.

mod answer;
mod plan;
mod request;
mod run;
mod seal;

use std::sync::Arc;

use crate::call::{Calls, Ended, Quote};
use crate::downstream::Caller;
use crate::policy::{Amount, Refusal, RefusalCode, excerpt};
use crate::wire::Message;
use plan::{Member, Plan};
use request::{Request, Source, malformed};

pub const DEFINITION: &str = concat!(
    r#"{"name":"gateway__batch","description":"Runs many tool calls under one cost ceiling. "#,
    r#"At the ceiling it returns the results so far and a `resume` id, which runs the rest and repeats nothing. "#,
    r#"Give `calls` or `resume`.","inputSchema":{"type":"object","properties":{"#,
    r#""calls":{"type":"array","minItems":1,"maxItems":1000,"items":{"type":"object","properties":"#,
    r#"{"tool":{"type":"string"},"arguments":{"type":"object"}},"required":["tool"]}},"#,
    r#""resume":{"type":"string"},"#,
    r#""max_cost":{"type":"number","description":"The most that this run may spend."},"#,
    r#""concurrency":{"type":"integer","minimum":1,"description":"Calls at a time, 4 by default."},"#,
    r#""dry_run":{"type":"boolean","description":"Only price the calls."}}},"#,
    r#""annotations":{"readOnlyHint":false,"destructiveHint":true,"openWorldHint":true}}"#,
);

/// One call of a batch, with what the gates said of it before the batch began.
struct Priced {
    member: Member,
    quote: Result<Quote, Ended>,
}

impl Priced {
    fn price(&self) -> Amount {
        self.quote.as_ref().ok().and_then(|quote| quote.price).unwrap_or_default()
    }
}

/// Answers a `tools/call` request for the batch tool. A refusal means that nothing was sent.
pub async fn call(
    calls: &Arc<Calls>,
    message: &Message,
    caller: &Caller,
) -> Result<Ended, Refusal> {
    let (request, source) = Request::read(message)?;
    let mut plan = match source {
        Source::Calls(members) => Plan::new(members),
        Source::Resume(id) => Plan::load(calls, &id).await?,
    };
    plan.adopt(&request);
    let priced = tokio::select! {
        priced = price(calls, &request, &mut plan) => priced?,
        _ = caller.cancellation.cancelled() => return Ok(Ended::cancelled()),
    };
    if request.dry_run {
        return Ok(answer::dry_run(calls, &plan, &priced).await);
    }
    let run = run::run(calls, caller, &request, &plan, &priced).await;
    if caller.cancellation.is_cancelled() {
        return Ok(answer::cancelled(calls, message, run).await);
    }
    let resume = if run.left.is_empty() { None } else { plan.save(calls, &run).await };
    Ok(answer::finished(calls, &plan, &priced, run, resume).await)
}

/// Quotes every call first, so that a mistake in the last is found before the first is paid for.
async fn price(
    calls: &Calls,
    request: &Request<'_>,
    plan: &mut Plan,
) -> Result<Vec<Priced>, Refusal> {
    let mut priced = Vec::new();
    for member in std::mem::take(&mut plan.calls) {
        let quote = calls.quote(&member.request(request, plan, None)).await;
        let (index, tool) = (member.index, excerpt(&member.tool));
        // A resumed batch was well formed once, and one changed tool must not strand the rest.
        match quote.as_ref().map(|quote| &quote.standings).map_err(|ended| &ended.refusal) {
            Ok(Err(refusal)) if refusal.code == RefusalCode::LedgerUnavailable => {
                return Err(refusal.clone());
            }
            Err(None) if plan.id.is_none() => {
                return Err(malformed(format!(
                    "calls[{index}] names `{tool}`, which is not a server's tool"
                )));
            }
            Err(Some(refusal))
                if plan.id.is_none() && refusal.code == RefusalCode::InvalidToolArg =>
            {
                let message = format!(
                    "No call of the batch was made. In calls[{index}]: {}",
                    refusal.message
                );
                return Err(Refusal::new(refusal.code, message).with("index", index));
            }
            _ => priced.push(Priced { member, quote }),
        }
    }
    Ok(priced)
}
