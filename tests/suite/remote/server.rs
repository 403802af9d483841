//! A loopback HTTP server whose answers a test scripts, and which keeps what it was sent.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use crate::support::{LEGACY, MODERN, eventually};

/// It stops, and drops its connections, when this is dropped.
pub struct Server {
    pub address: SocketAddr,
    seen: Arc<Mutex<Vec<Seen>>>,
    _runtime: Runtime,
}

#[derive(Debug, Clone)]
pub struct Seen {
    pub verb: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub body: Value,
}

impl Server {
    /// Where `script` gives `None`, it answers as a plain legacy server.
    pub fn start(script: impl Fn(&Seen) -> Option<Response> + Send + Sync + 'static) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, seen) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<Seen>>>::default());
        let (script, journal) = (Arc::new(script), seen.clone());
        let handler = move |verb: Method, uri: Uri, headers: HeaderMap, bytes: Bytes| async move {
            let body = serde_json::from_slice(&bytes).unwrap_or_default();
            let seen = Seen { verb, uri, headers, bytes, body };
            journal.lock().push(seen.clone());
            let answer = move || script(&seen).unwrap_or_else(|| seen.plain_answer());
            tokio::task::spawn_blocking(answer).await.unwrap()
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { address, seen, _runtime: runtime }
    }

    /// Like [`Server::start`], but for revision 2026-07-28 alone.
    pub fn modern(script: impl Fn(&Seen) -> Option<Response> + Send + Sync + 'static) -> Self {
        Self::start(move |seen| match seen.method() {
            "initialize" => {
                let error = json!({ "code": -32022, "message": "Unsupported protocol version" });
                Some(json_with(400, json!({ "jsonrpc": "2.0", "id": null, "error": error })))
            }
            "server/discover" => {
                Some(seen.answer(
                    json!({ "supportedVersions": [MODERN], "capabilities": { "tools": {} } }),
                ))
            }
            _ => script(seen),
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    /// The requests with this MCP method or HTTP verb.
    pub fn received(&self, method: &str) -> Vec<Seen> {
        self.seen().into_iter().filter(|seen| seen.method() == method).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, method: &str, count: usize) -> Vec<Seen> {
        eventually(method, || Some(self.received(method)).filter(|all| all.len() >= count))
    }
}

impl Seen {
    /// The MCP method, or else the HTTP verb.
    pub fn method(&self) -> &str {
        self.body["method"].as_str().unwrap_or(self.verb.as_str())
    }

    pub fn is_call(&self) -> bool {
        self.method() == "tools/call"
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn reply(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.body["id"], "result": result })
    }

    pub fn answer(&self, result: Value) -> Response {
        json_with(200, self.reply(result))
    }

    /// The reply of a legacy server with one tool, `work`, which answers "done".
    pub fn plain_reply(&self) -> Option<Value> {
        self.body.get("id").and(self.body.get("method"))?;
        let region = json!({ "type": "string", "x-mcp-header": "Region" });
        Some(match self.method() {
            "initialize" => self.reply(json!({
                "protocolVersion": LEGACY,
                "capabilities": { "tools": {}, "logging": {}, "resources": { "subscribe": true } },
                "serverInfo": { "name": "scripted", "version": "1" },
            })),
            "tools/list" => self.reply(json!({ "tools": [
                { "name": "work", "inputSchema": { "type": "object", "properties": { "region": region } } },
            ] })),
            "tools/call" => self.reply(text("done")),
            "resources/list" => {
                self.reply(json!({ "resources": [{ "uri": "note://a", "name": "a" }] }))
            }
            "logging/setLevel" | "resources/subscribe" => self.reply(json!({})),
            _ => {
                let error = json!({ "code": -32601, "message": "Method not found" });
                json!({ "jsonrpc": "2.0", "id": self.body["id"], "error": error })
            }
        })
    }

    pub fn plain_answer(&self) -> Response {
        match self.plain_reply() {
            Some(reply) => json_with(200, reply),
            None if self.verb == Method::POST => status(202),
            None => status(405),
        }
    }
}

/// The writing end of an event stream, which ends when the last copy of this is dropped.
#[derive(Clone)]
pub struct Stream(mpsc::UnboundedSender<io::Result<String>>);

impl Stream {
    pub fn open() -> (Self, Response) {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let chunks = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
        let stream = Self(sender);
        stream.write(": open\n\n");
        (
            stream,
            ([("content-type", "text/event-stream")], Body::from_stream(chunks)).into_response(),
        )
    }

    pub fn write(&self, text: &str) {
        let _ = self.0.send(Ok(text.to_owned()));
    }

    pub fn send(&self, message: &Value) {
        self.write(&format!("event: message\r\ndata: {message}\r\n\r\n"));
    }

    /// Drops the connection in the middle of the body.
    pub fn cut(&self) {
        let _ = self.0.send(Err(io::Error::other("cut")));
    }

    pub fn is_abandoned(&self) -> bool {
        self.0.is_closed()
    }
}

/// Hands the streams that a script opens to the test.
#[derive(Clone, Default)]
pub struct Streams(Arc<Mutex<Vec<Stream>>>);

impl Streams {
    pub fn open(&self) -> Response {
        let (stream, response) = Stream::open();
        self.0.lock().push(stream);
        response
    }

    #[track_caller]
    pub fn take(&self) -> Stream {
        eventually("a stream", || self.0.lock().pop())
    }
}

/// A whole event stream.
pub fn events(text: String) -> Response {
    ([("content-type", "text/event-stream")], text).into_response()
}

pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub fn status(code: u16) -> Response {
    StatusCode::from_u16(code).unwrap().into_response()
}

pub fn json_with(code: u16, body: Value) -> Response {
    (StatusCode::from_u16(code).unwrap(), axum::Json(body)).into_response()
}

pub fn with_header(mut response: Response, name: &'static str, value: &str) -> Response {
    response.headers_mut().insert(name, value.parse().unwrap());
    response
}
