//! A child process together with everything that it starts.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, ChildStderr, ChildStdin, Command};

use super::environment;
use super::stdio::Input;
use super::system::{self, Group};
pub use super::system::{forbid_core_dumps, processor_time, raise_open_file_limit};

/// Without this flag, a child of a process that has no console opens a window.
#[cfg(windows)]
pub const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// A command that runs this program again, with none of the user's keys in its environment.
///
/// On Linux that is the very image that is running, even if its file has been replaced or removed.
pub fn this_program() -> io::Result<Command> {
    let is_linux = cfg!(target_os = "linux");
    let program = if is_linux { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.env_clear().envs(environment::base());
    Ok(command)
}

/// What becomes of the processes that a child leaves running.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Daemons {
    /// Spare those that detached, and all of them if the server exits in good order
    Keep,
    /// End them with the server
    #[default]
    Stop,
}

/// Dropping it kills the whole tree, but for daemons that are kept.
pub struct ProcessTree {
    child: Child,
    group: Group,
    /// A later kill could reach another process that has been given one of the tree's ids.
    is_killed: bool,
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: Input,
    pub stderr: ChildStderr,
}

impl ProcessTree {
    /// Call this on a thread of the runtime, never from `spawn_blocking`: on Linux the child is
    /// killed when the thread that started it ends.
    pub fn spawn(mut command: Command, daemons: Daemons) -> io::Result<(Self, Pipes)> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let (mut child, group) = Group::spawn(&mut command, daemons)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the process has no pipes"));
        };
        let tree = Self { child, group, is_killed: false };
        Ok((tree, Pipes { stdin, stdout: system::child_output(stdout)?, stderr }))
    }

    /// Waits for the first process to end. Safe to cancel.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Records the tree's processes now, while their parents still lead to them.
    pub fn take_census(&mut self) {
        self.group.take_census();
    }

    /// Says that the first process ended in good order, so that what is left was meant to stay.
    pub fn spare_daemons(&mut self) {
        self.group.spare_daemons();
    }

    /// Whether any process of the tree is left.
    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None)) || self.group.is_alive()
    }

    /// Asks every process to end, where the system has a way to ask.
    pub fn terminate(&mut self) {
        self.group.terminate();
    }

    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.is_killed, true) {
            self.group.kill();
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
