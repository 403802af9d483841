//! An authorization server, and a server on another port that takes only its tokens.

use std::collections::HashMap;
use std::sync::Arc;

use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::server::{Seen, Server, json_with, status, with_header};

pub struct Protected {
    pub server: Server,
    pub authority: Server,
    pub grants: Arc<Mutex<Grants>>,
}

/// Only the newest pair of tokens is good, so a refresh token works once.
#[derive(Default)]
pub struct Grants {
    pub issued: usize,
    pub lifetime: Option<u64>,
    pub is_access_revoked: bool,
    pub is_refresh_revoked: bool,
    pub is_out_of_order: bool,
    /// The query of the last visit to its page.
    pub asked: HashMap<String, String>,
}

impl Protected {
    pub fn start() -> Self {
        let grants = Arc::<Mutex<Grants>>::default();
        let shared = grants.clone();
        let authority = Server::start(move |seen| Some(shared.lock().answer(seen)));
        let (shared, issuer) = (grants.clone(), authority.url(""));
        let server = Server::start(move |seen| {
            let (grants, own) = (shared.lock(), origin(seen));
            if seen.uri == "/about" {
                let about = json!({ "resource": own, "authorization_servers": [issuer] });
                return Some(json_with(200, about));
            }
            let good = format!("Bearer access-token-{}", grants.issued);
            if grants.is_access_revoked || seen.header("authorization") != Some(good.as_str()) {
                let challenge = format!(r#"Bearer resource_metadata="{own}/about", scope="read""#);
                let page = json!({ "refused": seen.header("authorization") });
                return Some(with_header(json_with(401, page), "www-authenticate", &challenge));
            }
            let challenge = r#"Bearer error="insufficient_scope", scope="read write""#;
            (seen.body["params"]["arguments"]["region"] == "locked")
                .then(|| with_header(status(403), "www-authenticate", challenge))
        });
        Self { server, authority, grants }
    }

    pub fn requests_to(&self, path: &str) -> usize {
        self.authority.seen().iter().filter(|seen| seen.uri.path() == path).count()
    }
}

impl Grants {
    fn answer(&mut self, seen: &Seen) -> Response {
        let own = origin(seen);
        match seen.uri.path() {
            "/.well-known/oauth-authorization-server" => json_with(
                200,
                json!({
                    "issuer": own,
                    "authorization_endpoint": format!("{own}/authorize"),
                    "token_endpoint": format!("{own}/token"),
                    "registration_endpoint": format!("{own}/register"),
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "/register" => {
                let redirects = &seen.body["redirect_uris"];
                json_with(
                    201,
                    json!({ "client_id": "issued", "client_secret": "client-password", "redirect_uris": redirects }),
                )
            }
            "/authorize" => {
                self.asked = form(seen.uri.query().unwrap().as_bytes());
                let answer = [("code", "the-code"), ("state", &self.asked["state"]), ("iss", &own)];
                let back = Url::parse_with_params(&self.asked["redirect_uri"], answer).unwrap();
                with_header(status(302), "location", back.as_str())
            }
            "/token" if self.is_out_of_order => status(503),
            "/token" if self.accepts(seen) => {
                (self.issued, self.is_access_revoked) = (self.issued + 1, false);
                json_with(
                    200,
                    json!({
                        "token_type": "Bearer",
                        "access_token": format!("access-token-{}", self.issued),
                        "refresh_token": format!("refresh-token-{}", self.issued),
                        "expires_in": self.lifetime.take().unwrap_or(3600),
                    }),
                )
            }
            "/token" => json_with(400, json!({ "error": "invalid_grant" })),
            _ => status(404),
        }
    }

    fn accepts(&self, seen: &Seen) -> bool {
        let sent = form(&seen.bytes);
        let client = STANDARD.encode(format!("{}:client-password", self.asked["client_id"]));
        let is_proven = if sent["grant_type"] == "refresh_token" {
            !self.is_refresh_revoked
                && sent["refresh_token"] == format!("refresh-token-{}", self.issued)
        } else {
            let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&sent["code_verifier"]));
            sent["code"] == "the-code" && challenge == self.asked["code_challenge"]
        };
        is_proven
            && sent["resource"] == self.asked["resource"]
            && seen.header("authorization") == Some(format!("Basic {client}").as_str())
    }
}

fn origin(seen: &Seen) -> String {
    format!("http://{}", seen.header("host").unwrap())
}

fn form(text: &[u8]) -> HashMap<String, String> {
    form_urlencoded::parse(text).into_owned().collect()
}
