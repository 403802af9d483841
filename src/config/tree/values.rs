//! Reads one value as a type. An error finishes the sentence "`key` …", and never repeats the
//! value, which may be a secret.

use std::time::Duration;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::{Member, Node, Value, closest};

impl Node {
    pub fn string(&self) -> Result<&str, String> {
        match &self.value {
            Value::String(text) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    /// The text of a string, a number or a boolean.
    pub fn scalar(&self) -> Result<&str, String> {
        match &self.value {
            Value::String(text) | Value::Number(text) => Ok(text),
            Value::Bool(flag) => Ok(if *flag { "true" } else { "false" }),
            _ => Err(self.expected("a string or a number")),
        }
    }

    pub fn boolean(&self) -> Result<bool, String> {
        match self.value {
            Value::Bool(flag) => Ok(flag),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn integer(&self) -> Result<u64, String> {
        match &self.value {
            Value::Number(digits) => {
                digits.parse().map_err(|_| "must be a whole number, 0 or more".to_owned())
            }
            _ => Err(self.expected("a whole number")),
        }
    }

    pub fn array(&self) -> Result<&[Node], String> {
        match &self.value {
            Value::Array(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn table(&self) -> Result<&[Member], String> {
        match &self.value {
            Value::Table(members) => Ok(members),
            _ => Err(self.expected("a table")),
        }
    }

    /// The items of a list, or else this one value.
    pub fn one_or_many(&self) -> &[Node] {
        self.array().unwrap_or(std::slice::from_ref(self))
    }

    /// One string or a list of them.
    pub fn strings(&self) -> Result<Vec<&str>, String> {
        let text = |item| Node::string(item).map_err(|_| "must be a list of strings".to_owned());
        self.one_or_many().iter().map(text).collect()
    }

    /// One of a fixed set of words.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, String> {
        let word = self.string().unwrap_or_default();
        if let Some((_, chosen)) = choices.iter().find(|(name, _)| *name == word) {
            return Ok(*chosen);
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let guess = closest(word, &names).map(|name| format!("; did you mean \"{name}\"?"));
        Err(format!("must be one of \"{}\"{}", names.join("\", \""), guess.unwrap_or_default()))
    }

    /// Bytes: a whole number, or a string such as `"32KiB"` or `"1.5 MB"`.
    pub fn size(&self) -> Result<u64, String> {
        parse_size(self.scalar().unwrap_or_default())
    }

    /// A page-out threshold: a size, or `None` for `false`.
    pub fn threshold(&self) -> Result<Option<u64>, String> {
        parse_threshold(self.scalar().unwrap_or_default())
    }

    /// A string such as `"30s"`, `"1h 30m"` or `"7d"`. A bare number is refused, since hosts
    /// disagree on whether it means seconds or milliseconds.
    pub fn duration(&self) -> Result<Duration, String> {
        self.string()
            .ok()
            .and_then(parse_duration)
            .ok_or_else(|| "must be a time with a unit, such as \"30s\", \"10m\" or \"7d\"".into())
    }

    fn expected(&self, wanted: &str) -> String {
        let found = match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "a list",
            Value::Table(_) => "a table",
        };
        format!("must be {wanted}, not {found}")
    }
}

/// Reads a time with a unit. A day is 24 hours.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let span = text.trim().parse::<jiff::Span>().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

pub fn parse_threshold(text: &str) -> Result<Option<u64>, String> {
    match text {
        "false" | "off" => Ok(None),
        _ => parse_size(text).and_then(positive).map(Some).map_err(|why| why + ", or false"),
    }
}

pub fn positive(number: u64) -> Result<u64, String> {
    if number > 0 { Ok(number) } else { Err("must be more than 0".into()) }
}

fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: Option<u64> = match unit.trim().to_lowercase().as_str() {
        "" | "b" => Some(1),
        "kb" => Some(1_000),
        "mb" => Some(1_000_000),
        "gb" => Some(1_000_000_000),
        "tb" => Some(1_000_000_000_000),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        "g" | "gib" => Some(1 << 30),
        "t" | "tib" => Some(1 << 40),
        _ => None,
    };
    Decimal::from_str_exact(number.trim())
        .ok()
        .filter(|count| count.is_sign_positive() && (scale != Some(1) || count.is_integer()))
        .and_then(|count| count.checked_mul(scale?.into())?.to_u64())
        .ok_or_else(|| "must be a size, such as 4096, \"32KiB\" or \"1MiB\"".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Source;
    use crate::config::tree::parse_json;

    fn node(json: &str) -> Node {
        parse_json(&Source::new("f", json)).unwrap()
    }

    #[test]
    fn sizes_take_binary_and_decimal_units() {
        assert_eq!(node("4096").size(), Ok(4096));
        assert_eq!(parse_size("32KiB"), Ok(32_768));
        assert_eq!(parse_size("1.5 mb"), Ok(1_500_000));
        for bad in ["", "-1", "1.5", "KiB", "3 parsecs", "99999999999TiB"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn durations_need_a_unit() {
        for (text, millis) in [("250ms", 250), ("1h 30m", 5_400_000), ("7d", 604_800_000)] {
            assert_eq!(node(&format!("{text:?}")).duration(), Ok(Duration::from_millis(millis)));
        }
        for bad in ["30", "\"30\"", "\"-5s\"", "\"1 month\""] {
            assert!(node(bad).duration().is_err(), "{bad}");
        }
    }
}
