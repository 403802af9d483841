//! Runs a JSONPath query, and answers with the document's own text for each match.
//!
//! The JSONPath library needs a `Value`, which loses digits and takes many times the document's
//! size. So leading names and indexes are followed in the raw text, the elements of an array are
//! converted one at a time where the path allows it, and matches are traced back to the raw text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::request::invalid;
use crate::policy::{Refusal, RefusalCode};
use crate::wire::json::{self, Object, Raw};

/// The most JSON that is converted at once.
const MAX_CONVERTED: usize = 16 * 1024 * 1024;
/// Values nested deeper are returned with their parents, but cannot be selected.
const MAX_DEPTH: usize = 100;
const MAX_REPEATS: usize = 2048;

/// A step that selects one child: `.name`, `['name']`, `["name"]` or `[7]`.
pub static STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:\.([^.\[*\s]+)|\['([^'\\]*)'\]|\[("(?:[^"\\]|\\.)*")\]|\[(-?[0-9]+)\])"#)
        .expect("the pattern is valid")
});
static SLICE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\[(-?[0-9]+)?:(-?[0-9]+)?\]").expect("the pattern is valid"));

pub fn compile(path: &str) -> Result<JsonPath, Refusal> {
    // The parser recurses and backtracks on nesting, and each `..` multiplies the matches.
    let depths = path.bytes().scan(0_usize, |depth, byte| {
        *depth += usize::from(matches!(byte, b'(' | b'['));
        *depth = depth.saturating_sub(usize::from(matches!(byte, b')' | b']')));
        Some(*depth)
    });
    if path.len() > 2048
        || depths.max() > Some(8)
        || path.matches("..").count() > 3
        || repeats(path) > MAX_REPEATS
    {
        return Err(invalid("`query` is too long or too deeply nested. Write a simpler one."));
    }
    JsonPath::parse(path).map_err(|error| {
        invalid(format!(
            "`query` is not JSONPath (RFC 9535): {error}. Examples: $.rows[0], $.rows[10:20].name, \
             $.rows[?@.id==7]['first name']"
        ))
    })
}

/// How often one value can be selected: `[0,0][0,0]` finds it four times.
fn repeats(path: &str) -> usize {
    let (signs, closed) = signs_outside_strings(path);
    let commas_before = |end| signs.iter().filter(|(sign, at)| *sign == ',' && *at < end).count();
    let starts = std::iter::once(0).chain(closed.iter().copied());
    let selectors = |(start, end): (usize, &usize)| 1 + commas_before(*end) - commas_before(start);
    starts.zip(&closed).map(selectors).fold(1, usize::saturating_mul)
}

/// The matches, and whether the path can have only one.
pub fn select<'a>(document: &'a Raw, path: &str) -> Result<(Vec<&'a Raw>, bool), Refusal> {
    let mut rest = path.strip_prefix('$').unwrap_or(path);
    let (signs, closed) = signs_outside_strings(rest);
    if signs.iter().any(|(sign, _)| *sign == '$') {
        // A filter looks back at the root, so the whole document is needed.
        return Ok((evaluate(document, &compile(path)?, false)?, false));
    }
    let mut node = Some(document);
    while let Some(step) = STEP.captures(rest) {
        let name = step.get(1).or(step.get(2)).map(|name| Cow::Borrowed(name.as_str()));
        let name = name.or_else(|| json::string(Raw::parse(step.get(3)?.as_str()).ok()?));
        node = node.and_then(|node| match &name {
            Some(name) => Object::parse(node)?.get(name),
            None => {
                let elements = json::array(node)?;
                let index = position(step.get(4)?.as_str(), elements.len())?;
                elements.get(usize::try_from(index).ok()?).copied()
            }
        });
        rest = &rest[step[0].len()..];
    }
    let Some(node) = node.filter(|_| !rest.is_empty()) else {
        return Ok((Vec::from_iter(node), rest.is_empty()));
    };

    let done = path.len() - 1 - rest.len();
    let end_of_step = closed.into_iter().find(|end| *end > done).unwrap_or(0);
    let is_union = signs.iter().any(|(sign, at)| *sign == ',' && (done..end_of_step).contains(at));
    let is_each =
        rest.starts_with(".*") || (rest.starts_with("[*") || rest.starts_with("[?")) && !is_union;
    let (elements, rest) = match (json::array(node), SLICE.captures(rest)) {
        (Some(elements), Some(slice)) => {
            let length = elements.len();
            let bound = |group| position(slice.get(group)?.as_str(), length);
            let clamp = |bound: i64| bound.clamp(0, length as i64) as usize;
            let span = bound(1).map_or(0, clamp)..bound(2).map_or(length, clamp);
            let elements = elements.get(span).unwrap_or_default().to_vec();
            (elements, format!("[*]{}", &rest[slice[0].len()..]))
        }
        (Some(elements), None) if is_each => (elements, rest.to_owned()),
        (None, _) if is_each => (children(node), rest.to_owned()),
        _ => return Ok((evaluate(node, &compile(&format!("${rest}"))?, false)?, false)),
    };
    let path = compile(&format!("${rest}"))?;
    let mut matches = Vec::new();
    for element in elements {
        matches.extend(evaluate(element, &path, true)?);
    }
    Ok((matches, false))
}

/// Each `$`, and each comma between selectors, with its position; and where each step's bracket
/// closes.
fn signs_outside_strings(path: &str) -> (Vec<(char, usize)>, Vec<usize>) {
    let (mut signs, mut closed) = (Vec::new(), Vec::new());
    let (mut quote, mut depth) = (None, 0);
    let mut characters = path.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) => quote = quote.filter(|_| character != open),
            (None, '"' | '\'') => quote = Some(character),
            (None, '[' | '(') => depth += 1,
            (None, ']' | ')') => {
                depth -= 1;
                closed.extend((depth == 0).then_some(at));
            }
            (None, '$') => signs.push((character, at)),
            (None, ',') if depth == 1 => signs.push((character, at)),
            _ => {}
        }
    }
    (signs, closed)
}

/// An index as written, with a negative one counted from the end.
fn position(index: &str, length: usize) -> Option<i64> {
    index.parse().ok().map(|index: i64| if index < 0 { index + length as i64 } else { index })
}

/// Runs `path` on `raw`, or with `as_element` on an array that holds only `raw`.
fn evaluate<'a>(raw: &'a Raw, path: &JsonPath, as_element: bool) -> Result<Vec<&'a Raw>, Refusal> {
    if raw.len() > MAX_CONVERTED {
        return Err(Refusal::new(
            RefusalCode::LimitExceeded,
            "This query would search more than 16 MiB at once. Start it with the names that lead \
             to an array, as in $.rows[?@.id==7], or use `grep`."
                .to_owned(),
        ));
    }
    let value = convert(raw, 0);
    let root = if as_element { Value::Array(vec![value]) } else { value };
    let found = path.query(&root).all();
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let mut sources: HashMap<*const Value, &Raw> =
        found.iter().map(|value| (std::ptr::from_ref(*value), Raw::null())).collect();
    trace(if as_element { &root[0] } else { &root }, raw, &mut sources);
    Ok(found.into_iter().map(|value| sources[&std::ptr::from_ref(value)]).collect())
}

/// Unlike `serde_json`, this accepts lone surrogates, any number and any depth.
fn convert(raw: &Raw, depth: usize) -> Value {
    match raw.as_bytes().first() {
        _ if depth > MAX_DEPTH => Value::Null,
        Some(b'"') => json::string(raw).unwrap_or_default().into(),
        Some(b'[') => children(raw).into_iter().map(|raw| convert(raw, depth + 1)).collect(),
        Some(b'{') => {
            let object = Object::or_empty(Some(raw));
            object.iter().map(|(key, raw)| (key, convert(raw, depth + 1))).collect()
        }
        _ => raw.parse().unwrap_or_else(|_| {
            Value::from(if raw.starts_with('-') { f64::MIN } else { f64::MAX })
        }),
    }
}

/// Notes the raw text of each value that is a key of `sources`.
fn trace<'a>(value: &Value, raw: &'a Raw, sources: &mut HashMap<*const Value, &'a Raw>) {
    if let Some(source) = sources.get_mut(&std::ptr::from_ref(value)) {
        *source = raw;
    }
    let values: Vec<&Value> = match value {
        Value::Array(elements) => elements.iter().collect(),
        Value::Object(members) => members.values().collect(),
        _ => return,
    };
    for (value, raw) in values.into_iter().zip(children(raw)) {
        trace(value, raw, sources);
    }
}

/// The values in an array or object. A repeated key keeps its first place and its last value,
/// as in a `Value`.
fn children(raw: &Raw) -> Vec<&Raw> {
    json::array(raw).unwrap_or_else(|| {
        let object = Object::or_empty(Some(raw));
        object.iter().collect::<IndexMap<_, _>>().into_values().collect()
    })
}
