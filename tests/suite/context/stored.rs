//! The store across processes, and `gateway results`.

use serde_json::json;

use super::*;

#[test]
fn a_result_outlives_a_killed_gateway_until_it_is_pruned() {
    let (sandbox, mock, mut host) = serve(LOG, "");
    let id = id_of(&host.call("mcp__data__log", json!({})));
    host.kill();
    let mut host = sandbox.serve(&mock.entry());
    assert!(host.call(READ, json!({ "id": id, "line": 7 })).text().starts_with("entry 7:"));

    let listed = sandbox.run(&["results", "list", "--json"]).exits(0).json();
    let facts = ["id", "server", "tool", "lines"].map(|key| listed[0][key].clone());
    assert_eq!(json!(facts), json!([id, "data", "log", 20_000]));
    assert!(sandbox.run(&["results", "list"]).stdout.contains(&format!("{id}  data/log")));

    assert_eq!(sandbox.run(&["results", "prune", "--json"]).exits(0).json()["removed"], 0);
    assert_eq!(sandbox.run(&["results", "prune", "--all", "--json"]).json()["removed"], 1);
    assert_eq!(host.call(READ, json!({ "id": id })).refusal(), Some("RESULT_NOT_FOUND"));
    assert!(sandbox.run(&["results", "show", &id]).exits(1).stderr.contains("no stored result"));
}

#[test]
fn prune_applies_a_config_s_limits_and_leaves_other_files() {
    let (sandbox, _, mut host) = serve(LOG, "");
    let ids = [(); 2].map(|()| id_of(&host.call("mcp__data__log", json!({}))));
    sandbox.write("state/results/notes.txt", "mine");
    sandbox.write("small.toml", "[results]\nmax_store = \"1MiB\"");
    let pruned = sandbox.run(&["results", "prune", "--config", "small.toml"]).exits(0);
    assert!(pruned.stdout.starts_with("Removed 1 stored result,"), "{pruned:?}");
    assert_eq!(sandbox.run(&["results", "list", "--json"]).json()[0]["id"], ids[1]);
    assert_eq!(sandbox.read("state/results/notes.txt"), "mine");
}

#[test]
fn show_spells_out_control_characters_only_on_a_terminal() {
    let fixture = "[[tools]]\nname = \"log\"\ntext = { each = \"\\u001b[2J\\n\", times = 400 }";
    let (sandbox, _, mut host) = serve(fixture, "[results]\npage_out_above = \"1KiB\"");
    let id = id_of(&host.call("mcp__data__log", json!({})));
    assert_eq!(sandbox.run(&["results", "show", &id]).stdout, "\x1b[2J\n".repeat(400));
    let shown = sandbox.run_in_terminal(&["results", "show", &id], "").stdout;
    assert!(shown.contains("\\u{1b}[2J") && !shown.contains('\x1b'));
}
