//! Which part of a tool result a JSONPath looks at.

use std::borrow::Cow;

use crate::wire::json::Object;

/// A raw result's `structuredContent`, or else the text of its first text block, which may not be
/// JSON.
pub fn document(result: &str) -> Option<Cow<'_, str>> {
    let result = Object::parse(result)?;
    if let Some(structured) = result.get("structuredContent").filter(|raw| *raw != "null") {
        return Some(Cow::Borrowed(structured));
    }
    let mut blocks = result.array("content")?.into_iter().filter_map(Object::parse);
    blocks.find(|block| block.string("type").as_deref() == Some("text"))?.string("text")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structured_content_comes_before_the_first_text_block() {
        let content = r#""content":[{"type":"image"},{"type":"text","text":"{\"a\":1}"}]"#;
        assert_eq!(document(&format!("{{{content}}}")).unwrap(), r#"{"a":1}"#);
        assert_eq!(document(&format!(r#"{{{content},"structuredContent":[2]}}"#)).unwrap(), "[2]");
        assert_eq!(document(r#"{"content":[]}"#), None);
    }
}
