//! The path of every call to a server's tool, whether it comes from a host, a batch or a terminal:
//!
//! ```text
//! route → admit → approve → reserve → forward → page out → settle → annotate
//! ```

mod admit;
mod approval;
mod correction;
mod ended;
mod operation;
mod services;
mod tasks;

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use ended::Ended;
pub use operation::ledger_unavailable;
pub use services::{Observer, Services};

use crate::catalog::{Audience, Catalog, Tool};
use crate::config::CatalogMode;
use crate::downstream::{Caller, Grace, ListKind};
use crate::ledger::{Outcome, Settlement, Usage};
use crate::os::terminal::one_line;
use crate::policy::{Amount, Policy, Refusal, Standing};
use crate::results::estimate_tokens;
use crate::wire::Message;
use admit::{Admitted, Stopped};
use operation::Operation;

/// Makes the calls of one host.
pub struct Calls {
    pub services: Arc<Services>,
    pub catalog: Arc<Catalog>,
    pub principal: Option<String>,
    tasks: tasks::Tasks,
    /// The policy whose rules were last held against the tools.
    checked_policy: Mutex<Weak<Policy>>,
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
        Arc::new(Self {
            services,
            catalog,
            principal,
            tasks: tasks::Tasks::default(),
            checked_policy: Mutex::default(),
        })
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
        let (forwarded, ()) = tokio::join!(biased; lease.forward(request, caller, Some(&tool.input_schema)), operation.announce(self));
        match forwarded {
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

    /// Refuses a `tools/call` request that there is no room to look at.
    pub fn refuse(&self, request: &Message, refusal: Refusal) -> Ended {
        self.turn_away(Stopped::refused(self.record_unrouted(&request.body(), "gateway"), refusal))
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

    /// Records what each server's tool definitions put into the context, and warns of rules that
    /// match none of them.
    pub fn note_definitions(&self) {
        self.warn_of_unmatched_rules();
        if self.services.config.catalog.mode == CatalogMode::Search {
            return;
        }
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

    /// Once for each policy, and only with every list in hand: a server that is down matches nothing.
    fn warn_of_unmatched_rules(&self) {
        let lists = self.catalog.lists(ListKind::Tools);
        let (policy, mut checked) = (self.catalog.policy(), self.checked_policy.lock());
        if lists.iter().any(Option::is_none) || checked.ptr_eq(&Arc::downgrade(&policy)) {
            return;
        }
        *checked = Arc::downgrade(&policy);
        let tools: Vec<_> = (self.catalog.servers().iter().zip(lists.iter().flatten()))
            .flat_map(|(server, list)| list.items.iter().map(|(name, _)| (server.name(), &**name)))
            .collect();
        for (_, warning) in policy.unmatched_rules(&tools) {
            tracing::warn!("{}", one_line(&warning));
        }
    }

    /// Stops the servers. Their open calls then end by themselves; open tasks are ended here.
    pub async fn stop(self: &Arc<Self>, grace: Grace) {
        tokio::join!(self.catalog.stop(grace), self.abandon_tasks());
    }
}
