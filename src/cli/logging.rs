//! The log on stderr. A thread of its own writes it, so that a host that does not read stderr
//! cannot stall the calls.

use std::io::{self, Write};
use std::sync::Once;
use std::time::Duration;

use clap::{Args, ValueEnum};
use parking_lot::{Condvar, Mutex};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::output::HarmlessJson;

#[derive(Debug, Args)]
#[command(next_help_heading = "Logging")]
pub struct LogArgs {
    /// How to write the log on stderr
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// How much to log: off, error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", env = "GATEWAY_LOG", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn start(args: &LogArgs) {
    // Libraries log URLs and tokens at debug level, so only our own lines are written.
    let ours = Targets::new().with_target("gateway", args.log_level);
    let lines =
        tracing_subscriber::fmt::layer().with_writer(|| HarmlessJson(Queued)).with_target(false);
    let registry = tracing_subscriber::registry().with(ours);
    // A program that embeds us may have a log of its own already.
    let _ = match args.log_format {
        LogFormat::Text => registry.with(lines).try_init(),
        LogFormat::Json => registry.with(lines.json().flatten_event(true)).try_init(),
    };
}

/// Waits briefly for the lines that are still queued.
pub fn flush() {
    let is_busy = |queue: &mut Queue| queue.is_writing || !queue.lines.is_empty();
    let mut queue = QUEUE.lock();
    CHANGED.notify_all();
    CHANGED.wait_while_for(&mut queue, is_busy, Duration::from_millis(100));
}

struct Queue {
    lines: Vec<u8>,
    is_writing: bool,
    is_asleep: bool,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { lines: Vec::new(), is_writing: false, is_asleep: false });
static CHANGED: Condvar = Condvar::new();
/// When the queue holds this much, further lines are dropped.
const MOST_QUEUED: usize = 1 << 20;

struct Queued;

impl Write for Queued {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        static WRITER: Once = Once::new();
        WRITER.call_once(|| {
            drop(std::thread::Builder::new().name("log".to_owned()).spawn(write_lines))
        });
        let mut queue = QUEUE.lock();
        if queue.lines.len() < MOST_QUEUED {
            queue.lines.extend_from_slice(line);
        }
        if queue.is_asleep {
            CHANGED.notify_all();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_lines() {
    /// Lines that follow each other closely are gathered, so that each does not wake this thread.
    const GATHER: Duration = Duration::from_millis(10);
    let mut queue = QUEUE.lock();
    loop {
        queue.is_asleep = true;
        CHANGED.wait_while(&mut queue, |queue| queue.lines.is_empty());
        let lines = std::mem::take(&mut queue.lines);
        (queue.is_asleep, queue.is_writing) = (false, true);
        let _ = parking_lot::MutexGuard::unlocked(&mut queue, || io::stderr().write_all(&lines));
        queue.is_writing = false;
        CHANGED.notify_all();
        CHANGED.wait_for(&mut queue, GATHER);
    }
}
