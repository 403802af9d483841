//! Asks the host: by a request in the legacy era, by `input_required` rounds in the modern one.

use std::ops::ControlFlow;

use tokio::sync::oneshot;

use super::exchange::Exchange;
use super::placeholders::Placeholders;
use super::rpc::{self, INVALID_PARAMS, RELATED_TASK_KEY, Reply};
use super::script::{Question, Script, Step};
use super::session::Output;
use crate::wire::json::{self, Object, quote};

/// Asks while the work stays open, and gives the raw answers in order.
pub async fn ask(exchange: &Exchange, questions: &[Question]) -> Vec<String> {
    match &exchange.task {
        Some(task) if exchange.is_modern => {
            task.ask(exchange.server(), input_requests(exchange, questions)).await
        }
        _ => {
            let asked = questions.iter().map(|question| request(exchange, question));
            futures_util::future::join_all(asked).await
        }
    }
}

/// Sends a request of the mock's own, and gives the raw result or error.
async fn request(exchange: &Exchange, question: &Question) -> String {
    let placeholders = Placeholders::of(exchange);
    let chosen_id = match question {
        Question::Custom { id: Some(id), .. } => Some(placeholders.fill_json(&id.0)),
        _ => None,
    };
    let (method, params) = question.request();
    let mut params = placeholders.fill_json(params);
    if let Some(task) = &exchange.task {
        let related = task.reference();
        params = Object::or_empty(Some(&params)).edit_meta(&[(RELATED_TASK_KEY, Some(&related))]);
    }
    let (asker, answer) = oneshot::channel();
    let id = {
        let mut state = exchange.session.state.lock();
        state.questions_asked += 1;
        let id = chosen_id.unwrap_or_else(|| state.questions_asked.to_string());
        state.questions.insert(id.clone(), asker);
        id
    };
    exchange.emit(Output::Message(rpc::request(&id, method, &params))).await;
    answer.await.unwrap_or_else(|_| "null".to_owned())
}

/// Each question's key and raw request.
fn input_requests(exchange: &Exchange, questions: &[Question]) -> Vec<(String, String)> {
    let request = |question: &Question| {
        let (method, params) = question.request();
        let params = Placeholders::of(exchange).fill_json(params);
        json::object([("method", quote(method)), ("params", params)])
    };
    let keys = (exchange.answers.len()..).map(question_key);
    keys.zip(questions.iter().map(request)).collect()
}

fn question_key(answers_before: usize) -> String {
    format!("q{}", answers_before + 1)
}

/// The state holds the step and the earlier answers, so that any process can go on from it.
pub fn input_required(exchange: &Exchange, step: usize, questions: &[Question]) -> Reply {
    let state = format!(r#"{{"step":{step},"answers":{}}}"#, json::join(&exchange.answers));
    let requests = (!questions.is_empty())
        .then(|| ("inputRequests", json::object(input_requests(exchange, questions))));
    let members = [("resultType", quote("input_required")), ("requestState", quote(&state))];
    Reply::Result(json::object(members.into_iter().chain(requests)))
}

/// Takes in a retry's answers, and gives the step to go on from.
pub fn resume(exchange: &mut Exchange, script: &Script) -> ControlFlow<Reply, usize> {
    let asks = script.steps.iter().any(|step| matches!(step, Step::Ask(_)));
    let Some(state) = exchange.params().string("requestState").filter(|_| asks) else {
        return ControlFlow::Continue(0);
    };
    let restored = Object::parse(&state).and_then(|state| {
        let step: usize = state.get("step")?.parse().ok()?;
        let Step::Ask(questions) = script.steps.get(step)? else { return None };
        let responses = Object::or_empty(exchange.params().get("inputResponses"));
        let mut answers = state.array("answers")?;
        for _ in questions.as_slice() {
            answers.push(responses.get(&question_key(answers.len()))?);
        }
        Some((step, answers.into_iter().map(str::to_owned).collect()))
    });
    let Some((step, answers)) = restored else {
        let message = "The requestState is not this server's, or an answer is missing";
        return ControlFlow::Break(Reply::error(INVALID_PARAMS, message));
    };
    exchange.answers = answers;
    ControlFlow::Continue(step + 1)
}
