//! A scratch home folder, for gateways that find their own state as they do on a user's machine.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use crate::stage::{Stage, binary, reported_calls};

pub struct Home(pub PathBuf);

impl Home {
    pub fn new(stage: &Stage) -> Self {
        let path = stage.new_path();
        std::fs::create_dir(&path).unwrap();
        Self(path)
    }

    /// No variable leads to the files or the keys of whoever runs this. That holds only on Unix.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.0).current_dir(&self.0);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    pub fn audited_calls(&self) -> u64 {
        reported_calls(self.command(binary()))
    }
}
