//! Expands `*` and `?` in file arguments, which the shells of Windows leave to the program.

use std::path::{Component, Path, PathBuf};

use wildmatch::WildMatch;

use crate::os::files::name_of;

/// An argument that names a file, or that matches none, stays as it is.
pub fn expand(arguments: &[PathBuf]) -> Vec<PathBuf> {
    let files = |argument: &PathBuf| {
        let found = if argument.exists() { Vec::new() } else { matching(argument) };
        if found.is_empty() { vec![argument.clone()] } else { found }
    };
    arguments.iter().flat_map(files).collect()
}

fn matching(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for part in pattern.components() {
        match (part, part.as_os_str().to_str()) {
            (Component::Normal(_), Some(name)) if name.contains(['*', '?']) => {
                let name = WildMatch::new_case_insensitive(name);
                paths = paths.iter().flat_map(|folder| children(folder)).collect();
                paths.retain(|path| name.matches(name_of(path)));
            }
            _ => paths.iter_mut().for_each(|path| path.push(part)),
        }
    }
    paths.retain(|path| path.is_file());
    paths.sort();
    paths
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = listed.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| folder.join(entry.file_name())).collect()
}
