//! Edits while the gateway runs.

use super::*;
use crate::config::PolicyWatch;

const CONFIG: &str = "policies = ['team.toml']\n[mcp_servers.a]\ncommand = 'x'\n";

fn team(price: &str) -> String {
    format!(
        "[[budgets]]\nname = 'd'\nlimit = 1\nwindow = 'day'\n[[rules]]\ntools = 'a/*'\nprice = {price}\n"
    )
}

fn watched() -> (Folder, PolicyWatch) {
    let folder = Folder::new();
    folder.write("team.toml", team("0.25"));
    let watch = PolicyWatch::new(&folder.load("gateway.toml", CONFIG));
    (folder, watch)
}

#[test]
fn an_edit_of_the_same_length_is_seen_at_once_and_only_once() {
    let (folder, mut watch) = watched();
    assert!(watch.changed().is_none());
    folder.write("team.toml", team("0.75"));
    assert_eq!(price(&watch.changed().unwrap().unwrap(), "a").unwrap(), "0.75");
    assert!(watch.changed().is_none());
}

// Windows does not say which file system holds a file, so no stamps are given there.
#[cfg(unix)]
#[test]
fn stamps_are_given_once_the_files_have_settled_and_show_the_next_edit() {
    let (folder, mut watch) = watched();
    assert!(watch.changed_once_saved().is_none());
    assert!(watch.stamps().is_none());
    let settled = (0..100).find_map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert!(watch.changed_once_saved().is_none());
        watch.stamps()
    });
    let stamps = settled.unwrap();
    assert!(stamps.are_current());
    folder.write("team.toml", team("0.75"));
    assert!(!stamps.are_current());
    assert_eq!(price(&watch.changed_once_saved().unwrap().unwrap(), "a").unwrap(), "0.75");
}

#[test]
fn an_edit_that_touches_no_setting_is_not_a_reload() {
    let (folder, mut watch) = watched();
    folder.write("gateway.toml", format!("# a comment\n{CONFIG}args = ['new']"));
    assert!(watch.changed().is_none());
}

#[test]
fn a_file_that_is_emptied_or_removed_is_an_error_until_it_is_back() {
    for name in ["team.toml", "gateway.toml"] {
        let (folder, mut watch) = watched();
        let good = fs::read(folder.path(name)).unwrap();
        folder.write(name, "");
        assert!(watch.changed().unwrap().unwrap_err().contains("is empty"));
        fs::remove_file(folder.path(name)).unwrap();
        assert!(watch.changed().unwrap().unwrap_err().contains("does not exist"));
        folder.write(name, good);
        assert_eq!(price(&watch.changed().unwrap().unwrap(), "a").unwrap(), "0.25");
    }
}

#[test]
fn a_policy_file_that_was_missing_or_is_newly_named_is_watched_too() {
    let folder = Folder::new();
    let mut watch = PolicyWatch::new(&folder.load("gateway.toml", CONFIG));
    folder.write("team.toml", team("0.25"));
    assert!(watch.changed().unwrap().is_ok());
    folder.write("gateway.toml", CONFIG.replace("team", "other"));
    assert!(watch.changed().unwrap().is_err());
    folder.write("other.toml", team("0.75"));
    assert_eq!(price(&watch.changed().unwrap().unwrap(), "a").unwrap(), "0.75");
}

#[test]
fn an_edit_that_needs_a_restart_does_not_loosen_anything_meanwhile() {
    for edited in
        [format!("state_dir = 'elsewhere'\n{CONFIG}"), "[mcp_servers.b]\ncommand = 'x'".into()]
    {
        let (folder, mut watch) = watched();
        folder.write("gateway.toml", &edited);
        assert!(watch.changed().unwrap().unwrap_err().contains("restart"), "{edited}");
    }
}

#[test]
fn a_policy_file_that_cannot_be_parsed_withdraws_no_token() {
    let folder = Folder::new();
    folder.write("team.toml", "[[principals]]\nname = 'ann'\ntoken = 'ann-token'");
    let mut watch = PolicyWatch::new(&folder.load("gateway.toml", CONFIG));
    for (text, tokens) in [("[[principals", 1), ("", 1), ("[limits]\nmistake = 1", 0)] {
        folder.write("team.toml", text);
        assert!(watch.changed().unwrap().is_err(), "{text}");
        assert_eq!(watch.roster().principals[0].token_sha256.len(), tokens, "{text}");
    }
}

#[test]
fn an_error_at_the_start_that_may_hide_the_groups_gives_nobody_every_tool() {
    let ann = "[[principals]]\nname = 'ann'\ntoken = 'ann-token'\n";
    let auth = "[auth]\nissuer = 'https://a.example'\naudience = 'https://b.example'\n";
    let have_every_tool = |watch: &PolicyWatch| {
        let roster = watch.roster();
        let listed = roster.with_group_tools(roster.principals[0].clone());
        [listed, roster.signed_in("bob", &[]).unwrap()].map(|it| it.tools.is_none())
    };
    for (more, expected) in [(auth, false), ("groups = 'research'\n", false), ("", true)] {
        let folder = Folder::new();
        let config = folder.load("gateway.toml", [CONFIG, ann, more].concat());
        let mut watch = PolicyWatch::new(&config);
        assert_eq!(have_every_tool(&watch), [expected; 2], "{more}");
        folder.write("team.toml", team("0.01"));
        assert!(watch.changed().unwrap().is_ok(), "{more}");
        assert_eq!(have_every_tool(&watch), [true; 2], "{more}");
    }
}
