//! Reads and edits JSON as text, so that whatever is not edited keeps its bytes.
//!
//! A *raw* value is a `&str` holding JSON text: the raw form of the string `a` is `"a"`, quotes
//! included. Unlike `serde_json::Value`, raw values keep long numbers, lone surrogates, key order
//! and nesting of any depth.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

use super::scan::{skip_space, string_end, value_end};

/// One level of a JSON object. The values stay raw.
#[derive(Debug, Clone)]
pub struct Object<'a> {
    text: &'a str,
    members: Vec<Member<'a>>,
    /// Just past the opening brace.
    inside: usize,
}

#[derive(Debug, Clone)]
struct Member<'a> {
    key: Cow<'a, str>,
    key_start: usize,
    value: Range<usize>,
}

impl<'a> Object<'a> {
    /// Splits `text` into members, or gives `None` if it is not an object. The values are not
    /// validated: see [`validate`].
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut members = Vec::with_capacity(6);
        let inside = Self::split(text, &mut members)?;
        Some(Self { text, members, inside })
    }

    fn split(text: &'a str, members: &mut Vec<Member<'a>>) -> Option<usize> {
        let bytes = text.as_bytes();
        each_entry(bytes, b'{', b'}', |key_start| {
            (bytes.get(key_start) == Some(&b'"')).then_some(())?;
            let key_end = string_end(bytes, key_start)?;
            let colon = skip_space(bytes, key_end);
            (bytes.get(colon) == Some(&b':')).then_some(())?;
            let start = skip_space(bytes, colon + 1);
            let end = value_end(bytes, start)?;
            let key = string(&text[key_start..key_end])?;
            members.push(Member { key, key_start, value: start..end });
            Some(end)
        })
    }

    /// Like [`Object::parse`], but anything that is missing or not an object counts as `{}`.
    pub fn or_empty(text: Option<&'a str>) -> Self {
        text.and_then(Self::parse).unwrap_or(Self { text: "{}", members: Vec::new(), inside: 1 })
    }

    /// The whole object, raw.
    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The raw value of `key`. Of duplicates the last counts, as in JavaScript and Python.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.span(key).map(|span| &self.text[span])
    }

    /// Where the value of `key` stands in [`Object::text`].
    pub fn span(&self, key: &str) -> Option<Range<usize>> {
        self.members.iter().rfind(|member| member.key == key).map(|member| member.value.clone())
    }

    pub fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        string(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Option<Object<'a>> {
        Object::parse(self.get(key)?)
    }

    pub fn array(&self, key: &str) -> Option<Vec<&'a str>> {
        array(self.get(key)?)
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    /// Every member in order: its decoded key and its raw value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.members.iter().map(|member| (&*member.key, &self.text[member.value.clone()]))
    }

    /// The first of `keys` that two parsers could read differently: it stands twice, or in another
    /// case, which Go's `encoding/json` and .NET's web defaults accept.
    pub fn ambiguous_key<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        keys.iter().copied().find(|key| {
            let mut alike =
                self.members.iter().filter(|member| same_but_for_case(&member.key, key));
            alike.next().is_some_and(|first| first.key != *key || alike.next().is_some())
        })
    }

    /// The object with `key` set to a raw value.
    pub fn with(&self, key: &str, raw: &str) -> String {
        self.edit(&[(key, Some(raw))])
    }

    /// The object with each key set to a raw value, or removed for `None`. New keys go last.
    /// Every other byte stays.
    pub fn edit(&self, changes: &[(&str, Option<&str>)]) -> String {
        let added: usize =
            changes.iter().map(|(key, raw)| key.len() + raw.map_or(0, str::len) + 4).sum();
        let change_of = |member: &Member| changes.iter().find(|(key, _)| member.key == *key);
        let dropped: usize = self
            .members
            .iter()
            .filter(|member| change_of(member).is_some())
            .map(|member| member.value.len())
            .sum();
        let mut out = String::with_capacity(self.text.len() - dropped + added);
        let mut copied = self.members.first().map_or(self.inside, |member| member.key_start);
        out.push_str(&self.text[..copied]);
        let mut any = false;
        for member in &self.members {
            let from = if any { copied } else { member.key_start };
            copied = member.value.end;
            let value = match change_of(member) {
                None => &self.text[member.value.clone()],
                Some((_, Some(raw))) => raw,
                Some((_, None)) => continue,
            };
            out.push_str(&self.text[from..member.value.start]);
            out.push_str(value);
            any = true;
        }
        for (key, raw) in changes {
            let Some(raw) = raw.filter(|_| self.span(key).is_none()) else { continue };
            out.extend([if any { "," } else { "" }, &quote(key), ":", raw]);
            any = true;
        }
        out.push_str(&self.text[copied..]);
        out
    }

    /// The object's `_meta`, or an empty object.
    pub fn meta(&self) -> Object<'a> {
        Object::or_empty(self.get("_meta"))
    }

    /// The object with its `_meta` edited. A `_meta` that the edit leaves empty is removed.
    pub fn edit_meta(&self, changes: &[(&str, Option<&str>)]) -> String {
        let meta = self.meta().edit(changes);
        let is_empty = Object::or_empty(Some(&meta)).is_empty();
        self.edit(&[("_meta", (!is_empty).then_some(meta.as_str()))])
    }
}

/// Whether two keys are equal under the case folding that lenient JSON decoders apply.
pub fn same_but_for_case(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    // Through upper case first, so that the long s and the dotless i fold to `s` and `i`.
    let fold = |key: &str| key.to_uppercase().to_lowercase();
    fold(left) == fold(right)
}

/// The raw value of `key` in an object of which only the start is at hand.
pub fn leading_member<'a>(start: &'a str, key: &str) -> Option<&'a str> {
    let mut members = Vec::new();
    Object::split(start, &mut members);
    let whole = members.into_iter().filter(|member| member.value.end < start.len());
    whole.rev().find(|member| member.key == key).map(|member| &start[member.value])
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
    let mut out = String::from("[");
    for (index, element) in elements.into_iter().enumerate() {
        out.extend([if index > 0 { "," } else { "" }, element.as_ref()]);
    }
    out + "]"
}

/// A raw object of the given keys and raw values.
pub fn object<K: AsRef<str>, V: AsRef<str>>(members: impl IntoIterator<Item = (K, V)>) -> String {
    let mut out = String::from("{");
    for (index, (key, raw)) in members.into_iter().enumerate() {
        out.extend([if index > 0 { "," } else { "" }, &quote(key.as_ref()), ":", raw.as_ref()]);
    }
    out + "}"
}

/// Decodes a raw string, or gives `None` if `raw` is not one. A lone surrogate becomes U+FFFD.
pub fn string(raw: &str) -> Option<Cow<'_, str>> {
    let mut rest = raw.strip_prefix('"')?.strip_suffix('"')?;
    if !rest.contains('\\') {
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
    serde_json::to_string(text).expect("a string always serializes")
}

/// Checks that `text` is one JSON value. Lone surrogates, huge numbers and deep nesting pass.
pub fn validate(text: &str) -> Result<(), serde_json::Error> {
    serde_json::from_str::<IgnoredAny>(text).map(drop)
}

/// Calls `entry` at the start of each entry of a container; it answers with where that entry ends.
/// Gives the position just inside the container.
fn each_entry(
    bytes: &[u8],
    open: u8,
    close: u8,
    mut entry: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    let start = skip_space(bytes, 0);
    (bytes.get(start) == Some(&open)).then_some(())?;
    let mut at = skip_space(bytes, start + 1);
    if bytes.get(at) != Some(&close) {
        at = skip_space(bytes, entry(at)?);
        while bytes.get(at) == Some(&b',') {
            at = skip_space(bytes, entry(skip_space(bytes, at + 1))?);
        }
    }
    (bytes.get(at) == Some(&close) && skip_space(bytes, at + 1) == bytes.len()).then_some(start + 1)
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
        fn arbitrary_text_never_panics(text in r#"[{\[]?[{}\[\]",:\\u0é ]{0,60}"#) {
            if let Some(object) = Object::parse(&text) {
                prop_assert_eq!(object.edit(&[]), text.as_str());
            }
            let _ = (array(&text), string(&text));
        }
    }
}
