//! Command lines for what `tests/interop/install` put under `target/interop`.

use std::path::Path;

use serde_json::json;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// One of the scripts in `python/`, under the SDK of that major version.
pub fn python(major: u8, script: &str, args: &[&str]) -> Vec<String> {
    let script = format!("{ROOT}/tests/interop/python/{script}{major}.py");
    words([path(&format!("sdk{major}/bin/python")), script], args)
}

pub fn node(script: &str, args: &[&str]) -> Vec<String> {
    words([path("node/node"), path(&format!("node/{script}"))], args)
}

pub fn path(name: &str) -> String {
    let path = format!("{ROOT}/target/interop/{name}");
    assert!(Path::new(&path).exists(), "{path} is missing: use tests/interop/run");
    path
}

/// A server's table for a config.
pub fn entry(name: &str, command: &[String]) -> String {
    format!(
        "[mcp_servers.{name}]\ncommand = {}\nargs = {}\n",
        json!(command[0]),
        json!(command[1..])
    )
}

fn words(start: [String; 2], args: &[&str]) -> Vec<String> {
    start.into_iter().chain(args.iter().map(ToString::to_string)).collect()
}
