//! What one flush to the disk costs, and how many of them a priced call makes.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::client::{COST, Client};
use crate::stage::{DEFAULT_SYNC, NORMAL, Stage, is_installed, priced, server};

/// The filter stops the gateway only at a flush, so that it otherwise keeps its pace.
const STRACE: [&str; 5] = ["strace", "-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync"];
const CALLS: usize = 2000;
/// With no pause, a charge would share the next call's flush, even if it asked for one of its own.
const PAUSE: Duration = Duration::from_millis(1);

/// A file of one page, which is on the disk already, so that a flush allocates nothing.
pub struct Page {
    file: File,
    bytes: Vec<u8>,
}

impl Page {
    pub fn new(stage: &Stage) -> Self {
        let (mut file, bytes) = (File::create(stage.new_path()).unwrap(), vec![1; 4096]);
        file.write_all(&bytes).unwrap();
        file.sync_all().unwrap();
        Self { file, bytes }
    }

    pub fn overwrite_and_flush(&mut self) {
        self.bytes[0] = self.bytes[0].wrapping_add(1);
        self.file.rewind().unwrap();
        self.file.write_all(&self.bytes).unwrap();
        self.file.sync_data().unwrap();
    }
}

pub fn count(stage: &Stage) {
    println!("\nFlushes for each priced call, over {CALLS} calls that are {PAUSE:?} apart");
    let can_trace = is_installed("strace", &[&STRACE[..], &["true"]].concat());
    for (name, sync) in [("default sync", DEFAULT_SYNC), ("sync = normal", NORMAL)] {
        let figure = if can_trace {
            // Starting and stopping flush too.
            let more = traced(stage, sync, CALLS) - traced(stage, sync, 0);
            format!("{:.3}", more / CALLS as f64)
        } else {
            "not measured".to_owned()
        };
        println!("  {name:<38} {figure:>10}");
    }
}

/// All the flushes of a gateway that makes one priced call, and then this many more.
fn traced(stage: &Stage, sync: &str, calls: usize) -> f64 {
    let (setup, log) = (stage.gateway(&server(10, 0), &priced(sync)), stage.new_path());
    let (gateway, mut strace) = (setup.command("run"), Command::new(STRACE[0]));
    strace.args(&STRACE[1..]).arg("-o").arg(&log);
    strace.arg(gateway.get_program()).args(gateway.get_args());
    strace.envs(gateway.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut client = Client::over_stdio(strace, "mcp__s__").checked("small", COST);
    for _ in 0..calls {
        thread::sleep(PAUSE);
        client.calls("small", 1);
    }
    drop(client);
    assert_eq!(setup.audited_calls(), calls as u64 + 1);
    // The second half of an interrupted line has no bracket after the name.
    let flushes = fs::read_to_string(log).unwrap().matches("sync(").count();
    assert!(flushes > 0, "strace did not even see the ledger being created");
    flushes as f64
}
