//! The host's `tasks/…` requests.

use serde_json::json;

use super::Stage;
use crate::call::{Calls, Ended};
use crate::downstream::Caller;
use crate::era::{Era, capabilities, key};
use crate::wire::{Kind, Message, RpcError, json};

impl Calls {
    /// Serves `tasks/get`, `tasks/result`, `tasks/update` and `tasks/cancel`.
    pub async fn task_request(&self, request: Message, caller: &Caller) -> Ended {
        let host = &caller.profile;
        if host.era() == Era::Modern && !capabilities::has_tasks_extension(&host.capabilities()) {
            return Ended::error(&capabilities::tasks_extension_required());
        }
        let published = request.body().string("taskId").unwrap_or_default().into_owned();
        let task = self.task(&published);
        let related = |ended: Ended| match ended.reply.kind() {
            Kind::Result => {
                let related = json!({ "taskId": published }).to_string();
                Ended {
                    reply: ended.reply.edit_meta(&[(key::RELATED_TASK, Some(&related))]),
                    ..ended
                }
            }
            _ => ended,
        };
        if let Some(task) = &task {
            match (request.method(), &task.refused, &*task.stage.lock().await) {
                ("tasks/result", _, Stage::Ended(ended)) => return related(ended.clone()),
                ("tasks/get", Some(status), _) => return Ended::result(status),
                (_, Some(_), _) => {
                    return Ended::error(&RpcError::invalid_params("The task has already failed"));
                }
                _ => {}
            }
        }
        let Some((server, id)) = self.reachable_task(&published) else {
            return Ended::error(&RpcError::invalid_params("Unknown task"));
        };
        let request = if id == published {
            request
        } else {
            request.edit(&[("taskId", Some(&json::quote(id)))])
        };
        let method = request.method().to_owned();
        let reply = match server.forward(request, caller).await {
            Ok(reply) => reply,
            failed => return Ended::forwarded(server.name(), failed),
        };
        let (message, revision) =
            (self.publish_task_ids(server.name(), reply.message), reply.revision);
        match task {
            // An error may be the request's own, so only the task's status can settle it as failed.
            Some(task) if method == "tasks/result" && message.kind() == Kind::Result => {
                related(self.end_task(&task, Ok((message, revision))).await)
            }
            Some(_) => Ended {
                revision,
                ..Ended::own(self.observe_task(&published, message, revision).await)
            },
            None => Ended { revision, ..Ended::own(message) },
        }
    }

    /// Serves the legacy `tasks/list`: every server's tasks, on one page.
    pub async fn list_tasks(&self) -> Ended {
        const MOST_PAGES: usize = 100;
        let mut tasks = Vec::new();
        for server in self.catalog.servers() {
            let lists_tasks = server
                .known()
                .greeting
                .is_some_and(|greeting| greeting.offers_at(&["tasks", "list"]));
            let Some(connection) = server.connection().filter(|_| lists_tasks) else { continue };
            let mut params = "{}".to_owned();
            for _ in 0..MOST_PAGES {
                let Ok(page) = connection.request(Message::request("tasks/list", &params)).await
                else {
                    break;
                };
                for task in page.body().array("tasks").unwrap_or_default() {
                    let task = self.publish_task_ids(server.name(), Message::result(task));
                    let is_known =
                        task.body().string("taskId").is_some_and(|id| self.task(&id).is_some());
                    tasks.extend(
                        task.raw_body()
                            .filter(|_| is_known || self.principal.is_none())
                            .map(str::to_owned),
                    );
                }
                let next =
                    page.body().get("nextCursor").map(|cursor| json::object([("cursor", cursor)]));
                let Some(next) = next.filter(|next| *next != params && !next.ends_with(":null}"))
                else {
                    break;
                };
                params = next;
            }
        }
        Ended::result(&json::object([("tasks", json::join(tasks))]))
    }
}
