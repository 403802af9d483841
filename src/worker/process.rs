//! The worker's side: reads the job, and holds its work to limits.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::os::process::{forbid_core_dumps, processor_time};

/// The libraries recurse where their input does. Only the pages that are touched count as memory.
const STACK_BYTES: usize = 256 << 20;
/// In this time a process can fill about ten megabytes.
const MEMORY_CHECK: Duration = Duration::from_millis(5);

pub struct Worker {
    /// The gateway holds stdin open while it waits, so this ends when the gateway does.
    gateway: JoinHandle<io::Result<u64>>,
    /// What the program takes before it has a job, which differs much between systems.
    idle_memory: u64,
}

impl Worker {
    /// Reads the lines of the job from stdin.
    pub fn start<const LINES: usize>() -> io::Result<(Self, [String; LINES])> {
        forbid_core_dumps();
        let idle_memory = memory_in_use()?;
        let mut job = [const { String::new() }; LINES];
        for line in &mut job {
            io::stdin().read_line(line)?;
        }
        let gateway =
            thread::Builder::new().spawn(|| io::copy(&mut io::stdin(), &mut io::sink()))?;
        Ok((Self { gateway, idle_memory }, job))
    }

    /// `None` if the process grows by `memory` bytes, or the work passes `time` on a processor, which
    /// a busy machine does not use up. The caller must then end the process, since the work is
    /// still going on.
    pub fn run<T: Send + 'static>(
        &self,
        memory: u64,
        time: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<Option<T>> {
        let ((sender, answer), began) = (mpsc::channel(), processor_time()?);
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(work()))?;
        while !self.gateway.is_finished() {
            match answer.recv_timeout(MEMORY_CHECK) {
                Ok(answer) => return Ok(Some(answer)),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other("the job failed"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let used = memory_in_use()?.saturating_sub(self.idle_memory);
            if used > memory || processor_time()?.saturating_sub(began) > time {
                return Ok(None);
            }
        }
        Err(io::Error::other("stdin was closed"))
    }
}

fn memory_in_use() -> io::Result<u64> {
    let stats = memory_stats::memory_stats();
    Ok(stats.ok_or_else(|| io::Error::other("memory cannot be measured"))?.physical_mem as u64)
}
