//! A server's stderr: always drained, logged at a bounded rate, and its end kept for errors.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::config::ServerEntry;
use crate::os::terminal::one_line;

pub struct Stderr {
    entry: Arc<ServerEntry>,
    tail: Mutex<VecDeque<Vec<u8>>>,
}

const SHOWN_CHARACTERS: usize = 1000;
/// Well past what is shown, so that a secret at the edge is still whole when it is masked.
const KEPT_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 8;

impl Stderr {
    pub fn new(entry: Arc<ServerEntry>) -> Self {
        Self { entry, tail: Mutex::default() }
    }

    pub async fn drain(&self, mut source: impl AsyncRead + Unpin) {
        let mut ration = Ration::default();
        let (mut chunk, mut line) = (Vec::with_capacity(KEPT_BYTES), Vec::new());
        while matches!(source.read_buf(&mut chunk).await, Ok(1..)) {
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(&piece[..piece.len().min(KEPT_BYTES - line.len())]);
                if piece.ends_with(b"\n") {
                    self.finish_line(std::mem::take(&mut line), &mut ration);
                }
            }
            chunk.clear();
            // A flood must not take the thread from the calls.
            tokio::task::yield_now().await;
        }
        self.finish_line(line, &mut ration);
    }

    fn finish_line(&self, line: Vec<u8>, ration: &mut Ration) {
        if line.trim_ascii().is_empty() {
            return;
        }
        if ration.allows(&self.entry.name) {
            tracing::info!(server = self.entry.name, "stderr: {}", for_log(&self.entry, &line));
        }
        let mut tail = self.tail.lock();
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(line);
    }

    pub fn tail(&self) -> String {
        self.tail
            .lock()
            .iter()
            .map(|line| for_log(&self.entry, line))
            .collect::<Vec<_>>()
            .join(" | ")
    }
}

/// A server's text as one short, harmless line without its secrets.
pub fn for_log(entry: &ServerEntry, text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text[..text.len().min(KEPT_BYTES)].trim_ascii_end());
    format!("{:.SHOWN_CHARACTERS$}", one_line(&entry.secrets.mask(&text)))
}

/// Bounds how many log lines a server can cause.
#[derive(Default)]
pub struct Ration {
    since: Option<Instant>,
    used: usize,
}

impl Ration {
    const LINES_A_SECOND: usize = 200;

    pub fn allows(&mut self, server: &str) -> bool {
        if self.since.is_none_or(|since| since.elapsed() >= Duration::from_secs(1)) {
            *self = Self { since: Some(Instant::now()), used: 0 };
        }
        self.used += 1;
        if self.used == Self::LINES_A_SECOND + 1 {
            tracing::warn!(
                server,
                "more than {} lines a second; leaving some out",
                Self::LINES_A_SECOND
            );
        }
        self.used <= Self::LINES_A_SECOND
    }
}
