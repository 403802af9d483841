//! What a shared server sends besides its replies, and which session gets it.

use reqwest::Method;
use serde_json::json;

use super::client::{Events, Peer, Served, reply};
use crate::support::{Message, Mock, Sandbox, eventually};

const FIXTURE: &str = r#"
protocol = "legacy"

[[tools]]
name = "late"
text = "done"
after = [
    { wait_for_file = "now" },
    { stdout = "{\"jsonrpc\":\"2.0\",\"id\":\"q\",\"method\":\"elicitation/create\",\"params\":{\"message\":\"?\"}}\n" },
]

[[tools]]
name = "held"
steps = [{ progress = 1 }, { wait_for_file = "release" }]
text = "released"

[[tools]]
name = "asking"
steps = [{ ask = "elicitation" }]
text = "{answers.0.content.name}"

[[tools]]
name = "export"
task = "required"
steps = [{ wait_for_file = "now" }, { ask = "elicitation" }]
text = "{answers.0.content.name}"

[[tools]]
name = "log"
steps = [{ log = { level = "info", data = "plain" } }]
text = "logged"
"#;

fn share(folder: &Sandbox) -> (Served, Mock) {
    let mock = folder.mock("s", FIXTURE);
    (Served::start(&format!("{}shared = true\n", mock.entry()), &[]), mock)
}

/// A call that the server is working on.
fn hold(session: &Peer) -> Events {
    let params = json!({ "name": "mcp__s__held", "_meta": { "progressToken": 1 } });
    let mut events = Events::of(session.ask("tools/call", params));
    assert_eq!(events.next_method(), "notifications/progress");
    events
}

fn answer(session: &Peer, question: &Message) {
    assert_eq!(question.method.as_deref(), Some("elicitation/create"));
    let result = json!({ "action": "accept", "content": { "name": "north" } });
    session.post(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }));
}

#[test]
fn a_question_that_follows_its_calls_reply_is_not_shown_to_another_session() {
    let folder = Sandbox::new();
    let (served, mock) = share(&folder);
    let [first, second] = [(); 2].map(|()| served.peer().open());
    assert_eq!(first.call("mcp__s__late", json!({})).text(), "done");
    let mut held = hold(&second);
    folder.write("now", "");
    eventually("the refusal", || mock.journal().contains("cannot tie").then_some(()));
    folder.write("release", "");
    assert_eq!(held.next().unwrap().text(), "released");
}

#[test]
fn the_only_session_that_calls_is_asked_each_time() {
    let folder = Sandbox::new();
    let (served, _mock) = share(&folder);
    let [asked, _idle] = [(); 2].map(|()| served.peer().open());
    for _ in 0..2 {
        let mut events = Events::of(asked.start_call("mcp__s__asking", json!({})));
        answer(&asked, &events.next().unwrap());
        assert_eq!(events.last().unwrap().text(), "north");
    }
}

#[test]
fn a_modern_request_is_asked_unless_another_is_open() {
    let folder = Sandbox::new();
    let (served, mock) = share(&folder);
    let host = served.peer();
    assert_eq!(host.call("mcp__s__log", json!({})).text(), "logged");
    assert!(host.call("mcp__s__asking", json!({})).raw.contains("input_required"));
    // That call is still open at the server.
    assert!(!host.call("mcp__s__asking", json!({})).raw.contains("input_required"));
    assert!(mock.journal().contains("cannot tie"));
}

#[test]
fn a_tasks_question_reaches_its_session_while_another_is_at_work() {
    let folder = Sandbox::new();
    let (served, _mock) = share(&folder);
    let [other, owner] = [(); 2].map(|()| served.peer().open());
    let mut held = hold(&other);
    let mut unprompted = Events::of(owner.fetch(Method::GET, "/mcp"));
    let created = reply(owner.ask("tools/call", json!({ "name": "mcp__s__export", "task": {} })));
    let task = json!({ "taskId": created.result()["task"]["taskId"] });
    folder.write("now", "");
    std::thread::scope(|scope| {
        let fetching = scope.spawn(|| reply(owner.ask("tasks/result", task)).text().to_owned());
        answer(&owner, &unprompted.find(|it| it.raw.contains("elicitation/create")).unwrap());
        assert_eq!(fetching.join().unwrap(), "north");
    });
    folder.write("release", "");
    assert_eq!(held.next().unwrap().text(), "released");
}

#[test]
fn one_sessions_log_level_does_not_quiet_a_session_that_set_none() {
    let folder = Sandbox::new();
    let (served, mock) = share(&folder);
    let [terse, plain] = [(); 2].map(|()| served.peer().open());
    reply(terse.ask("logging/setLevel", json!({ "level": "error" })));
    mock.wait_for("logging/setLevel", 1);
    let mut events = Events::of(plain.start_call("mcp__s__log", json!({})));
    assert_eq!(events.next().unwrap()["params"]["data"], "plain");
}
