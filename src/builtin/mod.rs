//! The gateway's own tools, and the door through which every `tools/call` comes.

mod batch;
mod search;
mod spend_status;

use std::sync::Arc;
use std::time::Instant;

use bytestring::ByteString;

use crate::call::{Calls, Ended};
use crate::catalog::own;
use crate::config::CatalogMode;
use crate::downstream::{Caller, ListKind};
use crate::ledger::{Outcome, Usage};
use crate::policy::Refusal;
use crate::results::{READ_RESULT_TOOL, result_tokens};
use crate::wire::{Message, RpcError};

/// The raw definitions of all the tools that the host is offered: the servers', then our own.
pub fn offered_tools(calls: &Calls) -> Vec<ByteString> {
    let is_search = is_search(calls);
    let mut tools = if is_search { Vec::new() } else { calls.catalog.items(ListKind::Tools) };
    let ours = [
        (is_search, search::FIND_TOOLS),
        (is_search, search::CALL_TOOL),
        (calls.catalog.pages_results() || offers_batch(calls), READ_RESULT_TOOL),
        (offers_batch(calls), batch::DEFINITION),
        (spend_status::applies(calls), spend_status::DEFINITION),
    ];
    tools.extend(
        ours.into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, definition)| ByteString::from_static(definition)),
    );
    tools
}

/// Answers a `tools/call` request, for one of our tools or a server's.
pub async fn call(calls: &Arc<Calls>, request: Message, caller: &Caller) -> Ended {
    if let Some(name) = own_name(&request) {
        return Box::pin(call_own(calls, name, request, caller)).await;
    }
    let ended = calls.call(request.clone(), caller).await;
    if names_no_tool(&ended) {
        let record = calls.record_unrouted(&request.body(), "");
        calls.services.ledger.audit(record, Outcome::NeverSent, Usage::default());
    }
    ended
}

fn names_no_tool(ended: &Ended) -> bool {
    !ended.was_sent && ended.reply.error_code() == Some(RpcError::INVALID_PARAMS)
}

async fn call_own(calls: &Arc<Calls>, name: &str, request: Message, caller: &Caller) -> Ended {
    if name != own::CALL_TOOL || !is_search(calls) {
        return dispatch(calls, Some(name), request, caller).await;
    }
    let inner = match search::inner_call(&request) {
        Ok(inner) => inner,
        Err(refusal) => return audited(calls, &request, Instant::now(), Err(refusal)),
    };
    let ended = dispatch(calls, own_name(&inner), inner.clone(), caller).await;
    if !names_no_tool(&ended) {
        return ended;
    }
    audited(calls, &request, Instant::now(), Err(search::unknown_tool(&inner)))
}

async fn dispatch(
    calls: &Arc<Calls>,
    own_name: Option<&str>,
    request: Message,
    caller: &Caller,
) -> Ended {
    let (began, arguments) = (Instant::now(), request.body().get("arguments"));
    let principal = calls.principal.as_deref();
    let answer = match own_name {
        Some(own::READ_RESULT) => calls.services.store.read(arguments, principal).await,
        Some(own::SPEND_STATUS) => Ok(spend_status::answer(calls).await),
        Some(own::FIND_TOOLS) if is_search(calls) => search::find(calls, arguments).await,
        // Each of its calls has a row of its own, so a batch needs one only when it is refused.
        Some(own::BATCH) if offers_batch(calls) => {
            match batch::call(calls, &request, caller).await {
                Ok(ended) => return ended,
                Err(refusal) => Err(refusal),
            }
        }
        _ => return calls.call(request, caller).await,
    };
    audited(calls, &request, began, answer)
}

fn own_name(request: &Message) -> Option<&'static str> {
    let name = request.body().string("name")?;
    own::ALL.into_iter().find(|own| *own == name)
}

fn is_search(calls: &Calls) -> bool {
    calls.services.config.catalog.mode == CatalogMode::Search
}

fn offers_batch(calls: &Calls) -> bool {
    calls.services.config.catalog.batch
}

/// Our own answers are free, and audited for the tokens that they add.
fn audited(
    calls: &Calls,
    request: &Message,
    began: Instant,
    answer: Result<String, Refusal>,
) -> Ended {
    let record = calls.record_unrouted(&request.body(), "gateway");
    let (outcome, ended) = match answer {
        Ok(result) => (Outcome::Success, Ended::result(&result)),
        Err(refusal) => (Outcome::Refused(refusal.code), Ended::refused(refusal)),
    };
    let result = ended.reply.raw_body().unwrap_or_default();
    let usage = Usage {
        duration: began.elapsed(),
        result_bytes: result.len() as u64,
        tokens: result_tokens(result),
        ..Usage::default()
    };
    calls.services.ledger.audit(record, outcome, usage);
    ended
}
