//! Keeps the programs that tests start away from the files of whoever runs the tests.

use std::env;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

/// These lead to real files. Without them, the places are under the home folder.
const ELSEWHERE: &str = "APPDATA LOCALAPPDATA CODEX_HOME CONTINUE_GLOBAL_DIR COPILOT_HOME \
    GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE";
const PREFIXES: &str = "GATEWAY_ XDG_ OTEL_ CLAUDE_ CLINE_ GEMINI_CLI_ OPENCODE_";

/// `install` looks for these in every folder above the one that it runs in.
const SOUGHT_ABOVE: &str = ".git .mcp.json .opencode opencode.json opencode.jsonc";

/// Gives `command` the home folder `root/home`, and takes away what leads elsewhere.
pub fn move_into(root: &Path, command: &mut Command) {
    let set = command.get_envs().map(|(name, _)| name.to_owned());
    let names: Vec<_> = set.chain(env::vars_os().map(|(name, _)| name)).collect();
    for name in names {
        let text = name.to_string_lossy().to_ascii_uppercase();
        if ELSEWHERE.split_whitespace().any(|it| text == it)
            || PREFIXES.split_whitespace().any(|it| text.starts_with(it))
            || text.contains("COLOR")
        {
            command.env_remove(name);
        }
    }
    let home = root.join("home");
    command.env("HOME", &home);
    if cfg!(windows) {
        // Each must be set, since Windows is asked for the real folder when one is missing.
        let (drive, rest): (Vec<_>, Vec<_>) =
            home.components().partition(|part| matches!(part, Component::Prefix(_)));
        command.envs([
            ("USERPROFILE", home.clone()),
            ("HOMEDRIVE", PathBuf::from_iter(drive)),
            ("HOMEPATH", PathBuf::from_iter(rest)),
            ("APPDATA", home.join(r"AppData\Roaming")),
            ("LOCALAPPDATA", home.join(r"AppData\Local")),
            ("ProgramData", root.join("ProgramData")),
            ("ProgramFiles", root.join("Program Files")),
            ("ProgramW6432", root.join("Program Files")),
        ]);
    }
}

/// Where sandboxes are made. Windows keeps its temporary folder inside the user's home.
pub fn folder_for_sandboxes() -> PathBuf {
    let public = env::var_os("PUBLIC").filter(|_| cfg!(windows));
    let folder = dunce::canonicalize(public.map_or_else(env::temp_dir, PathBuf::from)).unwrap();
    if let Some(found) = project_file_above(&folder) {
        let variable = if cfg!(windows) { "PUBLIC" } else { "TMPDIR" };
        panic!("the tests could change {}: set {variable} to another folder", found.display());
    }
    folder
}

/// What would make `install`, run under `folder`, take the files there or above for its project's.
pub fn project_file_above(folder: &Path) -> Option<PathBuf> {
    let mut sought = SOUGHT_ABOVE.split_whitespace();
    sought.find_map(|name| folder.ancestors().map(|it| it.join(name)).find(|it| it.exists()))
}
