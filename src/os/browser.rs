//! Opens an address in the person's browser, where there is one.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

/// No shell is involved, so nothing in the address can be taken for a command.
pub fn open(address: &str) {
    for command in candidates() {
        let Some((program, arguments)) = command.split_first() else { continue };
        let mut browser = Command::new(program);
        browser.args(arguments.iter().map(|argument| argument.replace("%s", address)));
        if !arguments.iter().any(|argument| argument.contains("%s")) {
            browser.arg(address);
        }
        let browser = browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if browser.spawn().is_ok() {
            return;
        }
    }
}

/// `BROWSER` is a list like `PATH`, of commands in which `%s` may stand for the address.
fn candidates() -> Vec<Vec<String>> {
    let words = |command: &Path| {
        let text = command.to_str()?;
        if command.is_file() { Some(vec![text.to_owned()]) } else { shlex::split(text) }
    };
    if let Some(list) = env::var_os("BROWSER") {
        return env::split_paths(&list).filter_map(|command| words(&command)).collect();
    }
    let is_set = |name| env::var_os(name).is_some();
    let opener = match env::consts::OS {
        "macos" => "open",
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        _ if is_set("WSL_DISTRO_NAME") => "wslview",
        _ if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => "xdg-open",
        _ => return Vec::new(),
    };
    vec![opener.split(' ').map(str::to_owned).collect()]
}
