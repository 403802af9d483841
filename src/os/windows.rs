//! Windows: job objects and console events.

use std::ffi::c_void;
use std::time::Duration;
use std::{fs, io};

use tokio::process::{Child, Command};
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};
use win32job::{ExtendedLimitInfo, Job};

use super::process::{CREATE_NO_WINDOW, Daemons};
use super::signals::Stop;
use super::stdio::{Input, Output};

/// A job whose processes are killed when its handle closes, as it does however we die.
///
/// The child joins it just after it has started. What it starts before that is not in the job.
pub struct Group {
    job: Option<Job>,
    daemons: Daemons,
}

impl Group {
    pub fn spawn(command: &mut Command, daemons: Daemons) -> io::Result<(Child, Self)> {
        let mut limits = ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close();
        if daemons == Daemons::Keep {
            // A daemon may ask to leave the job, as it leaves the process group on Unix.
            limits.limit_breakaway_ok();
        }
        let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
        let child = command.creation_flags(CREATE_NO_WINDOW).spawn()?;
        let handle =
            child.raw_handle().ok_or_else(|| io::Error::other("the process has no handle"))?;
        job.assign_process(handle as isize).map_err(io::Error::other)?;
        Ok((child, Self { job: Some(job), daemons }))
    }

    /// Lets go of the processes that are left, if daemons are kept.
    pub fn spare_daemons(&mut self) {
        if let Some(job) = self.job.take_if(|_| self.daemons == Daemons::Keep) {
            let _ = job.set_extended_limit_info(ExtendedLimitInfo::new().limit_breakaway_ok());
        }
    }

    /// The job knows its processes, so there is nothing to note.
    pub fn take_census(&mut self) {}

    pub fn is_alive(&mut self) -> bool {
        self.job
            .as_ref()
            .is_some_and(|job| job.query_process_id_list().is_ok_and(|ids| !ids.is_empty()))
    }

    /// Windows has no request to end other than closing stdin.
    pub fn terminate(&mut self) {}

    pub fn kill(&mut self) {
        self.job = None;
    }
}

pub struct StreamModes;

impl StreamModes {
    pub fn save() -> Self {
        Self
    }
}

/// Inherited handles cannot be polled.
pub fn polled_input() -> Option<Input> {
    None
}

pub fn child_output(stdout: tokio::process::ChildStdout) -> io::Result<Input> {
    Ok(Box::new(stdout))
}

pub fn polled_output() -> Option<Output> {
    None
}

/// Only the next write finds out.
pub fn is_output_abandoned() -> bool {
    false
}

/// Ctrl-Break is the only event that a parent can send to one child, so it stands for SIGTERM.
pub struct Listeners(CtrlC, CtrlClose, CtrlBreak);

impl Listeners {
    pub fn new() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_close()?, ctrl_break()?))
    }

    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.0.recv() => Stop::Interrupt,
            _ = self.1.recv() => Stop::Terminate,
            _ = self.2.recv() => Stop::Terminate,
        }
    }
}

/// A new folder or file inherits the access list of the per-user folder that holds it.
pub fn restrict_folder(_: &mut fs::DirBuilder) {}

pub fn restrict_file(_: &mut fs::OpenOptions) {}

/// An open file cannot be replaced here, so files need no identity.
pub fn file_identity(_: &fs::Metadata) -> Option<(u64, u64)> {
    None
}

/// Handles have no such limit.
pub fn raise_open_file_limit() {}

/// Windows writes no dump unless it was set up to.
pub fn forbid_core_dumps() {}

/// How long this process has run on a processor. Waiting for one does not count.
#[allow(unsafe_code)]
pub fn processor_time() -> io::Result<Duration> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentProcess() -> *mut c_void;
        fn GetProcessTimes(
            process: *mut c_void,
            created: &mut u64,
            exited: &mut u64,
            kernel: &mut u64,
            user: &mut u64,
        ) -> i32;
    }
    let [mut created, mut exited, mut kernel, mut user] = [0_u64; 4];
    // SAFETY: each pointer is to a live `u64`, which is laid out as a `FILETIME` is.
    let status = unsafe {
        GetProcessTimes(GetCurrentProcess(), &mut created, &mut exited, &mut kernel, &mut user)
    };
    match status {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(Duration::from_nanos((kernel + user) * 100)),
    }
}

/// Windows does not say who holds a lock.
pub fn lock_holder(_: &std::path::Path, _: u8) -> Option<String> {
    None
}
