//! Search mode.

use serde_json::json;

use super::*;

const FIND: &str = "gateway__find_tools";
const CALL: &str = "gateway__call_tool";

const TOOLS: &str = r#"
[[tools]]
name = "filler_{n}"
description = "Looks up a record"
count = 1000
[[tools]]
name = "send_invoice"
description = "Emails a bill to a customer"
input_schema = { type = "object", properties = { amount = { type = "number" } } }
text = "{params}"
[[tools]]
name = "void_invoice"
"#;

const CONFIG: &str = r#"
[catalog]
mode = "search"
[[budgets]]
name = "all"
limit = 0.25
window = "total"
[[rules]]
tools = "data/send_invoice"
price = 0.25
[[rules]]
tools = "data/void_invoice"
deny = true
"#;

#[test]
fn a_thousand_tools_list_in_under_3_kb_and_are_found_with_schema_and_price() {
    let (_sandbox, _, mut host) = serve(TOOLS, CONFIG);
    assert!(host.request("tools/list", json!({})).raw.len() < 3000);
    assert_eq!(host.tool_names(), [FIND, CALL, READ, "gateway__spend_status"]);

    let found: Value = host.call(FIND, json!({ "query": "invoices" })).text().parse().unwrap();
    assert_eq!(found.as_array().unwrap().len(), 1, "a denied tool is not found: {found}");
    assert_eq!(found[0]["name"], "mcp__data__send_invoice");
    assert_eq!(found[0]["inputSchema"]["properties"]["amount"]["type"], "number");
    assert!(found[0]["price"].to_string().contains("0.25"), "{found}");

    let many = host.call(FIND, json!({ "query": "look up record" }));
    assert!(many.raw.len() < 8000 && many.raw.contains("1000 of 1001 tools match"), "{many:?}");
    assert!(host.call(FIND, json!({ "query": "" })).raw.contains("data (1001)"));
}

#[test]
fn a_call_through_call_tool_meets_the_same_policy() {
    let (_sandbox, mock, mut host) = serve(TOOLS, CONFIG);
    let arguments =
        json!({ "tool": "mcp__data__send_invoice", "arguments": "{\n\"amount\": 1.10}" });
    let params = json!({ "name": CALL, "arguments": arguments, "_meta": { "mine": 1 } });
    let reply = host.request("tools/call", params);
    assert!(reply.text().contains(r#""amount": 1.10"#) && reply.text().contains(r#""mine":1"#));
    for (arguments, code) in [
        (arguments, "BUDGET_EXCEEDED"),
        (json!({ "tool": "mcp__data__void_invoice" }), "TOOL_DENIED"),
        (json!({ "tool": "mcp__data__absent" }), "INVALID_TOOL_ARG"),
        (json!({ "tool": CALL }), "INVALID_TOOL_ARG"),
        (json!({ "tool": "mcp__data__filler_1", "misplaced": 1 }), "INVALID_TOOL_ARG"),
        (json!({ "tool": "mcp__data__filler_1", "arguments": [] }), "INVALID_TOOL_ARG"),
    ] {
        assert_eq!(host.call(CALL, arguments).refusal(), Some(code));
    }
    assert_eq!(mock.calls().len(), 1);
}

#[test]
fn call_tool_does_not_exist_unless_search_mode_is_on() {
    let (_sandbox, mock, mut host) = serve(LOG, "");
    assert_eq!(host.call(CALL, json!({ "tool": "mcp__data__log" }))["error"]["code"], -32602);
    assert!(mock.calls().is_empty());
}
