//! Searches that would never end, or would take all the memory there is.

use serde_json::json;

use super::*;

const ENDLESS: &str = "def again: again; again";

const ROWS: &str = r#"
[[tools]]
name = "rows"
text = { open = '{"limit":5,"rows":[', each = '{"id":{n},"p":{n},"ok":true}', join = ",", close = "]}", times = 16000 }

[[tools]]
name = "line"
text = { each = "ok id ", times = 400000 }
"#;

#[track_caller]
fn assert_stopped(reply: &Message, cause: &str) {
    assert_eq!(reply.refusal(), Some("LIMIT_EXCEEDED"), "{reply:?}");
    assert!(reply.text().contains(cause) && reply.text().contains("save"), "{reply:?}");
}

#[test]
fn a_search_ends_at_its_time_limit() {
    let (_sandbox, _, mut host) = serve(ROWS, "[results]\nread_timeout = \"300ms\"");
    let [rows, line] =
        ["rows", "line"].map(|tool| id_of(&host.call(&format!("mcp__data__{tool}"), json!({}))));
    for arguments in [
        json!({ "id": rows, "jq": ENDLESS }),
        json!({ "id": rows, "query": "$.rows[?@.p==value($..limit)].id" }),
        json!({ "id": line, "grep": "id.*error|ok" }),
    ] {
        assert_stopped(&host.call(READ, arguments), "more than 300ms");
    }
}

#[test]
fn a_search_ends_at_its_memory_limit_and_the_next_one_works() {
    let (_sandbox, _, mut host) = serve(ROWS, "[results]\nread_memory = \"100MiB\"");
    let id = id_of(&host.call("mcp__data__rows", json!({})));
    let selectors = format!("$.rows[{}*].*", "*,".repeat(999));
    for arguments in [
        json!({ "id": id, "jq": r#"[repeat("x" * 100000)]"# }),
        json!({ "id": id, "jq": "def deeper: 1 + deeper; deeper" }),
        json!({ "id": id, "query": selectors }),
    ] {
        assert_stopped(&host.call(READ, arguments), "more than 100.00 MiB of memory");
    }
    assert_stopped(
        &host.call(READ, json!({ "id": id, "jq": r#""x" * 1000000000000000"# })),
        "memory",
    );
    assert_eq!(host.call(READ, json!({ "id": id, "jq": ".rows | length" })).text(), "16000");
}

// The searches are found in /proc.
#[cfg(target_os = "linux")]
#[test]
fn searches_end_when_they_are_cancelled_and_when_the_gateway_is_killed() {
    use crate::support::{eventually, is_running, searches_of};
    let (_sandbox, _, mut host) = serve(ROWS, "[results]\nread_timeout = \"1h\"");
    let id = id_of(&host.call("mcp__data__rows", json!({})));
    let gateway = host.pid();
    let running = |count: usize| {
        eventually("the searches", || Some(searches_of(gateway)).filter(|it| it.len() == count))
    };
    let reads = [(); 8].map(|()| host.start_call(READ, json!({ "id": id, "jq": ENDLESS })));
    running(2);
    id_of(&host.call("mcp__data__rows", json!({})));
    assert!(host.call(READ, json!({ "id": id, "offset": 0 })).text().starts_with("{\"limit\""));
    reads.into_iter().for_each(|read| host.cancel(read));
    assert_eq!(host.call(READ, json!({ "id": id, "jq": ".limit" })).text(), "5");
    running(0);

    host.start_call(READ, json!({ "id": id, "jq": ENDLESS }));
    let search = running(1)[0];
    host.kill();
    eventually("the search's end", || (!is_running(search)).then_some(()));
}

#[cfg_attr(not(target_os = "linux"), ignore = "only Linux can start a program whose file is gone")]
#[test]
fn searches_work_after_the_program_s_file_is_replaced() {
    use crate::support::GATEWAY;
    let sandbox = Sandbox::new();
    sandbox.config(&sandbox.mock("data", ROWS).entry());
    // A link needs the same disk, and unlike a copy it is never open for writing when it is run.
    let folder = tempfile::tempdir_in(std::path::Path::new(GATEWAY).parent().unwrap()).unwrap();
    let program = folder.path().join("gateway");
    std::fs::hard_link(GATEWAY, &program).unwrap();
    let mut command = sandbox.program(&program);
    command.args(["run", "gateway.toml"]);
    let mut host = Host::spawn(command);
    host.initialize();
    let id = id_of(&host.call("mcp__data__rows", json!({})));
    std::fs::remove_file(&program).unwrap();
    std::fs::write(&program, "another version").unwrap();
    assert_eq!(host.call(READ, json!({ "id": id, "jq": ".limit" })).text(), "5");
}
