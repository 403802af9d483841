//! What each way of failing costs, and what is said about it.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::server::{Server, Streams, json_with, status, with_header};
use super::{WORK, serve, spend_status, spent};

#[test]
fn a_status_is_free_only_if_it_shows_that_the_call_did_not_run() {
    let server = Server::start(|seen| {
        let code = seen.body["params"]["arguments"]["status"].as_u64()?;
        Some(with_header(status(code.try_into().unwrap()), "location", "/mcp"))
    });
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "");
    for code in [400, 401, 403, 404, 413, 429] {
        let reply = host.call(WORK, json!({ "status": code }));
        assert_eq!(reply.refusal(), Some("SERVER_UNAVAILABLE"), "{reply:?}");
    }
    assert_eq!(spent(&mut host), 0.0);
    for code in [200, 202, 303, 408, 500, 502, 503, 504] {
        let reply = host.call(WORK, json!({ "status": code }));
        assert_eq!(reply.refusal(), Some("OUTCOME_UNKNOWN"), "{reply:?}");
    }
    assert_eq!((spent(&mut host), server.received("tools/call").len()), (8.0, 14));
}

#[test]
fn a_report_counts_a_call_that_was_never_sent_as_refused() {
    let server = Server::start(|seen| seen.is_call().then(|| status(429)));
    let (sandbox, mut host) = serve(&server.url("/mcp"), "");
    assert_eq!(host.call(WORK, json!({})).refusal(), Some("SERVER_UNAVAILABLE"));
    host.close();
    assert_eq!(sandbox.log()[0]["outcome"], "never_sent");
    let total = &sandbox.run(&["report", "--json"]).exits(0).json()["totals"][0];
    assert_eq!([&total["calls"], &total["errors"], &total["refused"]], [0, 0, 1]);
}

#[test]
fn a_json_rpc_error_is_passed_on_whatever_its_status() {
    let error = json!({ "code": 7, "message": "Out of stock", "data": [1] });
    let sent = error.clone();
    let server = Server::start(move |seen| {
        let reply = json!({ "jsonrpc": "2.0", "id": seen.body["id"], "error": sent });
        seen.is_call().then(|| json_with(500, reply))
    });
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "");
    assert_eq!(host.call(WORK, json!({}))["error"], error);
}

#[test]
fn a_failure_to_connect_is_free() {
    // No connection is kept, so the second call has to make one.
    let server =
        Server::start(|seen| Some(with_header(seen.plain_answer(), "connection", "close")));
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "");
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    drop(server);
    let reply = host.call(WORK, json!({}));
    assert_eq!(reply.refusal(), Some("SERVER_UNAVAILABLE"));
    assert!(reply.text().contains("could not be reached"), "{reply:?}");
    assert_eq!(spent(&mut host), 1.0);
}

#[test]
fn a_broken_stream_is_charged_and_never_sent_again() {
    for start in [Server::start, Server::modern] {
        let streams = Streams::default();
        let opener = streams.clone();
        let server = start(move |seen: &super::server::Seen| seen.is_call().then(|| opener.open()));
        let (_sandbox, mut host) = serve(&server.url("/mcp"), "");
        let id = host.start_call(WORK, json!({}));
        streams.take().cut();
        assert_eq!(host.reply(id).refusal(), Some("OUTCOME_UNKNOWN"));
        assert_eq!((server.received("tools/call").len(), spent(&mut host)), (1, 1.0));
    }
}

#[test]
fn an_error_page_that_repeats_the_request_gives_away_no_address_or_token() {
    for (failing, code) in [("initialize", 500), ("tools/call", 500), ("tools/call", 200)] {
        let server = Server::start(move |seen| {
            let (host, team) = (seen.header("host").unwrap(), seen.header("x-team").unwrap());
            let page = format!("Cannot POST http://{host}{} for {team}", seen.uri);
            (seen.method() == failing)
                .then(|| (StatusCode::from_u16(code).unwrap(), page).into_response())
        });
        let url = server.url("/s/path-secret/mcp?u=query-secret");
        let (sandbox, mut host) = serve(&url, "headers = { X-Team = 'header-secret' }");
        let mut said = host.call(WORK, json!({})).raw + &spend_status(&mut host).to_string();
        host.wait_for_stderr("Cannot POST");
        said += &host.close().stderr;
        for file in sandbox.state_dir().read_dir().unwrap() {
            said +=
                &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
        }
        assert!(!said.contains("-secret") && !said.contains("127.0.0.1"), "{said}");
    }
}

#[test]
fn a_body_without_an_id_is_the_reply_only_if_it_is_a_json_rpc_error() {
    let server = Server::start(|seen| {
        Some(json_with(200, seen.body["params"]["arguments"].get("body")?.clone()))
    });
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "");
    let error = json!({ "jsonrpc": "2.0", "error": { "code": 7, "message": "No" } });
    assert_eq!(host.call(WORK, json!({ "body": error }))["error"]["code"], 7);
    let page = json!({ "error": "no route" });
    assert_eq!(host.call(WORK, json!({ "body": page })).refusal(), Some("OUTCOME_UNKNOWN"));
}
