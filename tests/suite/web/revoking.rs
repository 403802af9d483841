//! Edits that take access away.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::client::Served;
use crate::support::eventually;

const ANN: &str = "[[principals]]\nname = 'ann'\ntoken = 'ann-token'\n";
const BOB: &str = "[[principals]]\nname = 'bob'\ntoken = ['bob-old', 'bob-new']\n";
const MEMBERSHIP: &str = "groups = 'research'\n";
const RESEARCH: &str = "[[groups]]\nname = 'research'\ntools = 'data/pid'\n";
const SALES: &str = "[[groups]]\nname = 'sales'\ntools = 'data/echo'\n";

fn edit(served: &Served, old: &str, new: &str) {
    served.sandbox.config(&served.sandbox.read("gateway.toml").replace(old, new));
}

fn wait_for_log(served: &Served, text: &str) {
    eventually(text, || served.process.stderr().contains(text).then_some(()));
}

fn status(served: &Served, token: &str) -> u16 {
    served.peer().bearing(token).fetch(Method::GET, "/metrics").status().as_u16()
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

#[test]
fn an_unrelated_error_holds_up_a_new_token_and_no_revocation() {
    let served = Served::start(&["[limits]\n", ANN, BOB].concat(), &[]);
    edit(&served, "[limits]\n", "[limits]\nmistake = 1\n");
    wait_for_log(&served, "`mistake`");
    edit(&served, ANN, "");
    assert_eq!(status(&served, "ann-token"), 401);
    edit(&served, "bob-old", "bob-next");
    assert_eq!(status(&served, "bob-old"), 401);
    assert_eq!([status(&served, "bob-new"), status(&served, "bob-next")], [200, 401]);

    edit(&served, "mistake = 1\n", "");
    assert_eq!(status(&served, "bob-next"), 200);
}

#[test]
fn a_removed_principals_stream_ends_though_no_request_comes() {
    let served = Served::start(&[ANN, BOB].concat(), &[]);
    let session = served.peer().bearing("ann-token").open();
    let stream = session.with("accept", "text/event-stream").fetch(Method::GET, "/mcp");
    assert_eq!(stream.status(), 200);
    edit(&served, ANN, "");
    stream.text().expect("the stream ends");
}

#[test]
fn a_request_whose_access_changes_while_it_arrives_is_told_so() {
    const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25",
        "capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#;
    for (token, code, why) in
        [("bob-old", "HTTP/1.1 401", "token"), ("bob-new", "HTTP/1.1 503", "access changed")]
    {
        let served = Served::start(BOB, &[]);
        let mut stream = TcpStream::connect(&served.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
             content-type: application/json\r\naccept: application/json, text/event-stream\r\n\
             connection: close\r\nexpect: 100-continue\r\ncontent-length: {}\r\n\r\n",
            body.len()
        );
        stream.write_all(head.as_bytes()).unwrap();
        // The gateway asks for the body only after it has accepted the token.
        let mut interim = vec![0; CONTINUE.len()];
        stream.read_exact(&mut interim).unwrap();
        assert_eq!(interim, CONTINUE);
        edit(&served, "bob-old", "bob-next");
        assert_eq!(status(&served, "bob-old"), 401);

        stream.write_all(body.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with(code) && answer.contains(why), "{answer}");
    }
}
