//! The environment that a server starts in, and finding its program there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// What programs need in order to run at all. Compared in upper case.
const BASE: &[&str] = &[
    "HOME",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "USER",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TEMP",
    "TMP",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

/// The part of our environment that every server gets.
pub fn base() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_ascii_uppercase();
        name.starts_with("LC_") || BASE.contains(&name.as_str())
    })
}

#[derive(Debug, thiserror::Error)]
pub enum NotFound {
    #[error("the program `{0}` does not exist or is not executable")]
    AtPath(String),
    #[error("the program `{program}` was not found in PATH ({searched})")]
    InPath { program: String, searched: String },
}

/// Looks a program up as a shell in `folder` would, in the declared `PATH` if there is one. On
/// Windows that also finds `npx.cmd` for `npx`.
pub fn find_program(
    program: &str,
    declared: &BTreeMap<String, String>,
    folder: Option<&Path>,
) -> Result<PathBuf, NotFound> {
    let is_path =
        |name: &str| name == "PATH" || (cfg!(windows) && name.eq_ignore_ascii_case("PATH"));
    let declared = declared.iter().find(|(name, _)| is_path(name)).map(|(_, path)| path.into());
    let path: OsString =
        declared.or_else(|| std::env::var_os("PATH")).unwrap_or_else(|| "/usr/bin:/bin".into());
    let folder = std::path::absolute(folder.unwrap_or(Path::new("."))).unwrap_or_default();
    which::which_in(program, Some(&path), folder).map_err(|_| {
        if Path::new(program).file_name() == Some(OsStr::new(program)) {
            NotFound::InPath {
                program: program.to_owned(),
                searched: path.to_string_lossy().into_owned(),
            }
        } else {
            NotFound::AtPath(program.to_owned())
        }
    })
}
