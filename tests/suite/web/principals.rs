//! Tokens, and what keeps one principal from another's affairs.

use std::thread;

use reqwest::Method;
use serde_json::json;

use super::client::{Events, Peer, Served, failure, reply};
use crate::support::eventually;

/// The digest is that of `password`.
const TEAM: &str = r#"
[[principals]]
name = "build"
token = "build-token"

[[principals]]
name = "review"
token_sha256 = "5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8"

[[principals]]
name = "watch"
token = "watch-token"
tools = "data/pid"

[[budgets]]
name = "each"
limit = 1
window = "total"
per = "principal"

[[rules]]
tools = "data/echo"
price = 0.25
"#;

fn team() -> (Served, Peer, Peer) {
    let served = Served::start(TEAM, &["--monitor", "watch"]);
    let (build, review) = (served.peer().bearing("build-token"), served.peer().bearing("password"));
    (served, build, review)
}

#[test]
fn everything_but_the_health_check_needs_a_token_which_goes_no_further() {
    let (served, build, _) = team();
    let basic = served.peer().with("authorization", "Basic build-token");
    for stranger in [served.peer(), served.peer().bearing("wrong"), basic] {
        let response = stranger.start_call("pid", json!({}));
        assert!(response.headers()["www-authenticate"].as_bytes().starts_with(b"Bearer"));
        assert_eq!(response.status(), 401);
        assert_eq!(stranger.fetch(Method::GET, "/metrics").status(), 401);
        assert_eq!(stranger.fetch(Method::GET, "/healthz").status(), 200);
    }
    assert!(served.mock.pids().is_empty());
    build.call("pid", json!({})).text();
    assert!(!(served.mock.journal() + &served.process.stderr()).contains("build-token"));
}

#[test]
fn a_principal_lists_and_calls_only_its_tools() {
    let (served, ..) = team();
    let watch = served.peer().bearing("watch-token");
    let listed = reply(watch.ask("tools/list", json!({})));
    let names = listed.result()["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]);
    let names: Vec<_> =
        names.filter(|name| !name.as_str().unwrap().starts_with("gateway__")).collect();
    assert_eq!(names, ["pid"]);
    let called = watch.call("echo", json!({}));
    assert!(called.get("error").is_some() || called.refusal().is_some(), "{called:?}");
    assert!(served.mock.calls().is_empty());
}

#[test]
fn each_principal_has_its_own_budget_however_many_calls_race() {
    let (served, build, review) = team();
    let hosts = [build.clone(), build.open()];
    let refusals = thread::scope(|scope| {
        let calling =
            hosts.iter().cycle().take(24).map(|host| scope.spawn(|| host.call("echo", json!({}))));
        let replies = calling.collect::<Vec<_>>().into_iter().map(|call| call.join().unwrap());
        replies.filter(|reply| reply.refusal() == Some("BUDGET_EXCEEDED")).count()
    });
    assert_eq!((refusals, served.mock.calls().len()), (20, 4));

    assert_eq!(review.call("echo", json!({})).refusal(), None);
    let status = review.call("gateway__spend_status", json!({}));
    let budgets = status.result()["structuredContent"]["budgets"].as_array().unwrap();
    let keys: Vec<_> =
        budgets.iter().map(|it| (it["key"].as_str(), it["spent"].as_str())).collect();
    assert_eq!(keys, [(Some("review"), Some("0.25"))]);
}

#[test]
fn servers_and_sessions_are_not_shared() {
    let (_served, build, review) = team();
    assert_ne!(build.call("pid", json!({})).text(), review.call("pid", json!({})).text());
    let own = build.open();
    let borrowed = review.with("mcp-session-id", own.session());
    assert_eq!(borrowed.ask("ping", json!({})).status(), 404);
    for method in [Method::GET, Method::DELETE] {
        assert_eq!(borrowed.fetch(method, "/mcp").status(), 404);
    }
    assert_eq!(own.ask("ping", json!({})).status(), 200);
}

#[test]
fn a_stored_result_is_read_only_by_its_principal() {
    let (_served, build, review) = team();
    let paged = build.call("large", json!({}));
    let page =
        json!({ "id": paged.result()["_meta"]["gateway/result"]["id"], "grep": "line 19999" });
    assert_eq!(
        review.call("gateway__read_result", page.clone()).refusal(),
        Some("RESULT_NOT_FOUND")
    );
    assert!(build.open().call("gateway__read_result", page).text().contains("line 19999"));
}

// The searches are found in /proc.
#[cfg(target_os = "linux")]
#[test]
fn one_principal_s_endless_searches_hold_up_no_other() {
    use crate::support::searches_of;
    let (mut served, build, review) = team();
    let search = |host: &Peer, jq: &str| {
        let id = host.call("large", json!({})).result()["_meta"]["gateway/result"]["id"].clone();
        json!({ "id": id, "jq": jq })
    };
    let endless = search(&build, "def again: again; again");
    let reads = [(); 10].map(|()| {
        let (build, endless) = (build.clone(), endless.clone());
        thread::spawn(move || build.call("gateway__read_result", endless))
    });
    let gateway = served.process.pid();
    eventually("two searches", || (searches_of(gateway).len() == 2).then_some(()));
    assert_eq!(review.call("echo", json!({})).refusal(), None);
    let lines = search(&review, r#"split("\n") | length"#);
    assert_eq!(review.call("gateway__read_result", lines).text(), "20000");
    assert!(searches_of(gateway).len() == 2 && !reads.iter().any(|read| read.is_finished()));
    served.process.kill();
    // Their connections are gone, so they fail.
    reads.into_iter().for_each(|read| drop(read.join()));
}

#[test]
fn a_host_over_http_is_not_offered_a_saved_copy() {
    let (_served, build, _) = team();
    let paged = build.call("large", json!({}));
    assert!(!(paged.raw.clone() + &reply(build.ask("tools/list", json!({}))).raw).contains("save"));
    let id = &paged.result()["_meta"]["gateway/result"]["id"];
    let saved = build.call("gateway__read_result", json!({ "id": id, "save": true }));
    assert_eq!(saved.refusal(), Some("INVALID_TOOL_ARG"));
}

#[test]
fn a_question_is_answered_only_by_its_principal() {
    let (_served, build, review) = team();
    let asked = build.call("asking", json!({}));
    let retry = json!({
        "name": "asking",
        "arguments": {},
        "requestState": asked.result()["requestState"],
        "inputResponses": { "q1": { "action": "accept", "content": { "name": "blue" } } },
    });
    assert_eq!(failure(review.ask("tools/call", retry.clone())).1, -32602);
    assert_eq!(reply(build.ask("tools/call", retry)).text(), "blue");
}

#[test]
fn a_notification_reaches_only_its_principal() {
    let (served, build, review) = team();
    let [mut own, other] = [&build, &review].map(|peer| {
        reply(peer.ask("tools/list", json!({}))).result();
        let filter = json!({ "notifications": { "toolsListChanged": true } });
        let mut events = Events::of(peer.ask("subscriptions/listen", filter));
        assert_eq!(events.next_method(), "notifications/subscriptions/acknowledged");
        events
    });
    build.call("changing", json!({}));
    assert_eq!(own.next_method(), "notifications/tools/list_changed");
    served.process.signal("TERM");
    assert_eq!(other.filter(|event| event.method.is_some()).count(), 0);
}

#[test]
fn metrics_show_a_principal_its_own_figures_and_a_monitor_everyones() {
    let (served, build, review) = team();
    for tool in ["echo", "echo", "echo", "echo", "echo", "large", "crashing"] {
        build.call(tool, json!({}));
    }
    review.call("pid", json!({}));
    eventually("the restart", || {
        build.call("pid", json!({}));
        let restarted = r#"gateway_server_restarts_total{principal="build",server="data"} 1"#;
        build.metrics().contains(restarted).then_some(())
    });
    let everyone = served.peer().bearing("watch-token").metrics();
    for line in [
        r#"gateway_calls_total{principal="build",server="data",tool="echo",outcome="success"} 4"#,
        r#"gateway_spend_total{principal="build",server="data",tool="echo"} 1.0"#,
        r#"gateway_refusals_total{principal="build",server="data",code="BUDGET_EXCEEDED"} 1"#,
        r#"gateway_paged_bytes_total{principal="build",server="data"} 2"#,
        r#"gateway_call_duration_seconds_count{principal="review",server="data"} 1"#,
        r#"gateway_sessions{principal="review"} 1"#,
    ] {
        assert!(everyone.contains(line), "{line} is not in\n{everyone}");
    }
    let own = review.metrics();
    assert!(own.contains(r#"tool="pid""#) && !own.contains("build"), "{own}");
}
