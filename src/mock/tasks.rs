//! Tool calls that run as tasks, in the legacy form and in the modern extension's.

use std::ops::ControlFlow;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::exchange::Exchange;
use super::fixture::{Item, TaskSupport};
use super::rpc::{
    self, INVALID_PARAMS, METHOD_NOT_FOUND, MISSING_CAPABILITY, RELATED_TASK_KEY, Reply,
    TASKS_EXTENSION,
};
use super::server::Server;
use super::session::{Change, Output};
use super::{answer, play};
use crate::wire::json::{self, Object, quote};

#[derive(Debug, Default)]
pub struct Tasks(Mutex<IndexMap<String, Arc<Task>>>);

#[derive(Debug)]
pub struct Task {
    id: String,
    created_at: String,
    cancelled: CancellationToken,
    progress: watch::Sender<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    /// Open questions and their answers, raw, by key.
    questions: IndexMap<String, (String, Option<String>)>,
    /// `Reply::Silence` if it was cancelled.
    end: Option<Reply>,
}

/// Breaks off with a task's handle if this call is to run as one.
pub fn start_if_wanted(exchange: &Exchange, item: &Arc<Item>) -> ControlFlow<Reply> {
    let is_offered = if exchange.is_modern {
        let capabilities = exchange.capabilities();
        let extensions = Object::or_empty(capabilities.as_deref()).object("extensions");
        extensions.is_some_and(|extensions| extensions.get(TASKS_EXTENSION).is_some())
    } else {
        exchange.params().get("task").is_some()
    };
    ControlFlow::Break(match (item.task, is_offered) {
        (Some(_), true) => start(exchange, item.clone()),
        (Some(TaskSupport::Required), false) if exchange.is_modern => {
            let data = format!(
                r#"{{"requiredCapabilities":{{"extensions":{{"{TASKS_EXTENSION}":{{}}}}}}}}"#
            );
            Reply::error_with(MISSING_CAPABILITY, "This tool runs only as a task", &data)
        }
        (Some(TaskSupport::Required), false) => {
            Reply::error(METHOD_NOT_FOUND, "This tool runs only as a task")
        }
        _ => return ControlFlow::Continue(()),
    })
}

fn start(request: &Exchange, item: Arc<Item>) -> Reply {
    let mut tasks = request.server().tasks.0.lock();
    let task = Arc::new(Task {
        id: format!("task-{}", tasks.len() + 1),
        created_at: jiff::Timestamp::now().to_string(),
        cancelled: CancellationToken::new(),
        progress: watch::Sender::default(),
    });
    tasks.insert(task.id.clone(), task.clone());
    let state = task.describe(request.is_modern);
    let exchange = Exchange {
        task: Some(task.clone()),
        cancelled: task.cancelled.clone(),
        outlet: request.session.outlet.clone(),
        ..request.clone()
    };
    tokio::spawn(run(exchange, item, task));
    Reply::Result(if request.is_modern {
        Object::or_empty(Some(&state)).with("resultType", r#""task""#)
    } else {
        json::object([("task", state)])
    })
}

async fn run(mut exchange: Exchange, item: Arc<Item>, task: Arc<Task>) {
    let script = play::choose(&exchange, &item.script);
    let end = tokio::select! {
        () = task.cancelled.cancelled(), if !script.outlives_cancellation() => Reply::Silence,
        played = play::lead_up(&mut exchange, script) => {
            played.break_value().unwrap_or_else(|| play::reply(&exchange, script, Some(&item)))
        }
    };
    task.finish(if exchange.is_modern { answer::modernize(&exchange, end) } else { end });
    if exchange.is_modern {
        task.announce(exchange.server()).await;
    } else {
        let status = rpc::notification("notifications/tasks/status", &task.describe(false));
        exchange.emit(Output::Message(status)).await;
    }
    play::steps(&mut exchange, &script.after).await;
}

/// Answers a `tasks/…` request.
pub async fn serve(exchange: &Exchange) -> Reply {
    let (tasks, params) = (&exchange.server().tasks.0, exchange.params());
    if exchange.method == "tasks/list" && !exchange.is_modern {
        let all = json::join(tasks.lock().values().map(|task| task.describe(false)));
        return Reply::Result(json::object([("tasks", all)]));
    }
    let task = params.string("taskId").and_then(|id| tasks.lock().get(&*id).cloned());
    let Some(task) = task else { return Reply::error(INVALID_PARAMS, "Unknown task") };
    match (exchange.method.as_str(), exchange.is_modern) {
        ("tasks/get", is_modern) => Reply::Result(task.describe(is_modern)),
        ("tasks/result", false) => task.result().await,
        ("tasks/cancel", false) => {
            if !task.finish(Reply::Silence) {
                return Reply::error(INVALID_PARAMS, "The task has already ended");
            }
            task.cancelled.cancel();
            Reply::Result(task.describe(false))
        }
        ("tasks/cancel", true) => {
            task.cancelled.cancel();
            Reply::empty()
        }
        ("tasks/update", true) => {
            let responses = Object::or_empty(params.get("inputResponses"));
            task.progress.send_modify(|progress| {
                for (key, (_, answer)) in &mut progress.questions {
                    *answer = answer.take().or(responses.get(key).map(str::to_owned));
                }
            });
            Reply::empty()
        }
        _ => Reply::error(METHOD_NOT_FOUND, "Method not found"),
    }
}

impl Task {
    /// The raw value that ties a legacy message to this task.
    pub fn reference(&self) -> String {
        json::object([("taskId", quote(&self.id))])
    }

    /// Shows keyed requests in the task's state until `tasks/update` has answered them all.
    pub async fn ask(&self, server: &Server, requests: Vec<(String, String)>) -> Vec<String> {
        let questions = requests.into_iter().map(|(key, request)| (key, (request, None))).collect();
        self.progress.send_modify(|progress| progress.questions = questions);
        self.announce(server).await;
        let is_answered = |progress: &Progress| progress.open_questions().next().is_none();
        let mut progress = self.progress.subscribe();
        let answered = progress.wait_for(is_answered).await;
        let questions = answered.iter().flat_map(|progress| progress.questions.values());
        questions.filter_map(|(_, answer)| answer.clone()).collect()
    }

    /// Says whether this was the task's end, which comes only once.
    fn finish(&self, end: Reply) -> bool {
        self.progress.send_if_modified(|progress| {
            let is_first = progress.end.is_none();
            progress.end.get_or_insert(end);
            is_first
        })
    }

    async fn announce(&self, server: &Server) {
        server.announce(Change::Task { id: &self.id, state: &self.describe(true) }).await;
    }

    async fn result(&self) -> Reply {
        let mut progress = self.progress.subscribe();
        let ended = progress.wait_for(|progress| progress.end.is_some()).await;
        match ended.ok().and_then(|progress| progress.end.clone()) {
            Some(Reply::Result(raw)) => Reply::Result(
                Object::or_empty(Some(&raw))
                    .edit_meta(&[(RELATED_TASK_KEY, Some(&self.reference()))]),
            ),
            Some(Reply::Silence) | None => Reply::error(INVALID_PARAMS, "The task was cancelled"),
            Some(reply) => reply,
        }
    }

    fn describe(&self, is_modern: bool) -> String {
        let progress = self.progress.borrow();
        let is_tool_error = |raw| Object::or_empty(Some(raw)).is_true("isError");
        let (status, detail) = match &progress.end {
            Some(Reply::Result(raw)) if !is_modern && is_tool_error(raw) => ("failed", None),
            Some(Reply::Result(raw) | Reply::Line(raw)) => {
                ("completed", Some(("result", raw.clone())))
            }
            Some(Reply::Error(raw)) => ("failed", Some(("error", raw.clone()))),
            Some(Reply::Silence) => ("cancelled", None),
            None if progress.open_questions().next().is_none() => ("working", None),
            None => {
                ("input_required", Some(("inputRequests", json::object(progress.open_questions()))))
            }
        };
        let members = [
            ("taskId", quote(&self.id)),
            ("status", quote(status)),
            ("createdAt", quote(&self.created_at)),
            ("lastUpdatedAt", quote(&self.created_at)),
            (if is_modern { "ttlMs" } else { "ttl" }, "600000".to_owned()),
            (if is_modern { "pollIntervalMs" } else { "pollInterval" }, "20".to_owned()),
        ];
        json::object(members.into_iter().chain(detail.filter(|_| is_modern)))
    }
}

impl Progress {
    fn open_questions(&self) -> impl Iterator<Item = (&String, &String)> {
        let open = self.questions.iter().filter(|(_, (_, answer))| answer.is_none());
        open.map(|(key, (request, _))| (key, request))
    }
}
