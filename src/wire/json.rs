//! Reads and edits JSON as text, so that whatever is not edited keeps its bytes.
//!
//! A *raw* value is a `&str` holding JSON text: the raw form of the string `a` is `"a"`, quotes
//! included. Unlike `serde_json::Value`, raw values keep long numbers, lone surrogates, key order
//! and nesting of any depth.

use std::borrow::Cow;

use serde::de::IgnoredAny;

pub use super::object::Object;
use super::scan::{each_entry, next_special, value_end};
use super::validate::is_json;

/// What most arrays and objects that we write fit in, so that they need not grow.
const ROOM: usize = 256;

/// Whether two keys are equal under the case folding that lenient JSON decoders apply.
pub fn same_but_for_case(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    folded(left).eq(folded(right))
}

/// Through upper case first, so that the long s and the dotless i fold to `s` and `i`.
pub fn folded(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

/// The raw value of `key` in an object of which only the end is at hand.
pub fn trailing_member(end: &str, key: &str) -> Option<String> {
    end.rmatch_indices(',').find_map(|(comma, _)| {
        let object = format!("{{{}", &end[comma + 1..]);
        validate(&object).ok()?;
        Object::parse(&object)?.get(key).map(str::to_owned)
    })
}

/// The raw value of `key` in an object of which only the start is at hand.
pub fn leading_member<'a>(start: &'a str, key: &str) -> Option<&'a str> {
    Object::from_start(start).get(key)
}

/// The raw elements of a JSON array, or `None` if `text` is not one.
pub fn array(text: &str) -> Option<Vec<&str>> {
    let mut elements = Vec::new();
    each_entry(text.as_bytes(), b'[', b']', |start| {
        let end = value_end(text.as_bytes(), start)?;
        elements.push(&text[start..end]);
        Some(end)
    })?;
    Some(elements)
}

/// A raw array of the given raw elements.
pub fn join<T: AsRef<str>>(elements: impl IntoIterator<Item = T>) -> String {
    let mut out = String::with_capacity(ROOM) + "[";
    for (index, element) in elements.into_iter().enumerate() {
        out.extend([if index > 0 { "," } else { "" }, element.as_ref()]);
    }
    out + "]"
}

/// A raw object of the given keys and raw values.
pub fn object<K: AsRef<str>, V: AsRef<str>>(members: impl IntoIterator<Item = (K, V)>) -> String {
    let mut out = String::with_capacity(ROOM) + "{";
    for (index, (key, raw)) in members.into_iter().enumerate() {
        out.extend([if index > 0 { "," } else { "" }, &quote(key.as_ref()), ":", raw.as_ref()]);
    }
    out + "}"
}

/// Decodes a raw string, or gives `None` if `raw` is not one. A lone surrogate becomes U+FFFD.
pub fn string(raw: &str) -> Option<Cow<'_, str>> {
    let mut rest = raw.strip_prefix('"')?.strip_suffix('"')?;
    if next_special(raw.as_bytes(), 1) == Some(raw.len() - 1) {
        return Some(Cow::Borrowed(rest));
    }
    let mut decoded = String::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        decoded.push_str(&rest[..at]);
        let (character, length) = unescape(&rest.as_bytes()[at..])?;
        decoded.push(character);
        rest = rest.get(at + length..)?;
    }
    decoded.push_str(rest);
    Some(Cow::Owned(decoded))
}

/// Decodes the escape at the start of `bytes`: its character, and how many bytes it takes.
pub fn unescape(bytes: &[u8]) -> Option<(char, usize)> {
    let character = match *bytes.get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        _ => {
            let first = code_unit(bytes)?;
            let pair = bytes.get(6..).and_then(code_unit);
            let character = char::decode_utf16([first].into_iter().chain(pair)).next()?;
            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
    };
    Some((character, 2))
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits
        .iter()
        .try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}

/// The raw form of a string.
pub fn quote(text: &str) -> String {
    let mut raw = String::with_capacity(text.len() + 8);
    raw.push('"');
    let mut copied = 0;
    while let Some(at) = next_special(text.as_bytes(), copied) {
        let escape = match text.as_bytes()[at] {
            b'"' => "\\\"",
            b'\\' => "\\\\",
            b'\n' => "\\n",
            _ => return serde_json::to_string(text).expect("a string always serializes"),
        };
        raw.push_str(&text[copied..at]);
        raw.push_str(escape);
        copied = at + 1;
    }
    raw + &text[copied..] + "\""
}

/// Checks that `text` is one JSON value. Lone surrogates, huge numbers and deep nesting pass.
pub fn validate(text: &str) -> Result<(), serde_json::Error> {
    // serde_json is slower, but says what is wrong.
    if is_json(text) { Ok(()) } else { serde_json::from_str::<IgnoredAny>(text).map(drop) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_edit_leaves_every_other_byte() {
        let object = Object::parse(r#"{ "a" : 1.10, "b":"\ud83d" , "c":[ ] }"#).unwrap();
        assert_eq!(object.with("a", "2"), r#"{ "a" : 2, "b":"\ud83d" , "c":[ ] }"#);
        assert_eq!(object.with("d", "2"), r#"{ "a" : 1.10, "b":"\ud83d" , "c":[ ],"d":2 }"#);
        assert_eq!(object.edit(&[("a", None)]), r#"{ "b":"\ud83d" , "c":[ ] }"#);
        assert_eq!(object.edit(&[("b", None), ("c", None)]), r#"{ "a" : 1.10 }"#);
    }

    #[test]
    fn keys_are_compared_decoded_and_folded() {
        for text in
            [r#"{"params":1,"\u0070arams":2}"#, r#"{"Params":1}"#, r#"{"params":1,"paramſ":2}"#]
        {
            assert_eq!(
                Object::parse(text).unwrap().ambiguous_key(&["id", "params"]),
                Some("params")
            );
        }
        assert_eq!(
            Object::parse(r#"{"params":1,"x":1,"x":2}"#).unwrap().ambiguous_key(&["params"]),
            None
        );
    }

    #[test]
    fn lone_surrogates_decode_to_the_replacement_character() {
        assert_eq!(string(r#""\ud83d\u0041\ude00\ud83d\ude00""#).unwrap(), "\u{fffd}A\u{fffd}😀");
    }

    proptest! {
        #[test]
        fn members_are_found_whatever_their_strings_hold(key in r#"[a"\\é]{0,4}"#, value in r#"([a{\]é]{0,40}["\\\n]{0,3}){0,4}"#) {
            let text = serde_json::json!({ &key: [value, { "x": value }], "last": value }).to_string();
            let object = Object::parse(&text).unwrap();
            prop_assert_eq!(object.array(&key).unwrap()[0], quote(&value));
            prop_assert_eq!(object.string("last").unwrap(), value);
        }

        #[test]
        fn quoting_agrees_with_serde_json(text in r#"[aé"\\\n]{0,40}\t?"#) {
            prop_assert_eq!(quote(&text), serde_json::to_string(&text).unwrap());
        }

        #[test]
        fn arbitrary_text_never_panics(text in r#"[{\[]?[{}\[\]",:\\u0é ]{0,60}"#) {
            if let Some(object) = Object::parse(&text) {
                prop_assert_eq!(object.edit(&[]), text.as_str());
            }
            let _ = (array(&text), string(&text));
        }
    }
}
