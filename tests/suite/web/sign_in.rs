//! Tokens from an identity provider.

mod expiry;
mod metadata;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, encode, get_current_timestamp};
use reqwest::Method;
use serde_json::{Value, json};

use super::client::Served;
use crate::support::eventually;

const AUDIENCE: &str = "https://gateway.example/mcp";

/// A provider on loopback that publishes one key at a time.
pub(super) struct Provider {
    issuer: String,
    published: Arc<Mutex<Value>>,
}

fn new_key() -> EncodingKey {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
}

pub(super) fn sign(claims: &Value, id: &str, key: &EncodingKey) -> String {
    let mut header = Header::new(Algorithm::ES256);
    header.kid = Some(id.to_owned());
    encode(&header, claims, key).unwrap()
}

fn status(served: &Served, token: &str) -> u16 {
    served.peer().bearing(token).fetch(Method::GET, "/metrics").status().as_u16()
}

impl Provider {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let metadata = json!({ "issuer": issuer, "jwks_uri": format!("{issuer}/keys") });
        let published = Arc::new(Mutex::new(Value::Null));
        let keys = published.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let body = match head.starts_with("GET /keys ") {
                    true => keys.lock().unwrap().to_string(),
                    false => metadata.to_string(),
                };
                let length = body.len();
                let _ = write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{body}");
            }
        });
        Self { issuer, published }
    }

    pub(super) fn rotate(&self, id: &str) -> EncodingKey {
        let key = new_key();
        let mut public = Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap();
        public.common.key_id = Some(id.to_owned());
        *self.published.lock().unwrap() = json!({ "keys": [public] });
        key
    }

    fn serve(&self, more: &str) -> Served {
        Served::start(&self.config(more), &[])
    }

    pub(super) fn config(&self, more: &str) -> String {
        format!("[auth]\nissuer = '{}'\naudience = '{AUDIENCE}'\n{more}", self.issuer)
    }

    pub(super) fn claims(&self, user: &str) -> Value {
        let expiry = get_current_timestamp() + 3600;
        json!({ "iss": self.issuer, "aud": AUDIENCE, "exp": expiry, "sub": user, "groups": ["research"] })
    }
}

#[test]
fn the_challenge_leads_to_the_issuer() {
    let provider = Provider::start();
    let served = provider.serve("");
    let refused = served.peer().start_call("pid", json!({}));
    assert_eq!(refused.status(), 401);
    let path = "/.well-known/oauth-protected-resource/mcp";
    let challenge = refused.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains(&format!("resource_metadata=\"https://gateway.example{path}\"")));
    let text = served.peer().fetch(Method::GET, path).text().unwrap();
    let metadata: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(metadata["resource"], AUDIENCE);
    assert_eq!(metadata["authorization_servers"], json!([provider.issuer]));
}

#[test]
fn expired_unsigned_and_misdirected_tokens_get_401() {
    let provider = Provider::start();
    let (key, served, good) = (provider.rotate("a"), provider.serve(""), provider.claims("ann"));
    assert_eq!(status(&served, &sign(&good, "a", &key)), 200);
    for (claim, value) in [
        ("exp", json!(get_current_timestamp() - 3600)),
        ("exp", Value::Null),
        ("nbf", json!(get_current_timestamp() + 3600)),
        ("aud", json!("https://other.example/mcp")),
        ("aud", Value::Null),
        ("iss", json!("https://other.example")),
        ("sub", Value::Null),
        ("groups", json!([7])),
    ] {
        let mut claims = good.clone();
        claims[claim] = value;
        assert_eq!(status(&served, &sign(&claims, "a", &key)), 401, "{claims}");
    }
    let parts = [json!({ "alg": "none" }), good.clone()];
    let unsigned = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".") + ".";
    assert_eq!(status(&served, &unsigned), 401);
    assert_eq!(status(&served, &sign(&good, "a", &new_key())), 401);
}

#[test]
fn a_new_key_is_fetched_and_the_withdrawn_one_stops_working() {
    let provider = Provider::start();
    let (served, claims) = (provider.serve(""), provider.claims("ann"));
    let old = sign(&claims, "a", &provider.rotate("a"));
    assert_eq!(status(&served, &old), 200);
    let new = sign(&claims, "b", &provider.rotate("b"));
    eventually("the new key", || (status(&served, &new) == 200).then_some(()));
    assert_eq!(status(&served, &old), 401);
}

#[test]
fn users_share_their_groups_budget_and_never_a_static_principals_name() {
    let provider = Provider::start();
    let key = provider.rotate("a");
    let served = provider.serve(
        "[[principals]]\nname = 'ci'\ntoken = 'ci-token'\n\
         [[budgets]]\nname = 'team'\nlimit = 1\nwindow = 'total'\ngroups = 'research'\n\
         [[budgets]]\nname = 'builds'\nlimit = 1\nwindow = 'total'\nprincipals = 'ci'\n\
         [[rules]]\ntools = 'data/pid'\nprice = 1",
    );
    let user = |name: &str| served.peer().bearing(&sign(&provider.claims(name), "a", &key));
    assert_eq!(user("ci").call("pid", json!({})).refusal(), None);
    assert!(user("ci").metrics().contains("principal=\"sso:ci\""));
    assert_eq!(user("bob").call("pid", json!({})).refusal(), Some("BUDGET_EXCEEDED"));
    assert_eq!(served.peer().bearing("ci-token").call("pid", json!({})).refusal(), None);
}

#[test]
fn the_dashboard_still_asks_a_browser_for_a_password() {
    let config = Provider::start().config("[[principals]]\nname = 'ops'\ntoken = 'ops-token'");
    let served = Served::start(&config, &["--dashboard", "--monitor", "ops"]);
    let refused = served.peer().fetch(Method::GET, "/dashboard/");
    assert!(refused.headers()["www-authenticate"].to_str().unwrap().starts_with("Basic "));
}

#[test]
fn a_monitor_sees_all_of_a_users_sessions_whatever_their_groups() {
    let provider = Provider::start();
    let key = provider.rotate("a");
    let config = provider.config("[[principals]]\nname = 'ops'\ntoken = 'ops-token'");
    let served = Served::start(&config, &["--monitor", "ops"]);
    let _sessions = ["research", "sales"].map(|group| {
        let mut claims = provider.claims("ann");
        claims["groups"] = json!([group]);
        served.peer().bearing(&sign(&claims, "a", &key)).open()
    });
    let page = served.peer().bearing("ops-token").metrics();
    assert!(page.contains("gateway_sessions{principal=\"sso:ann\"} 2"), "{page}");
}

#[test]
fn a_token_whose_groups_were_left_out_is_refused() {
    let provider = Provider::start();
    let (key, served) = (provider.rotate("a"), provider.serve(""));
    let mut claims = provider.claims("ann");
    claims["groups"] = Value::Null;
    assert_eq!(status(&served, &sign(&claims, "a", &key)), 200);
    claims["_claim_names"] = json!({ "groups": "src1" });
    assert_eq!(status(&served, &sign(&claims, "a", &key)), 401);
}

#[test]
fn a_principal_in_the_config_cannot_have_a_users_name() {
    let provider = Provider::start();
    let key = provider.rotate("a");
    let served = provider.serve("[[principals]]\nname = 'sso:ann'\ntoken = 'ann-token'");
    assert_eq!(status(&served, "ann-token"), 401);
    assert_eq!(status(&served, &sign(&provider.claims("ann"), "a", &key)), 403);
}
