//! A mock server's fixture in a sandbox, and what its journal says reached it.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::host::Host;
use super::message::Message;
use super::process::eventually;
use super::sandbox::gateway_path;

pub struct Mock {
    pub name: String,
    pub fixture: PathBuf,
    pub(super) journal: PathBuf,
}

/// A mock that serves HTTP until this is dropped.
pub struct Listening {
    pub name: String,
    pub url: String,
    pub process: Host,
}

impl Listening {
    /// Its table for a config. More keys of the entry may follow it.
    pub fn entry(&self) -> String {
        format!("[mcp_servers.{}]\nurl = {}\n", json!(self.name), json!(self.url))
    }
}

impl Mock {
    /// Its table for a config. More keys of the entry may follow it.
    pub fn entry(&self) -> String {
        let (name, command, args) =
            (json!(self.name), json!(gateway_path()), json!(self.command()[1..]));
        format!("[mcp_servers.{name}]\ncommand = {command}\nargs = {args}\n")
    }

    /// The program and its arguments.
    pub fn command(&self) -> [&str; 3] {
        [gateway_path(), "mock", self.fixture.to_str().unwrap()]
    }

    /// The journal's complete lines: all that was received, and events that start with `# `.
    pub fn journal(&self) -> String {
        let bytes = fs::read(&self.journal).unwrap_or_default();
        let end = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        String::from_utf8_lossy(&bytes[..end]).into_owned()
    }

    /// Everything that it has received, in all of its processes.
    pub fn messages(&self) -> Vec<Message> {
        let journal = self.journal();
        let received = journal.lines().filter(|line| !line.starts_with("# "));
        received.map(|line| Message::new(line.to_owned())).collect()
    }

    pub fn received(&self, method: &str) -> Vec<Message> {
        let mut messages = self.messages();
        messages.retain(|message| message.method.as_deref() == Some(method));
        messages
    }

    pub fn calls(&self) -> Vec<Message> {
        self.received("tools/call")
    }

    /// Waits until at least `count` messages of this method have arrived.
    #[track_caller]
    pub fn wait_for(&self, method: &str, count: usize) -> Vec<Message> {
        eventually(&format!("{count} of {method} at {}", self.name), || {
            Some(self.received(method)).filter(|received| received.len() >= count)
        })
    }

    /// The `method`, `path` and lower-case `headers` of each HTTP request.
    pub fn http_requests(&self) -> Vec<Value> {
        let journal = self.journal();
        let requests = journal.lines().filter_map(|line| line.strip_prefix("# http "));
        requests.map(|request| serde_json::from_str(request).unwrap()).collect()
    }

    /// The id of each process that has started from this fixture.
    pub fn pids(&self) -> Vec<u32> {
        let journal = self.journal();
        journal.lines().filter_map(|line| line.strip_prefix("# started ")?.parse().ok()).collect()
    }
}
