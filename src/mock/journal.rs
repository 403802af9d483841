//! The file in which a mock records what reached it. Several processes may append to one.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use super::fixture::FixtureError;

#[derive(Debug)]
pub struct Journal(Option<File>);

impl Journal {
    pub fn open(path: Option<PathBuf>) -> Result<Self, FixtureError> {
        let Some(path) = path else { return Ok(Self(None)) };
        match File::options().create(true).append(true).open(&path) {
            Ok(file) => Ok(Self(Some(file))),
            Err(cause) => Err(FixtureError::Journal { path, cause }),
        }
    }

    /// Records a line that was received, in one write so that processes do not interleave.
    pub fn line(&self, line: &[u8]) {
        let Some(mut file) = self.0.as_ref() else { return };
        if let Err(error) = file.write_all(&[line, b"\n"].concat()) {
            // A journal with a gap would say that a call never arrived.
            tracing::error!("cannot write the journal: {error}");
            std::process::exit(1);
        }
    }

    pub fn event(&self, event: impl Display) {
        self.line(format!("# {event}").as_bytes());
    }
}
