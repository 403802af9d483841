//! The gateway as an OAuth resource server: where to sign in, and whose token a request bears.

mod expiry;
mod keys;

use axum::http::HeaderValue;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, decode, decode_header};
use serde_json::{Value, json};
use url::Url;

use crate::config::auth::AuthSettings;
pub use expiry::Expiry;
use keys::Keys;

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub struct SignIn {
    settings: AuthSettings,
    metadata_url: Url,
    keys: Keys,
}

/// Whom a valid token stands for.
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
    pub expiry: Expiry,
}

/// Its text is for the host, and quotes nothing from the token.
#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("The token was refused: {0}.")]
    Invalid(&'static str),
    #[error("The token cannot be checked, since the issuer's keys cannot be fetched.")]
    NoKeys,
}

impl SignIn {
    pub fn new(settings: &AuthSettings) -> Option<Self> {
        let mut metadata_url = Url::parse(&settings.resource).ok()?;
        let path = format!("{METADATA}{}", metadata_url.path().trim_end_matches('/'));
        metadata_url.set_path(&path);
        Some(Self { settings: settings.clone(), metadata_url, keys: Keys::new(&settings.issuer) })
    }

    /// The protected-resource metadata of RFC 9728, if `path` is a place where hosts look for it.
    pub fn metadata_at(&self, path: &str) -> Option<Value> {
        (path == METADATA || path == self.metadata_url.path()).then(|| {
            let mut metadata = json!({
                "resource": self.settings.resource,
                "authorization_servers": [self.settings.issuer],
                "bearer_methods_supported": ["header"],
            });
            if !self.settings.scopes.is_empty() {
                metadata["scopes_supported"] = json!(self.settings.scopes);
            }
            metadata
        })
    }

    /// The `WWW-Authenticate` header of a 401.
    pub fn challenge(&self, had_token: bool) -> Option<HeaderValue> {
        let error = if had_token { r#", error="invalid_token""# } else { "" };
        let scope = match self.settings.scopes.as_slice() {
            [] => String::new(),
            scopes => format!(r#", scope="{}""#, scopes.join(" ")),
        };
        let url = &self.metadata_url;
        let text = format!(r#"Bearer realm="gateway", resource_metadata="{url}"{scope}{error}"#);
        HeaderValue::try_from(text).ok()
    }

    pub async fn verify(&self, token: &[u8]) -> Result<User, Denial> {
        let header = decode_header(token).map_err(|_| Denial::Invalid("it is not a signed JWT"))?;
        let keys = self.keys.for_token(&header).await.ok_or(Denial::NoKeys)?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        validation.leeway = expiry::LEEWAY;
        for key in &keys {
            let why = match decode::<Value>(token, key, &validation) {
                Ok(valid) => return self.user(&valid.claims),
                Err(error) => match error.kind() {
                    ErrorKind::InvalidSignature => continue,
                    ErrorKind::ExpiredSignature => "it has expired",
                    ErrorKind::ImmatureSignature => "it is not valid yet",
                    ErrorKind::InvalidIssuer => "it is from another issuer",
                    ErrorKind::InvalidAudience => "it is for another audience",
                    _ => "it is malformed, or lacks `exp`, `iss` or `aud`",
                },
            };
            return Err(Denial::Invalid(why));
        }
        Err(Denial::Invalid("none of the issuer's keys signed it"))
    }

    fn user(&self, claims: &Value) -> Result<User, Denial> {
        let name = claims[self.settings.principal_claim.as_str()].as_str();
        let name = name.ok_or(Denial::Invalid("it lacks the claim that names the user"))?;
        // A group that was passed over would take its budget with it.
        let claim = self.settings.groups_claim.as_str();
        let groups: Vec<String> = match &claims[claim] {
            // Entra ID does this for a user with too many groups.
            Value::Null if !claims["_claim_names"][claim].is_null() => {
                return Err(Denial::Invalid("the issuer left its groups out"));
            }
            Value::Null => Vec::new(),
            Value::String(group) => vec![group.clone()],
            list => serde_json::from_value(list.clone())
                .map_err(|_| Denial::Invalid("its groups are not a list of names"))?,
        };
        Ok(User { name: name.to_owned(), groups, expiry: Expiry::of(claims) })
    }
}
