//! `install` from an npm or Python package, whose own folder does not last.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;
use crate::support::GATEWAY;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_FILE: &str = "state/bin/version";
const INSTALL: [&str; 3] = ["install", ".mcp.json", "--yes"];

/// The gateway, where npm would keep it.
struct Package {
    program: PathBuf,
    _removed_on_drop: TempDir,
}

impl Package {
    fn new() -> Self {
        // A link, since a program that was just written is busy while another thread forks.
        let cache = tempfile::tempdir_in(Path::new(GATEWAY).parent().unwrap()).unwrap();
        let folder = cache.path().join("node_modules");
        fs::create_dir(&folder).unwrap();
        let program = folder.join(program_name());
        fs::hard_link(GATEWAY, &program).unwrap();
        Self { program, _removed_on_drop: cache }
    }

    #[track_caller]
    fn run(&self, sandbox: &Sandbox, args: &[&str]) -> Finished {
        let mut command = sandbox.program(&self.program);
        command.args(args);
        Finished::run(command, "")
    }

    #[track_caller]
    fn findings(&self, sandbox: &Sandbox, code: i32) -> Vec<String> {
        let report = self.run(sandbox, &["doctor", "--json"]).exits(code).json();
        let rule = |finding: &Value| finding["rule"].as_str().unwrap().to_owned();
        report["findings"].as_array().unwrap().iter().map(rule).collect()
    }
}

fn program_name() -> String {
    format!("gateway{}", std::env::consts::EXE_SUFFIX)
}

fn copy(sandbox: &Sandbox) -> PathBuf {
    sandbox.state_dir().join("bin").join(program_name())
}

fn program_of(sandbox: &Sandbox, name: &str) -> PathBuf {
    entry(sandbox, name)["command"].as_str().unwrap().into()
}

/// One mock server, in a file that `doctor` finds too.
fn with_host() -> (Sandbox, Package) {
    let sandbox = Sandbox::new();
    with_mock(&sandbox);
    sandbox.write("home/.claude.json", "{}");
    (sandbox, Package::new())
}

fn installed() -> (Sandbox, Package) {
    let (sandbox, package) = with_host();
    package.run(&sandbox, &INSTALL).exits(0);
    (sandbox, package)
}

#[test]
fn hosts_start_a_copy_outside_the_package_and_uninstall_gives_the_file_back() {
    let (sandbox, package) = with_host();
    let before = sandbox.read(".mcp.json");
    let said = package.run(&sandbox, &["install", ".mcp.json", "--yes", "--json"]).exits(0);
    assert_eq!(Path::new(said.json()["copy"].as_str().unwrap()), copy(&sandbox));
    assert_eq!(program_of(&sandbox, "web"), copy(&sandbox));
    start(&sandbox, "web").call("search", json!({})).result();
    assert!(package.findings(&sandbox, 0).is_empty());
    assert!(package.run(&sandbox, &INSTALL).exits(0).stdout.contains("Nothing to change."));

    package.run(&sandbox, &["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), before);
}

#[test]
fn nothing_is_copied_without_consent_or_without_an_entry_to_start_it() {
    let (sandbox, package) = with_host();
    let said = package.run(&sandbox, &["install", ".mcp.json", "--dry-run"]).exits(0);
    assert!(said.stdout.contains("will be copied to"), "{}", said.stdout);
    let unasked = package.run(&sandbox, &["install", ".mcp.json"]);
    assert!(unasked.stderr.contains("--yes"), "{}", unasked.stderr);
    sandbox.write(".mcp.json", r#"{"mcpServers": {}}"#);
    package.run(&sandbox, &INSTALL).exits(0);
    assert!(!sandbox.path("state/bin").exists());
}

#[test]
fn the_copy_is_outside_appdata_even_if_the_state_is_there() {
    let (sandbox, package) = with_host();
    sandbox.write("home/AppData/Roaming/gateway/backups/earlier", "");
    let mut install = sandbox.program(&package.program);
    install.args(INSTALL).env_remove("GATEWAY_STATE_DIR");
    Finished::run(install, "").exits(0);
    let folder = sandbox.path("home/.local/state/gateway/bin");
    assert_eq!(program_of(&sandbox, "web"), folder.join(program_name()));
}

#[test]
fn an_older_copy_is_reported_and_replaced_while_it_runs() {
    let (sandbox, package) = installed();
    let file = sandbox.read(".mcp.json");
    let mut running = start(&sandbox, "web");
    sandbox.write(VERSION_FILE, "0.0.9");
    assert_eq!(package.findings(&sandbox, 0), ["other-version"]);

    package.run(&sandbox, &INSTALL).exits(0);
    assert_eq!(sandbox.read(VERSION_FILE), VERSION);
    assert_eq!(sandbox.read(".mcp.json"), file);
    assert!(package.findings(&sandbox, 0).is_empty());
    running.call("search", json!({})).result();
    start(&sandbox, "web").call("search", json!({})).result();
}

#[test]
fn a_newer_copy_is_kept_and_another_build_of_this_version_is_not() {
    let (sandbox, package) = installed();
    fs::write(copy(&sandbox), "another").unwrap();
    sandbox.write(VERSION_FILE, "999.0.0");
    let said = package.run(&sandbox, &INSTALL).exits(0);
    assert!(said.stderr.contains("999.0.0, which is newer"), "{}", said.stderr);
    assert_eq!(fs::metadata(copy(&sandbox)).unwrap().len(), 7);
    assert_eq!(package.findings(&sandbox, 0), ["other-version"]);

    sandbox.write(VERSION_FILE, VERSION);
    package.run(&sandbox, &INSTALL).exits(0);
    start(&sandbox, "web").call("search", json!({})).result();
}

#[test]
fn a_missing_copy_is_reported_and_put_back_for_a_merged_entry() {
    let (sandbox, package) = with_host();
    package.run(&sandbox, &["install", ".mcp.json", "--yes", "--merge"]).exits(0);
    let file = sandbox.read(".mcp.json");
    fs::remove_file(copy(&sandbox)).unwrap();
    sandbox.write(VERSION_FILE, "999.0.0");
    assert_eq!(package.findings(&sandbox, 1), ["missing-gateway"]);

    package.run(&sandbox, &INSTALL).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), file);
    assert!(copy(&sandbox).is_file() && package.findings(&sandbox, 0).is_empty());
}

#[test]
fn entries_that_another_gateway_wrote_move_to_the_copy() {
    let (sandbox, package) = with_host();
    let before = sandbox.read(".mcp.json");
    sandbox.run(&INSTALL).exits(0);
    assert!(!copy(&sandbox).exists());
    assert_eq!(package.findings(&sandbox, 0), ["other-gateway"]);

    package.run(&sandbox, &INSTALL).exits(0);
    assert_eq!(program_of(&sandbox, "web"), copy(&sandbox));
    package.run(&sandbox, &["uninstall", ".mcp.json", "--yes"]).exits(0);
    assert_eq!(sandbox.read(".mcp.json"), before);
}

#[test]
fn no_host_is_changed_if_the_copy_cannot_be_made() {
    let (sandbox, package) = with_host();
    let before = sandbox.read(".mcp.json");
    sandbox.write("state/bin", "not a folder");
    let said = package.run(&sandbox, &INSTALL).exits(1);
    assert!(said.stderr.contains("cannot write"), "{}", said.stderr);
    assert_eq!(sandbox.read(".mcp.json"), before);
}

#[test]
fn the_advice_works_with_no_gateway_on_the_path() {
    let (sandbox, package) = with_host();
    let said = package.run(&sandbox, &INSTALL).exits(0).stdout;
    let folder = copy(&sandbox).parent().unwrap().display().to_string();
    let status = said.lines().find(|line| line.starts_with("To see what has been spent"));
    assert!(status.unwrap().contains(&folder), "{said}");
    assert!(said.contains(&format!("add {folder} to your PATH")), "{said}");

    sandbox.write(VERSION_FILE, "0.0.9");
    let said = package.run(&sandbox, &["doctor"]).exits(0).stdout;
    assert!(said.contains("`install --all` from this package"), "{said}");
}

#[test]
fn only_replaced_copies_are_cleared_from_the_folder() {
    let (sandbox, package) = with_host();
    let write = |name: &str| sandbox.write(&format!("state/bin/{name}"), "");
    let replaced = write(&format!("{}.0a1b.old", program_name()));
    let kept = [write("deploy.sh.old"), write(&format!("{}.old", program_name()))];
    package.run(&sandbox, &INSTALL).exits(0);
    assert!(!replaced.exists() && kept.iter().all(|path| path.exists()));
}

#[cfg_attr(not(target_os = "linux"), ignore = "the disk needs a mount namespace")]
#[test]
fn no_host_is_changed_if_the_copy_could_not_be_started() {
    let (sandbox, package) = with_host();
    let before = sandbox.read(".mcp.json");
    fs::create_dir_all(sandbox.state_dir()).unwrap();
    let script = r#"mount -t tmpfs -o noexec none "$GATEWAY_STATE_DIR" && exec "$@""#;
    let mut command = sandbox.program("unshare");
    command.args(["-rm", "sh", "-c", script, "sh"]).arg(&package.program).args(INSTALL);
    let said = Finished::run(command, "").exits(1);
    assert!(said.stderr.contains("programs may not run"), "{}", said.stderr);
    assert_eq!(sandbox.read(".mcp.json"), before);
}
