//! Finds Windows paths whose backslashes were read as escapes. `"C:\tools\node.exe"` is valid in
//! JSON and in TOML, and holds a tab and a line break.

use crate::config::format::Format;
use crate::config::tree::Node;
use crate::config::{Finding, Level};

/// What `\b`, `\f`, `\n`, `\r` and `\t` stand for.
const ESCAPED: [char; 5] = ['\u{8}', '\u{c}', '\n', '\r', '\t'];

/// No program has such a name. Any other value is the server's to judge, so it gets a warning.
pub fn check(entry: &Node, format: Format, findings: &mut Vec<Finding>) {
    for key in ["command", "args", "cwd", "env"] {
        let Some(node) = entry.get(key) else { continue };
        let values = node.one_or_many().iter().chain(node.members().iter().map(|it| &it.node));
        for (index, value) in values.enumerate() {
            if value.string().is_ok_and(is_broken_path) {
                let is_program = key == "command" && index == 0;
                let level = if is_program { Level::Error } else { Level::Warning };
                let message = format!("a backslash of a path in `{key}` was read as an escape");
                let finding = Finding::new(level, "escaped-path", message);
                findings.push(finding.hint(format.backslash_hint()).at(value.location()));
            }
        }
    }
}

fn is_broken_path(text: &str) -> bool {
    // Space at the end of a value is more likely a slip of another kind.
    let text = text.trim_end();
    let option = text.split_once('=').filter(|_| text.starts_with('-'));
    let path = option.map_or(text, |(_, value)| value);
    let after_drive = path.strip_prefix(|it: char| it.is_ascii_alphabetic());
    after_drive.and_then(|rest| rest.strip_prefix(':')).is_some_and(|rest| {
        (rest.starts_with('\\') || rest.starts_with(ESCAPED)) && rest.contains(ESCAPED)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_with_a_control_character_is_broken() {
        for text in ["C:\tools\node.exe", "C:\\Users\\a\u{8}in", "--root=d:\repos"] {
            assert!(is_broken_path(text), "{text:?}");
        }
        for text in [r"C:\tools\node.exe", "for x in y:\n\tpass", "a: 1\nb: 2", "C:", ""] {
            assert!(!is_broken_path(text), "{text:?}");
        }
    }
}
