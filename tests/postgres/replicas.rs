//! Two `gateway serve` replicas that share nothing but the database.

use serde_json::json;

use crate::client::Served;
use crate::cluster::new_database;

const TEAM: &str = r#"
[[principals]]
name = "build"
token = "build-token"

[[principals]]
name = "review"
token = "review-token"

[[budgets]]
name = "each"
limit = 1
window = "total"
per = "principal"

[[rules]]
tools = "data/large"
price = 1
"#;

#[test]
fn any_replica_knows_a_principals_spend_and_stored_results() {
    let config = format!("[ledger]\nurl = {}\n{TEAM}", json!(new_database("replicas")));
    let [first, second] = [(), ()].map(|()| Served::start(&config, &[]));
    let paged = first.peer().bearing("build-token").call("large", json!({}));
    let id = &paged.result()["_meta"]["gateway/result"]["id"];
    let page = json!({ "id": id, "line": 19999, "lines": 1 });

    let [build, review] = ["build-token", "review-token"].map(|token| second.peer().bearing(token));
    let refused = review.call("gateway__read_result", page.clone());
    assert_eq!(refused.refusal(), Some("RESULT_NOT_FOUND"));
    assert!(build.call("gateway__read_result", page).text().starts_with("line 1999"));
    assert_eq!(build.call("large", json!({})).refusal(), Some("BUDGET_EXCEEDED"));
    assert_eq!(review.call("large", json!({})).refusal(), None);
}
