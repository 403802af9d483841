//! The secret values of an entry, and how to keep them out of text.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

const MASK: &str = "***";
/// Masking shorter values would blot out ordinary words and numbers.
const SHORTEST: usize = 6;

#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut forms = Vec::new();
        for value in values.into_iter().filter(|value| !is_reference(value)) {
            // Logs are masked a line at a time, and servers often log JSON.
            forms.extend(value.lines().map(|line| line.trim().to_owned()));
            let quoted = serde_json::Value::from(value).to_string();
            forms.push(quoted[1..quoted.len() - 1].to_owned());
        }
        forms.retain(|form| form.len() >= SHORTEST);
        forms.sort_unstable();
        forms.dedup();
        Self(forms.into())
    }

    /// `text` with every secret replaced by `***`, also where two overlap.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans: Vec<(usize, usize)> = self
            .0
            .iter()
            .flat_map(|secret| text.match_indices(secret.as_str()))
            .map(|(start, found)| (start, start + found.len()))
            .collect();
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_unstable();
        let (mut masked, mut copied) = (String::new(), 0);
        for (start, end) in spans {
            if start >= copied {
                masked.push_str(&text[copied..start]);
                masked.push_str(MASK);
            }
            copied = copied.max(end);
        }
        Cow::Owned(masked + &text[copied..])
    }
}

/// A reference that was not expanded gives nothing away, and messages need to quote it.
fn is_reference(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    (value.starts_with("${") || value.starts_with("{env:"))
        && value.ends_with('}')
        && !value.contains(":-")
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secrets({})", self.0.len())
    }
}

/// Whether a variable, header or option with this name is likely to hold a secret.
pub fn looks_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 7] =
        ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "AUTHORIZATION", "COOKIE"];
    const WORDS: [&str; 6] = ["PASS", "PAT", "AUTH", "DSN", "BEARER", "SIGNATURE"];
    const ABOUT_A_SECRET: [&str; 12] = [
        "PATH", "FILE", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "NAME", "TYPE", "MODE", "METHOD",
        "VAR",
    ];
    let name = name.to_ascii_uppercase();
    let words = || name.split(|character: char| !character.is_ascii_alphanumeric());
    let named =
        |word: &str| WORDS.contains(&word) || word.ends_with("KEY") || word.ends_with("TOKEN");
    !ABOUT_A_SECRET.iter().any(|ending| name.ends_with(ending))
        && (ANYWHERE.iter().any(|word| name.contains(word))
            || words().any(named)
            || name.ends_with("_PWD"))
}

/// The secrets among variables or headers, also inside a connection string or JSON.
pub fn in_named<'a>(named: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let mut inside = Vec::new();
    let mut secrets = in_pairs(named.inspect(|(_, value)| inside.extend(in_text(value))));
    secrets.append(&mut inside);
    secrets
}

fn in_pairs<'a>(named: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let mut secrets = Vec::new();
    for (name, value) in named {
        if looks_secret(name) || has_token_shape(value) {
            secrets.push(value.to_owned());
            let scheme = |scheme| value.strip_prefix(scheme).map(str::to_owned);
            secrets.extend(["Bearer ", "Basic ", "token "].into_iter().find_map(scheme));
        }
        if value.contains("://")
            && let Ok(url) = url::Url::parse(value)
        {
            secrets.extend(url.password().map(str::to_owned));
            let query = url.query().unwrap_or_default().split('&');
            let pairs = query.filter_map(|pair| pair.split_once('='));
            secrets
                .extend(pairs.filter(|(key, _)| looks_secret(key)).map(|(_, value)| value.into()));
        }
    }
    secrets
}

/// The secrets in `--token X`, `--token=X`, `Authorization: X` and addresses, also where one
/// argument is a whole script or JSON document.
pub fn in_arguments(arguments: &[String]) -> Vec<String> {
    let mut secrets = in_words(arguments.iter().map(String::as_str));
    secrets.extend(arguments.iter().flat_map(|argument| in_text(argument)));
    secrets
}

/// The secrets in one value that holds several words.
fn in_text(text: &str) -> Vec<String> {
    if !text.contains([' ', '"', '\'', ';']) {
        return Vec::new();
    }
    let words = text.split([' ', '\t', '\n', '"', '\'', '\\', ',', ';']);
    let mut secrets = in_words(words.filter(|word| !matches!(*word, "" | "Bearer" | "Basic")));
    // What starts with `$` here is a script's own reference, not a value.
    secrets.retain(|word| !word.starts_with('$'));
    secrets
}

fn in_words<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut named = Vec::new();
    let (mut previous, mut name) = ("", "");
    for word in words {
        named.push((if word.starts_with('-') { "" } else { name }, word));
        // `KEY=value command…` is a script, of which only the first word may be hidden.
        let is_pair = |(key, value): &(&str, &str)| {
            let is_script =
                value.contains(' ') && !key.starts_with('-') && word[key.len()..].starts_with('=');
            !is_script && !key.contains([' ', '"', '\''])
        };
        name = match word.split_once(['=', ':']).filter(is_pair) {
            Some(("", "")) => previous,
            Some((key, "")) => key,
            Some((key, value)) => {
                named.push((if key.is_empty() { previous } else { key }, value.trim()));
                ""
            }
            None if word.starts_with('-') => word,
            None => "",
        };
        previous = word;
    }
    in_pairs(named.into_iter())
}

/// Whether the value starts as some well-known service's tokens do.
fn has_token_shape(value: &str) -> bool {
    const PREFIXES: [&str; 22] = [
        "sk-",
        "sk_live_",
        "sk_test_",
        "rk_live_",
        "ghp_",
        "gho_",
        "ghs_",
        "ghu_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "xoxp-",
        "xapp-",
        "AKIA",
        "AIza",
        "hf_",
        "ntn_",
        "napi_",
        "pplx-",
        "sbp_",
        "tvly-",
        "eyJ",
    ];
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    value.len() >= 20
        && PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        && value.bytes().all(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(values: &[&str]) -> Secrets {
        Secrets::new(values.iter().map(|value| value.to_string()))
    }

    #[test]
    fn a_name_that_holds_a_secret_is_told_from_one_that_points_to_it() {
        for name in ["SEARCH_KEY", "apiKey", "X-Api-Key", "--access-token", "GH_PAT", "DB_PWD"] {
            assert!(looks_secret(name), "{name}");
        }
        for name in ["PATH", "PWD", "SSH_AUTH_SOCK", "KEY_FILE", "MAX_TOKENS", "KEYBOARD", "AUTHOR"]
        {
            assert!(!looks_secret(name), "{name}");
        }
    }

    #[test]
    fn secrets_are_found_in_options_headers_and_addresses() {
        let line =
            "--token first-1 --key=second-2 plain-3 db://u:fourth-4@h.invalid/?key=fifth-5&a=1";
        let mut arguments: Vec<String> = line.split(' ').map(str::to_owned).collect();
        arguments.push("Authorization: Bearer sixth-6".into());
        let masked = Secrets::new(in_arguments(&arguments));
        assert_eq!(
            masked.mask(line),
            "--token *** --key=*** plain-3 db://u:***@h.invalid/?key=***&a=1"
        );
        assert_eq!(masked.mask("sixth-6"), "***");
    }

    #[test]
    fn secrets_are_found_inside_scripts_and_json_and_by_their_shape() {
        let token = format!("ghp_{}", "x".repeat(36));
        for (argument, masked) in [
            ("run --header 'X-API-Key: first-1' fourth", "run --header 'X-API-Key: ***' fourth"),
            (
                r#"{"apiKey":"second-2", "user": "someone"}"#,
                r#"{"apiKey":"***", "user": "someone"}"#,
            ),
            ("DB_PASS=third-3 run --key $THE_KEY", "DB_PASS=*** run --key $THE_KEY"),
            (&token, "***"),
        ] {
            assert_eq!(Secrets::new(in_arguments(&[argument.into()])).mask(argument), masked);
        }
    }

    #[test]
    fn secrets_are_found_inside_a_variable_whose_name_does_not_give_them_away() {
        for value in [
            "Server=h;Password=first-1;Encrypt=true",
            "host=h password=first-1",
            r#"{"Authorization": "Bearer first-1"}"#,
        ] {
            let secrets = Secrets::new(in_named([("SETTINGS", value)].into_iter()));
            assert_eq!(secrets.mask(value), value.replace("first-1", "***"));
        }
    }

    #[test]
    fn a_reference_to_a_variable_is_not_masked() {
        let secrets = secrets(&["${API_KEY}", "Bearer ${API_KEY}"]);
        assert_eq!(secrets.mask("Bearer ${API_KEY}"), "Bearer ${API_KEY}");
    }

    #[test]
    fn overlapping_secrets_leave_nothing_behind() {
        assert_eq!(secrets(&["abcdefgh", "efghijkl", "1"]).mask("1 abcdefghijkl!"), "1 ***!");
    }

    #[test]
    fn a_secret_is_masked_line_by_line_and_inside_json() {
        let secrets = secrets(&["first-line\nsecond\"line"]);
        assert_eq!(secrets.mask("second\"line"), "***");
        assert_eq!(secrets.mask(r#"{"k":"first-line\nsecond\"line"}"#), r#"{"k":"***"}"#);
    }
}
