//! Routes a call and takes it through the gates, which gives the request as its server will get it.

use std::sync::Arc;

use super::{Calls, Ended, ended};
use crate::catalog::{Miss, Tool};
use crate::downstream::Lease;
use crate::ledger::{CallRecord, new_call_id};
use crate::policy::{Admission, Proposal, Refusal, RefusalCode, arguments_digest, excerpt};
use crate::wire::json::Object;
use crate::wire::{Message, RpcError};

/// A call that passed every gate, for a server that is running.
pub struct Admitted {
    pub tool: Arc<Tool>,
    pub lease: Lease,
    /// As the server will get it.
    pub request: Message,
    pub admission: Admission,
    pub record: CallRecord,
}

/// A call that goes no further, with its row for the audit trail if it has one.
pub struct Stopped {
    pub record: Option<CallRecord>,
    pub ended: Ended,
}

const WITHHELD: &str = "This tool is new or has changed since it was pinned. Retrying will not help \
                        until a person has reviewed it with `gateway pin`.";

impl Calls {
    pub(super) async fn admit(&self, request: &Message) -> Result<Admitted, Box<Stopped>> {
        let params = request.body();
        if let Some(key) = params.ambiguous_key(&["name", "arguments", "_meta", "task"]) {
            let message = format!("The key `{key}` must stand once in `params`, in lower case");
            return Err(Stopped::invalid(message));
        }
        let name = params.string("name");
        let name = name.ok_or_else(|| Stopped::invalid("`params.name` must name a tool"))?;
        let (tool, lease) = self.catalog.route(&name).await.map_err(|miss| match miss {
            Miss::Unknown => Stopped::invalid(format!("Unknown tool: {}", excerpt(&name))),
            Miss::Unavailable { server, why } => {
                Stopped::refused(self.record_unrouted(&params, &server), ended::unavailable(&why))
            }
        })?;
        let mut admission = self.pass_gates(&tool, &params).await.map_err(|refusal| {
            let record = self.record_unrouted(&params, tool.server.name());
            Stopped::refused(CallRecord { tool: tool.name.clone(), ..record }, refusal)
        })?;

        let request = match (tool.raw_name.as_deref(), admission.arguments.take()) {
            (None, None) => request.clone(),
            (Some(name), None) => request.with_member("name", name),
            (name, Some(arguments)) => {
                let name = name.or(params.get("name"));
                request.with_body(&params.edit(&[("name", name), ("arguments", Some(&arguments))]))
            }
        };
        let digest = std::mem::take(&mut admission.digest);
        let mut record = self.record(&params, tool.server.name(), &tool.name, digest);
        record.label = admission.label.take();
        Ok(Admitted { tool, lease, request, admission, record })
    }

    async fn pass_gates(&self, tool: &Tool, params: &Object<'_>) -> Result<Admission, Refusal> {
        if tool.is_withheld {
            return Err(Refusal::new(RefusalCode::ToolChanged, WITHHELD));
        }
        // References are resolved first, so that the gates and the price see what the server will.
        let (arguments, principal) = (params.get("arguments"), self.principal.as_deref());
        let mut resolved = None;
        if let Some(arguments) = arguments.filter(|_| tool.policy.resolves_results()) {
            let limit = self.services.config.limits.host_message;
            let resolving = self.services.store.resolve_references(arguments, principal, limit);
            resolved = Box::pin(resolving).await?;
        }
        let admission = tool.policy.admit(&Proposal {
            arguments: resolved.as_deref().or(arguments),
            meta: params.get("_meta"),
            fixed_label: self.services.label.as_deref().or(tool.server.entry.label.as_deref()),
            principal,
        })?;
        Ok(Admission { arguments: admission.arguments.or(resolved), ..admission })
    }

    /// The audit row of a call that is known only by what its request says.
    pub fn record_unrouted(&self, params: &Object, server: &str) -> CallRecord {
        let name = excerpt(&params.string("name").unwrap_or_default());
        let record = self.record(params, server, &name, arguments_digest(params.get("arguments")));
        CallRecord { label: self.services.label.clone(), ..record }
    }

    fn record(&self, params: &Object, server: &str, tool: &str, digest: String) -> CallRecord {
        CallRecord {
            id: new_call_id(),
            server: server.to_owned(),
            tool: tool.to_owned(),
            label: None,
            principal: self.principal.clone(),
            arguments_digest: digest,
            traceparent: params.meta().string("traceparent").map(|trace| excerpt(&trace)),
        }
    }
}

impl Stopped {
    fn invalid(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { record: None, ended: Ended::error(&RpcError::invalid_params(message)) })
    }

    pub fn refused(record: CallRecord, refusal: Refusal) -> Box<Self> {
        Box::new(Self { record: Some(record), ended: Ended::refused(refusal) })
    }
}
