//! A host that keeps many requests open, and holds each answer against what it sent.
//!
//! Unlike `Host`, it forgets what it has checked, and reads the gateway's output only when asked to.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;

use serde_json::{Value, json};

use super::MIB;
use super::gauges::Gauges;
use super::mix::{CANCELLED_AND_PAID, CAPPED, Kind, Request};
use super::rig::{Books, CAP, Rig};
use crate::support::{LEGACY, PATIENCE, eventually};

pub struct Driver {
    pub rig: Rig,
    gateway: Child,
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<Vec<u8>>,
    last_id: u64,
    open: HashMap<u64, &'static Kind>,
    /// Lines of garbage that are still owed an error.
    garbage: usize,
    /// Endings that any call may have for now, besides its own.
    pub excused: &'static [&'static str],
    /// How often each ending was seen.
    endings: HashMap<String, u64>,
    capped_passed: u64,
    pub flood_notifications: u64,
    /// For each faulty server's tool, the calls that reached it.
    pub faults: BTreeMap<&'static str, u64>,
    /// What the ledger must hold, going by the requests and their answers.
    books: Books,
}

/// Requests that are open at once, not counting those that may wait for a faulty server.
const WINDOW: usize = 64;
/// With those, well below `limits.calls_in_flight`.
const MOST_OPEN: usize = 1024;

impl Driver {
    /// Starts the gateway, and waits until every server is up.
    pub fn start(rig: Rig) -> Self {
        let mut command = rig.command(1024 * MIB, &["run", "gateway.toml"]);
        let log = File::create(rig.sandbox.path("log")).unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log);
        let mut gateway = command.spawn().unwrap();
        let (mut stdin, stdout) = (gateway.stdin.take().unwrap(), gateway.stdout.take().unwrap());
        let (input, lines) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || lines.iter().try_for_each(|line| stdin.write_all(&line)));
        let (sender, output) = mpsc::sync_channel(16);
        let lines = BufReader::with_capacity(65536, stdout).split(b'\n').map_while(Result::ok);
        thread::spawn(move || { lines }.try_for_each(|line| sender.send(line)));
        let mut driver = Self {
            rig,
            gateway,
            input: Some(input),
            output,
            last_id: 0,
            open: HashMap::new(),
            garbage: 0,
            excused: &[],
            endings: HashMap::new(),
            capped_passed: 0,
            flood_notifications: 0,
            faults: BTreeMap::new(),
            books: Books::default(),
        };
        let hello = json!({ "protocolVersion": LEGACY, "capabilities": { "roots": {} } });
        driver.request("initialize", hello);
        driver.write(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        eventually("every server to be up", || {
            let status = driver.request("tools/call", json!({ "name": "gateway__spend_status" }));
            let servers = status["structuredContent"]["servers"].as_array().unwrap();
            servers.iter().all(|server| server["status"] == "up").then_some(())
        });
        driver
    }

    /// The result of one request, made while no other is open.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let request =
            json!({ "jsonrpc": "2.0", "id": "alone", "method": method, "params": params });
        self.write(request.to_string());
        self.books.calls += u64::from(method == "tools/call");
        loop {
            let mut message = self.receive().expect("the gateway has ended");
            if message["id"] == "alone" {
                return message["result"].take();
            }
            self.check(&message);
        }
    }

    /// Sends the requests as fast as they are answered. The last ones stay open.
    pub fn load(&mut self, kinds: impl Iterator<Item = &'static Kind>) {
        let is_prompt = |kind: &&&Kind| !kind.endings.contains(&"SERVER_UNAVAILABLE");
        for (index, kind) in kinds.enumerate() {
            if index % (WINDOW / 2) == 0 {
                let slow = self.open.len() - self.open.values().filter(is_prompt).count();
                self.read_until(|driver| driver.open.len() <= (slow + WINDOW / 2).min(MOST_OPEN));
            }
            self.send(kind);
        }
    }

    /// Waits for each request's answer before the next, since a lone call takes its own way to the ledger.
    pub fn load_singly(&mut self, kinds: impl Iterator<Item = &'static Kind>) {
        for kind in kinds {
            self.send(kind);
            self.read_until(|driver| !driver.open.contains_key(&driver.last_id));
        }
    }

    /// Sends one request, and reads nothing.
    pub fn send(&mut self, kind: &'static Kind) {
        self.last_id += 1;
        let id = self.last_id;
        let call = |tool: &str, more: &str| {
            format!(
                r#""method":"tools/call","params":{{"name":"mcp__{tool}","arguments":{{"n":{id}{more}}},"_meta":{{"progressToken":{id}}}}}"#
            )
        };
        let members = match kind.request {
            Request::Call(tool) => call(tool, ""),
            Request::Padded(tool, bytes) => {
                call(tool, &format!(r#","pad":"{}""#, "x".repeat(bytes as usize)))
            }
            Request::Method(method) => format!(r#""method":"{method}""#),
            Request::Ambiguous => r#""method":"ping","Method":"tools/call""#.to_owned(),
            Request::Garbage => {
                self.garbage += 1;
                let lines: [&[u8]; 4] = [b"hello", b"\xff\xfe\0", b"{\"id\":", b"[[[[\r{"];
                return self.write(lines[id as usize % lines.len()]);
            }
        };
        let is_call = matches!(kind.request, Request::Call(_) | Request::Padded(..));
        self.books.calls += u64::from(is_call && kind.endings != ["error -32600"]);
        self.open.insert(id, kind);
        self.write(format!(r#"{{"jsonrpc":"2.0","id":{id},{members}}}"#));
    }

    pub fn read_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) {
            let message = self.receive().expect("the gateway has ended");
            self.check(&message);
        }
    }

    /// Reads until every request has its answer.
    pub fn drain(&mut self) {
        self.read_until(|driver| driver.open.is_empty() && driver.garbage == 0);
    }

    /// How many requests have ended this way.
    pub fn seen(&self, ending: &str) -> u64 {
        self.endings.get(ending).copied().unwrap_or(0)
    }

    pub fn pid(&self) -> u32 {
        self.gateway.id()
    }

    pub fn gauges(&self) -> Gauges {
        Gauges::read(self.pid(), &self.rig.sandbox.state_dir())
    }

    /// Waits until every call so far has its entry.
    pub fn wait_for_the_ledger(&self) {
        eventually(&format!("{:?} in the ledger", self.books), || {
            (self.rig.books().calls >= self.books.calls).then_some(())
        });
    }

    /// Ends the input once all is answered. The ledger must then agree with what the host was told.
    pub fn finish(mut self) -> Books {
        self.drain();
        self.wait_for_the_ledger();
        assert!(self.rig.processes() > 1);
        self.input = None;
        while let Some(message) = self.receive() {
            self.check(&message);
        }
        self.assert_ends_cleanly();
        assert_eq!(self.rig.books(), self.books, "the ledger, and what the host was told");
        assert!(self.capped_passed <= CAP, "{} calls passed the cap", self.capped_passed);
        assert!(self.capped_passed == CAP || self.seen("BUDGET_EXCEEDED") == 0);
        self.books
    }

    pub fn assert_ends_cleanly(&mut self) {
        let status = eventually("the gateway to end", || self.gateway.try_wait().unwrap());
        assert!(status.success(), "{status}");
        eventually("the servers to end", || (self.rig.processes() == 0).then_some(()));
        self.rig.run(&["ledger", "verify"]);
    }

    fn write(&self, line: impl Into<Vec<u8>>) {
        let mut line = line.into();
        line.push(b'\n');
        // A gateway that has ended is noticed by the reader.
        let _ = self.input.as_ref().map(|input| input.send(line));
    }

    fn receive(&self) -> Option<Value> {
        match self.output.recv_timeout(PATIENCE) {
            Ok(line) => Some(serde_json::from_slice(&line).expect("a line of JSON")),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => {
                let open: Vec<_> = self.open.iter().take(10).collect();
                panic!("no answer to {} lines of garbage, or to {open:?}", self.garbage)
            }
        }
    }

    fn check(&mut self, message: &Value) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(_), Some(id)) => {
                self.write(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"roots":[]}}}}"#));
            }
            (Some("notifications/progress"), None) => {
                self.take_progress(message["params"]["progressToken"].as_u64().unwrap());
            }
            (Some("notifications/flood"), None) => self.flood_notifications += 1,
            (Some(_), None) => {}
            (None, _) => self.take_answer(message),
        }
    }

    fn take_progress(&mut self, id: u64) {
        let kind = *self.open.get(&id).unwrap_or_else(|| panic!("progress of {id} after its end"));
        if kind.endings.is_empty() {
            self.open.remove(&id);
            self.books.cents += u64::from(kind.request == CANCELLED_AND_PAID);
            let method = "notifications/cancelled";
            let notice =
                json!({ "jsonrpc": "2.0", "method": method, "params": { "requestId": id } });
            self.write(notice.to_string());
        }
    }

    fn take_answer(&mut self, answer: &Value) {
        let ending = ending(answer);
        if answer["id"].is_null() {
            assert!(self.garbage > 0 && ending == "error -32700", "an answer to nothing: {answer}");
            self.garbage -= 1;
        } else {
            let kind = answer["id"].as_u64().and_then(|id| self.open.remove(&id));
            let kind = kind.unwrap_or_else(|| panic!("an answer to no open request: {answer}"));
            let is_allowed = kind.endings.iter().chain(self.excused).any(|end| *end == ending);
            assert!(is_allowed, "{kind:?} ended as {ending}: {:.1000}", answer.to_string());
            if let Request::Call(tool) | Request::Padded(tool, _) = kind.request
                && kind.endings.contains(&"SERVER_UNAVAILABLE")
                && ending != "SERVER_UNAVAILABLE"
            {
                *self.faults.entry(tool).or_default() += 1;
            }
            self.capped_passed += u64::from(kind.request == CAPPED && ending == "echo");
            let charged = &answer["result"]["_meta"]["gateway/cost"]["charged"];
            self.books.cents += u64::from(charged == "0.01");
        }
        *self.endings.entry(ending).or_default() += 1;
    }
}

/// A refusal's code, or a word or two. `echo` is the request's own arguments, and no other's.
fn ending(answer: &Value) -> String {
    let (result, id) = (&answer["result"], &answer["id"]);
    if let Some(error) = answer.get("error") {
        return format!("error {}", error["code"]);
    }
    let word = match result["_meta"]["gateway/refusal"]["code"].as_str() {
        Some(code) => code,
        None if result["isError"] == true => "tool error",
        None if result["_meta"]["gateway/result"].is_object() => "paged",
        None if result["content"][0]["text"] == format!(r#"{{"n":{id}}}"#) => "echo",
        None => "result",
    };
    word.to_owned()
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = (self.gateway.kill(), self.gateway.wait());
        if thread::panicking() {
            let log = std::fs::read(self.rig.sandbox.path("log")).unwrap_or_default();
            let end = String::from_utf8_lossy(&log[log.len().saturating_sub(2000)..]);
            eprintln!("endings: {:?}\nthe gateway's log ends:\n{end}", self.endings);
        }
    }
}
