//! What hosts are told of how to sign in.

use super::*;

#[test]
fn hosts_are_told_the_scopes_and_an_address_that_is_not_the_audience() {
    const GUID: &str = "00000000-1111-2222-3333-444444444444";
    let provider = Provider::start();
    let key = provider.rotate("a");
    let more = format!("resource = '{AUDIENCE}'\nscopes = ['api://gateway/use', 'openid groups']");
    let served = Served::start(&(provider.config("").replace(AUDIENCE, GUID) + &more), &[]);
    let refused = served.peer().start_call("pid", json!({}));
    let path = "/.well-known/oauth-protected-resource/mcp";
    let challenge = refused.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains(&format!("\"https://gateway.example{path}\"")), "{challenge}");
    assert!(challenge.contains("scope=\"api://gateway/use openid groups\""), "{challenge}");
    let text = served.peer().fetch(Method::GET, path).text().unwrap();
    let metadata: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(metadata["resource"], AUDIENCE);
    assert_eq!(metadata["scopes_supported"], json!(["api://gateway/use", "openid", "groups"]));

    let mut claims = provider.claims("ann");
    assert_eq!(status(&served, &sign(&claims, "a", &key)), 401);
    claims["aud"] = json!(GUID);
    assert_eq!(status(&served, &sign(&claims, "a", &key)), 200);
}

#[test]
fn no_scope_is_named_unless_the_config_has_one() {
    let served = Provider::start().serve("");
    let refused = served.peer().start_call("pid", json!({}));
    assert!(!refused.headers()["www-authenticate"].to_str().unwrap().contains("scope"));
    let found = served.peer().fetch(Method::GET, "/.well-known/oauth-protected-resource");
    let text = found.text().unwrap();
    assert!(text.contains(AUDIENCE) && !text.contains("scope"), "{text}");
}
