//! The gateway's own tools, and the door through which every `tools/call` comes.

mod spend_status;

use std::sync::Arc;
use std::time::Instant;

use bytestring::ByteString;

use crate::call::{Calls, Ended};
use crate::catalog::own;
use crate::config::CatalogMode;
use crate::downstream::{Caller, ListKind};
use crate::ledger::{CallRecord, Outcome, Usage, new_call_id};
use crate::policy::arguments_digest;
use crate::results::{READ_RESULT_TOOL, estimate_tokens};
use crate::wire::Message;

/// The raw definitions of all the tools that the host is offered: the servers', then our own.
pub fn offered_tools(calls: &Calls) -> Vec<ByteString> {
    let is_search = calls.services.config.catalog.mode == CatalogMode::Search;
    let mut tools = if is_search { Vec::new() } else { calls.catalog.items(ListKind::Tools) };
    let ours = [
        (calls.catalog.pages_results(), READ_RESULT_TOOL),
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
    let name = request
        .body()
        .string("name")
        .and_then(|name| own::ALL.into_iter().find(|own| *own == name));
    match name {
        Some(name @ (own::READ_RESULT | own::SPEND_STATUS)) => {
            Box::pin(read(calls, name, &request)).await
        }
        _ => calls.call(request, caller).await,
    }
}

/// The tools that only look. They are free, and audited for the tokens that they add.
async fn read(calls: &Calls, name: &str, request: &Message) -> Ended {
    let (began, arguments) = (Instant::now(), request.body().get("arguments"));
    let answer = match name {
        own::READ_RESULT => calls.services.store.read(arguments, calls.principal.as_deref()).await,
        _ => Ok(spend_status::answer(calls).await),
    };
    let record = CallRecord {
        id: new_call_id(),
        server: "gateway".to_owned(),
        tool: name.to_owned(),
        label: calls.services.label.clone(),
        principal: calls.principal.clone(),
        arguments_digest: arguments_digest(arguments),
        traceparent: None,
    };
    let (outcome, ended) = match answer {
        Ok(result) => (Outcome::Success, Ended::result(&result)),
        Err(refusal) => (Outcome::Refused(refusal.code), Ended::refused(refusal)),
    };
    let result = ended.reply.raw_body().unwrap_or_default();
    let usage = Usage {
        duration: began.elapsed(),
        result_bytes: result.len() as u64,
        tokens: estimate_tokens(result),
        ..Usage::default()
    };
    calls.services.ledger.audit(record, outcome, usage);
    ended
}
