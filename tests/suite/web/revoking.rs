//! Edits that take access away.

use serde_json::json;

use super::client::Served;
use crate::support::eventually;

const ANN: &str = "[[principals]]\nname = 'ann'\ntoken = 'ann-token'\n";
const MEMBERSHIP: &str = "groups = 'research'\n";
const RESEARCH: &str = "[[groups]]\nname = 'research'\ntools = 'data/pid'\n";
const SALES: &str = "[[groups]]\nname = 'sales'\ntools = 'data/echo'\n";

fn edit(served: &Served, old: &str, new: &str) {
    served.sandbox.config(&served.sandbox.read("gateway.toml").replace(old, new));
}

fn wait_for_log(served: &Served, text: &str) {
    eventually(text, || served.process.stderr().contains(text).then_some(()));
}

/// Which of the tools `pid` and `echo` she has.
fn tools_of_ann(served: &Served) -> Option<[bool; 2]> {
    let listed = served.peer().bearing("ann-token").ask("tools/list", json!({})).text().ok()?;
    let has = |tool: &str| listed.contains(&format!("\"{tool}\""));
    listed.contains("\"result\"").then(|| [has("pid"), has("echo")])
}

#[test]
fn removing_a_group_or_a_membership_never_gives_every_tool() {
    for (others, removed, warning) in [
        (SALES, RESEARCH, "ann has no tools, since"),
        (SALES, MEMBERSHIP, "ann has no tools, since"),
        ("", RESEARCH, "EVERY tool after a restart"),
    ] {
        let served = Served::start(&[ANN, MEMBERSHIP, RESEARCH, others].concat(), &[]);
        assert_eq!(tools_of_ann(&served), Some([true, false]));
        edit(&served, removed, "");
        wait_for_log(&served, warning);
        assert_eq!(eventually("her tools", || tools_of_ann(&served)), [false, false]);
    }
}

#[test]
fn groups_without_any_table_limit_nothing_and_the_log_says_so() {
    let served = Served::start(&[ANN, MEMBERSHIP].concat(), &[]);
    assert_eq!(tools_of_ann(&served), Some([true, true]));
    wait_for_log(&served, "ann has every tool");
}
