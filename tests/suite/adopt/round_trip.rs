//! Whatever a file looks like, uninstall gives it back.

use std::fs;

use super::*;

/// A file's name, its text, and how many of its entries can be wrapped.
const FILES: &[(&str, &str, usize)] = &[
    (
        "claude_desktop_config.json",
        r#"{
  "theme": "dark",
  "mcpServers": {
    "two words": {
      "args": [
        "-y",
        "D:\\"
      ],
      "command": "C:\\Program Files\\tool\u002eexe"
    },
    "bare": {
      "command": "tool"
    },
    "off": { "command": "tool", "disabled": true },
    "-dash": {"command":"tool","args":[ ]}
  }
}
"#,
        3,
    ),
    (
        ".vscode/mcp.json",
        "\u{feff}{\r\n\t// café\r\n\t\"servers\": {\r\n\t\t\"a\": {\r\n\t\t\t\"command\": \"tool\", // why\r\n\
         \t\t\t\"env\": {\"K\": \"${input:key}\"},\r\n\t\t},\r\n\t\t// \"old\": {},\r\n\
         \t\t\"far\": {\"url\": \"https://a.invalid\"}, /* end */\r\n\t\t\"b\": {\"command\": \"tool\"} },\r\n}",
        2,
    ),
    (
        ".cursor/mcp.json",
        r#"{"mcpServers":{"line":{"command":"tool 'a b'"},"both":{"command":"tool a","args":["b"]},"text":{"command":"tool","args":"a b"},"null":{"command":"tool","args":null},"own":{"command":"gateway","args":["wrap","--price","1","--","tool"]}}}"#,
        4,
    ),
    (
        "opencode.json",
        r#"{"mcp": {"a": {"type": "local", "command": ["tool", "{env:A}", "--"]}}}"#,
        1,
    ),
    (
        ".zed/settings.json",
        r#"{"context_servers": {"old": {"command": {"path": "tool"}}, "ext": {"settings": {}}}}"#,
        1,
    ),
    (
        ".claude.json",
        r#"{"mcpServers": {"a": {"command": "x"}}, "projects": {"/p": {"mcpServers": {"a": {"command": "y"}}}}}"#,
        2,
    ),
    (
        ".codex/config.toml",
        "model = 'm'\r\n\r\n[mcp_servers]\r\ninline = { command = 'tool' }\r\ndotted.command = 'tool'\r\n\r\n\
         # Notes.\r\n[mcp_servers.a]\r\n  command = 'C:\\tool' # why\r\nenabled_tools = ['read']\r\n\
         [mcp_servers.a.env]\r\nK = '1'\r\n\r\n[mcp_servers.\"b c\"]\r\nargs = [\r\n  'x', # first\r\n]\r\n\
         command = \"tool\"\r\n[mcp_servers.last]\r\ncommand = 'tool'",
        5,
    ),
];

fn count(finished: &Finished, action: &str) -> usize {
    actions(finished).iter().filter(|said| said.ends_with(action)).count()
}

fn commented(name: &str, text: &str) -> String {
    let mark = if name.ends_with(".toml") { "#" } else { "//" };
    format!("{text}\r\n{mark} added later")
}

#[test]
fn install_wraps_once_and_uninstall_gives_every_byte_back() {
    for (name, text, wrappable) in FILES {
        let sandbox = Sandbox::new();
        sandbox.write(name, text);
        let install = ["install", name, "--yes", "--json"];
        assert_eq!(count(&sandbox.run(&install).exits(0), "wrapped"), *wrappable, "{name}");
        assert_eq!(sandbox.run(&install).exits(0).json()["changes"], json!([]), "{name}");
        let undone = sandbox.run(&["uninstall", name, "--yes", "--json"]).exits(0);
        assert_eq!((count(&undone, "restored"), &*sandbox.read(name)), (*wrappable, *text));
        let again = sandbox.run(&["uninstall", name, "--yes", "--json"]).exits(0);
        assert_eq!(again.json()["changes"], json!([]), "{name}");
    }
}

#[test]
fn after_a_later_edit_uninstall_changes_only_what_install_did() {
    for (name, text, _) in FILES {
        let sandbox = Sandbox::new();
        sandbox.write(name, text);
        sandbox.run(&["install", name, "--yes"]).exits(0);
        sandbox.write(name, commented(name, &sandbox.read(name)));
        sandbox.run(&["uninstall", name, "--yes"]).exits(0);
        assert_eq!(sandbox.read(name), commented(name, text));
    }
}

#[test]
fn a_merge_is_undone_exactly_or_after_an_edit_entry_by_entry() {
    for (name, text, _) in FILES {
        let sandbox = Sandbox::new();
        sandbox.write(name, text);
        let merge = ["install", name, "--merge", "--yes", "--json"];
        let imported = || {
            let toml = sandbox.run(&["import", name]).exits(0).stdout;
            toml.parse::<toml::Table>().unwrap()
        };
        let original = imported();
        assert!(count(&sandbox.run(&merge).exits(0), "merged") > 0, "{name}");
        assert_eq!(sandbox.run(&merge).exits(0).json()["changes"], json!([]), "{name}");
        sandbox.run(&["uninstall", name, "--yes"]).exits(0);
        assert_eq!(sandbox.read(name), *text);

        sandbox.run(&merge).exits(0);
        sandbox.write(name, commented(name, &sandbox.read(name)));
        sandbox.run(&["uninstall", name, "--yes"]).exits(0);
        assert_eq!(imported(), original, "{name}");
        assert!(sandbox.read(name).contains("added later"), "{name}");
    }
}

#[test]
fn edits_to_wrapped_entries_survive_also_with_the_backups_gone() {
    let text =
        r#"{"mcpServers": {"a": {"command": "tool", "args": ["v1"]}, "b": {"command": "old"}}}"#;
    let edit =
        |text: &str| text.replace("v1", "v2").replace("old", "new").replace("\"a\":", "\"z\":");
    for keep_backups in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.write("m.json", text);
        sandbox.run(&["install", "m.json", "--yes"]).exits(0);
        sandbox.write("m.json", edit(&sandbox.read("m.json")));
        if !keep_backups {
            fs::remove_dir_all(sandbox.state_dir()).unwrap();
        }
        sandbox.run(&["uninstall", "m.json", "--yes"]).exits(0);
        assert_eq!(sandbox.read("m.json"), edit(text));
    }
}

#[test]
fn a_utf16_file_stays_utf16() {
    let sandbox = Sandbox::new();
    let text = "\u{feff}{\"mcpServers\": {\"é\": {\"command\": \"tool\"}}}";
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let path = sandbox.write("m.json", &bytes);
    sandbox.run(&["install", "m.json", "--yes"]).exits(0);
    let installed = fs::read(&path).unwrap();
    assert!(installed.starts_with(&bytes[..20]) && installed.len() > bytes.len());
    sandbox.run(&["uninstall", "m.json", "--yes"]).exits(0);
    assert_eq!(fs::read(&path).unwrap(), bytes);
}
