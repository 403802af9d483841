//! Tells TOML from JSON, parses either, and explains the usual causes of a syntax error.

use std::sync::Arc;

use super::tree::{Node, parse_json, parse_toml};
use super::{LoadError, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Toml,
    Json,
    /// Only as the file of a host that uses it. It is never edited.
    Yaml,
}

impl Format {
    /// By content where that settles it, since files get names like `mcp.json.example`.
    pub fn of(source: &Source) -> Self {
        let named_json =
            || source.path.extension().is_some_and(|end| end == "json" || end == "jsonc");
        if source.text.trim_start().starts_with(['{', '/']) || named_json() {
            Self::Json
        } else {
            Self::Toml
        }
    }

    pub(super) fn backslash_hint(self) -> &'static str {
        match self {
            Self::Json => r#"a backslash must be doubled, as in "C:\\tools""#,
            Self::Toml | Self::Yaml => {
                r"put a path with backslashes in single quotes, as in 'C:\tools'"
            }
        }
    }
}

/// The file's root, which is a table.
pub fn parse(source: &Arc<Source>) -> Result<Node, LoadError> {
    let format = Format::of(source);
    let parsed = if format == Format::Json { parse_json(source) } else { parse_toml(source) };
    let root = parsed.map_err(|mut error| {
        let offset = error.finding.location.as_ref().map_or(0, |location| location.span.start);
        error.finding.hint = likely_cause(source, format, offset).map(str::to_owned);
        error
    })?;
    match root.table() {
        Err(why) => Err(LoadError {
            finding: Box::new(root.error("syntax", format!("a config {why}"))),
            text: Some(source.clone()),
        }),
        Ok(_) => Ok(root),
    }
}

pub fn is_named_yaml(source: &Source) -> bool {
    source.path.extension().is_some_and(|end| end == "yaml" || end == "yml")
}

fn likely_cause(source: &Arc<Source>, format: Format, offset: usize) -> Option<&'static str> {
    let text = source.text.as_str();
    let (before, after) = text.split_at_checked(offset)?;
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = &text[start..offset + after.find('\n').unwrap_or(after.len())];
    let starts = |prefix| line.trim_start().starts_with(prefix);
    let json = format == Format::Json;
    let at_backslash = before.ends_with('\\') || after.starts_with('\\') || line.contains(":\\");
    Some(if is_named_yaml(source) {
        "YAML is read only as Goose's or Continue's file; write the config as TOML or JSON"
    } else if text.starts_with("{\\rtf") {
        "this is rich text (RTF); save the file as plain text"
    } else if starts("```") {
        "remove the Markdown code fence that was pasted with the config"
    } else if starts("<<<<<<<") {
        "the file holds an unresolved merge conflict"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "replace the curly quotes on this line with straight ones (\")"
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{3000}']) {
        "this line holds a no-break or wide space; replace it with an ordinary space"
    } else if line.contains(['\u{200b}', '\u{feff}', '\u{2060}', '\u{1a}']) {
        "this line holds an invisible character (a zero-width space, a byte order mark or Ctrl-Z); delete it"
    } else if line.trim_end().contains('\r') && !text.contains('\n') {
        "lines end in a bare carriage return (CR); save the file with LF or CRLF line endings"
    } else if at_backslash {
        format.backslash_hint()
    } else if json && text.trim_start().starts_with('"') {
        "this looks like part of a config; put { and } around it"
    } else if json && parse_toml(source).is_ok() {
        "this looks like TOML; give the file a name that ends in .toml"
    } else if json && starts("#") {
        "a comment in JSON starts with //"
    } else if !json && starts("//") {
        "a comment in TOML starts with #"
    } else if !json && line.contains("= $") {
        "put a value that starts with $ in quotes"
    } else if !json && has_decimal_comma(line) {
        "write a decimal point, not a comma, and no thousands separator"
    } else {
        return None;
    })
}

fn has_decimal_comma(line: &str) -> bool {
    line.as_bytes().windows(3).any(|bytes| matches!(bytes, [b'0'..=b'9', b',', b'0'..=b'9']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_syntax_error_names_its_likely_cause() {
        for (name, text, cause) in [
            ("a.json", "{“mcpServers”: {}}", "curly quotes"),
            ("a.json", r#"{"command": "C:\Users\x"}"#, "doubled"),
            ("a.json", "\"mcpServers\": {}", "put { and }"),
            ("a.json", "[mcp_servers.a]", "looks like TOML"),
            ("a.json", "```json\n{}\n```", "code fence"),
            ("a.toml", r#"command = "C:\Users\x""#, "single quotes"),
            ("a.toml", "limit\u{a0}= 5", "no-break"),
            ("a.toml", "limit = 0,50", "decimal point"),
            ("a.toml", "a = 1\rb = 2\r", "carriage return"),
            ("a.yaml", "servers:\n  a: 1", "YAML"),
        ] {
            let said = parse(&Source::new(name, text)).unwrap_err().to_string();
            assert!(said.contains(cause), "{text}: {said}");
        }
    }
}
