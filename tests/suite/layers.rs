//! The modules depend on each other as the code map in `docs/architecture.md` says.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn imports_point_toward_the_top_of_the_code_map() {
    let map = code_map();
    let place = |module: &str| map.iter().position(|listed| listed == module);
    // One name after `crate::`, or a group of paths.
    let import = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let first_segment = Regex::new(r"(\w+)(::\w+)*(::\{[^}]*\})?").unwrap();
    let mut imports = 0;
    for folder in entries(&Path::new(ROOT).join("src")).filter(|path| path.is_dir()) {
        let module = folder.file_name().unwrap().to_str().unwrap();
        let own = place(module).unwrap_or_else(|| panic!("the code map lacks `{module}`"));
        for file in sources(&folder) {
            for paths in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
                for path in first_segment.captures_iter(&paths[1]) {
                    let is_allowed = place(&path[1]).is_some_and(|other| other <= own);
                    assert!(is_allowed, "{} imports `{}`", file.display(), &path[1]);
                    imports += 1;
                }
            }
        }
    }
    assert!(imports > 0);
}

/// The modules in the table's first column, from the top.
fn code_map() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| `src/`")).skip(1);
    let cells = rows.map_while(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return entries(path).flat_map(|entry| sources(&entry)).collect();
    }
    path.extension().filter(|it| *it == "rs").map(|_| path.to_owned()).into_iter().collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
}
