//! Checks who is asking, and routes the request by its path and method.

use std::sync::Arc;

use axum::Json;
use axum::http::header;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};

use super::health::Health;
use super::members::Members;
use super::metrics::Metrics;
use super::rejection::Rejection;
use super::reply::{self, Accepted};
use super::tenant::Tenant;
use super::{Settings, monitoring, post};
use crate::call::Services;
use crate::era::headers;
use crate::http::access::{Sites, bearer_token};
use crate::http::dashboard::Reader;
use crate::http::listener::{Handler, Request};
use crate::http::sign_in::Expiry;
use crate::http::sign_in::{Denial, SignIn};
use crate::http::slots::{Claim, Slot};

pub struct Front {
    services: Arc<Services>,
    sites: Sites,
    metrics: Arc<Metrics>,
    health: Health,
    dashboard: Option<Reader>,
    sign_in: Option<SignIn>,
    pub members: Members,
}

impl Handler for Front {
    async fn handle(self: Arc<Self>, request: Request, slot: Arc<Slot>) -> Response {
        let origin = self.sites.listed_origin(request.headers()).cloned();
        let had_token = bearer_token(request.headers()).is_some();
        // A browser asks for a password only after the dashboard's own challenge.
        let is_dashboard = monitoring::is_dashboard(request.uri().path());
        let mut response = self.route(request, &slot).await.into_response();
        if response.status() == StatusCode::UNAUTHORIZED
            && !is_dashboard
            && let Some(challenge) = self.sign_in.as_ref().and_then(|it| it.challenge(had_token))
        {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        if let Some(origin) = origin {
            let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate");
            response.headers_mut().extend([
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
                (header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed),
                (header::VARY, header::ORIGIN.into()),
            ]);
        }
        response
    }
}

impl Front {
    pub fn new(services: &Arc<Services>, settings: Settings) -> Self {
        let members = Members::new(services, settings.max_sessions);
        let metrics = Arc::new(Metrics::new(settings.monitors));
        services.observe(metrics.clone());
        let sign_in = services.config().auth.as_ref().and_then(SignIn::new);
        let health = Health::new(services.clone());
        Self {
            services: services.clone(),
            sites: settings.sites,
            metrics,
            health,
            dashboard: settings.dashboard,
            sign_in,
            members,
        }
    }

    async fn route(&self, request: Request, slot: &Arc<Slot>) -> Result<Response, Rejection> {
        let (method, path, headers) = (request.method(), request.uri().path(), request.headers());
        let is_read = matches!(*method, Method::GET | Method::HEAD);
        // A load balancer's probe has neither our name nor a token, and learns nothing.
        if path == "/healthz" && is_read {
            return Ok("ok\n".into_response());
        }
        self.services.catch_up_with_edits().await;
        self.members.take_edit();
        if path == "/readyz" && is_read {
            return Ok(self.health.readiness().await);
        }
        // The page's own scripts come with its `Origin`, and another page cannot read the answers.
        if let Some(reader) = &self.dashboard
            && is_read
            && monitoring::is_dashboard(path)
            && self.sites.allows_host(headers)
        {
            let headers = monitoring::with_password_as_token(headers);
            let tenant = self.members.find(&headers).ok();
            let name = tenant.as_deref().and_then(Tenant::name);
            if !name.is_some_and(|name| self.metrics.is_monitor(name)) {
                return Ok(monitoring::challenge());
            }
            return Ok(Box::pin(monitoring::page(reader, request.uri())).await);
        }
        self.check_site(headers)?;
        if method == Method::OPTIONS && self.sites.listed_origin(headers).is_some() {
            return Ok(preflight(headers));
        }
        if is_read && let Some(metadata) = self.sign_in.as_ref().and_then(|it| it.metadata_at(path))
        {
            return Ok(Json(metadata).into_response());
        }
        // A host looks in several places, and goes on to the next only after a 404.
        if self.sign_in.is_some() && path.starts_with("/.well-known/") {
            return Err(Rejection::new(StatusCode::NOT_FOUND, "There is no such document"));
        }
        let (tenant, expiry) = self.tenant(headers).await?;
        let expiry = expiry.filter(|_| Expiry::applies_to(method, headers));
        let tenant = &*tenant;
        let claim = slot.claim();
        match (path, method) {
            ("/mcp" | "/mcp/", &Method::POST) => {
                let limit = self.services.config().limits.host_message;
                let token = headers.get(header::AUTHORIZATION).cloned();
                let answer = post::answer(tenant, request, claim, limit).await;
                // The token may have been revoked while the body arrived.
                if answer.is_err() && tenant.is_dismissed() {
                    let headers: HeaderMap =
                        token.into_iter().map(|token| (header::AUTHORIZATION, token)).collect();
                    self.tenant(&headers).await?;
                }
                answer
            }
            ("/mcp" | "/mcp/", _) => manage_session(tenant, method, headers, claim),
            ("/metrics", _) if is_read => {
                let sees_all = tenant.name().is_none_or(|name| self.metrics.is_monitor(name));
                let gauges = self.health.gauges(sees_all).await;
                Ok(self.metrics.scrape(tenant, &self.members.all(), gauges))
            }
            _ => Err(Rejection::new(StatusCode::NOT_FOUND, "The MCP endpoint is /mcp")),
        }
        .map(|response| match expiry {
            Some(expiry) => expiry.end_stream(response),
            None => response,
        })
    }

    /// A token from the config has no expiry.
    async fn tenant(
        &self,
        headers: &HeaderMap,
    ) -> Result<(Arc<Tenant>, Option<Expiry>), Rejection> {
        let (sign_in, token) =
            match (self.members.find(headers), &self.sign_in, bearer_token(headers)) {
                (Err(_), Some(sign_in), Some(token)) => (sign_in, token),
                (listed, ..) => return listed.map(|tenant| (tenant, None)),
            };
        let user = sign_in.verify(token).await.map_err(|denial| {
            let status = match denial {
                Denial::Invalid(_) => StatusCode::UNAUTHORIZED,
                Denial::NoKeys => StatusCode::SERVICE_UNAVAILABLE,
            };
            Rejection::new(status, denial.to_string())
        })?;
        let expiry = user.expiry;
        Ok((self.members.welcome(user)?, Some(expiry)))
    }

    fn check_site(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let why = if !self.sites.allows_host(headers) {
            "This Host is not allowed (--allow-host)"
        } else if !self.sites.allows_origin(headers) {
            "This Origin is not allowed (--allow-origin)"
        } else {
            return Ok(());
        };
        Err(Rejection::new(StatusCode::FORBIDDEN, why))
    }
}

/// GET opens a legacy session's own stream, and DELETE ends the session.
fn manage_session(
    tenant: &Tenant,
    method: &Method,
    headers: &HeaderMap,
    claim: Claim,
) -> Result<Response, Rejection> {
    if !headers.contains_key(headers::SESSION) || !matches!(*method, Method::GET | Method::DELETE) {
        let message = "Send messages with POST. GET and DELETE need an Mcp-Session-Id.";
        return Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, message));
    }
    let id = post::session_id(headers)?;
    let hosted = tenant.find(id)?;
    if method == Method::DELETE {
        tenant.end(id);
        return Ok(StatusCode::OK.into_response());
    }
    if !Accepted::of(headers).events {
        let message = "`Accept` must list text/event-stream";
        return Err(Rejection::new(StatusCode::NOT_ACCEPTABLE, message));
    }
    let (sender, receiver) = hosted.channels.open(true);
    hosted.standalone.attach(sender);
    Ok(tenant.quota().meter(reply::events(None, receiver), None, claim))
}

/// The names of `Mcp-Param-*` headers depend on the tools, so a listed page may send any header.
fn preflight(headers: &HeaderMap) -> Response {
    let mut allowed = HeaderMap::from_iter([
        (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE")),
        (header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600")),
    ]);
    let asked = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    allowed.extend(asked.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names)));
    (StatusCode::NO_CONTENT, allowed).into_response()
}
