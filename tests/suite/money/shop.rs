//! A mock server that sells things, behind a gateway with the policy under test.

use serde_json::{Value, json};

use crate::support::{Host, LEGACY, Message, Mock, Sandbox};

/// `buy` answers with its arguments as `structuredContent`, so a test picks the result it needs.
const FIXTURE: &str = r#"
[[tools]]
name = "buy"
description = "Buys something."
structured = "{arguments}"

[[tools]]
name = "buy_text"

[[tools]]
name = "browse"
text = "shelves"

[[tools]]
name = "order"
input_schema = '{"type":"object","properties":{"item":{"type":"string"}},"required":["item"]}'

[[tools]]
name = "odd_schema"
input_schema = '{"type":"object","properties":{"item":{"type":"int"}}}'

[[tools]]
name = "fail"
text = "out of stock"
is_error = true

[[tools]]
name = "reject"
error = { code = -32000, message = "no" }

[[tools]]
name = "queue"
steps = [{ wait_for_file = "open" }]
structured = "{arguments}"

[[tools]]
name = "late"
steps = [{ wait = "cancel" }]
structured = "{arguments}"

[[tools]]
name = "hang"
steps = [{ wait = "forever" }]

[[tools]]
name = "crash"
steps = [{ exit = 1 }]
"#;

pub struct Shop {
    pub sandbox: Sandbox,
    pub server: Mock,
}

impl Shop {
    /// The server is `shop`, and its tools are published under their own names.
    pub fn new(policy: &str) -> Self {
        let sandbox = Sandbox::new();
        let shop = Self { server: sandbox.mock("shop", FIXTURE), sandbox };
        shop.configure(policy, "");
        shop
    }

    /// Writes the config. `keys` go into the server's entry.
    pub fn configure(&self, policy: &str, keys: &str) {
        self.sandbox.config(&format!("{policy}\n{}prefix = ''\n{keys}", self.server.entry()));
    }

    pub fn host(&self) -> Host {
        self.host_with(&[], json!({}))
    }

    pub fn host_with(&self, flags: &[&str], capabilities: Value) -> Host {
        let mut host = self.sandbox.host(&[&["run", "gateway.toml"], flags].concat());
        host.open(LEGACY, capabilities).result();
        host
    }

    /// Lets the calls of `queue` finish.
    pub fn open_the_queue(&self) {
        self.sandbox.write("open", "");
    }

    /// How many calls have reached the server.
    pub fn sales(&self) -> usize {
        self.server.calls().len()
    }
}

/// A budget called `cap` that never resets. More keys may follow it.
pub fn budget(limit: &str) -> String {
    format!("[[budgets]]\nname = 'cap'\nwindow = 'total'\nlimit = {limit}\n")
}

pub fn rule(tool: &str, keys: &str) -> String {
    format!("[[rules]]\ntools = 'shop/{tool}'\n{keys}\n")
}

pub fn call_with_meta(host: &mut Host, tool: &str, arguments: Value, meta: Value) -> Message {
    host.request("tools/call", json!({ "name": tool, "arguments": arguments, "_meta": meta }))
}

/// For arguments that a `Value` cannot hold.
pub fn call_raw(host: &mut Host, tool: &str, arguments: &str) -> Message {
    host.send(format!(
        r#"{{"jsonrpc":"2.0","id":"raw","method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    ));
    host.reply(r#""raw""#)
}

/// The refusal's code, or what the call was charged, or `free`.
#[track_caller]
pub fn outcome(reply: &Message) -> &str {
    let charged = reply.result()["_meta"]["gateway/cost"]["charged"].as_str();
    reply.refusal().or(charged).unwrap_or("free")
}

/// The last text block, which holds the cost line.
#[track_caller]
pub fn last_text(reply: &Message) -> &str {
    reply.result()["content"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap()
}

pub fn status(host: &mut Host) -> Value {
    host.call("gateway__spend_status", json!({})).result()["structuredContent"].clone()
}

/// What the first budget has spent, and what it has reserved.
#[track_caller]
pub fn balance(host: &mut Host) -> [String; 2] {
    let status = status(host);
    ["spent", "reserved"].map(|key| status["budgets"][0][key].as_str().unwrap().to_owned())
}
