//! The HTTP headers that mirror a modern message's body: what to send, and whether what came
//! agrees with it. Header names are in lower case.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rust_decimal::Decimal;
use serde_json::Value;

use super::key;
use crate::wire::json::{self, Object};
use crate::wire::{Message, Raw, RpcError};

pub const VERSION: &str = "mcp-protocol-version";
pub const SESSION: &str = "mcp-session-id";
pub const METHOD: &str = "mcp-method";
const NAME: &str = "mcp-name";
const PARAMETER: &str = "mcp-param-";
const MARK: &str = "x-mcp-header";

/// The headers to send with a modern message. `input_schema` is that of the tool that is called.
pub fn for_message(message: &Message, input_schema: Option<&Raw>) -> Vec<(String, String)> {
    mirrors(message, input_schema)
        .into_iter()
        .filter_map(|mirror| Some((mirror.header, encode(&text(mirror.raw.as_deref()?)?))))
        .collect()
}

/// Checks a modern request against the headers that came with it. Without `input_schema`,
/// `Mcp-Param-*` headers are not looked at.
pub fn check<'h>(
    message: &Message,
    input_schema: Option<&Raw>,
    received: impl Fn(&str) -> Option<&'h [u8]>,
) -> Result<(), RpcError> {
    for Mirror { header, raw } in mirrors(message, input_schema) {
        let expected = raw.as_deref().and_then(text);
        let is_number = raw.as_deref().is_some_and(|raw| !raw.starts_with('"'));
        let may_be_encoded = header != VERSION && header != METHOD;
        let problem = match (received(&header).map(|sent| decode(sent, may_be_encoded)), expected) {
            (None, None) => continue,
            (Some(Some(sent)), Some(expected))
                if sent == expected
                    || (is_number && integer(&sent).is_some_and(|n| n == expected)) =>
            {
                continue;
            }
            (None, Some(_)) => "is missing",
            (Some(None), _) => "is malformed",
            (Some(Some(_)), _) => "does not match the body",
        };
        let message = format!("Header mismatch: the {header} header {problem}");
        return Err(RpcError::new(RpcError::HEADER_MISMATCH, message));
    }
    Ok(())
}

/// Why a tool with this `inputSchema` cannot be used over HTTP, if it cannot.
pub fn schema_fault(input_schema: &Raw) -> Option<String> {
    marked_properties(input_schema).err()
}

/// A quick look at an `inputSchema`. If false, no argument is repeated in a header.
pub fn may_have_marks(input_schema: &Raw) -> bool {
    input_schema.contains(MARK)
}

/// Whether a header is one of the protocol's, whose value only the message may decide.
pub fn is_reserved(name: &str) -> bool {
    [VERSION, SESSION, METHOD, NAME].contains(&name) || name.starts_with(PARAMETER)
}

/// A header, and the value in the body that it repeats.
struct Mirror<'a> {
    header: String,
    raw: Option<Cow<'a, Raw>>,
}

fn mirrors<'a>(message: &'a Message, input_schema: Option<&Raw>) -> Vec<Mirror<'a>> {
    let params = message.body();
    let mirror = |header: &str, raw: Option<&'a Raw>| Mirror {
        header: header.to_owned(),
        raw: raw.map(Cow::Borrowed),
    };
    let method = Some(Cow::Owned(json::quote(message.method())));
    let mut mirrors = vec![Mirror { header: METHOD.to_owned(), raw: method }];
    mirrors.extend(params.meta().get(key::VERSION).map(|raw| mirror(VERSION, Some(raw))));
    let named_by = match message.method() {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    };
    mirrors.extend(named_by.map(|member| mirror(NAME, params.get(member))));
    let marked = input_schema.and_then(|schema| marked_properties(schema).ok());
    for (header, path) in marked.unwrap_or_default() {
        let at_path = |root| path.iter().try_fold(root, |raw, key| Object::parse(raw)?.get(key));
        mirrors.push(mirror(&header, params.get("arguments").and_then(at_path)));
    }
    mirrors
}

/// Each marked property's header, and its path in the arguments.
fn marked_properties(input_schema: &Raw) -> Result<Vec<(String, Vec<String>)>, String> {
    let mut marked = Vec::new();
    if !may_have_marks(input_schema) {
        return Ok(marked);
    }
    let root: Value = serde_json::from_str(input_schema)
        .map_err(|error| format!("its `{MARK}` marks cannot be read: {error}"))?;
    // The path is `None` once a step was not through `properties`.
    let mut waiting = vec![(&root, Some(Vec::new()))];
    while let Some((schema, path)) = waiting.pop() {
        waiting.extend(schema.as_array().into_iter().flatten().map(|item| (item, None)));
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let members = value.as_object().into_iter().flatten();
            match keyword.as_str() {
                MARK => {
                    let path = path.clone().filter(|path| !path.is_empty()).ok_or(format!(
                        "`{MARK}` stands where a chain of `properties` does not lead"
                    ))?;
                    let header = header_for(value, schema)?;
                    if marked.iter().any(|(other, _)| *other == header) {
                        return Err(format!("two properties are marked for {header}"));
                    }
                    marked.push((header, path));
                }
                "properties" => waiting.extend(members.map(|(name, property)| {
                    (
                        property,
                        path.as_deref().map(|path| [path, std::slice::from_ref(name)].concat()),
                    )
                })),
                "$defs" | "definitions" | "patternProperties" | "dependentSchemas" => {
                    waiting.extend(members.map(|(_, schema)| (schema, None)));
                }
                "const" | "default" | "enum" | "examples" => {}
                _ => waiting.push((value, None)),
            }
        }
    }
    Ok(marked)
}

fn header_for(mark: &Value, property: &Value) -> Result<String, String> {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    let name = mark.as_str().filter(|name| !name.is_empty() && name.bytes().all(is_token));
    let name = name.ok_or(format!("an `{MARK}` is not a valid header name"))?;
    let is_primitive =
        |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    let is_allowed = match &property["type"] {
        Value::Array(kinds) => kinds.iter().all(|kind| is_primitive(kind) || kind == "null"),
        kind => is_primitive(kind),
    };
    if !is_allowed {
        return Err(format!("the property marked {name} is not a string, integer or boolean"));
    }
    Ok(format!("{PARAMETER}{}", name.to_ascii_lowercase()))
}

/// What a value reads as in a header. Other kinds of value get no header.
fn text(raw: &Raw) -> Option<Cow<'_, str>> {
    match raw.as_str() {
        word @ ("true" | "false") => Some(word.into()),
        _ => json::string(raw).or_else(|| integer(raw).map(Cow::Owned)),
    }
}

/// The plain digits of an integer, also if it is written `42.0` or `4.2e1`.
fn integer(written: &str) -> Option<String> {
    let number = Decimal::from_str_exact(written).or_else(|_| Decimal::from_scientific(written));
    number.ok().filter(Decimal::is_integer).map(|number| number.normalize().to_string())
}

fn encode(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim_ascii() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain { value.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(value)) }
}

fn decode(sent: &[u8], may_be_encoded: bool) -> Option<String> {
    let sent = str::from_utf8(sent).ok().filter(|sent| sent.is_ascii())?.trim_ascii();
    match sent.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) if may_be_encoded => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        _ => Some(sent.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::wire::json::valid;

    const SCHEMA: &str = r#"{"type":"object","properties":{
        "text":{"type":"string","x-mcp-header":"Text"},
        "x-mcp-header":{"type":"string","default":{"x-mcp-header":1}},
        "in":{"properties":{"n":{"type":["integer","null"],"x-mcp-header":"N"}}}}}"#;

    fn call(arguments: Value) -> Message {
        let meta = json!({ key::VERSION: "2026-07-28" });
        let params = json!({ "name": "é", "arguments": arguments, "_meta": meta });
        Message::request("tools/call", &json::of(&params))
    }

    fn header(arguments: Value, name: &str) -> Option<String> {
        let headers = for_message(&call(arguments), Some(valid(SCHEMA)));
        headers.into_iter().find(|(header, _)| header == name).map(|(_, value)| value)
    }

    #[test]
    fn values_that_a_header_cannot_carry_are_encoded() {
        for (value, sent) in [
            ("eu west", "eu west"),
            (" a", "=?base64?IGE=?="),
            ("a\r\nb", "=?base64?YQ0KYg==?="),
            ("=?base64?x?=", "=?base64?PT9iYXNlNjQ/eD89?="),
        ] {
            assert_eq!(header(json!({ "text": value }), "mcp-param-text").unwrap(), sent);
        }
        assert_eq!(header(json!({}), NAME).unwrap(), "=?base64?w6k=?=");
    }

    #[test]
    fn nested_integers_are_mirrored_and_null_is_not() {
        assert_eq!(header(json!({ "in": { "n": 42.0 } }), "mcp-param-n").unwrap(), "42");
        assert_eq!(header(json!({ "in": { "n": null } }), "mcp-param-n"), None);
    }

    #[test]
    fn what_is_sent_passes_the_check_and_any_change_fails_it() {
        let message = call(json!({ "text": "\n", "in": { "n": 7 } }));
        let sent = for_message(&message, Some(valid(SCHEMA)));
        let check_with = |changed: &str, value: Option<&'static str>| {
            check(&message, Some(valid(SCHEMA)), |name| {
                let original = sent.iter().find(|(header, _)| header == name);
                let original = original.map(|(_, value)| value.as_str());
                if name == changed { value } else { original }.map(str::as_bytes)
            })
        };
        assert!(check_with("mcp-param-n", Some("7.0")).is_ok());
        assert_eq!(sent.len(), 5);
        for (name, _) in &sent {
            for value in [None, Some("other"), Some("=?base64?!?=")] {
                assert_eq!(check_with(name, value).unwrap_err().code, RpcError::HEADER_MISMATCH);
            }
        }
    }

    #[test]
    fn a_mark_that_breaks_the_rules_is_a_fault() {
        assert_eq!(schema_fault(valid(SCHEMA)), None);
        let marked = |kind: &str, name: &str| json!({ "type": kind, MARK: name });
        for properties in [
            json!({ "a": marked("string", "") }),
            json!({ "a": marked("string", "a b") }),
            json!({ "a": marked("number", "A") }),
            json!({ "a": marked("string", "A"), "b": marked("string", "a") }),
            json!({ "a": { "items": marked("string", "A") } }),
            json!({ "a": { "anyOf": [{ "properties": { "b": marked("string", "A") } }] } }),
        ] {
            let schema = json::of(&json!({ "properties": properties }));
            assert!(schema_fault(&schema).is_some(), "{schema}");
        }
    }
}
