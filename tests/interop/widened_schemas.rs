//! Clients validate results against `outputSchema`, so the widened one must fit both forms.

use serde_json::{Value, json};

use crate::clients::Client;
use crate::stored_id;
use crate::support::Sandbox;

/// A closed schema with `child` as one property's schema, and more keys at its root.
fn closed(child: Value, mut root: Value) -> Value {
    root["type"] = json!("object");
    root["additionalProperties"] = json!(false);
    root["required"] = json!(["n"]);
    root["properties"] =
        json!({ "n": { "type": "integer" }, "pad": { "type": "string" }, "child": child });
    root
}

/// Each schema, with a `child` that fits it.
fn schemas() -> [(Value, Value); 8] {
    let to = |target: &str| json!({ "$ref": target });
    let (node, tree) = (json!({ "n": 2 }), "urn:example:tree");
    let defs =
        json!({ "$defs": { "node": { "type": "object", "properties": { "up": to("#") } } } });
    let draft7 = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "definitions": { "n": { "type": "integer" } } });
    let embedded = json!({ "$id": "urn:example:own", "properties": { "k": { "type": "integer" }, "j": to("#/properties/k") } });
    let recursive = json!({ "type": "object", "$ref": "#/$defs/N", "$defs": { "N": closed(to("#/$defs/N"), json!({})) } });
    [
        (closed(to("#"), json!({})), node.clone()),
        (closed(to(tree), json!({ "$id": tree })), node.clone()),
        (closed(to("#/properties/n"), json!({ "$id": "urn:example:leaf" })), json!(2)),
        (closed(to("#/$defs/node"), defs), json!({ "up": node })),
        (closed(to("#/definitions/n"), draft7), json!(2)),
        (closed(embedded, json!({})), json!({ "j": 2 })),
        (closed(json!({ "const": to("#") }), json!({})), to("#")),
        (recursive, node),
    ]
}

pub fn fit_paged_and_unpaged_results(client: Client) {
    let (mut fixture, mut calls) = (String::new(), Vec::new());
    for (index, (schema, child)) in schemas().into_iter().enumerate() {
        fixture += &format!(
            "[[tools]]\nname = 't{index}'\noutput_schema = '{schema}'\nstructured = '{{arguments}}'\n"
        );
        for pad in [1, 40_000] {
            calls.push((
                format!("mcp__m__t{index}"),
                json!({ "n": 1, "pad": "x".repeat(pad), "child": child }),
            ));
        }
    }
    let sandbox = Sandbox::new();
    sandbox.config(&sandbox.mock("m", &fixture).entry());
    let results = client.call(&sandbox, &calls);
    for (calls, results) in calls.chunks(2).zip(results.chunks(2)) {
        assert_eq!(results[0]["structuredContent"], calls[0].1);
        assert_eq!(results[1]["structuredContent"]["gateway_result"]["id"], stored_id(&results[1]));
    }
}
