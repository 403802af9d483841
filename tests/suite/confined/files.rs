//! The files and variables that a confined server has.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::probe::{Machine, Probe, TABLE};
use crate::support::eventually;

#[test]
fn only_granted_files_can_be_read_and_written() {
    let machine = Machine::new();
    let (note, out) =
        (machine.write("home/notes/a.txt", "tides"), machine.write("home/notes/out/b.txt", ""));
    let (keys, link) = (machine.path("home/.aws/credentials"), machine.path("home/notes/link"));
    let outside = machine.write("elsewhere/c.txt", "other");
    symlink(&keys, &link).unwrap();

    let mut probe = machine.start(&format!("{TABLE}read = ['~/notes']\nwrite = ['~/notes/out']"));
    assert_eq!(probe.can("read", &note), "tides");
    probe.can("write", &out);
    assert_eq!(machine.read("home/notes/out/b.txt"), "written");
    for path in [&keys, &link, &outside] {
        assert!(probe.cannot("read", path).contains("`read` and `write` in [[sandboxes]]"));
    }
    probe.cannot("write", &note);
    probe.cannot("write", machine.path("app/probe.py"));

    let mut free = machine.start("");
    for path in [&keys, &link, &outside] {
        free.can("read", path);
    }
    free.can("write", &note);
    free.can("write", machine.path("app/probe.py"));
}

#[test]
fn the_policy_and_the_state_folder_are_hidden_though_their_parent_is_granted() {
    let machine = Machine::new();
    let own = [
        machine.write("state/kept.txt", "kept"),
        machine.path("gateway.toml"),
        machine.write("home/.cursor/mcp.json", "{}"),
    ];
    let mut probe = machine.start(&format!("{TABLE}write = ['.']"));
    probe.can("write", machine.path("new.txt"));
    assert_eq!(machine.read("new.txt"), "written");
    for path in &own {
        probe.cannot("read", path);
        probe.cannot("write", path);
        probe.cannot("rename", path);
        probe.cannot("rename", path.parent());
    }
    probe.cannot("list", machine.state_dir());

    let mut free = machine.start("");
    for path in &own {
        free.can("read", path);
        free.can("write", path);
        free.can("rename", path);
    }
    assert!(free.can("list", machine.state_dir()).contains("kept.txt"));
}

#[test]
fn an_env_file_is_hidden_though_its_folder_is_granted() {
    let machine = Machine::new();
    let file = machine.write("work/.env", "NOTES_MODE=quiet\n");
    let mut probe = machine.start(&format!("env_file = 'work/.env'\n{TABLE}write = ['work']"));
    assert_eq!(probe.can("variable", "NOTES_MODE"), "quiet");
    probe.can("write", machine.path("work/new.txt"));
    for tool in ["read", "write", "rename"] {
        probe.cannot(tool, &file);
    }
    machine.start(&format!("{TABLE}write = ['work']")).can("write", &file);
}

#[test]
fn a_policy_that_an_editor_replaces_is_hidden_again() {
    let machine = Machine::new();
    let mut probe = machine.start(&format!("{TABLE}read = ['.']"));
    let config = machine.config(&format!("{}\n# edited", machine.read("gateway.toml")));
    eventually("the new file to be hidden", || {
        let reply = probe.host.call("mcp__probe__read", json!({ "it": config }));
        reply.text().contains("PermissionError").then_some(())
    });
}

#[test]
fn the_private_home_lasts_and_is_not_the_real_one() {
    let machine = Machine::new();
    machine.start(TABLE).can("write", "~/cache.txt");
    assert_eq!(machine.start(TABLE).can("read", "~/cache.txt"), "written");
    assert!(!machine.path("home/cache.txt").exists());
}

#[test]
fn a_file_whose_grant_was_removed_is_not_read_as_empty() {
    let machine = Machine::new();
    let note = machine.write("home/note.txt", "tides");
    let granted = format!("{TABLE}read = ['~/note.txt']");
    assert_eq!(machine.start(&granted).can("read", &note), "tides");
    machine.start(TABLE).cannot("read", &note);
    assert_eq!(machine.start(&granted).can("read", &note), "tides");
}

#[test]
fn under_wrap_only_granted_variables_are_inherited() {
    let machine = Machine::new();
    let start = |policy: &str| {
        let mut gateway = machine.wrap(policy);
        gateway.env("NOTES_KEY", "own").env("OTHER_KEY", "other");
        Probe::behind(gateway, "")
    };
    let mut probe = start(&format!("{TABLE}env = ['NOTES_*']"));
    assert_eq!(probe.can("variable", "NOTES_KEY"), "own");
    probe.cannot("variable", "OTHER_KEY");
    probe.cannot("read", "~/.aws/credentials");
    let mut free = start("");
    assert_eq!(free.can("variable", "OTHER_KEY"), "other");
    free.can("read", "~/.aws/credentials");
}
