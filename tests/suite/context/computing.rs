//! Answers that take work over a whole result: `jq`, and a saved copy for the host's own tools.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::*;
use crate::support::eventually;

/// Each repeats its text as structured data, as the filesystem server does.
const SALES: &str = r#"
[[tools]]
name = "json"
text = { open = "[", each = '{"region":"north","amount":{n}},{"region":"south","amount":2}', join = ",", close = "]", times = 25000 }
structured = '{"content":"{text}"}'

[[tools]]
name = "csv"
text = { open = "region,amount\n", each = "north,{n}\nsouth,2\n", times = 25000 }
structured = '{"content":"{text}"}'
"#;

#[test]
fn a_sum_by_region_over_50_000_rows_takes_one_read_and_under_4_kb() {
    let (_sandbox, _, mut host) = serve(SALES, "");
    let jq = "group_by(.region) | map({(.[0].region): (map(.amount) | add)}) | add";
    for tool in ["mcp__data__json", "mcp__data__csv"] {
        let reply = host.call(tool, json!({}));
        assert!(reply.text().contains("jq ("), "{reply:?}");
        let sums = host.call(READ, json!({ "id": id_of(&reply), "jq": jq }));
        assert_eq!(sums.text(), r#"{"north":312512500,"south":50000}"#);
        let sent = reply.raw.len() + sums.raw.len();
        assert!(sent < 4000, "{sent}");
    }
}

#[test]
fn a_saved_copy_is_exact_private_read_only_and_goes_with_its_result() {
    let (sandbox, _, mut host) = serve(SALES, "");
    let id = id_of(&host.call("mcp__data__csv", json!({})));
    let mut save = || PathBuf::from(host.call(READ, json!({ "id": id, "save": true })).text());
    let path = save();
    assert!(path.is_absolute() && !path.starts_with(sandbox.state_dir()), "{path:?}");
    assert!(path.ends_with("text.csv") && fs::metadata(&path).unwrap().permissions().readonly());
    // Windows has no permission bits.
    #[cfg(unix)]
    for private in [&path, path.parent().unwrap()] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(private).unwrap().permissions().mode() & 0o077, 0);
    }
    // Windows may refuse to remove a read-only file.
    let writable = fs::metadata(sandbox.path("gateway.toml")).unwrap().permissions();
    fs::set_permissions(&path, writable).unwrap();
    fs::remove_file(&path).unwrap();
    fs::write(&path, "changed").unwrap();
    assert_eq!([save(), save()], [path.clone(), path.clone()]);
    assert!(fs::read_to_string(&path).unwrap() == sandbox.run(&["results", "show", &id]).stdout);

    // This id's last digits are an instant in 2024.
    let expired = path.parent().unwrap().with_file_name(format!("{}19000000000", "0".repeat(24)));
    fs::create_dir(&expired).unwrap();
    sandbox.run(&["results", "prune"]).exits(0);
    assert!(path.exists() && !expired.exists());
    sandbox.run(&["results", "prune", "--all"]).exits(0);
    assert!(!path.parent().unwrap().exists());
}

#[test]
fn the_status_tool_is_listed_only_where_a_tool_is_priced_or_counted() {
    const STATUS: &str = "gateway__spend_status";
    let budget = "[[budgets]]\nname = \"all\"\nlimit = 5\nwindow = \"day\"\n";
    let priced = |tools: &str| format!("{budget}[[rules]]\ntools = \"{tools}\"\nprice = 1");
    let counted = format!("{budget}unit = \"calls\"");
    for (policy, is_listed) in [(priced("other/*"), false), (priced("*"), true), (counted, true)] {
        let (_sandbox, _, mut host) = serve(LOG, &policy);
        assert_eq!(host.tool_names().contains(&STATUS.to_owned()), is_listed, "{policy}");
        assert!(host.call(STATUS, json!({})).text().contains("\"all\""));
        let own = json!(host.tools()[1..]).to_string();
        assert!(own.len() < 1800, "{}", own.len());
    }
}

#[test]
fn a_copy_is_of_the_largest_part_and_goes_when_it_is_read_after_its_expiry() {
    let fixture = r#"
[[tools]]
name = "rows"
text = "ok"
structured = '{"rows":"ROWS"}'
"#;
    let (_sandbox, _, mut host) = serve(&fixture.replace("ROWS", &"x".repeat(60_000)), "");
    let id = id_of(&host.call("mcp__data__rows", json!({})));
    let saved = host.call(READ, json!({ "id": id, "save": true }));
    let path = PathBuf::from(saved.text());
    assert!(path.ends_with("structured.json") && saved.raw.contains("`part`: text."), "{saved:?}");

    // This id's last digits are an instant in 2024.
    let id = format!("{}19000000000", "0".repeat(24));
    let expired = path.parent().unwrap().with_file_name(&id);
    fs::create_dir(&expired).unwrap();
    assert_eq!(host.call(READ, json!({ "id": id })).refusal(), Some("RESULT_NOT_FOUND"));
    assert!(path.exists() && !expired.exists());
}

#[test]
fn a_copy_goes_at_its_expiry_while_the_gateway_runs() {
    let (_sandbox, _, mut host) = serve(LOG, "[results]\nkeep_for = \"5s\"");
    let id = id_of(&host.call("mcp__data__log", json!({})));
    let path = PathBuf::from(host.call(READ, json!({ "id": id, "save": true })).text());
    assert!(path.is_absolute(), "{path:?}");
    eventually("the copy's removal", || (!path.exists()).then_some(()));
}
