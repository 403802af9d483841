//! The calls that a batch has still to make, and their stored form behind a `resume` id.
//!
//! A batch is stored only when it stops short, and only its unmade calls are. From then on a run
//! claims each call in the ledger before sending it, so two runs never make the same one.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::request::Request;
use super::run::Run;
use super::seal;
use crate::call::{Calls, ledger_unavailable};
use crate::policy::{Amount, Refusal, RefusalCode};
use crate::wire::Message;
use crate::wire::json::{self, quote};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    /// Set once the plan is in the ledger.
    #[serde(skip)]
    pub id: Option<String>,
    #[serde(skip)]
    key: String,
    pub max_cost: Option<Amount>,
    /// Raw.
    label: Option<String>,
    pub earlier: Earlier,
    pub calls: Vec<Member>,
}

/// A plan as the ledger holds it.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(default)]
    sealed: String,
}

/// What the batch's earlier runs did.
#[derive(Default, Serialize, Deserialize)]
pub struct Earlier {
    completed: usize,
    spent: Amount,
    /// Calls that were started and have not been seen to end. They count at their price.
    unfinished: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// Its place in the original `calls`.
    pub index: usize,
    pub tool: String,
    /// Raw.
    pub arguments: String,
}

impl Plan {
    pub fn new(calls: Vec<Member>) -> Self {
        Self { calls, ..Self::default() }
    }

    /// The stored plan, less the calls that any run has claimed.
    pub async fn load(calls: &Calls, resume: &str) -> Result<Self, Refusal> {
        let not_found =
            |why| Refusal::new(RefusalCode::ResultNotFound, format!("{why} No call was made."));
        let unknown = || not_found("No batch has this `resume` id: check it. An id lasts 7 days.");
        let (id, key) = seal::split(resume.trim()).ok_or_else(unknown)?;
        let saved = calls.services.ledger.load_batch(id, calls.principal.as_deref()).await;
        let saved = saved.map_err(|error| ledger_unavailable(&error))?.ok_or_else(unknown)?;
        let stored = serde_json::from_str::<Stored>(&saved.plan).ok();
        let stored = stored.filter(|stored| stored.format == FORMAT).ok_or_else(|| {
            not_found("A newer gateway stored this batch: ask the user to upgrade.")
        })?;
        let text = seal::open(&stored.sealed, key).ok_or_else(unknown)?;
        let mut plan: Self = serde_json::from_slice(&text).map_err(|_| unknown())?;
        let claimed: HashSet<_> = saved.items.iter().map(|item| item.index).collect();
        plan.calls.retain(|member| !claimed.contains(&member.index));
        for item in saved.items {
            plan.earlier.spent = plan.earlier.spent.saturating_add(item.charge);
            if item.finished {
                plan.earlier.completed += 1;
            } else {
                plan.earlier.unfinished.push(item.index);
            }
        }
        Ok(Self { id: Some(id.to_owned()), key: key.to_owned(), ..plan })
    }

    /// A run keeps the first run's ceiling and label unless it names its own.
    pub fn adopt(&mut self, request: &Request) {
        self.max_cost =
            request.max_cost.or(self.max_cost).into_iter().chain(request.host_cap).min();
        self.label = request.meta.get("gateway/label").map(str::to_owned).or(self.label.take());
    }

    /// The `resume` id for what `run` left, or `None` if the ledger cannot store it.
    pub async fn save(&self, calls: &Calls, run: &Run) -> Option<String> {
        if let Some(id) = &self.id {
            return Some(format!("{id}{}", self.key));
        }
        let rest = Self {
            max_cost: self.max_cost,
            label: self.label.clone(),
            earlier: Earlier {
                completed: run.done.len(),
                spent: run.spent,
                unfinished: Vec::new(),
            },
            ..Self::new(run.left.clone())
        };
        let (sealed, key) = seal::seal(serde_json::to_string(&rest).ok()?)?;
        let text = serde_json::to_string(&Stored { format: FORMAT, sealed }).ok()?;
        let saved = calls.services.ledger.save_batch(calls.principal.as_deref(), text).await;
        saved
            .map(|id| id + &key)
            .map_err(|error| tracing::error!("cannot store the rest of a batch: {error}"))
            .ok()
    }
}

impl Member {
    /// Its own `tools/call` request, to be refused if it is priced above `cap`.
    pub fn request(&self, batch: &Request, plan: &Plan, cap: Option<Amount>) -> Message {
        let cap = cap.map(|cap| quote(&cap.to_string()));
        let meta = batch.meta.edit(&[
            ("progressToken", None),
            ("gateway/label", plan.label.as_deref()),
            ("gateway/max_cost", cap.as_deref()),
        ]);
        let params =
            [("name", &quote(&self.tool)), ("arguments", &self.arguments), ("_meta", &meta)];
        Message::request("tools/call", &json::object(params))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_hosts_cap_lowers_a_resumed_ceiling_and_never_raises_it() {
        for (named, host_cap, expected) in [(None, 9, "2"), (None, 1, "1"), (Some(5), 9, "5")] {
            let arguments = json!({ "resume": "id", "max_cost": named });
            let params =
                json!({ "arguments": arguments, "_meta": { "gateway/max_cost": host_cap } });
            let message = Message::request("tools/call", &params.to_string());
            let mut plan = Plan { max_cost: Amount::ceiling("2"), ..Plan::default() };
            plan.adopt(&Request::read(&message).unwrap().0);
            assert_eq!(plan.max_cost, Some(expected.parse().unwrap()));
        }
    }
}
