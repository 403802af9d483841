//! The mock does what its fixture says. Every other test relies on that.

use serde_json::{Value, json};

use crate::support::{Host, LEGACY, MODERN, Mock, Sandbox};

fn start(fixture: &str, revision: &str, capabilities: Value) -> (Sandbox, Mock, Host) {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("m", fixture);
    let mut host = sandbox.host(&mock.command()[1..]);
    host.open(revision, capabilities).result();
    (sandbox, mock, host)
}

fn legacy(fixture: &str) -> (Sandbox, Mock, Host) {
    start(fixture, LEGACY, json!({}))
}

#[test]
fn raw_definitions_and_replies_keep_their_bytes() {
    let (_sandbox, mock, mut host) = legacy(
        r#"[[tools]]
        definition = '{ "name":"raw", "x":1.10 }'
        line = '{"result": {"got":{arguments},"as":"<{arguments.s}>","other":"{x}"}, "id":{id}}'"#,
    );
    let list = host.request("tools/list", json!({}));
    assert_eq!(list.raw_at(&["result", "tools"]), r#"[{ "name":"raw", "x":1.10 }]"#);
    let call = r#"{"id":"a","method":"tools/call","params":{"name":"raw","arguments":{"n":1.10,"s":"\"","u":"\ud83d"}}}"#;
    host.send(call);
    assert_eq!(
        host.reply(r#""a""#).raw,
        r#"{"result": {"got":{"n":1.10,"s":"\"","u":"\ud83d"},"as":"<\">","other":"{x}"}, "id":"a"}"#
    );
    assert_eq!(mock.calls()[0].raw, call);
    assert_eq!(mock.pids(), [host.pid()]);
}

#[test]
fn replies_are_chosen_by_arguments_and_generated() {
    let (_sandbox, _mock, mut host) = legacy(
        r#"[[tools]]
        name = "t"
        [[tools.cases]]
        when = { want = "rows" }
        text = { open = "[", each = '{"n":{n}}', join = ",", times = 3000, close = "]" }
        structured = '{"rows":{text}}'
        [[tools.cases]]
        when = { want = "bulk" }
        text = { each = "ab", join = "-", times = 100000 }
        [[tools.cases]]
        when = { "{calls}" = 4 }
        error = { code = -1, message = "call {calls}" }"#,
    );
    assert_eq!(host.call("t", json!({ "a": 1 })).text(), r#"{"a":1}"#);
    let rows = host.call("t", json!({ "want": "rows" }));
    assert_eq!(rows.result()["structuredContent"]["rows"][2999], json!({ "n": 3000 }));
    assert_eq!(host.call("t", json!({ "want": "bulk" })).text(), vec!["ab"; 100_000].join("-"));
    assert_eq!(host.call("t", json!({}))["error"], json!({ "code": -1, "message": "call 4" }));
}

#[test]
fn lists_come_in_pages_with_the_chosen_cursors() {
    for (cursors, expected) in [
        ("advance", json!(["from-2", "from-4", null])),
        ("stuck", json!(["stuck", "stuck", "stuck"])),
        ("empty", json!(["", "", ""])),
        ("empty_once", json!(["", "from-4", null])),
        ("endless", json!(["from-2", "from-4", "from-6"])),
    ] {
        let (_sandbox, _mock, mut host) = legacy(&format!(
            "page_size = 2\ncursors = '{cursors}'\n[[tools]]\nname = 't{{n}}'\ncount = 5"
        ));
        let mut cursor = Value::Null;
        let seen = (0..3).map(|_| {
            cursor = host.request("tools/list", json!({ "cursor": cursor })).result()["nextCursor"]
                .clone();
            cursor.clone()
        });
        assert_eq!(seen.collect::<Value>(), expected);
    }
}

#[test]
fn prompts_resources_and_completions_are_served() {
    let (_sandbox, _mock, mut host) = legacy(
        r#"prompts = [{ name = "p", text = "On {arguments.topic}", completions = { topic = ["ab", "b"] } }]
        resources = [{ uri = "a://one", text = "1" }]
        templates = [{ uri = "a://{any}", text = "{params.uri}" }]"#,
    );
    let prompt = host.request("prompts/get", json!({ "name": "p", "arguments": { "topic": "x" } }));
    assert_eq!(prompt.result()["messages"][0]["content"]["text"], "On x");
    let mut read = |uri| host.request("resources/read", json!({ "uri": uri }));
    assert_eq!(read("a://one").result()["contents"][0]["text"], "1");
    assert_eq!(read("a://two").result()["contents"][0]["text"], "a://two");
    assert_eq!(read("b://")["error"]["code"], -32002);
    let typed = json!({ "ref": { "name": "p" }, "argument": { "name": "topic", "value": "a" } });
    assert_eq!(
        host.request("completion/complete", typed).result()["completion"]["values"],
        json!(["ab"])
    );
}

#[test]
fn a_cancelled_call_is_dropped_unless_it_waits_for_that() {
    let (sandbox, _mock, mut host) = legacy(
        r#"tools = [
          { name = "gated", steps = [{ wait_for_file = "go" }] },
          { name = "late", steps = [{ wait = "cancel" }] },
        ]"#,
    );
    let [dropped, late, kept] =
        ["gated", "late", "gated"].map(|tool| host.start_call(tool, json!({})));
    host.cancel(dropped);
    host.cancel(late);
    host.reply(late).result();
    sandbox.write("go", "");
    host.reply(kept).result();
    assert_eq!(host.close().exits(0).stdout, "");
}

#[test]
fn noise_is_written_before_a_crash() {
    let (_sandbox, _mock, mut host) = legacy(
        r#"[methods."server/discover"]
        steps = [{ stdout = "banner\n" }, { stderr = { each = "x", times = 300000 } }, { exit = 3 }]"#,
    );
    host.start("server/discover", json!({}));
    let ended = host.wait().exits(3);
    assert_eq!((ended.stdout.as_str(), ended.stderr.len()), ("banner\n", 300_000));
}

const ASKING: &str = r#"protocol = "both"
    [[tools]]
    name = "ask"
    task = "optional"
    steps = [{ ask = "elicitation" }, { progress = 2 }, { ask = { method = "roots/list", id = "{id}" } }]
    text = "{answers.0.action} {answers.1.roots}""#;

#[test]
fn a_legacy_host_is_asked_by_requests() {
    let (_sandbox, _mock, mut host) = legacy(ASKING);
    let id = host.start("tools/call", json!({ "name": "ask", "_meta": { "progressToken": "p" } }));
    let question = host.wait_for("elicitation/create");
    host.answer(&question, json!({ "action": "accept" }));
    assert_eq!(host.receive()["params"], json!({ "progressToken": "p", "progress": 1 }));
    let question = host.wait_for("roots/list");
    assert_eq!(question["id"], id);
    host.answer(&question, json!({ "roots": [] }));
    assert_eq!(host.reply(id).text(), "accept []");
}

#[test]
fn a_modern_host_is_asked_in_rounds() {
    let (_sandbox, _mock, mut host) = start(ASKING, MODERN, json!({}));
    let mut reply = host.call("ask", json!({}));
    for answers in [json!({ "q1": { "action": "decline" } }), json!({ "q2": { "roots": [] } })] {
        assert_eq!(reply.result()["resultType"], "input_required");
        let state = &reply.result()["requestState"];
        let retry = json!({ "name": "ask", "requestState": state, "inputResponses": answers });
        reply = host.request("tools/call", retry);
    }
    assert_eq!(reply.text(), "decline []");
    let forged = host.request("tools/call", json!({ "name": "ask", "requestState": "x" }));
    assert_eq!(forged["error"]["code"], -32602);
}

#[test]
fn a_legacy_task_gives_its_result_when_done() {
    let (_sandbox, _mock, mut host) =
        legacy("[[tools]]\nname = 't'\ntask = 'required'\ntext = 'done'");
    assert_eq!(host.call("t", json!({}))["error"]["code"], -32601);
    let handle = host.request("tools/call", json!({ "name": "t", "task": {} }));
    let task = json!({ "taskId": handle.result()["task"]["taskId"] });
    assert_eq!(host.request("tasks/result", task.clone()).text(), "done");
    assert_eq!(host.request("tasks/get", task).result()["status"], "completed");
}

#[test]
fn a_modern_task_asks_through_its_state() {
    let capabilities = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let (_sandbox, _mock, mut host) = start(ASKING, MODERN, capabilities);
    let id = host.call("ask", json!({})).result()["taskId"].clone();
    for (key, answer) in [("q1", json!({ "action": "cancel" })), ("q2", json!({ "roots": [] }))] {
        let state = host.request("tasks/get", json!({ "taskId": id }));
        assert!(state.result()["inputRequests"][key].is_object(), "{state:?}");
        host.request("tasks/update", json!({ "taskId": id, "inputResponses": { key: answer } }));
    }
    let state = host.request("tasks/get", json!({ "taskId": id }));
    assert_eq!(state.result()["result"]["content"][0]["text"], "cancel []");
}

#[test]
fn a_listen_hears_only_what_it_asked_for() {
    let fixture = r#"protocol = "modern"
        [[tools]]
        name = "change"
        steps = [{ toggle = "new" }, { list_changed = "prompts" }, { list_changed = "tools" }]
        [[tools]]
        name = "new"
        hidden = true"#;
    let (_sandbox, _mock, mut host) = start(fixture, MODERN, json!({}));
    let listen = host
        .start("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
    host.wait_for("notifications/subscriptions/acknowledged");
    host.call("change", json!({}));
    let [heard] = &host.unclaimed()[..] else { panic!("expected one notification") };
    assert_eq!(heard["method"], "notifications/tools/list_changed");
    assert_eq!(heard["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], listen);
    assert_eq!(host.tool_names(), ["change", "new"]);
    assert_eq!(host.initialize()["error"]["code"], -32022);
}

#[test]
fn a_mistake_in_a_fixture_is_named() {
    let sandbox = Sandbox::new();
    for (fixture, complaint) in [
        ("[[tools]]\nname = 'a'\ntxet = 'b'", "unknown field `txet`"),
        ("[[tools]]\ntext = 'b'", "needs `name`"),
        ("on_start = [{ sleep = 'soon' }]", "not a duration"),
    ] {
        sandbox.write("bad.toml", fixture);
        let stderr = sandbox.run(&["mock", "bad.toml"]).exits(2).stderr;
        assert!(stderr.contains(complaint), "{stderr}");
    }
    assert!(
        sandbox.run_in_terminal(&["mock", "bad.toml"], "").exits(2).stdout.contains("bad.toml")
    );
}
