//! Shows a notice with the system's own program. No config can name another.

use std::process::Stdio;

use tokio::process::Command;
use tokio::time::timeout;

use super::delivery::{Failure, TRY_LASTS};
use crate::os::environment;
use crate::os::terminal::one_line;
use crate::policy::excerpt;

pub const PROGRAM: &str = if cfg!(target_os = "macos") {
    "osascript"
} else if cfg!(windows) {
    "powershell"
} else {
    "notify-send"
};

const APPLE_SCRIPT: [&str; 3] =
    ["on run argv", "display notification (item 1 of argv) with title \"Gateway\"", "end run"];
/// Windows shows toasts only from registered programs, so this one is sent in PowerShell's name.
const POWERSHELL_SCRIPT: &str = "$ErrorActionPreference = 'Stop'; \
    $manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; \
    $toast = $manager::GetTemplateContent('ToastText01'); \
    $toast.GetElementsByTagName('text').Item(0).InnerText = $env:GATEWAY_NOTICE; \
    $manager::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe').Show($toast)";

pub(super) async fn show(text: &str) -> Result<(), Failure> {
    let mut command = command(text);
    command.stdin(Stdio::null()).kill_on_drop(true);
    let ended = timeout(TRY_LASTS, command.output()).await.map_err(|_| Failure::timed_out())?;
    let ended =
        ended.map_err(|error| Failure::lasting(format_args!("cannot run {PROGRAM}: {error}")))?;
    if ended.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&ended.stderr);
    Err(Failure::lasting(format_args!("{PROGRAM} failed: {}", one_line(&excerpt(said.trim())))))
}

/// The text is an argument or a variable, and never part of a script.
fn command(text: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    let session = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"];
    let session = session.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(environment::base()).envs(session);
    if cfg!(target_os = "macos") {
        command.args(APPLE_SCRIPT.iter().flat_map(|line| ["-e", *line]));
        // Text that starts with a dash would be taken for an option.
        command.args(["--", text]);
    } else if cfg!(windows) {
        command.args(["-NoProfile", "-NonInteractive", "-Command", POWERSHELL_SCRIPT]);
        command.env("GATEWAY_NOTICE", text);
        #[cfg(windows)]
        command.creation_flags(crate::os::process::CREATE_NO_WINDOW);
    } else {
        // Hosts pass on few variables. Without this one, `notify-send` finds no session bus.
        #[cfg(target_os = "linux")]
        if std::env::var_os("XDG_RUNTIME_DIR").is_none()
            && let Ok(own) = std::fs::metadata("/proc/self")
        {
            use std::os::unix::fs::MetadataExt;
            command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", own.uid()));
        }
        command.args(["--app-name=Gateway", "--", "Gateway", text]);
    }
    command
}
