//! What those who run `serve` look at.

use reqwest::Method;
use serde_json::json;

use super::client::Served;
use crate::support::eventually;

const TEAM: &str = r#"
[[principals]]
name = "build"
token = "build-token"

[[principals]]
name = "watch"
token = "watch-token"

[[budgets]]
name = 'a "b"'
limit = 2
window = "total"
per = "principal"

[[rules]]
tools = "data/echo"
price = 0.25
"#;

#[test]
fn a_monitor_sees_what_each_budget_has_left() {
    let served = Served::start(TEAM, &["--monitor", "watch"]);
    let (build, watch) =
        (served.peer().bearing("build-token"), served.peer().bearing("watch-token"));
    build.call("echo", json!({ "text": "a" })).result();
    let page = eventually("the ledger", || {
        Some(watch.metrics()).filter(|page| page.contains("gateway_ledger_up 1"))
    });
    let labels = r#"{budget="a \"b\"",unit="cost",mode="enforce",key="build"}"#;
    assert!(page.contains(&format!("gateway_budget_limit{labels} 2")), "{page}");
    assert!(page.contains(&format!("gateway_budget_remaining{labels} 1.75")), "{page}");
    assert!(!build.metrics().contains("gateway_budget_limit{"));
}

#[cfg_attr(windows, ignore = "Windows lets nobody delete or move a ledger that is open")]
#[test]
fn readiness_follows_the_ledger_and_needs_no_token() {
    let served = Served::start(TEAM, &[]);
    let build = served.peer().bearing("build-token");
    let status = |path: &str| served.peer().fetch(Method::GET, path).status().as_u16();
    build.call("echo", json!({ "text": "a" })).result();
    eventually("readiness", || (status("/readyz") == 200).then_some(()));
    std::fs::remove_file(served.sandbox.state_dir().join("ledger.db")).unwrap();
    eventually("the outage", || (status("/readyz") == 503).then_some(()));
    assert_eq!(status("/healthz"), 200);
    assert!(build.metrics().contains("gateway_ledger_up 0"));
}

#[test]
fn the_dashboard_is_for_monitors_and_only_reads() {
    let served = Served::start(TEAM, &["--monitor", "watch", "--dashboard"]);
    let build = served.peer().bearing("build-token");
    build.call("echo", json!({ "text": "a" })).result();
    for stranger in [served.peer(), build] {
        let refused = stranger.fetch(Method::GET, "/dashboard/api/log");
        assert_eq!(refused.status(), 401);
        assert!(refused.headers()["www-authenticate"].to_str().unwrap().starts_with("Basic"));
    }
    // `:watch-token`, as a browser sends it.
    let browser = served.peer().with("authorization", "Basic OndhdGNoLXRva2Vu");
    let text = |path: &str| browser.fetch(Method::GET, path).text().unwrap();
    assert!(text("/dashboard").contains("main.js"));
    assert!(text("/dashboard/api/now").contains(r#""can_decide":false"#));
    eventually("the call", || text("/dashboard/api/log").contains("build").then_some(()));
    assert_eq!(browser.fetch(Method::GET, "/metrics").status(), 401);
    let watch = served.peer().bearing("watch-token");
    assert_eq!(watch.fetch(Method::POST, "/dashboard/api/approvals/1/approve").status(), 404);
}

#[test]
fn there_is_no_dashboard_unless_it_is_asked_for() {
    let served = Served::start(TEAM, &["--monitor", "watch"]);
    let watch = served.peer().bearing("watch-token");
    assert_eq!(watch.fetch(Method::GET, "/dashboard/").status(), 404);
}

#[test]
fn a_job_that_ends_cheaper_is_a_refund() {
    let rule = "[[budgets]]\nname = 'all'\nlimit = 9\nwindow = 'total'\n\
                [[rules]]\ntools = 'data/echo'\nprice = 1\nactual = { path = '$.pages', per_unit = 0.25 }\n\
                job = { id = '$.id', poll = 'regional', argument = '$.id', done = { path = '$.status', equals = ['done'] } }";
    let served = Served::start(rule, &[]);
    let peer = served.peer().open();
    let job = |status: &str| json!({ "id": "j", "status": status, "pages": 3 }).to_string();
    peer.call("echo", json!({ "text": job("running") })).result();
    for _ in 0..2 {
        peer.call("regional", json!({ "id": "j", "region": job("done") })).result();
    }
    let page = peer.metrics();
    for line in [
        r#"gateway_spend_total{server="data",tool="echo"} 1.0"#,
        r#"gateway_refunds_total{server="data",tool="echo"} 0.25"#,
    ] {
        assert!(page.contains(line), "{line} is not in\n{page}");
    }
}
