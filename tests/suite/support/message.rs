//! One line of the protocol, both as its bytes and as a value.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use serde_json::Value;
use serde_json::value::RawValue;

/// Dereferences to its `Value`, so `message["result"]["isError"]` works.
#[derive(Clone)]
pub struct Message {
    pub raw: String,
    pub method: Option<String>,
    /// The id as JSON text.
    pub id: Option<String>,
    value: OnceLock<Value>,
}

impl Message {
    pub fn new(raw: String) -> Self {
        let members = members(&raw);
        let method = members.get("method").and_then(|raw| serde_json::from_str(raw.get()).ok());
        let id = members.get("id").map(|id| id.get().to_owned());
        Self { raw, method, id, value: OnceLock::new() }
    }

    /// The bytes at a path of keys. Unlike indexing, it copes with lone surrogates and deep nesting.
    #[track_caller]
    pub fn raw_at(&self, path: &[&str]) -> &str {
        let found =
            path.iter().try_fold(&*self.raw, |raw, key| Some(members(raw).remove(*key)?.get()));
        assert!(found.is_some(), "no {path:?} in {self:?}");
        found.unwrap()
    }

    #[track_caller]
    pub fn result(&self) -> &Value {
        assert!(self.get("result").is_some(), "not a result: {self:?}");
        &self["result"]
    }

    /// The first text block of a tool result.
    #[track_caller]
    pub fn text(&self) -> &str {
        let text = self["result"]["content"][0]["text"].as_str();
        assert!(text.is_some(), "no text in {self:?}");
        text.unwrap()
    }

    /// The code of the gateway's refusal, if this is one.
    pub fn refusal(&self) -> Option<&str> {
        self["result"]["_meta"]["gateway/refusal"]["code"].as_str()
    }
}

impl Deref for Message {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value.get_or_init(|| {
            serde_json::from_str(&self.raw).unwrap_or_else(|error| panic!("{error}: {self:?}"))
        })
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = self.raw.floor_char_boundary(1500);
        write!(formatter, "{}{}", &self.raw[..end], if end < self.raw.len() { "…" } else { "" })
    }
}

fn members(raw: &str) -> HashMap<String, &RawValue> {
    serde_json::from_str(raw).unwrap_or_default()
}
