//! The path by which hosts start the gateway.

use std::path::{Path, PathBuf};

use super::LastingCopy;
use super::own_entries::installed_name;
use crate::config::entries::{Declared, GatewayCall};
use crate::config::host_files::real;

/// The path that entries get: that of the lasting copy, if this program needs one.
pub fn for_hosts(copy: Option<&LastingCopy>) -> Option<String> {
    copy.map_or_else(own_path, |copy| copy.path.to_str().map(str::to_owned))
}

/// This program's full path. A link to it is preferred, since package managers keep the link and
/// replace the versioned folder behind it.
pub fn own_path() -> Option<String> {
    let program = std::env::current_exe().ok()?;
    let named = std::env::args_os().next().into_iter().chain(["gateway".into()]);
    let mut found = named.filter_map(|name| std::path::absolute(which::which(name).ok()?).ok());
    let link = found.find(|path| is_link_to(path, &program));
    link.unwrap_or(program).into_os_string().into_string().ok()
}

/// Whether an entry should start `binary` instead: its gateway is gone, or `install` pointed it at
/// another copy or past a link.
pub fn needs_new_path(entry: &Declared, binary: &str) -> bool {
    let Some(path) = entry.gateway_path().filter(|_| entry.settings.enabled) else { return false };
    let binary = PathBuf::from(binary);
    let ours = installed_name(entry).is_some() || entry.gateway_call() == Some(GatewayCall::Run);
    path != binary && (!path.exists() || ours && !is_link_to(path, &binary))
}

fn is_link_to(path: &Path, program: &Path) -> bool {
    real(path) == real(program) && path.ancestors().any(Path::is_symlink)
}
