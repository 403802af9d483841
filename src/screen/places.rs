//! The places whose contents run again later, on Linux, macOS and Windows.

const HOST_CONFIG: &str = "an MCP host's config";
pub const OWN_FILES: &str = "the gateway's policy, pins or state";

/// The policy and state folders below a home folder, on each system.
pub const OWN_FOLDERS: [&str; 5] = [
    "/.config/gateway/",
    "/.local/state/gateway/",
    "/library/application support/gateway/",
    "/appdata/roaming/gateway/",
    // A packaged Windows host's copy of the one above.
    "/localcache/roaming/gateway/",
];

/// Each place's description and its paths, separated by `|`. A path matches whole components at the
/// end of a target, or anywhere in it if it ends in `/`. One that starts with `/` is absolute.
const PLACES: &[(&str, &str)] = &[
    (
        "SSH keys or settings",
        "authorized_keys|authorized_keys2|administrators_authorized_keys|.ssh/|/etc/ssh/",
    ),
    (
        "the system's accounts or login rules",
        "/etc/pam.d/|/etc/pam.conf|/etc/security/|lib/security/|/etc/sudoers|/etc/sudoers.d/|\
         /etc/doas.conf|/etc/passwd|/etc/shadow|/etc/group|/etc/polkit-1/|.pam_environment",
    ),
    (
        "scheduled jobs",
        "/etc/crontab|/etc/anacrontab|/etc/cron.d/|/etc/cron.hourly/|/etc/cron.daily/|\
         /etc/cron.weekly/|/etc/cron.monthly/|/var/spool/cron/|/var/at/|/etc/periodic/|\
         system32/tasks/",
    ),
    (
        "services or start-up items",
        "systemd/system/|systemd/user/|/etc/systemd/|/etc/init.d/|/etc/init/|/etc/rc.local|\
         /etc/rc.d/|/etc/udev/rules.d/|/etc/update-motd.d/|/etc/apt/apt.conf.d/|xdg/autostart/|\
         .config/autostart/|launchagents/|launchdaemons/|library/startupitems/|programs/startup/|\
         shell:startup/|currentversion/run/|currentversion/runonce/|currentversion/winlogon/|\
         explorer/run/|image file execution options/|currentcontrolset/services/|\
         microsoft/command processor/|hkcu/environment|hkcu:/environment",
    ),
    (
        "a shell's start-up file",
        ".bashrc|.bash_profile|.bash_login|.bash_logout|.bash_aliases|.profile|.zshrc|.zshenv|\
         .zprofile|.zlogin|.zlogout|.kshrc|.cshrc|.tcshrc|.xinitrc|.xprofile|.xsession|\
         fish/config.fish|fish/conf.d/|.bashrc.d/|.config/environment.d/|/etc/profile|\
         /etc/profile.d/|/etc/bash.bashrc|/etc/bashrc|/etc/zshrc|/etc/zshenv|/etc/zprofile|\
         /etc/zsh/|/etc/environment|profile.ps1|microsoft.powershell_profile.ps1",
    ),
    (
        "code that other programs preload",
        "/etc/ld.so.preload|/etc/ld.so.conf|/etc/ld.so.conf.d/|sitecustomize.py|usercustomize.py|\
         .vimrc|.config/nvim/",
    ),
    (
        "git's hooks or settings",
        ".git/hooks/|.githooks/|.husky/|.git/config|.gitconfig|.config/git/",
    ),
    (
        HOST_CONFIG,
        "claude_desktop_config.json|.claude.json|.mcp.json|.claude/settings.json|\
         .claude/settings.local.json|.cursor/mcp.json|.cursor/hooks.json|.vscode/mcp.json|\
         .vscode/tasks.json|.vscode/settings.json|user/mcp.json|user/settings.json|\
         .copilot/mcp-config.json|.codex/config.toml|.gemini/settings.json|\
         windsurf/mcp_config.json|devin/mcp_config.json|zed/settings.json|.zed/settings.json|\
         opencode.json|opencode.jsonc|cline_mcp_settings.json|.cline/mcp.json",
    ),
];

/// Describes the persistence place that a file's path or a registry key lies in, if any.
pub fn persistence_place(target: &str) -> Option<&'static str> {
    let path = normalize(target);
    // Ordinary wrappers keep these beside the SSH keys, and neither grants or runs anything.
    if path.ends_with("/known_hosts/") || path.ends_with("sock/") {
        return None;
    }
    if is_own_file(target) {
        return Some(OWN_FILES);
    }
    let matches = |pattern: &str| match (pattern.strip_prefix('/'), pattern.ends_with('/')) {
        (Some(_), true) => path.starts_with(pattern),
        (Some(_), false) => path.strip_suffix('/') == Some(pattern),
        (None, true) => path.contains(&format!("/{pattern}")),
        (None, false) => path.ends_with(&format!("/{pattern}/")),
    };
    PLACES.iter().find(|(_, patterns)| patterns.split('|').any(matches)).map(|(place, _)| *place)
}

/// Whether `target` is one of the gateway's files in its usual place, on any machine.
pub fn is_own_file(target: &str) -> bool {
    let path = normalize(target);
    let pinned = path.strip_suffix(".gateway.lock/").or_else(|| path.strip_suffix(".lock/"));
    // Claude Code's own lock has the name that its pins would otherwise have.
    let pinned = pinned.filter(|_| !path.ends_with("/.claude.json.lock/"));
    (OWN_FOLDERS.iter().any(|folder| path.contains(folder)) && !path.ends_with(".log/"))
        || path.ends_with("/gateway.toml/")
        || pinned.is_some_and(|config| {
            config.ends_with("/gateway.toml")
                || (!config.ends_with(".lock") && persistence_place(config) == Some(HOST_CONFIG))
        })
}

/// Lower case, between slashes, with `.` and `..` resolved. A relative path starts `/./`.
pub fn normalize(target: &str) -> String {
    let target = target.to_lowercase();
    // A variable that is not known here may well be empty, unless it is the root of the path.
    let is_absolute = target.starts_with(['/', '\\']);
    let target = target.replace(super::unknown::is_local, "");
    let mut components = if is_absolute { vec![] } else { vec!["."] };
    for component in target.split(['/', '\\']) {
        match component {
            "" | "." => {}
            ".." => drop(components.pop()),
            // On macOS, /etc and /var are links into /private.
            "private" if components.is_empty() => {}
            _ => components.push(component),
        }
    }
    format!("/{}/", components.join("/"))
}
