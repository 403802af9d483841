//! A token that expires while it is in use.

use super::*;
use crate::web::client::Events;

#[test]
fn streams_end_with_their_token_while_the_session_and_an_open_call_go_on() {
    let provider = Provider::start();
    let (key, served) = (provider.rotate("a"), provider.serve(""));
    let mut claims = provider.claims("ann");
    let session = served.peer().bearing(&sign(&claims, "a", &key)).open();
    assert_eq!(session.call("echo", json!({ "text": "ready" })).text(), "ready");
    // A busy machine may need longer than the token lasts, so each try gives it a second more.
    let mut seconds = 0;
    let [own, listen, call] = eventually("three open streams", || {
        seconds += 1;
        // It is accepted for a minute past this.
        claims["exp"] = json!(get_current_timestamp() - 60 + seconds);
        let token = sign(&claims, "a", &key);
        let (legacy, modern) = (session.bearing(&token), served.peer().bearing(&token));
        let filter = json!({ "notifications": { "toolsListChanged": true } });
        let reporting = json!({ "name": "reporting", "_meta": { "progressToken": 1 } });
        let streams = [
            legacy.with("accept", "text/event-stream").fetch(Method::GET, "/mcp"),
            modern.ask("subscriptions/listen", filter),
            legacy.ask("tools/call", reporting),
        ];
        streams.iter().all(|stream| stream.status() == 200).then_some(streams)
    });
    own.text().expect("the session's stream ends");
    listen.text().expect("the listen ends");
    served.release();
    assert_eq!(Events::of(call).last().unwrap().text(), "released");
    assert_eq!(session.call("echo", json!({ "text": "still" })).text(), "still");
}
