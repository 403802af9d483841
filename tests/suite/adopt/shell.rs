//! Completions, the manual page and the schema.

use super::*;

#[test]
fn completions_know_the_commands_and_the_hosts() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().run(&["completions", shell]).exits(0).stdout;
        assert!(script.contains("uninstall") && script.contains("claude-desktop"), "{shell}");
    }
}

#[test]
fn the_manual_page_has_each_command_with_its_options_and_examples() {
    let page = Sandbox::new().run(&["man"]).exits(0).stdout;
    for part in
        [".TH gateway 1", ".SS \"gateway wrap\"", "dry\\-run", "gateway import \\-\\-host codex"]
    {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn the_printed_schema_accepts_what_import_prints() {
    let sandbox = Sandbox::new();
    with_mock(&sandbox);
    let schema = jsonschema::validator_for(&sandbox.run(&["schema"]).exits(0).json()).unwrap();
    let config: Value =
        toml::from_str(&sandbox.run(&["import", ".mcp.json"]).exits(0).stdout).unwrap();
    assert!(schema.is_valid(&config) && !schema.is_valid(&json!({"budget": []})));
}
