//! One call as a user feels it: the official TypeScript client and the real filesystem server.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::client::COST;
use crate::home::Home;
use crate::measure::compare_parts;
use crate::stage::{Stage, binary, is_installed};

const NODE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/interop/node/node");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/interop/node/timed.ts");
const SERVER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/target/interop/node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
);
const TEXT: &str = "High water is at 06:42 and at 19:05.\n";
/// Node compiles a function only after many calls of it.
const WARM_UP: usize = 1000;

/// The client's process, which times each call itself.
struct Host {
    process: Child,
    replies: BufReader<ChildStdout>,
    home: Home,
    is_priced: bool,
    calls: u64,
}

pub fn read_a_file(stage: &Stage) {
    if ![NODE, SCRIPT, SERVER].iter().all(|path| Path::new(path).exists()) {
        return println!("\n(the real server is left out: tests/interop/install installs it)");
    }
    if !is_installed("Linux's unshare, with user namespaces,", &["unshare", "-rn", "true"]) {
        return;
    }
    let priced = ["--price", "0.0001", "--budget", "1000000/day"];
    let mut subjects = [
        ("direct".to_owned(), Host::start(stage, None)),
        ("gateway wrap, unpriced".to_owned(), Host::start(stage, Some(&[]))),
        ("gateway wrap, priced, default sync".to_owned(), Host::start(stage, Some(&priced))),
    ];
    compare_parts("Reading a small file through the filesystem server", &mut subjects, Host::call);
    for (_, host) in &mut subjects[1..] {
        host.stop();
        assert_eq!(host.home.audited_calls(), host.calls, "every call went through the gateway");
    }
}

impl Host {
    /// `wrap` has the gateway's options, or is `None` for no gateway.
    fn start(stage: &Stage, wrap: Option<&[&str]>) -> Self {
        let home = Home::new(stage);
        let (folder, file) = (home.0.join("files"), home.0.join("files/tides.txt"));
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(&file, TEXT).unwrap();
        // A new network namespace has nothing but loopback.
        let mut command = home.command("unshare");
        command.args(["-rn", NODE, SCRIPT]).arg(file);
        if let Some(options) = wrap {
            command.arg(binary()).args(["wrap", "--name", "files"]).args(options).arg("--");
        }
        command.args([NODE, SERVER]).arg(folder);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let is_priced = wrap.is_some_and(|options| options.contains(&"--price"));
        let mut host = Self { process, replies, home, is_priced, calls: 0 };
        for _ in 0..WARM_UP {
            host.call();
        }
        host
    }

    fn call(&mut self) -> Duration {
        self.process.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        let mut line = String::new();
        assert!(self.replies.read_line(&mut line).unwrap() > 0, "the client ended");
        let reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(reply["result"]["content"][0]["text"], TEXT, "{line}");
        assert_eq!(reply["result"]["_meta"][COST].is_object(), self.is_priced, "{line}");
        self.calls += 1;
        Duration::from_nanos(reply["nanoseconds"].as_u64().unwrap())
    }

    /// Waiting closes the client's input, at which it ends the server.
    fn stop(&mut self) {
        let _ = self.process.wait();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.stop();
    }
}
