//! A temporary folder in which `gateway` runs, with a home and a state folder of its own.

use std::fs;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::home;
use super::host::Host;
use super::mock::{Listening, Mock};
use super::process::{Finished, eventually};

pub const GATEWAY: &str = env!("CARGO_BIN_EXE_gateway");

/// [`GATEWAY`] as the program itself writes it. They differ in a build from another system.
pub fn gateway_path() -> &'static str {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| std::path::absolute(GATEWAY).unwrap());
    PATH.to_str().unwrap()
}

/// Text as it stands between the double quotes of JSON or TOML.
pub fn in_quotes(text: &str) -> String {
    let quoted = json!(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// A path that is written with `/`, as this system writes it.
pub fn native(path: &str) -> String {
    path.replace('/', MAIN_SEPARATOR_STR)
}

/// Commands run with the folder as their working directory, so its files go by relative names.
pub struct Sandbox {
    root: PathBuf,
    _removed_on_drop: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let folder =
            TempDir::with_prefix_in("gateway-test-", home::folder_for_sandboxes()).unwrap();
        Self { root: folder.path().to_owned(), _removed_on_drop: folder }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(native(name))
    }

    pub fn state_dir(&self) -> PathBuf {
        self.path("state")
    }

    /// Writes a file in one step, making its folder if need be.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let draft = path.with_added_extension("draft");
        fs::write(&draft, contents).unwrap();
        // Windows refuses for the moment in which a gateway reads the file.
        eventually(&format!("{name} to be replaced"), || fs::rename(&draft, &path).ok());
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes `gateway.toml`.
    pub fn config(&self, text: &str) -> PathBuf {
        self.write("gateway.toml", text)
    }

    /// Writes a fixture, with a journal. Writing it again keeps the journal.
    pub fn mock(&self, name: &str, fixture: &str) -> Mock {
        let journal = format!("{name}.journal");
        let text = format!("journal = {}\n{fixture}", json!(journal));
        let fixture = self.write(&format!("{name}.mock.toml"), text);
        Mock { name: name.to_owned(), fixture, journal: self.path(&journal) }
    }

    /// Writes a script for this system's shell, and gives the words that run it.
    pub fn script(&self, name: &str, sh: &str, cmd: &str) -> Vec<String> {
        let written = |file: String, text: String| self.write(&file, text).display().to_string();
        if cfg!(windows) {
            let lines = format!("@echo off\n{cmd}\n").replace('\n', "\r\n");
            vec![written(format!("{name}.cmd"), lines)]
        } else {
            vec!["sh".to_owned(), written(format!("{name}.sh"), format!("{sh}\n"))]
        }
    }

    /// Serves a mock over HTTP, on a free loopback port.
    #[track_caller]
    pub fn listen(&self, mock: &Mock) -> Listening {
        let mut process = self.host(&["mock", mock.command()[2], "--listen", "127.0.0.1:0"]);
        Listening { name: mock.name.clone(), url: process.receive().raw, process }
    }

    /// Any program, set up to run in the sandbox.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        home::move_into(&self.root, &mut command);
        command.current_dir(&self.root).env("GATEWAY_STATE_DIR", self.state_dir());
        if cfg!(windows) {
            let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/support/stand_ins");
            let mut path = std::path::absolute(stand_ins).unwrap().into_os_string();
            path.push(";");
            path.push(std::env::var_os("PATH").unwrap_or_default());
            command.env("PATH", path);
        }
        command
    }

    /// `gateway ARGS…`, to adjust and then hand to [`Finished::run`] or [`Host::spawn`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(gateway_path());
        command.args(args);
        command
    }

    /// Runs `gateway ARGS…` to its end, with an empty stdin.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Finished {
        Finished::run(self.command(args), "")
    }

    /// Runs `gateway ARGS…` on a pseudo-terminal where `typed` is typed. All that the terminal
    /// shows is in `stdout`, without colours.
    #[cfg(unix)]
    #[track_caller]
    pub fn run_in_terminal(&self, args: &[&str], typed: &str) -> Finished {
        let words = || [GATEWAY].into_iter().chain(args.iter().copied());
        let mut script = self.program("script");
        script.env("SHELL", "/bin/sh").env("NO_COLOR", "1");
        if cfg!(target_os = "linux") {
            script.args(["-qec", &shlex::try_join(words()).unwrap(), "/dev/null"]);
        } else {
            script.args(["-q", "/dev/null"]).args(words());
        }
        // Stdin stays open, since `script` may take its end for a hang-up.
        let mut terminal = Host::spawn(script);
        terminal.send_bytes(typed.as_bytes());
        let shown = terminal.wait();
        Finished { stdout: shown.stdout.replace("\r\n", "\n"), ..shown }
    }

    #[cfg(windows)]
    #[track_caller]
    pub fn run_in_terminal(&self, args: &[&str], typed: &str) -> Finished {
        let mut command = self.command(args);
        command.env("NO_COLOR", "1");
        super::windows::run_in_terminal(command, typed)
    }

    /// Starts `gateway ARGS…` behind a host that has said nothing yet.
    #[track_caller]
    pub fn host(&self, args: &[&str]) -> Host {
        Host::spawn(self.command(args))
    }

    /// Writes `gateway.toml`, starts `gateway run` on it and does the legacy handshake.
    #[track_caller]
    pub fn serve(&self, config: &str) -> Host {
        self.config(config);
        let mut host = self.host(&["run", "gateway.toml"]);
        host.initialize().result();
        host
    }

    /// The rows of `gateway log --json`.
    #[track_caller]
    pub fn log(&self) -> Vec<Value> {
        let printed = self.run(&["log", "--json"]).exits(0).stdout;
        let values = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
        let rows = values.flat_map(|value| match value.unwrap() {
            Value::Array(rows) => rows,
            row => vec![row],
        });
        rows.collect()
    }
}
