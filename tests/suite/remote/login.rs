//! `gateway login`, and the life of its tokens.

use std::fs;
use std::path::PathBuf;

use reqwest::blocking::{Client, Response};
use reqwest::redirect::Policy;
use serde_json::json;

use super::authority::Protected;
use super::server::Server;
use super::{WORK, command, config, connect, spend_status, spent};
use crate::support::{Finished, Host, Sandbox, eventually};

pub fn set_up(more: &str) -> (Protected, Sandbox) {
    let (protected, sandbox) = (Protected::start(), Sandbox::new());
    sandbox.config(&config(&protected.server.url("/mcp"), more));
    (protected, sandbox)
}

pub fn visit(address: &str) -> Response {
    let browser = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    browser.get(address).send().unwrap()
}

/// Starts a login and approves it. Gives the address to which the browser is then sent.
pub fn approve(sandbox: &Sandbox, browser: &str) -> (Host, String) {
    let mut command = command(sandbox, &["login", "gateway.toml", "api"]);
    command.env("BROWSER", browser);
    let mut login = Host::spawn(command);
    let back = visit(&login.receive().raw).headers()["location"].to_str().unwrap().to_owned();
    (login, back)
}

pub fn log_in(sandbox: &Sandbox) -> Finished {
    let (mut login, back) = approve(sandbox, "");
    assert_eq!(visit(&back).status(), 200);
    login.wait().exits(0)
}

pub fn stored(sandbox: &Sandbox) -> Option<PathBuf> {
    let files = sandbox.state_dir().join("logins").read_dir().ok()?;
    files.map(|file| file.unwrap().path()).find(|path| path.extension().unwrap() == "json")
}

#[test]
fn a_server_that_needs_a_login_says_so_and_comes_up_after_it() {
    let (protected, sandbox) = set_up("");
    let mut host = connect(&sandbox, &[]);
    assert!(!host.tool_names().contains(&WORK.to_owned()));
    assert!(spend_status(&mut host).to_string().contains("gateway login CONFIG api"));
    let login = log_in(&sandbox);
    assert!(login.stderr.contains("Logged in to api") && !login.stderr.contains("-token-"));
    eventually("the tool", || host.tool_names().contains(&WORK.to_owned()).then_some(()));
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    assert_eq!(protected.grants.lock().asked["scope"], "read");
}

#[test]
fn the_browser_gets_the_address_and_the_tokens_are_private() {
    let (protected, sandbox) = set_up("");
    let sh = "printf %s \"$1\" > draft && mv draft opened";
    let script = sandbox.script("browser", sh, ">draft echo %1\nren draft opened");
    let browsers = if cfg!(windows) {
        format!("no-such-browser;{}", script[0])
    } else {
        "no-such-browser:sh browser.sh %s".to_owned()
    };
    let (mut login, back) = approve(&sandbox, &browsers);
    let opened = eventually("the browser", || fs::read_to_string(sandbox.path("opened")).ok());
    let visited = protected.authority.seen().pop().unwrap().uri;
    let address = protected.authority.url(&visited.to_string());
    assert_eq!(opened, if cfg!(windows) { format!("\"{address}\"\r\n") } else { address });
    visit(&back);
    login.wait().exits(0);
    // Windows has no permission bits.
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = stored(&sandbox).unwrap().metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

#[test]
fn a_registered_client_is_used_as_configured_and_its_secret_is_not_stored() {
    let oauth =
        "oauth = { client_id = 'mine', client_secret = 'client-password', scopes = ['a', 'b'] }";
    let (protected, sandbox) = set_up(oauth);
    log_in(&sandbox);
    protected.grants.lock().is_access_revoked = true;
    assert_eq!(connect(&sandbox, &[]).call(WORK, json!({})).text(), "done");
    assert_eq!(protected.requests_to("/register"), 0);
    assert_eq!(protected.grants.lock().asked["scope"], "a b");
    assert!(!fs::read_to_string(stored(&sandbox).unwrap()).unwrap().contains("client-password"));
}

#[test]
fn an_answer_to_another_login_is_ignored_and_the_right_one_can_be_pasted() {
    let (_protected, sandbox) = set_up("");
    let (mut login, back) = approve(&sandbox, "");
    assert_eq!(visit(&back.replace("state=", "state=other")).status(), 400);
    login.send(&back);
    login.wait().exits(0);
    assert_eq!(connect(&sandbox, &[]).call(WORK, json!({})).text(), "done");
}

#[test]
fn a_denial_or_an_answer_from_another_issuer_stores_nothing() {
    for (from, to, said) in [
        ("code=the-code", "error=access_denied", "access_denied"),
        ("iss=http", "iss=https", "issuer mismatch"),
    ] {
        let (protected, sandbox) = set_up("");
        let (mut login, back) = approve(&sandbox, "");
        visit(&back.replace(from, to));
        assert!(login.wait().exits(1).stderr.contains(said));
        assert_eq!((stored(&sandbox), protected.requests_to("/token")), (None, 0));
    }
}

#[test]
fn processes_that_share_a_login_refresh_it_once() {
    let (protected, sandbox) = set_up("");
    log_in(&sandbox);
    let mut hosts = [(); 4].map(|()| connect(&sandbox, &[]));
    hosts.iter_mut().for_each(|host| assert_eq!(host.call(WORK, json!({})).text(), "done"));
    for round in 1..=3 {
        protected.grants.lock().is_access_revoked = true;
        let ids = hosts.each_mut().map(|host| [(); 2].map(|()| host.start_call(WORK, json!({}))));
        for (host, ids) in hosts.iter_mut().zip(ids) {
            ids.into_iter().for_each(|id| assert_eq!(host.reply(id).text(), "done"));
        }
        assert_eq!(protected.requests_to("/token"), 1 + round);
    }
    // A gateway writes its own charges before it says what is spent.
    assert_eq!(hosts.each_mut().map(spent).last(), Some(&28.0));
}

#[test]
fn a_token_at_its_end_is_refreshed_before_it_is_sent() {
    let (protected, sandbox) = set_up("");
    protected.grants.lock().lifetime = Some(0);
    log_in(&sandbox);
    assert_eq!(connect(&sandbox, &[]).call(WORK, json!({})).text(), "done");
    let first = &protected.server.received("initialize")[0];
    assert_eq!(first.header("authorization"), Some("Bearer access-token-2"));
}

#[test]
fn calls_without_access_are_free_say_what_to_do_and_show_no_token() {
    let (protected, sandbox) = set_up("");
    log_in(&sandbox);
    let mut host = connect(&sandbox, &[]);
    assert!(host.call(WORK, json!({ "region": "" })).text().contains("oauth.scopes"));
    assert!(host.call(WORK, json!({ "region": "read write" })).text().contains("more scopes"));
    let set = |is_out_of_order, is_refresh_revoked| {
        let mut grants = protected.grants.lock();
        (grants.is_out_of_order, grants.is_refresh_revoked) = (is_out_of_order, is_refresh_revoked);
        grants.is_access_revoked = true;
    };
    set(true, false);
    assert!(host.call(WORK, json!({})).text().contains("could not be refreshed"));
    set(false, false);
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    set(false, true);
    assert!(host.call(WORK, json!({})).text().contains("gateway login CONFIG api"));
    log_in(&sandbox);
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    assert_eq!(spent(&mut host), 2.0);
    let log = host.close().stderr;
    assert!(log.contains("read write") && !log.contains("-token-"), "{log}");
}

#[test]
fn a_token_does_not_follow_its_entry_to_another_url() {
    let ((_protected, sandbox), other) = (set_up(""), Server::start(|_| None));
    log_in(&sandbox);
    sandbox.config(&config(&other.url("/mcp"), ""));
    assert_eq!(connect(&sandbox, &[]).call(WORK, json!({})).text(), "done");
    assert!(other.seen().iter().all(|seen| seen.header("authorization").is_none()));
}

#[test]
fn a_login_in_a_newer_format_is_refused_and_kept() {
    let (_protected, sandbox) = set_up("");
    log_in(&sandbox);
    let file = stored(&sandbox).unwrap();
    fs::write(&file, r#"{"version":2}"#).unwrap();
    connect(&sandbox, &[]).wait_for_stderr("from a newer gateway");
    let again = Finished::run(command(&sandbox, &["login", "gateway.toml", "api"]), "");
    assert!(again.exits(1).stderr.contains("from a newer gateway"));
    assert_eq!(fs::read_to_string(file).unwrap(), r#"{"version":2}"#);
}

#[test]
fn an_entry_that_takes_no_login_is_told_why() {
    let (open, sandbox) = (Server::start(|_| None), Sandbox::new());
    let url = open.url("/mcp");
    sandbox.config(&format!(
        "[mcp_servers]\nopen.url = '{url}'\nlocal.command = 'true'\n\
         keyed = {{ url = '{url}', headers.Authorization = 'Bearer x' }}"
    ));
    for (name, code, said) in [
        ("open", 1, "asks for no login"),
        ("keyed", 1, "credentials of its own"),
        ("local", 2, "has no `url`"),
        ("missing", 2, "open, local, keyed"),
    ] {
        let login =
            Finished::run(command(&sandbox, &["login", "gateway.toml", name]), "").exits(code);
        assert!(login.stderr.contains(said), "{}", login.stderr);
    }
}
