//! Calls that a server turned into tasks, in either era's form. The reservation follows the task,
//! polls are free, and the final result is settled and paged once, by whichever path sees it first.

mod ids;
mod requests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::correction::Correction;
use super::operation::Operation;
use super::{Calls, Ended};
use crate::downstream::{Cause, ForwardError, Lease, Reply, Server, Ticket};
use crate::era::{Era, Revision, questions};
use crate::os::random;
use crate::wire::{Kind, Message, RpcError};

/// By published id.
#[derive(Default)]
pub struct Tasks(Mutex<HashMap<String, (Arc<Task>, Expiry)>>);

type Expiry = AbortOnDropHandle<()>;

struct Task {
    /// Held while the task is being settled, so that a second poll gets the same answer.
    stage: tokio::sync::Mutex<Stage>,
    /// The raw status of a call that was refused, and so is known to no server.
    refused: Option<String>,
}

enum Stage {
    Running {
        operation: Box<Operation>,
        _held: (Lease, Ticket),
    },
    /// Charged as unknown. The server may still turn out to have a result.
    GivenUp(Box<Correction>),
    Ended(Ended),
}

impl Task {
    fn is_open(&self) -> bool {
        self.stage.try_lock().map_or(true, |stage| matches!(*stage, Stage::Running { .. }))
    }
}

const LONGEST_LIFE: Duration = Duration::from_hours(24);
const KEPT_AFTER_EXPIRY: Duration = Duration::from_hours(1);
const REFUSAL_LIFE: Duration = Duration::from_mins(10);

pub fn is_handle(reply: &Reply) -> bool {
    let result = reply.message.body();
    // A result with content is final, whatever else it has.
    reply.message.kind() == Kind::Result
        && match reply.revision.era() {
            Era::Legacy => {
                result.object("task").is_some_and(|task| task.string("taskId").is_some())
                    && result.array("content").is_none_or(|blocks| blocks.is_empty())
            }
            Era::Modern => result.string("resultType").is_some_and(|kind| kind == "task"),
        }
}

impl Calls {
    pub(super) fn follow_task(
        self: &Arc<Self>,
        operation: Operation,
        reply: Reply,
        lease: Lease,
    ) -> Ended {
        let handle = self.publish_task_ids(operation.tool.server.name(), reply.message);
        let result = handle.body();
        let status = result.object("task").unwrap_or(result);
        let life = status
            .get("ttl")
            .or(status.get("ttlMs"))
            .and_then(|ttl| ttl.parse().ok())
            .map(Duration::from_millis);
        let stage = Stage::Running { operation: Box::new(operation), _held: (lease, reply.ticket) };
        self.track(
            status.string("taskId").unwrap_or_default().into_owned(),
            Task { stage: stage.into(), refused: None },
            life,
        );
        Ended { revision: reply.revision, was_sent: true, ..Ended::own(handle) }
    }

    /// A legacy host that asked for a task can take only a task, so a refusal is also a failed one.
    pub fn refusal_as_task(self: &Arc<Self>, refused: Ended) -> Ended {
        let Some(refusal) = &refused.refusal else { return refused };
        let (id, now) = (random::token(), jiff::Timestamp::now());
        let status = json!({
            "taskId": id, "status": "failed", "statusMessage": refusal.to_string(),
            "createdAt": now, "lastUpdatedAt": now, "ttl": REFUSAL_LIFE.as_secs() * 1000,
        });
        let reply = refused.reply.edit(&[("task", Some(&status.to_string()))]);
        let task =
            Task { stage: Stage::Ended(refused.clone()).into(), refused: Some(status.to_string()) };
        self.track(id, task, Some(REFUSAL_LIFE));
        Ended { reply, ..refused }
    }

    fn track(self: &Arc<Self>, id: String, task: Task, life: Option<Duration>) {
        let (task, weak, key) = (Arc::new(task), Arc::downgrade(self), id.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(life.unwrap_or(LONGEST_LIFE).min(LONGEST_LIFE)).await;
            let Some(calls) = weak.upgrade() else { return };
            let Some(task) = calls.task(&key) else { return };
            calls.end_task(&task, Err("its task expired")).await;
            drop((calls, task));
            // Servers count a task's life from different moments, and may extend it.
            tokio::time::sleep(KEPT_AFTER_EXPIRY).await;
            if let Some(calls) = weak.upgrade() {
                calls.tasks.0.lock().remove(&key);
            }
        });
        let mut tasks = self.tasks.0.lock();
        if tasks.len() >= self.services.config.limits.calls_in_flight {
            tasks.retain(|_, (task, _)| task.is_open());
        }
        tasks.insert(id, (task, AbortOnDropHandle::new(expiry)));
    }

    /// Takes a server's notification of a task's status, and gives it as the host should get it.
    pub async fn observe_task_notification(
        self: &Arc<Self>,
        server: &str,
        status: Message,
    ) -> Message {
        let id = status.body().string("taskId").unwrap_or_default().into_owned();
        let connection = self.catalog.server(server).and_then(|server| server.connection());
        let Some(revision) = connection.map(|connection| connection.revision()) else {
            return status;
        };
        if revision.era() == Era::Modern {
            return self.observe_task(&id, status, revision).await;
        }
        // The result must be fetched, which cannot be done while the server's messages wait for this.
        let (calls, copy) = (self.clone(), status.clone());
        tokio::spawn(async move { calls.observe_task(&id, copy, revision).await });
        status
    }

    /// Takes a task's status, from a reply or a notification, and settles the task if it is over.
    /// A result inside it is replaced by what the host should get.
    async fn observe_task(&self, published: &str, status: Message, revision: Revision) -> Message {
        let (Some(task), Some(state)) = (self.task(published), status.body().string("status"))
        else {
            return status;
        };
        let body = status.body();
        let outcome = match (&*state, revision.era()) {
            ("cancelled", _) => Err("its task was cancelled"),
            ("completed" | "failed", Era::Legacy) => {
                match self.fetch_task_result(published, &task).await {
                    Some(result) => Ok((result, revision)),
                    None => return status,
                }
            }
            ("completed", Era::Modern) => {
                Ok((Message::result(body.get("result").unwrap_or("{}")), revision))
            }
            ("failed", Era::Modern) => Ok((
                Message::error(&RpcError::internal(""))
                    .with_body(body.get("error").unwrap_or("{}")),
                revision,
            )),
            ("input_required", Era::Modern) => return self.name_the_asker(published, status),
            _ => return status,
        };
        let ended = self.end_task(&task, outcome).await;
        match (body.get("result"), ended.reply.kind()) {
            (Some(_), Kind::Result) if ended.refusal.is_none() => {
                status.edit(&[("result", ended.reply.raw_body())])
            }
            _ => status,
        }
    }

    fn name_the_asker(&self, published: &str, status: Message) -> Message {
        let asker = self.route_task(published).filter(|_| !self.services.config.is_wrap());
        match asker.zip(status.body().object("inputRequests")) {
            Some(((server, _), requests)) => {
                let named = questions::naming_round(server.name(), &requests);
                status.edit(&[("inputRequests", Some(&named))])
            }
            None => status,
        }
    }

    async fn fetch_task_result(&self, published: &str, task: &Task) -> Option<Message> {
        matches!(*task.stage.lock().await, Stage::Running { .. }).then_some(())?;
        let (server, id) = self.route_task(published)?;
        let request = Message::request("tasks/result", &json!({ "taskId": id }).to_string());
        server.connection()?.request(request).await.ok()
    }

    /// Settles the task with its final reply, or as unknown for the given reason, unless it is
    /// settled already.
    async fn end_task(&self, task: &Task, outcome: Result<(Message, Revision), &str>) -> Ended {
        let mut stage = task.stage.lock().await;
        let taken = std::mem::replace(&mut *stage, Stage::Ended(Ended::cancelled()));
        let ended = match (taken, outcome) {
            (Stage::Running { operation, .. }, Ok((reply, revision))) => {
                operation.conclude(self, reply, revision).await
            }
            (Stage::Running { operation, .. }, Err(why)) => {
                let correction = operation.correction(self);
                let error = ForwardError::PossiblySent(Cause::Broken(why.to_owned()), None);
                *stage = Stage::GivenUp(Box::new(correction));
                return operation.abandon(self, error).await;
            }
            (Stage::GivenUp(correction), Ok((reply, revision))) => {
                correction.deliver(self, reply, revision).await
            }
            (given_up @ Stage::GivenUp(_), Err(_)) => {
                *stage = given_up;
                return Ended::cancelled();
            }
            (Stage::Ended(ended), _) => ended,
        };
        *stage = Stage::Ended(ended.clone());
        ended
    }

    pub(super) async fn abandon_tasks(&self) {
        let tasks = std::mem::take(&mut *self.tasks.0.lock());
        join_all(tasks.values().map(|(task, _)| self.end_task(task, Err("the gateway stopped"))))
            .await;
    }

    pub fn open_tasks(&self) -> usize {
        self.tasks.0.lock().values().filter(|(task, _)| task.is_open()).count()
    }

    fn task(&self, published: &str) -> Option<Arc<Task>> {
        self.tasks.0.lock().get(published).map(|(task, _)| task.clone())
    }

    /// The server of a task and its id there. One from before a restart can still be reached, but
    /// only where it cannot be another principal's.
    pub fn reachable_task<'a>(&self, published: &'a str) -> Option<(&Arc<Server>, &'a str)> {
        self.route_task(published)
            .filter(|_| self.principal.is_none() || self.task(published).is_some())
    }
}
