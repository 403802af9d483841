//! Finds secrets by their shape, in any text: also in comments, and in files that do not parse.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::config::secrets::{
    SCHEMES, SHORTEST, TOKEN_PREFIXES, has_token_shape, is_login_option, login_password,
    looks_secret,
};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A name and what joins it to its value: `KEY=`, `"key": `, `--key `, `"--key", `.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?-u)(?:(--?[A-Za-z][\w-]*)(?:=|["']\s*,\s*| +)|([A-Za-z_][\w.-]*)\\*["']? *[:=] *)"#,
    )
});

static ADDRESS_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"://[^/:@\s"']*:([^/\s"']+)@"#));
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?-u)\b(?:{})[\w.-]+", TOKEN_PREFIXES.replace(' ', "|"))));

/// Where `text` spells out a secret.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    for found in NAMED.captures_iter(text) {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        let start = found.get_match().end();
        if spans.last().is_some_and(|last| last.end > start) {
            continue;
        }
        if looks_secret(name) {
            spans.push(value_at(text, start, enclosing_quote(text, &found)));
        } else if is_login_option(name) {
            let value = value_at(text, start, enclosing_quote(text, &found));
            let password = text.get(value.clone()).and_then(login_password);
            spans.extend(password.map(|password| value.end - password.len()..value.end));
        }
    }
    spans.extend(
        ADDRESS_PASSWORD.captures_iter(text).filter_map(|found| Some(found.get(1)?.range())),
    );
    let tokens = TOKEN.find_iter(text).filter(|found| has_token_shape(found.as_str()));
    spans.extend(tokens.map(|found| found.range()));
    spans.retain(|span| text.get(span.clone()).is_some_and(is_spelled_out));
    spans
}

/// `text` with a star for each byte of each secret, so that positions in it stay valid.
pub fn blot_out(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for span in spans(text) {
        bytes.get_mut(span).unwrap_or_default().fill(b'*');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The quote that opens `"--key=value"`, inside which a comma or an `&` is part of the value.
fn enclosing_quote(text: &str, found: &Captures) -> Option<char> {
    let option = found.get(1).filter(|_| found.get_match().as_str().ends_with('='))?;
    text.get(..option.start())?.chars().next_back().filter(|last| matches!(last, '"' | '\''))
}

fn value_at(text: &str, start: usize, enclosing: Option<char>) -> Range<usize> {
    let rest = text.get(start..).unwrap_or_default();
    let opened = rest.trim_start_matches('\\');
    let quote = opened.chars().next().filter(|first| matches!(first, '"' | '\''));
    let value = quote.and_then(|quote| opened.strip_prefix(quote)).unwrap_or(rest);
    let value = SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
    let ends = |next: char| match quote {
        Some(quote) => next == quote || next == '\n',
        None if enclosing.is_some() => next.is_whitespace() || Some(next) == enclosing,
        None => next.is_whitespace() || "\"'&;,".contains(next),
    };
    let secret = value.split(ends).next().unwrap_or(value).trim_end_matches('\\');
    let start = text.len() - value.len();
    start..start + secret.len()
}

/// Not a reference to a secret that is kept elsewhere, and not a switch.
fn is_spelled_out(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.starts_with("env:") || name == name.to_uppercase()
    });
    !(value.is_empty()
        || is_variable
        || value.starts_with(['{', '[', '<', '%', '`'])
        || ["--", "op://", "~/", "./"].iter().any(|start| value.starts_with(start))
        || matches!(value, "true" | "false" | "null"))
}

/// Whether a value that is spelled out is worth a warning: not a path, and not a placeholder.
pub fn seems_real(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_placeholder =
        ["your", "xxxx", "...", "placeholder", "changeme", "replace", "${", "here"];
    value.len() >= SHORTEST
        && !value.starts_with('/')
        && !value.contains(":\\")
        && !is_placeholder.iter().any(|word| lower.contains(word))
}
