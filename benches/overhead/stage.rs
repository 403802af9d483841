//! Sets up the subjects, each in a throw-away folder.

use std::cell::Cell;
use std::ffi::OsStr;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{Client, STORED};

const BINARY: &str = "GATEWAY_BENCH_BINARY";
const BASELINE: &str = "GATEWAY_BENCH_BASELINE";

pub struct Stage {
    /// Under `target`, because the system's temporary folder may be in memory, where a sync is free.
    folder: TempDir,
    subjects: Cell<usize>,
}

/// A gateway's config file and its state folder.
pub struct Setup(PathBuf);

pub type Subjects = Vec<(String, Client)>;
pub type Launch = fn(&Setup) -> Client;

/// The binary that is measured. Its path is absolute, since some subjects run in another folder.
pub fn binary() -> PathBuf {
    let named = std::env::var_os(BINARY).unwrap_or_else(|| env!("CARGO_BIN_EXE_gateway").into());
    let path = PathBuf::from(named);
    assert!(path.is_file(), "{BINARY} must name the gateway's binary: {path:?} is not a file");
    std::path::absolute(path).unwrap()
}

/// The builds that take turns: the one that is measured, and the baseline if one is named.
pub fn builds() -> Vec<(&'static str, Launch)> {
    let mut builds = vec![("gateway", Setup::run as Launch)];
    if std::env::var_os(BASELINE).is_some() {
        builds.push(("baseline", Setup::run_baseline as Launch));
    }
    builds
}

/// The command of a server with this many tools, whose tool `large` gives about this many bytes.
pub fn server(tools: usize, large: usize) -> Vec<String> {
    this_program(&["--server".to_owned(), tools.to_string(), large.to_string()])
}

pub fn floor(server: &[String]) -> Vec<String> {
    this_program(&[&["--floor".to_owned()], server].concat())
}

/// One budget that is never reached.
pub fn budgeted(ledger: &str) -> String {
    format!("[ledger]\n{ledger}\n[[budgets]]\nname = \"all\"\nlimit = 1000000\nwindow = \"day\"\n")
}

/// Prices every tool, under that budget.
pub fn priced(ledger: &str) -> String {
    budgeted(ledger) + "[[rules]]\ntools = \"*\"\nprice = 0.0001\n"
}

pub const NORMAL: &str = "sync = \"normal\"";
pub const DEFAULT_SYNC: &str = "";

fn this_program(arguments: &[String]) -> Vec<String> {
    [&[std::env::current_exe().unwrap().to_string_lossy().into_owned()], arguments].concat()
}

pub fn command(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

impl Stage {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
            subjects: Cell::new(0),
        }
    }

    /// The floor first, since ratios are against the first subject.
    pub fn baselines(&self, server: &[String]) -> Subjects {
        let start = |words: &[String]| Client::over_stdio(command(words), "");
        vec![("floor".to_owned(), start(&floor(server))), ("direct".to_owned(), start(server))]
    }

    pub fn gateway(&self, server: &[String], policy: &str) -> Setup {
        let entry = format!(
            "[mcp_servers.s]\ncommand = {}\nargs = {}\n",
            json!(server[0]),
            json!(server[1..])
        );
        Setup(self.write(&(entry + policy)))
    }

    /// A gateway whose store is full, so that each large result also removes an old one. In a store
    /// that grows, a virtual machine's first touch of its memory can double the time.
    pub fn filled(&self, server: &[String], start: Launch) -> Client {
        let mut client = start(&self.gateway(server, "[results]\nmax_store = \"128MiB\"\n"));
        (0..150).for_each(|_| client.calls("large", 1));
        client.checked("large", STORED)
    }

    /// FastMCP's proxy, if `python3` on the PATH has it.
    pub fn fastmcp(&self, server: &[String]) -> Option<Command> {
        const PROXY: &str = "import json, sys\nfrom fastmcp.server import create_proxy\ncreate_proxy(json.loads(sys.argv[1])).run(show_banner=False)";
        is_installed("FastMCP", &["python3", "-c", "import fastmcp"]).then(|| {
            let config =
                json!({ "mcpServers": { "s": { "command": server[0], "args": server[1..] } } });
            let mut python = Command::new("python3");
            python.args(["-c", PROXY, &config.to_string()]).env("FASTMCP_CHECK_FOR_UPDATES", "off");
            python
        })
    }

    /// The Rust crate `mcp-proxy`, if it is on the PATH. It serves only HTTP.
    pub fn mcp_proxy(&self, server: &[String]) -> Option<Client> {
        is_installed("mcp-proxy", &["mcp-proxy", "--help"]).then(|| self.start_mcp_proxy(server))
    }

    pub fn start_mcp_proxy(&self, server: &[String]) -> Client {
        let (port, program, arguments) = (free_port(), json!(server[0]), json!(server[1..]));
        let config = self.write(&format!(
                "[proxy]\nname = \"peer\"\n[proxy.listen]\nhost = \"127.0.0.1\"\nport = {port}\n\
                 [[backends]]\nname = \"s\"\ntransport = \"stdio\"\ncommand = {program}\nargs = {arguments}\n"
            ));
        let mut proxy = Command::new("mcp-proxy");
        proxy.arg("--config").arg(config);
        Client::over_http(proxy, port, "/", "s/")
    }

    /// Those that are installed.
    pub fn peers(&self, server: &[String]) -> Subjects {
        let rust = self.mcp_proxy(server).map(|client| ("mcp-proxy (HTTP)".to_owned(), client));
        let python = self
            .fastmcp(server)
            .map(|command| ("FastMCP".to_owned(), Client::over_stdio(command, "")));
        rust.into_iter().chain(python).collect()
    }

    /// A path that nothing has yet, on the same disk as the ledgers.
    pub fn new_path(&self) -> PathBuf {
        self.folder.path().join(self.subjects.replace(self.subjects.get() + 1).to_string())
    }

    fn write(&self, config: &str) -> PathBuf {
        let path = self.new_path().with_extension("toml");
        std::fs::write(&path, config).unwrap();
        path
    }
}

impl Setup {
    /// `gateway SUBCOMMAND CONFIG`.
    pub fn command(&self, subcommand: &str) -> Command {
        self.command_of(binary().as_os_str(), subcommand)
    }

    fn command_of(&self, program: &OsStr, subcommand: &str) -> Command {
        let mut command = Command::new(program);
        command
            .arg(subcommand)
            .arg(&self.0)
            .env("GATEWAY_STATE_DIR", self.0.with_extension("state"))
            .env("LOCALAPPDATA", self.0.with_extension("cache"))
            .env("XDG_CACHE_HOME", self.0.with_extension("cache"));
        command
    }

    /// How many calls the ledger has a row for.
    pub fn audited_calls(&self) -> u64 {
        let mut report = Command::new(binary());
        report.env("GATEWAY_STATE_DIR", self.0.with_extension("state"));
        reported_calls(report)
    }

    pub fn run(&self) -> Client {
        Client::over_stdio(self.command("run"), "mcp__s__")
    }

    fn run_baseline(&self) -> Client {
        let program = std::env::var_os(BASELINE).unwrap();
        Client::over_stdio(self.command_of(&program, "run"), "mcp__s__")
    }

    pub fn serve(&self) -> Client {
        let (port, mut command) = (free_port(), self.command("serve"));
        command.args(["--listen", &format!("127.0.0.1:{port}")]);
        Client::over_http(command, port, "/mcp", "mcp__s__")
    }
}

/// How many calls are in the ledger that this command of the gateway finds.
pub fn reported_calls(mut gateway: Command) -> u64 {
    let output = gateway.args(["report", "--json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    report["totals"][0]["calls"].as_u64().unwrap()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn is_installed(name: &str, probe: &[&str]) -> bool {
    let status = Command::new(probe[0])
        .args(&probe[1..])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    let is_there = status.is_ok_and(|status| status.success());
    if !is_there {
        println!("({name} is not installed, and is left out)");
    }
    is_there
}
