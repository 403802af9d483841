//! What differs between operating systems. Knows nothing of MCP.

pub mod browser;
pub mod environment;
pub mod files;
pub mod folders;
#[cfg(unix)]
mod group;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub mod namespaces;
#[cfg(unix)]
mod pipe;
pub mod process;
pub mod random;
pub mod shell;
pub mod signals;
pub mod stack;
pub mod stdio;
pub mod terminal;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
