//! What the gateway writes, to hosts and to servers, fits the Python SDK's model of the revision.

use serde_json::{Value, json};

use crate::installed;
use crate::support::{Finished, Host, LEGACY, MODERN, Message, Sandbox};

const FIXTURE: &str = r#"
    instructions = "Be brief."
    prompts = [{ name = "p", arguments = ["a"], completions = { a = ["x"] } }]
    resources = [{ uri = "a://one", text = "1" }]
    templates = [{ uri = "a://{any}" }]
    tools = [
      { name = "paid", steps = [{ progress = 1 }, { log = "hi" }] },
      { name = "large", output_schema = { type = "object" }, structured = '{"t":"{text}"}', text = { each = "x", times = 50000 } },
      { name = "ask", steps = [{ ask = "sampling" }] },
      { name = "change", steps = [{ toggle = "paid" }, { list_changed = "tools" }] },
    ]"#;
const POLICY: &str = "budgets = [{ name = 'b', limit = 1, window = 'day' }]
    rules = [{ tools = 'm/paid', price = 1 }]\n";

#[test]
fn messages_are_valid_in_every_pair_of_revisions() {
    let mut written = Vec::new();
    for host in ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY, MODERN] {
        for server in [LEGACY, MODERN] {
            written.extend(converse(host, server));
        }
    }
    assert_eq!(faults(&written), "");
}

#[test]
fn the_validator_notices_a_fault() {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "result": { "tools": [], "resultType": "complete", "ttlMs": "0" } });
    let line = json!({ "revision": MODERN, "sender": "server", "method": "tools/list", "message": message });
    assert!(faults(&[line]).contains("ValidationError"));
}

fn faults(lines: &[Value]) -> String {
    let (sandbox, words) = (Sandbox::new(), installed::python(2, "validate", &[]));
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
    let greeting = host.open(revision, json!({ "sampling": {} }));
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
    seen.extend(answer_a_question(&mut host, is_modern).map(|message| ("tools/call", message)));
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
fn answer_a_question(host: &mut Host, is_modern: bool) -> [Message; 2] {
    let answer = json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "Hello" } });
    let id = host.start_call("mcp__m__ask", json!({}));
    if !is_modern {
        let question = host.wait_for("sampling/createMessage");
        host.answer(&question, answer);
        return [question, host.reply(id)];
    }
    let round = host.reply(id);
    let key = round.result()["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let state = &round.result()["requestState"];
    let retry = json!({ "name": "mcp__m__ask", "arguments": {}, "requestState": state, "inputResponses": { key: answer } });
    let result = host.request("tools/call", retry);
    [round, result]
}
