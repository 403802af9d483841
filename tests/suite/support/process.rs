//! Running programs and waiting for things, always with a deadline.

use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

#[cfg(windows)]
pub use super::windows::{is_running, signal};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Runs `command` to its end, with `input` as all of its stdin.
    #[track_caller]
    pub fn run(mut command: Command, input: &str) -> Self {
        let mut child = spawn_piped(&mut command);
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
        thread::spawn(move || stdin.write_all(input.as_bytes()));
        let mut stdout = Capture::of(child.stdout.take().unwrap());
        let mut stderr = Capture::of(child.stderr.take().unwrap());
        let Some(status) = wait_for_exit(&mut child) else {
            let _ = (child.kill(), child.wait());
            panic!("{command:?} did not end\n{}\n{}", stdout.text(), stderr.text());
        };
        Self { code: status.code(), stdout: stdout.finish(), stderr: stderr.finish() }
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self:#?}"),
        }
    }
}

/// Waits until `check` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, check) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

/// Sends a signal, named as in `TERM`, to a process that this test started.
#[cfg(unix)]
pub fn signal(pid: u32, name: &str) {
    let mut kill = Command::new("sh");
    kill.args(["-c", r#"kill -s "$0" "$1""#, name, &pid.to_string()]);
    Finished::run(kill, "").exits(0);
}

/// A process that has ended but is not yet reaped does not count.
#[cfg(unix)]
pub fn is_running(pid: u32) -> bool {
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        return stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']));
    }
    let mut ps = Command::new("ps");
    ps.args(["-o", "stat=", "-p", &pid.to_string()]);
    Finished::run(ps, "").stdout.trim().chars().next().is_some_and(|state| state != 'Z')
}

/// The processes in which a gateway is searching stored results.
#[cfg(target_os = "linux")]
pub fn searches_of(gateway: u32) -> Vec<u32> {
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| read(format!("/proc/{pid}/cmdline")).ends_with("\0results\0search\0"))
        .filter(|pid| read(format!("/proc/{pid}/status")).contains(&format!("PPid:\t{gateway}\n")))
        .collect()
}

#[track_caller]
pub(super) fn spawn_piped(command: &mut Command) -> Child {
    // Only the leader of a group can be sent a signal.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(
        command,
        super::windows::CREATE_NEW_PROCESS_GROUP,
    );
    match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
    }
}

pub(super) fn wait_for_exit(child: &mut Child) -> Option<ExitStatus> {
    poll(PATIENCE, || child.try_wait().unwrap())
}

pub(super) fn poll<T>(limit: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = check();
        if found.is_some() || start.elapsed() > limit {
            return found;
        }
        thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
}

/// Everything that a stream has given so far.
pub(super) struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    pub fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut buffer = vec![0; 65536];
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                sink.lock().extend(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }

    /// The whole text. The wait is bounded because a grandchild may hold the stream open.
    pub fn finish(&mut self) -> String {
        poll(Duration::from_secs(10), || self.reader.is_finished().then_some(()));
        self.text()
    }
}
