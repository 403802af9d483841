//! What the gateway writes, to hosts and to servers, fits the revision's JSON Schema and the
//! Python SDK's model of it.

use serde_json::{Value, json};

use crate::installed;
use crate::support::{Finished, Host, LEGACY, MODERN, Message, Sandbox};

/// No pinned package has this revision's JSON Schema.
const OLDEST: &str = "2024-11-05";
const REVISIONS: [&str; 5] = [OLDEST, "2025-03-26", "2025-06-18", LEGACY, MODERN];
const FIXTURE: &str = r#"
    instructions = "Be brief."
    prompts = [{ name = "p", arguments = ["a"], completions = { a = ["x"] } }]
    resources = [{ uri = "a://one", text = "1" }]
    templates = [{ uri = "a://{any}" }]
    tools = [
      { name = "paid", steps = [{ progress = 1 }, { log = "hi" }] },
      { name = "large", output_schema = { type = "object" }, structured = '{"t":"{text}"}', text = { each = "x", times = 50000 } },
      { name = "ask", steps = [{ ask = "sampling" }] },
      { name = "risky" },
      { name = "change", steps = [{ toggle = "paid" }, { list_changed = "tools" }] },
    ]"#;
const POLICY: &str = "budgets = [{ name = 'b', limit = 1, window = 'day' }]
    rules = [{ tools = 'm/paid', price = 1 }, { tools = 'm/risky', approve = true }]\n";

#[test]
fn messages_are_valid_in_every_pair_of_revisions() {
    let mut written = Vec::new();
    for host in REVISIONS {
        for server in REVISIONS {
            written.extend(converse(host, server));
        }
    }
    let by_model = model_faults(&written);
    written.retain(|line| line["revision"] != OLDEST);
    assert_eq!(schema_faults(&written) + &by_model, "");
}

#[test]
fn the_validators_notice_a_fault() {
    let result =
        json!({ "tools": [], "resultType": "complete", "cacheScope": "private", "ttlMs": "0" });
    let lines = [reply(MODERN, "tools/list", &result)];
    assert!(model_faults(&lines).contains("ValidationError"));
    assert!(schema_faults(&lines).contains("ListToolsResult/ttlMs must be"));
}

#[test]
fn each_revision_is_held_to_its_own_schema() {
    let link = json!({ "content": [{ "type": "resource_link", "uri": "a://one", "name": "one" }] });
    let faults = |revision| schema_faults(&[reply(revision, "tools/call", &link)]);
    assert!(faults("2025-03-26").contains("CallToolResult/content/0"));
    assert_eq!(faults("2025-06-18"), "");
    assert!(faults(MODERN).contains("resultType"));
}

fn reply(revision: &str, method: &str, result: &Value) -> Value {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "result": result });
    json!({ "revision": revision, "sender": "server", "method": method, "message": message })
}

fn schema_faults(lines: &[Value]) -> String {
    faults(&installed::node("validate.ts", &[]), lines)
}

fn model_faults(lines: &[Value]) -> String {
    faults(&installed::python(2, "validate", &[]), lines)
}

fn faults(words: &[String], lines: &[Value]) -> String {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program(&words[0]);
    command.args(&words[1..]);
    let input: String = lines.iter().map(|line| format!("{line}\n")).collect();
    Finished::run(command, &input).exits(0).stdout
}

/// Everything that the gateway wrote in one conversation, as input for the validator.
fn converse(revision: &str, server_revision: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("m", &format!("protocol = '{server_revision}'\n{FIXTURE}"));
    sandbox.config(&format!("{POLICY}{}protocol = '{server_revision}'", mock.entry()));
    let mut host = sandbox.host(&["run", "gateway.toml"]);
    let is_modern = revision == MODERN;
    let can_elicit = revision >= "2025-06-18";
    let mut capabilities = json!({ "sampling": {} });
    if can_elicit {
        capabilities["elicitation"] = json!({});
    }
    let greeting = host.open(revision, capabilities);
    let mut seen = vec![(if is_modern { "server/discover" } else { "initialize" }, greeting)];
    if is_modern {
        host.start(
            "subscriptions/listen",
            json!({ "notifications": { "toolsListChanged": true } }),
        );
    }
    let call =
        |name: &str| ("tools/call", json!({ "name": name, "_meta": { "progressToken": name } }));
    let reference = json!({ "type": "ref/prompt", "name": "mcp__m__p" });
    for (method, params) in [
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("prompts/get", json!({ "name": "mcp__m__p" })),
        ("resources/read", json!({ "uri": "a://one" })),
        (
            "completion/complete",
            json!({ "ref": reference, "argument": { "name": "a", "value": "" } }),
        ),
        call("mcp__m__paid"),
        call("mcp__m__paid"),
        call("mcp__m__large"),
        call("gateway__spend_status"),
        call("gateway__read_result"),
        call("mcp__m__change"),
    ] {
        let reply = host.request(method, params);
        reply.result();
        seen.push((method, reply));
    }
    seen.push(("tools/call", host.call("unknown", json!({}))));
    seen.push(("", host.wait_for("notifications/tools/list_changed")));
    let sample = json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "Hello" } });
    let mut questions = vec![("mcp__m__ask", "sampling/createMessage", sample)];
    if can_elicit {
        let approval = json!({ "action": "accept", "content": { "approve": true } });
        questions.push(("mcp__m__risky", "elicitation/create", approval));
    }
    for question in questions {
        let messages = answer_a_question(&mut host, is_modern, question);
        seen.extend(messages.map(|message| ("tools/call", message)));
    }
    seen.extend(host.unclaimed().into_iter().map(|message| ("", message)));

    let line = |revision, sender, method: &str, message: &Message| {
        let method = message.method.as_deref().unwrap_or(method);
        json!({ "revision": revision, "sender": sender, "method": method, "message": **message })
    };
    let upward = seen.iter().map(|(method, message)| line(revision, "server", method, message));
    let sent = mock.messages();
    let downward = sent
        .iter()
        .map(|message| line(server_revision, "client", "sampling/createMessage", message));
    upward.chain(downward).collect()
}

/// The question, in either era's form, and the call's result.
fn answer_a_question(
    host: &mut Host,
    is_modern: bool,
    (tool, method, answer): (&str, &str, Value),
) -> [Message; 2] {
    let id = host.start_call(tool, json!({}));
    if !is_modern {
        let question = host.wait_for(method);
        host.answer(&question, answer);
        return [question, host.reply(id)];
    }
    let round = host.reply(id);
    let key = round.result()["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let state = &round.result()["requestState"];
    let retry = json!({ "name": tool, "arguments": {}, "requestState": state, "inputResponses": { key: answer } });
    let result = host.request("tools/call", retry);
    [round, result]
}
