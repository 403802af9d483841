//! A signed-in user has each limit once, however many sets of groups its tokens name.

use reqwest::Method;
use serde_json::json;

use super::client::{Events, Peer, Served, reply};
use super::sign_in::{Provider, sign};
use crate::support::LEGACY;

/// Three tokens of one user, each with another group, and then another user's.
fn users(config: &str, flags: &[&str]) -> (Served, [Peer; 4]) {
    let provider = Provider::start();
    let key = provider.rotate("a");
    let served = Served::start(&provider.config(config), flags);
    let peers = [("ann", "a"), ("ann", "b"), ("ann", "c"), ("bob", "a")].map(|(user, group)| {
        let mut claims = provider.claims(user);
        claims["groups"] = json!([group]);
        served.peer().bearing(&sign(&claims, "a", &key))
    });
    (served, peers)
}

#[test]
fn sessions_are_counted_over_all_of_a_users_tokens() {
    let (_served, [first, second, _, bob]) = users("", &["--max-sessions", "1"]);
    let session = first.open();
    assert_eq!(second.initialize(LEGACY).status(), 429);
    assert_eq!(bob.initialize(LEGACY).status(), 200);
    session.fetch(Method::DELETE, "/mcp");
    assert_eq!(second.initialize(LEGACY).status(), 200);
}

#[test]
fn a_users_further_modern_sessions_count_too() {
    let (_served, [first, second, third, bob]) = users("", &["--max-sessions", "1"]);
    let status = |peer: &Peer| peer.start_call("pid", json!({})).status().as_u16();
    assert_eq!([&first, &second, &third, &first, &bob].map(status), [200, 200, 429, 200, 200]);
}

#[test]
fn open_requests_are_counted_over_all_of_a_users_tokens() {
    let (_served, [first, second, _, bob]) = users("[limits]\nprincipal_requests = 1", &[]);
    let mut open = Events::of(first.open().start_call("asking", json!({})));
    assert_eq!(open.next_method(), "elicitation/create");
    let refused = second.start_call("pid", json!({}));
    assert_eq!(refused.status(), 429);
    assert!(reply(refused).raw.contains("limits.principal_requests"));
    assert_eq!(bob.call("echo", json!({ "text": "here" })).text(), "here");
}

#[test]
fn a_users_metrics_count_the_sessions_of_all_its_tokens() {
    let (_served, [first, second, _, bob]) = users("", &[]);
    let _sessions = [first.open(), second.open(), bob.open()];
    let page = first.metrics();
    assert!(page.contains("gateway_sessions{principal=\"sso:ann\"} 2\n"), "{page}");
    assert!(!page.contains("sso:bob"), "{page}");
}
