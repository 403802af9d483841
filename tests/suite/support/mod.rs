//! What the process-level tests stand on: a sandbox, mock servers and a host that speaks raw lines.

pub mod home;
mod host;
mod message;
mod mock;
mod process;
mod sandbox;
#[cfg(windows)]
mod windows;

pub use host::{Host, LEGACY, MODERN};
pub use message::Message;
pub use mock::{Listening, Mock};
// It reads /proc.
#[cfg(target_os = "linux")]
pub use process::searches_of;
pub use process::{Finished, PATIENCE, eventually, is_running, signal};
pub use sandbox::{GATEWAY, Sandbox, gateway_path, in_quotes, native};
