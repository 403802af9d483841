//! The path of every call to a server's tool, whether it comes from a host, a batch or a terminal:
//!
//! ```text
//! route → admit → approve → reserve → forward → page out → settle → annotate
//! ```

mod approval;
mod ended;
mod operation;
mod services;
mod tasks;

use std::sync::Arc;

pub use ended::Ended;
pub use operation::ledger_unavailable;
pub use services::{Observer, Services};

use crate::catalog::{Audience, Catalog, Miss, Tool};
use crate::downstream::{Caller, Grace, Lease};
use crate::ledger::{CallRecord, Outcome, Settlement, Usage, new_call_id};
use crate::policy::{
    Admission, Amount, Proposal, Refusal, RefusalCode, Standing, arguments_digest, excerpt,
};
use crate::results::estimate_tokens;
use crate::wire::{Message, RpcError};
use operation::Operation;

/// Makes the calls of one host.
pub struct Calls {
    pub services: Arc<Services>,
    pub catalog: Arc<Catalog>,
    pub principal: Option<String>,
    tasks: tasks::Tasks,
}

/// A call that passed every gate, for a server that is running.
struct Admitted {
    tool: Arc<Tool>,
    lease: Lease,
    /// As the server will get it.
    request: Message,
    admission: Admission,
    record: CallRecord,
}

/// What a call would cost, and how its budgets stand before it.
pub struct Quote {
    pub tool: Arc<Tool>,
    pub price: Option<Amount>,
    pub needs_approval: bool,
    pub standings: Result<Vec<Standing>, Refusal>,
}

impl Calls {
    /// Starts the host's servers, and returns at once.
    pub fn start(services: Arc<Services>, audience: Audience) -> Arc<Self> {
        let principal = audience.principal.as_ref().map(|principal| principal.name.clone());
        let catalog =
            Catalog::start(services.config.clone(), services.policy.subscribe(), audience);
        Arc::new(Self { services, catalog, principal, tasks: tasks::Tasks::default() })
    }

    /// Takes a `tools/call` request down the whole path.
    pub async fn call(self: &Arc<Self>, request: Message, caller: &Caller) -> Ended {
        let admitted = tokio::select! {
            biased;
            _ = caller.cancellation.cancelled() => return Ended::cancelled(),
            admitted = self.admit_and_approve(&request, caller) => admitted,
        };
        let Admitted { tool, lease, request, admission, record } = match admitted {
            Ok(admitted) => admitted,
            Err(stopped) => return self.turn_away(stopped),
        };
        let operation = match Operation::reserve(self, tool.clone(), &admission, record).await {
            Ok(operation) => operation,
            Err(stopped) => return self.turn_away(stopped),
        };
        match lease.forward(request, caller, Some(&tool.input_schema)).await {
            Ok(reply) if tasks::is_handle(&reply) => self.follow_task(operation, reply, lease),
            Ok(reply) => operation.conclude(self, reply.message, reply.revision).await,
            Err(error) => Box::pin(operation.abandon(self, error)).await,
        }
    }

    /// Prices a `tools/call` request under the same gates, reserving and recording nothing.
    pub async fn quote(&self, request: &Message) -> Result<Quote, Ended> {
        let Admitted { tool, admission, .. } =
            self.admit(request).await.map_err(|stopped| stopped.ended)?;
        let standings = self.test_budgets(&admission).await;
        Ok(Quote {
            tool,
            price: admission.price,
            needs_approval: admission.needs_approval,
            standings,
        })
    }

    async fn admit_and_approve(
        &self,
        request: &Message,
        caller: &Caller,
    ) -> Result<Admitted, Box<Stopped>> {
        let admitted = self.admit(request).await?;
        if !admitted.admission.needs_approval {
            return Ok(admitted);
        }
        Box::pin(self.approve(admitted, request, caller)).await
    }

    async fn admit(&self, request: &Message) -> Result<Admitted, Box<Stopped>> {
        let params = request.body();
        if let Some(key) = params.ambiguous_key(&["name", "arguments", "_meta", "task"]) {
            return Err(Stopped::invalid(format!(
                "The key `{key}` must stand once in `params`, in lower case"
            )));
        }
        let name = params
            .string("name")
            .ok_or_else(|| Stopped::invalid("`params.name` must name a tool"))?;
        let record = |server: &str, tool: &str, label: Option<String>, arguments_digest: String| {
            CallRecord {
                id: new_call_id(),
                server: server.to_owned(),
                tool: tool.to_owned(),
                label,
                principal: self.principal.clone(),
                arguments_digest,
                traceparent: params.meta().string("traceparent").map(|trace| excerpt(&trace)),
            }
        };
        let refuse = |server: &str, tool: &str, refusal| {
            Stopped::refused(
                record(
                    server,
                    tool,
                    self.services.label.clone(),
                    arguments_digest(params.get("arguments")),
                ),
                refusal,
            )
        };

        let (tool, lease) = self.catalog.route(&name).await.map_err(|miss| match miss {
            Miss::Unknown => Stopped::invalid(format!("Unknown tool: {}", excerpt(&name))),
            Miss::Unavailable { server, why } => {
                refuse(&server, &excerpt(&name), ended::unavailable(&why))
            }
        })?;
        let refuse = |refusal| refuse(tool.server.name(), &tool.name, refusal);
        if tool.is_withheld {
            return Err(refuse(Refusal::new(RefusalCode::ToolChanged, WITHHELD)));
        }

        // References are resolved first, so that the gates and the price see what the server will.
        let mut resolved = None;
        if let Some(arguments) = params.get("arguments").filter(|_| tool.policy.resolves_results())
        {
            let (store, limit) = (&self.services.store, self.services.config.limits.host_message);
            resolved =
                Box::pin(store.resolve_references(arguments, self.principal.as_deref(), limit))
                    .await
                    .map_err(&refuse)?;
        }
        let proposal = Proposal {
            arguments: resolved.as_deref().or(params.get("arguments")),
            meta: params.get("_meta"),
            fixed_label: self.services.label.as_deref().or(tool.server.entry.label.as_deref()),
            principal: self.principal.as_deref(),
        };
        let mut admission = tool.policy.admit(&proposal).map_err(&refuse)?;

        let arguments = admission.arguments.take().or(resolved);
        let changes = [("name", tool.raw_name.as_deref()), ("arguments", arguments.as_deref())];
        let changes: Vec<_> = changes.into_iter().filter(|(_, raw)| raw.is_some()).collect();
        let request = if changes.is_empty() {
            request.clone()
        } else {
            request.with_body(&params.edit(&changes))
        };
        let record = record(
            tool.server.name(),
            &tool.name,
            admission.label.take(),
            std::mem::take(&mut admission.digest),
        );
        Ok(Admitted { tool: tool.clone(), lease, request, admission, record })
    }

    /// Ends a call that was not forwarded.
    fn turn_away(&self, stopped: Box<Stopped>) -> Ended {
        let Stopped { record, ended } = *stopped;
        if let (Some(record), Some(refusal)) = (record, &ended.refusal) {
            tracing::info!(call = record.id, "refused: {}", refusal.code);
            let settlement = Settlement {
                outcome: Outcome::Refused(refusal.code),
                charge: Amount::ZERO,
                usage: Usage::default(),
            };
            self.observe(&record.server, &record.tool, &settlement);
            self.services.ledger.audit(record, settlement.outcome, settlement.usage);
        }
        ended
    }

    fn observe(&self, server: &str, tool: &str, settlement: &Settlement) {
        if let Some(observer) = self.services.observer.get() {
            observer.ended(server, tool, self.principal.as_deref(), settlement);
        }
    }

    /// Records what each server's tool definitions put into the context.
    pub fn note_definitions(&self) {
        for tools in
            self.catalog.tools().chunk_by(|left, right| Arc::ptr_eq(&left.server, &right.server))
        {
            let tokens = tools.iter().map(|tool| estimate_tokens(&tool.definition)).sum();
            self.services.ledger.note_definitions(
                tools[0].server.name(),
                tools.len() as u64,
                tokens,
            );
        }
    }

    /// Stops the servers. Their open calls then end by themselves; open tasks are ended here.
    pub async fn stop(self: &Arc<Self>, grace: Grace) {
        tokio::join!(self.catalog.stop(grace), self.abandon_tasks());
    }
}

const WITHHELD: &str = "This tool is new or has changed since it was pinned. Retrying will not help until a person has reviewed it with `gateway pin`.";

/// A call that goes no further, with its row for the audit trail if it has one.
struct Stopped {
    record: Option<CallRecord>,
    ended: Ended,
}

impl Stopped {
    fn invalid(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { record: None, ended: Ended::error(&RpcError::invalid_params(message)) })
    }

    fn refused(record: CallRecord, refusal: Refusal) -> Box<Self> {
        Box::new(Self { record: Some(record), ended: Ended::refused(refusal) })
    }
}
