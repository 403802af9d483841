//! A running `gateway serve`, and an HTTP client that speaks raw messages to it.

use std::io::{BufRead, BufReader, Lines};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use crate::support::{Host, LEGACY, MODERN, Message, Mock, PATIENCE, Sandbox, eventually};

pub const FIXTURE: &str = r#"
protocol = "both"
instructions = "Call echo first."

[[tools]]
name = "echo"
text = "{arguments.text}"

[[tools]]
name = "pid"
text = "{pid}"

[[tools]]
name = "counting"
steps = [{ progress = 2 }]
text = "counted"

[[tools]]
name = "held"
steps = [{ wait_for_file = "release" }]
text = "released"

[[tools]]
name = "reporting"
steps = [{ progress = 1 }, { wait_for_file = "release" }]
text = "released"

[[tools]]
name = "asking"
steps = [{ ask = "elicitation" }]
text = "{answers.0.content.name}"

[[tools]]
name = "changing"
steps = [{ toggle = "extra" }, { list_changed = "tools" }]
text = "changed"

[[tools]]
name = "extra"
hidden = true
text = "extra"

[[tools]]
name = "large"
text = { each = "line {n}", times = 20000, join = "\n" }

[[tools]]
name = "crashing"
steps = [{ exit = 1 }]

[[tools]]
name = "regional"
input_schema = '{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}'
text = "{arguments.region}"
"#;

pub struct Served {
    pub process: Host,
    pub mock: Mock,
    pub sandbox: Sandbox,
    /// `127.0.0.1:PORT`.
    pub address: String,
    client: Client,
}

impl Served {
    /// Serves [`FIXTURE`] with no prefix, under the rest of a config.
    pub fn start(config: &str, flags: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let mock = sandbox.mock("data", FIXTURE);
        sandbox.config(&format!("{}prefix = \"\"\n{config}", mock.entry()));
        let process = sandbox.host(&[&["serve", "gateway.toml", "--listen", "0"], flags].concat());
        let address = eventually("the address", || {
            Some(process.stderr().split_once("on http://")?.1.split_once("/mcp")?.0.to_owned())
        });
        Self { process, mock, sandbox, address, client: client() }
    }

    pub fn peer(&self) -> Peer {
        let base = format!("http://{}", self.address);
        Peer { client: self.client.clone(), base, headers: HeaderMap::new() }
    }

    pub fn release(&self) {
        self.sandbox.write("release", "");
    }
}

pub fn client() -> Client {
    Client::builder().no_proxy().timeout(PATIENCE).build().unwrap()
}

/// Sends its headers with every request, in place of the usual ones.
#[derive(Clone)]
pub struct Peer {
    client: Client,
    base: String,
    headers: HeaderMap,
}

impl Peer {
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut peer = self.clone();
        peer.headers.insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        peer
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn session(&self) -> &str {
        self.headers["mcp-session-id"].to_str().unwrap()
    }

    pub fn fetch(&self, method: Method, path: &str) -> Response {
        self.send(self.client.request(method, format!("{}{path}", self.base)))
    }

    pub fn post(&self, body: impl ToString) -> Response {
        self.send(self.posting(body))
    }

    pub fn initialize(&self, revision: &str) -> Response {
        let info = json!({ "name": "test", "version": "1" });
        let capabilities = json!({ "elicitation": {} });
        let params = json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": info });
        self.post(request("initialize", params))
    }

    /// This peer inside a new legacy session.
    pub fn open(&self) -> Self {
        self.open_at(LEGACY)
    }

    pub fn open_at(&self, revision: &str) -> Self {
        let response = self.initialize(revision);
        let id = response.headers()["mcp-session-id"].to_str().unwrap();
        let peer = self.with("mcp-session-id", id).with("mcp-protocol-version", revision);
        assert_eq!(reply(response).result()["protocolVersion"], revision);
        let done = peer.post(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        assert_eq!(done.status(), 202);
        peer
    }

    /// A legacy request inside a session, and otherwise a modern one.
    pub fn ask(&self, method: &str, mut params: Value) -> Response {
        if self.headers.contains_key("mcp-session-id") {
            return self.post(request(method, params));
        }
        let version = self.headers.get("mcp-protocol-version").map(|it| it.to_str().unwrap());
        let meta = &mut params["_meta"];
        meta["io.modelcontextprotocol/protocolVersion"] = version.unwrap_or(MODERN).into();
        meta["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
        let name = params["name"].as_str().unwrap_or_default().to_owned();
        let posting = self.posting(request(method, params)).header("mcp-method", method);
        self.send(posting.header("mcp-protocol-version", MODERN).header("mcp-name", name))
    }

    pub fn start_call(&self, tool: &str, arguments: Value) -> Response {
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Message {
        reply(self.start_call(tool, arguments))
    }

    pub fn metrics(&self) -> String {
        self.fetch(Method::GET, "/metrics").error_for_status().unwrap().text().unwrap()
    }

    fn posting(&self, body: impl ToString) -> RequestBuilder {
        let request = self.client.post(format!("{}/mcp", self.base)).body(body.to_string());
        request
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
    }

    fn send(&self, request: RequestBuilder) -> Response {
        request.headers(self.headers.clone()).send().unwrap()
    }
}

/// Every request has the id 1, as the requests of different hosts may.
pub fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

/// The reply, whether it came alone or as the last event.
pub fn reply(response: Response) -> Message {
    if response.headers()["content-type"] == "application/json" {
        return Message::new(response.text().unwrap());
    }
    Events::of(response).last().unwrap()
}

/// The status and the JSON-RPC error code.
pub fn failure(response: Response) -> (u16, i64) {
    (response.status().as_u16(), reply(response)["error"]["code"].as_i64().unwrap_or_default())
}

pub struct Events(Lines<BufReader<Response>>);

impl Events {
    #[track_caller]
    pub fn of(response: Response) -> Self {
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(response).lines())
    }

    #[track_caller]
    pub fn next_method(&mut self) -> String {
        self.next().unwrap().method.unwrap_or_default()
    }
}

impl Iterator for Events {
    type Item = Message;

    fn next(&mut self) -> Option<Message> {
        // Keep-alive comments would otherwise let a failing test wait for ever.
        let mut lines = self.0.by_ref().take(12).map(Result::unwrap);
        lines.find_map(|line| Some(Message::new(line.strip_prefix("data: ")?.to_owned())))
    }
}
