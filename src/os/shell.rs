//! Commands for a person to paste into this system's shell. Nothing here is ever run.

/// A command line, quoted for this system.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    Shell::HERE.command_line(words)
}

/// `command`, with a variable set for it.
pub fn with_variable(name: &str, value: &str, command: &str) -> String {
    Shell::HERE.with_variable(name, value, command)
}

#[derive(Clone, Copy)]
enum Shell {
    Posix,
    /// Where it can be, the quoting is one that `cmd` and Git Bash read in the same way.
    PowerShell,
}

impl Shell {
    const HERE: Self = if cfg!(windows) { Self::PowerShell } else { Self::Posix };

    fn command_line<'a>(self, words: impl IntoIterator<Item = &'a str>) -> String {
        let words = words.into_iter().enumerate().map(|(index, word)| match self {
            // PowerShell takes a quoted first word for text, unless `&` calls it.
            Self::PowerShell if index == 0 && is_plain(&word.replace('\\', "/")) => word.to_owned(),
            Self::PowerShell if index == 0 => format!("& {}", self.quote(word)),
            _ => self.quote(word),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    fn with_variable(self, name: &str, value: &str, command: &str) -> String {
        match self {
            Self::Posix => format!("{name}={} {command}", self.quote(value)),
            Self::PowerShell => format!("$env:{name} = {}; {command}", single_quoted(value)),
        }
    }

    fn quote(self, word: &str) -> String {
        match self {
            Self::Posix => shlex::try_quote(word).unwrap_or_default().into_owned(),
            Self::PowerShell if is_plain(word) => word.to_owned(),
            Self::PowerShell if word.contains(['$', '`', '"', '“', '”', '„']) => {
                single_quoted(word)
            }
            Self::PowerShell => {
                // A backslash before the closing quote would escape it.
                let last_backslashes = &word[word.trim_end_matches('\\').len()..];
                format!("\"{word}{last_backslashes}\"")
            }
        }
    }
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "-_./:".contains(it))
}

/// `cmd` knows no single quotes, so a word that would be a second command there is left out.
fn single_quoted(word: &str) -> String {
    if word.contains(['&', '|', '<', '>', '\n', '\r']) {
        return "...".to_owned();
    }
    let mut quoted = String::from("'");
    for character in word.chars() {
        quoted.push(character);
        if "'‘’‚‛".contains(character) {
            quoted.push(character);
        }
    }
    quoted + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_gets_its_own_quotes() {
        for (word, quoted) in [
            ("--all", "--all"),
            (r"C:\Users\a b\policy.toml", r#""C:\Users\a b\policy.toml""#),
            (r"C:\R&D\", r#""C:\R&D\\""#),
            (r"C:\$it's", r"'C:\$it''s'"),
            ("a\" & b", "..."),
            ("", "\"\""),
        ] {
            assert_eq!(Shell::PowerShell.command_line(["x", word]), format!("x {quoted}"));
        }
    }

    #[test]
    fn powershell_is_told_to_call_a_quoted_program() {
        let line = |program| Shell::PowerShell.command_line([program, "log"]);
        assert_eq!(line(r"C:\bin\gateway.exe"), r"C:\bin\gateway.exe log");
        assert_eq!(line(r"C:\a b\gateway.exe"), r#"& "C:\a b\gateway.exe" log"#);
    }

    #[test]
    fn each_shell_sets_a_variable_in_its_own_way() {
        assert_eq!(Shell::Posix.with_variable("A", "b c", "x"), "A='b c' x");
        assert_eq!(Shell::PowerShell.with_variable("A", "b c", "x"), "$env:A = 'b c'; x");
    }
}
