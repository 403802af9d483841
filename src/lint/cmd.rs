//! Lints on entries that start their server through `cmd /c`, as many do on Windows.

use std::path::Path;

use super::Input;
use crate::config::{Field, Finding, Launch, ServerEntry};
use crate::os::environment::{NotFound, find_program};
use crate::screen::rule::LintRule;

const CMD_OPERATOR: LintRule = LintRule::warning(
    "cmd-operator",
    "leave out `cmd /c`, which the gateway does not need, or pass the value in a variable",
);

const OPERATORS: [char; 4] = ['&', '|', '<', '>'];
/// The commands of `cmd` itself that a launch script may start with.
const BUILT_IN: &str = "call cd chdir cls copy del dir echo erase exit for if md mkdir mklink move \
    path pause popd pushd rd rem ren rmdir set setlocal start title type ver";

pub fn cut_arguments(input: &Input) -> Vec<Finding> {
    input.config.servers.iter().filter_map(cut_argument).collect()
}

fn cut_argument(entry: &ServerEntry) -> Option<Finding> {
    let launch = entry.launch().filter(|_| entry.skipped.is_none())?;
    let after_program = script_start(launch)? + 1;
    let index = (after_program..launch.args.len()).find(|index| is_cut(&launch.args[*index]))?;
    let written = entry.written.iter().filter(|it| it.field == Field::Argument).nth(index);
    let location = written.map_or(&entry.location, |written| &written.location);
    let message = "cmd cuts this argument at its `&`, `|`, `<` or `>`, and acts on the rest";
    Some(CMD_OPERATOR.finding(&entry.name, location, message.to_owned()))
}

/// An argument with a space reaches `cmd` in quotes. An operator at either end of one is meant,
/// as in `2>nul` and `A=1&&`.
fn is_cut(argument: &str) -> bool {
    let inner = argument
        .trim_start_matches(|it: char| it.is_ascii_digit() || OPERATORS.contains(&it))
        .trim_end_matches(OPERATORS);
    !argument.contains([' ', '\t', '"'])
        && inner.match_indices(OPERATORS).any(|(at, _)| !inner[..at].ends_with('^'))
}

/// Why `cmd` would not find the program that its script starts with.
pub fn missing_behind_cmd(launch: &Launch) -> Option<NotFound> {
    let word = launch.args.get(script_start(launch)?)?;
    // The word may be a path with spaces in it, or a whole script.
    let first = word.split_whitespace().next()?;
    let is_built_in = BUILT_IN.split(' ').any(|name| first.eq_ignore_ascii_case(name));
    if is_built_in || first.contains(['%', '!', '"', '(', '@', '^']) || first.contains(OPERATORS) {
        return None;
    }
    let folder = launch.cwd.as_deref();
    let find = |name: &str| find_program(name, &launch.env, folder);
    // `cmd` also looks in its working folder, and opens a script with the program for its type.
    let is_here = |name: &str| {
        folder.unwrap_or(Path::new("")).join(name).is_file() || find(&format!("./{name}")).is_ok()
    };
    if is_here(word) || is_here(first) || find(word).is_ok() {
        return None;
    }
    find(first).err()
}

/// The index of the argument after `/c`.
fn script_start(launch: &Launch) -> Option<usize> {
    let name = launch.program.rsplit(['/', '\\']).next()?.to_ascii_lowercase();
    let mut switches = launch.args.iter().take_while(|it| it.starts_with('/'));
    let switch = switches.position(|it| it.eq_ignore_ascii_case("/c"))?;
    matches!(name.as_str(), "cmd" | "cmd.exe").then_some(switch + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_inside_an_unquoted_argument_cuts_it() {
        for argument in ["a&b", "https://a.invalid/?b=1&c=2", "server>=1.0"] {
            assert!(is_cut(argument), "{argument}");
        }
        for argument in ["&&", "2>&1", ">nul", "A=1&&", "a^&b", "a & b", "-y", ""] {
            assert!(!is_cut(argument), "{argument}");
        }
    }

    #[test]
    fn the_program_behind_cmd_is_looked_for() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("my server.bat"), "").unwrap();
        let own = std::env::current_exe().unwrap();
        for (word, is_missing) in [
            ("missing-program", true),
            ("missing-program --flag", true),
            (own.to_str().unwrap(), false),
            ("my server.bat", false),
            ("CD /d x && y", false),
            ("%TOOL%", false),
        ] {
            let launch = Launch {
                program: r"C:\Windows\System32\CMD.EXE".into(),
                args: vec!["/d".into(), "/C".into(), word.into()],
                env: Default::default(),
                inherit_env: false,
                cwd: Some(folder.path().to_owned()),
            };
            assert_eq!(missing_behind_cmd(&launch).is_some(), is_missing, "{word}");
        }
    }
}
