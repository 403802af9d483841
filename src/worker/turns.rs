//! The gateway's side: starts a bounded number of workers at a time, and stops one that nobody
//! waits for.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::os::process::{Daemons, ProcessTree, this_program};

const AT_ONCE: usize = 8;
/// A principal that fills its share leaves the rest to the others.
const AT_ONCE_EACH: usize = 2;

pub struct Turns {
    places: Arc<Semaphore>,
    each: usize,
    /// The share where there are no principals.
    alone: usize,
    shares: Mutex<HashMap<Option<String>, Weak<Semaphore>>>,
}

/// The right to run one job.
pub struct Turn {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Turns {
    pub fn new() -> Self {
        Self { each: AT_ONCE_EACH, alone: AT_ONCE_EACH, ..Self::for_threads(AT_ONCE) }
    }

    /// For work on threads of this process. A principal may have half of them.
    pub fn for_threads(count: usize) -> Self {
        let places = Arc::new(Semaphore::new(count));
        Self { places, each: count.div_ceil(2), alone: count, shares: Mutex::default() }
    }

    pub async fn next(&self, principal: Option<&str>) -> Turn {
        let own = self.share_of(principal).acquire_owned().await.ok();
        Turn { _permits: [own, self.places.clone().acquire_owned().await.ok()] }
    }

    fn share_of(&self, principal: Option<&str>) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        shares.retain(|_, share| share.strong_count() > 0);
        let known = shares.entry(principal.map(str::to_owned)).or_default();
        let size = if principal.is_some() { self.each } else { self.alone };
        let share = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(size)));
        *known = Arc::downgrade(&share);
        share
    }
}

impl Turn {
    /// Runs `gateway ARGUMENTS…` on the lines of `job`, and gives its output. A process whose stack
    /// or allocation fails gives none. Dropping the future kills the process.
    pub async fn run(self, arguments: &[&str], job: &[&str]) -> io::Result<String> {
        let mut command = this_program()?;
        command.args(arguments);
        // It starts no process, so there is no need to look for any.
        let (mut process, mut pipes) = ProcessTree::spawn(command, Daemons::Keep)?;
        for line in job {
            pipes.stdin.write_all(line.as_bytes()).await?;
            pipes.stdin.write_all(b"\n").await?;
        }
        pipes.stdin.flush().await?;
        let (mut output, mut errors) = (String::new(), Vec::new());
        tokio::try_join!(
            pipes.stdout.read_to_string(&mut output),
            pipes.stderr.read_to_end(&mut errors)
        )?;
        let status = process.exited().await?;
        if !status.success() {
            tracing::debug!(%status, "a worker failed: {:.300}", String::from_utf8_lossy(&errors));
        }
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// Every turn that can be had without waiting.
    fn take_all(turns: &Turns, principal: Option<&str>) -> Vec<Turn> {
        std::iter::from_fn(|| turns.next(principal).now_or_never()).collect()
    }

    #[test]
    fn a_principal_gets_half_of_the_threads_and_a_sole_user_all() {
        let turns = Turns::for_threads(4);
        assert_eq!(take_all(&turns, None).len(), 4);
        let held = ["loud", "quiet", "late"].map(|name| take_all(&turns, Some(name)));
        assert_eq!(held.each_ref().map(Vec::len), [2, 2, 0]);
    }
}
