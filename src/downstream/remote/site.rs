//! The one origin that an entry's requests and credentials go to.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, Method, Response, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use url::Url;

use super::cookies::{self, Cookies};
use super::fault::Fault;
use super::incoming::read_body;
use super::oauth::{Scopes, Tokens};
use super::post::Post;
use super::{client, decoding, retry_after};
use crate::config::{Remote, Secrets};
use crate::era::headers;
use crate::net::proxy::proxy_for;
use crate::os::shell;
use crate::wire::{Message, Raw};

pub struct Site {
    url: Url,
    server: String,
    /// The command that logs in to it.
    login: String,
    headers: HeaderMap,
    tokens: Option<Arc<Tokens>>,
    cookies: Cookies,
    /// For `http` and for `https`, to which the first may redirect.
    clients: [OnceCell<Client>; 2],
}

/// An entry that no request can be made from. Its text holds no value from the entry.
#[derive(Debug, thiserror::Error)]
pub enum InvalidEntry {
    #[error("its url is not valid: {0}")]
    Url(url::ParseError),
    #[error("its url must start with http:// or https://")]
    Scheme,
    #[error("one of its `headers` has a name that HTTP does not allow")]
    HeaderName,
    #[error("its {0} header holds a control character")]
    HeaderValue(HeaderName),
    #[error("it has too many headers")]
    TooManyHeaders,
}

const MOST_REDIRECTS: usize = 5;
const LONGEST_ERROR: usize = 1 << 20;
const ERROR_WITHIN: Duration = Duration::from_secs(5);

impl Site {
    pub fn new(server: &str, remote: &Remote) -> Result<Self, InvalidEntry> {
        let url = Url::parse(&remote.url).map_err(InvalidEntry::Url)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(InvalidEntry::Scheme);
        }
        // Middleware that compresses tends to hold back the events of a stream, so it is not
        // invited to. What is compressed all the same is decoded.
        let mut headers =
            HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        for (name, value) in &remote.headers {
            let name = HeaderName::try_from(name).map_err(|_| InvalidEntry::HeaderName)?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| InvalidEntry::HeaderValue(name.clone()))?;
            value.set_sensitive(true);
            let is_ours = headers::is_reserved(name.as_str())
                || matches!(name.as_str(), "content-length" | "content-type" | "transfer-encoding");
            if !is_ours {
                headers.try_insert(name, value).map_err(|_| InvalidEntry::TooManyHeaders)?;
            }
        }
        let file = remote.oauth.host_file.as_ref().map(|file| file.to_string_lossy());
        let words = ["gateway", "login", file.as_deref().unwrap_or("CONFIG"), server];
        let login = shell::command_line(words);
        Ok(Self {
            url,
            server: server.to_owned(),
            login,
            headers,
            tokens: None,
            cookies: Cookies::default(),
            clients: Default::default(),
        })
    }

    /// Sends the tokens of `gateway login`, unless the entry has credentials of its own.
    pub fn with_stored_login(self, state_dir: &Path, remote: &Remote) -> Self {
        let tokens = || Tokens::new(state_dir, &self.server, remote, self.url.clone());
        Self { tokens: (!self.has_credentials()).then(tokens), ..self }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn has_credentials(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
            || !self.url.username().is_empty()
            || self.url.password().is_some()
    }

    /// Gives a response only if its status is a success.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        post: Option<&Post>,
    ) -> Result<Response, Fault> {
        let Some(tokens) = &self.tokens else {
            return self.send_as_is(method, url, headers, post).await;
        };
        let token = tokens.current().await;
        let first = with_token(headers.clone(), token.as_deref());
        match self.send_as_is(method.clone(), url, first, post).await {
            Err(fault) if fault.status() == Some(StatusCode::UNAUTHORIZED) => {
                post.inspect(|post| post.departure.turned_away());
                let fresh = tokens.replace(token).await.map_err(|failed| {
                    let advice = format!("if that lasts, a person must run `{}`", self.login);
                    let summary = format!("{}; {advice}", failed.cause);
                    failed.explained(summary)
                });
                let fresh = fresh?.ok_or(fault)?;
                self.send_as_is(method, url, with_token(headers, Some(&fresh)), post).await
            }
            other => other,
        }
    }

    /// A request that does nothing, to see which login the server asks for.
    pub async fn probe(&self) -> Result<Response, Fault> {
        let ping = Post::new(Message::request("ping", Raw::empty_object()), HeaderMap::new());
        match self.send(Method::POST, &self.url, ping.headers.clone(), Some(&ping)).await {
            Err(fault) if fault.status() == Some(StatusCode::METHOD_NOT_ALLOWED) => {
                self.send(Method::GET, &self.url, ping.headers, None).await
            }
            other => other,
        }
    }

    /// Waits until nothing would be lost if the process ended.
    pub async fn settled(&self) {
        if let Some(tokens) = &self.tokens {
            tokens.settled().await;
        }
    }

    async fn send_as_is(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        post: Option<&Post>,
    ) -> Result<Response, Fault> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let client = &self.clients[usize::from(url.scheme() == "https")];
            let client =
                client.get_or_try_init(|| client::build(&url, decoding::turn_off_built_in)).await?;
            let mut all = self.headers.clone();
            let cookie = self.cookies.header(&url, all.get(COOKIE));
            all.extend(cookie.clone().map(|cookie| (Some(COOKIE), cookie)));
            let mut request = client.request(method.clone(), url.clone());
            request = request.headers(all).headers(headers.clone());
            if let Some(post) = post {
                let body = post.message.text().as_bytes();
                request = request
                    .header(CONTENT_TYPE, "application/json")
                    .header(CONTENT_LENGTH, body.len())
                    .body(post.departure.body(body.clone()));
            }
            let sent = request.send().await;
            let response = sent.map_err(|error| Fault::from(error).through(proxy_for(&url)))?;
            let response = decoding::decoded(response);
            self.cookies.store(response.headers(), &url);
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            // The other redirects do not promise that a POST was left undone.
            let is_moved = matches!(status.as_u16(), 307 | 308)
                || (post.is_none() && matches!(status.as_u16(), 301..=303));
            if !is_moved {
                let fault = self.fault_of(response, post).await.through(proxy_for(&url));
                // The answer may have replaced the cookies that its page repeats.
                let sent = cookie.iter().flat_map(cookies::pairs).map(|(_, it)| it.to_owned());
                let detail = Secrets::new(sent).mask(&fault.detail).into_owned();
                return Err(fault.with_detail(detail));
            }
            post.inspect(|post| post.departure.turned_away());
            let location = response.headers().get(LOCATION).map(HeaderValue::as_bytes);
            url = self.within_origin(&url, location.unwrap_or_default(), "redirects")?;
        }
        Err(Fault::new("it redirects without end"))
    }

    /// Resolves an address that the server named. `verb` says how it did.
    pub fn within_origin(&self, base: &Url, address: &[u8], verb: &str) -> Result<Url, Fault> {
        let url = str::from_utf8(address).ok().and_then(|address| base.join(address.trim()).ok());
        let mut url = url.filter(|url| is_same_site(base, url)).ok_or_else(|| {
            Fault::new(format!("it {verb} to another origin, where the gateway does not follow"))
                .with_detail("if you trust the new address, make it the entry's url")
        })?;
        let _ = url.set_username(self.url.username());
        let _ = url.set_password(self.url.password());
        Ok(url)
    }

    /// Every part of the address and every credential. Error pages tend to repeat them.
    pub fn secrets(&self) -> Secrets {
        let url = &self.url;
        let in_url = url.as_str().split(['/', '?', '&', '=', '#', '@', ':']);
        let configured = self.headers.values().filter(|value| value.is_sensitive());
        let in_headers = configured.flat_map(|value| value.to_str());
        let in_cookie = self.headers.get(COOKIE).into_iter().flat_map(cookies::pairs);
        let whole = [url.as_str(), url.authority(), url.path()].into_iter();
        let parts = whole.chain(in_url).chain(in_headers.flat_map(str::split_whitespace));
        let parts = parts.chain(in_cookie.map(|(_, value)| value));
        let decoded = url.query_pairs().map(|(_, value)| value.into_owned());
        let tokens = self.tokens.iter().flat_map(|tokens| tokens.secrets());
        Secrets::new(
            parts.map(str::to_owned).chain(decoded).chain(tokens).chain(self.cookies.values()),
        )
    }

    async fn fault_of(&self, mut response: Response, post: Option<&Post>) -> Fault {
        let body = timeout(ERROR_WITHIN, read_body(&mut response, LONGEST_ERROR)).await;
        let body = body.ok().and_then(Result::ok);
        let may_hide_reply = body.is_none()
            && is_json(response.headers())
            && post.is_some_and(|post| post.message.method() == "tools/call");
        let body = body.unwrap_or_default();
        let fault =
            Fault::answered(response.status(), body, retry_after::delay(response.headers()));
        let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let challenge = challenges.flat_map(HeaderValue::to_str).collect::<Vec<_>>().join(", ");
        let log_in = format!("a person must run `{}`", self.login);
        let mut fault = match response.status() {
            StatusCode::UNAUTHORIZED if self.has_credentials() => {
                fault.explained("it refused the credentials in its entry (HTTP 401)")
            }
            StatusCode::UNAUTHORIZED => fault.explained(format!("it needs a login: {log_in}")),
            StatusCode::FORBIDDEN
                if challenge.contains("insufficient_scope") && !self.has_credentials() =>
            {
                let what =
                    if self.note_scopes(&challenge).await { "scopes" } else { "`oauth.scopes`" };
                let summary = format!("it needs a login with more {what}: {log_in}");
                fault.explained(summary).with_detail(&challenge)
            }
            // The status shows that a call did not run only if the body is not the call's reply.
            status if may_hide_reply && fault.is_refusal() && !fault.is_busy() => {
                return Fault::new(format!("its answer (HTTP {status}) could not be read"));
            }
            _ => return fault,
        };
        fault.challenge = (!challenge.is_empty()).then(|| challenge.into());
        fault
    }

    /// Whether the next login will ask for the scopes in a challenge by itself.
    async fn note_scopes(&self, challenge: &str) -> bool {
        let named = WWWAuthenticateParams::parse(challenge, &self.url).scope;
        let scopes = Scopes::parse(&named.unwrap_or_default());
        match &self.tokens {
            Some(tokens) if !scopes.is_empty() => {
                tokens.note_needed(&scopes).await.unwrap_or(false)
            }
            _ => false,
        }
    }
}

/// The same origin, or the same host after a move from `http` to `https` on their usual ports.
fn is_same_site(from: &Url, to: &Url) -> bool {
    let is_upgrade = (from.scheme(), to.scheme()) == ("http", "https")
        && (from.host(), from.port(), to.port()) == (to.host(), None, None);
    from.origin() == to.origin() || is_upgrade
}

fn is_json(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
    kind.is_some_and(|kind| kind.starts_with(b"application/json"))
}

fn with_token(mut headers: HeaderMap, token: Option<&str>) -> HeaderMap {
    if let Some(Ok(mut value)) = token.map(|token| HeaderValue::try_from(format!("Bearer {token}")))
    {
        value.set_sensitive(true);
        let _ = headers.try_insert(AUTHORIZATION, value);
    }
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_only_move_to_another_origin_is_up_to_https() {
        for (from, to, is_followed) in [
            ("http://a.test/mcp", "https://a.test/mcp/", true),
            ("https://a.test/mcp", "http://a.test/mcp", false),
            ("http://a.test", "https://b.test", false),
            ("http://a.test", "https://a.test:8443", false),
            ("http://a.test:81", "https://a.test", false),
        ] {
            let [from, to] = [from, to].map(|url| Url::parse(url).unwrap());
            assert_eq!(is_same_site(&from, &to), is_followed, "{from} to {to}");
        }
    }
}
