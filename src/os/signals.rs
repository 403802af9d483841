//! The signals by which a host or a person stops us.

pub use super::system::Listeners as StopSignals;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// SIGINT, or Ctrl-C.
    Interrupt,
    /// SIGTERM or SIGHUP, or Ctrl-Break or a closed console.
    Terminate,
}
