//! A state folder that the released gateway wrote opens whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::fixture;
use crate::remote::authority::Protected;
use crate::remote::{WORK, connect};
use crate::support::Sandbox;

fn released_folder() -> Sandbox {
    let sandbox = fixture::configs();
    fixture::copy(&sandbox, "state");
    sandbox
}

/// The one file or folder in `folder` whose name starts with `start`.
fn find(sandbox: &Sandbox, folder: &str, start: &str) -> PathBuf {
    let mut entries = sandbox.path(folder).read_dir().unwrap().map(Result::unwrap);
    entries.find(|entry| entry.file_name().to_str().unwrap().starts_with(start)).unwrap().path()
}

#[test]
fn the_ledger_its_approvals_a_batch_and_a_stored_result_give_the_same_answers() {
    fixture::replay(&released_folder(), "sqlite");
}

#[test]
fn the_lock_file_still_withholds_only_a_changed_tool() {
    let sandbox = released_folder();
    let changed = "name = \"buy\"\ndescription = \"Changed\"";
    sandbox.write("shop.toml", sandbox.read("shop.toml").replace("name = \"buy\"", changed));
    let mut host = sandbox.host(&["run", "gateway.toml"]);
    host.initialize();
    let mut names = host.tool_names();
    names.retain(|name| name.starts_with("mcp__"));
    assert_eq!(names, ["mcp__shop__order", "mcp__shop__hang", "mcp__shop__export"]);
}

#[test]
fn a_trust_record_still_holds_and_only_under_its_own_key() {
    let sandbox = released_folder();
    sandbox.run(&["check", "trusted.toml"]).exits(0);
    sandbox.write("state/trusted/key", "0123456789abcdef0123456789abcdef");
    sandbox.run(&["check", "trusted.toml"]).exits(1);
}

#[test]
fn a_login_is_still_sent_and_refreshed() {
    const SERVER: &str = "http://127.0.0.1:28701";
    const AUTHORITY: &str = "http://127.0.0.1:28702";
    let (sandbox, protected) = (released_folder(), Protected::start());
    let (server, authority) = (protected.server.url(""), protected.authority.url(""));
    let readdress = |text: String| text.replace(AUTHORITY, &authority).replace(SERVER, &server);
    // A login is filed under its server's address, and this test's servers take any free port.
    let file_for = |origin: &str| {
        let entry: Value = json!(["api", format!("{origin}/mcp")]);
        format!("state/logins/{}.json", hex::encode(Sha256::digest(entry.to_string())))
    };
    sandbox.write(&file_for(&server), readdress(sandbox.read(&file_for(SERVER))));
    sandbox.config(&readdress(sandbox.read("remote.toml")));
    fs::remove_file(sandbox.path("gateway.toml.lock")).unwrap();
    {
        let mut grants = protected.grants.lock();
        grants.issued = 1;
        grants.asked = [("client_id".into(), "issued".into()), ("resource".into(), server)].into();
    }

    let mut host = connect(&sandbox, &[]);
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    assert_eq!(protected.requests_to("/token"), 0);
    protected.grants.lock().is_access_revoked = true;
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    assert_eq!(protected.requests_to("/token"), 1);
}

#[test]
fn an_install_is_still_undone_exactly() {
    let sandbox = released_folder();
    for name in ["wrapped.json", "merged.json"] {
        // The records are filed under the digest of the file's path, which differs in each sandbox.
        let file = format!("hosts/{name}");
        let digest = Sha256::digest(sandbox.path(&file).canonicalize().unwrap().to_str().unwrap());
        let records = format!("state/backups/{name}-{}", hex::encode(&digest[..4]));
        fs::rename(find(&sandbox, "state/backups", name), sandbox.path(&records)).unwrap();

        sandbox.run(&["uninstall", &file, "--host", "cursor", "--yes"]).exits(0);
        assert_eq!(sandbox.read(&file), sandbox.read("hosts/original.json"));
    }
}

#[test]
fn gateways_that_start_together_migrate_the_ledger_and_can_settle_a_job_in_it() {
    fixture::migrate_together(&released_folder());
}

#[test]
fn a_read_only_ledger_is_read_and_left_as_it_is() {
    let sandbox = released_folder();
    let path = sandbox.path("state/ledger.db");
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    let ids =
        |log: Vec<Value>| log.iter().map(|it| it["call_id"].to_string()).collect::<BTreeSet<_>>();
    let read = ids(sandbox.log());
    assert!(!read.is_empty());
    assert_eq!(read, ids(released_folder().log()));
    sandbox.run(&["ledger", "verify"]).exits(0);
    let format =
        rusqlite::Connection::open_with_flags(path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)
            .and_then(|db| {
                db.query_row("SELECT format FROM ledger", [], |row| row.get::<_, i64>(0))
            });
    assert_eq!(format.unwrap(), 1);
}
