//! `gateway dashboard`: one page, embedded in the binary, and the JSON behind it.
//!
//! [`Reader`] answers every request that only reads, under any path. [`Dashboard`] puts it behind a
//! secret address on loopback, and adds the one thing that writes: deciding approvals.

mod budgets;
mod download;
mod figures;
mod files;
mod live;
mod log;
mod problem;
mod reader;
mod selection;

use std::sync::Arc;

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use super::Sites;
use super::listener::{Connections, Handler, Request};
use super::slots::Slot;
use crate::ledger::Decision;
use crate::os::random;
use problem::Problem;
pub use reader::{Options, Reader, Survey};

pub struct Dashboard {
    reader: Reader,
    /// The first segment of every path. No cookie holds it, since those go to every port of a host.
    secret: String,
}

impl Dashboard {
    pub fn new(reader: Reader) -> Self {
        Self { reader, secret: random::token() }
    }

    /// Where the page is. Whoever knows this can do all that the page can.
    pub fn path(&self) -> String {
        format!("/{}/", self.secret)
    }

    /// Serves until the future is dropped.
    pub async fn serve(self, listener: TcpListener) {
        Connections::default().accept(listener, Arc::new(self)).await;
    }

    async fn route(&self, request: Request) -> Result<Response, Problem> {
        let sites = Sites { hosts: Some(Vec::new()), origins: Vec::new() };
        if !sites.allows_host(request.headers()) || !sites.allows_origin(request.headers()) {
            return Err(Problem::forbidden("The dashboard answers only on loopback."));
        }
        let mut segments = request.uri().path().split('/').skip(1);
        if !bool::from(segments.next().unwrap_or_default().as_bytes().ct_eq(self.secret.as_bytes()))
        {
            return Err(Problem::forbidden(
                "Open the whole address that `gateway dashboard` printed. It changes at each start.",
            ));
        }
        match (request.method(), segments.collect::<Vec<_>>().as_slice()) {
            (&Method::GET, []) => Ok(Redirect::temporary(&self.path()).into_response()),
            (&Method::GET, path) => Ok(self.reader.get(path, request.uri()).await),
            (&Method::POST, ["api", "approvals", id, "approve"]) => {
                self.decide(id, Decision::Grant).await
            }
            (&Method::POST, ["api", "approvals", id, "deny"]) => {
                self.decide(id, Decision::Deny).await
            }
            _ => Err(Problem::no_such_page()),
        }
    }

    async fn decide(&self, id: &str, decision: Decision) -> Result<Response, Problem> {
        if !self.reader.options.can_decide {
            let why = "This dashboard was not started on a terminal, so it can only show.";
            return Err(Problem::forbidden(why));
        }
        if !self.reader.ledger.decide_approval(id, decision).await? {
            return Err(Problem(StatusCode::CONFLICT, "This call is no longer waiting.".into()));
        }
        Ok(StatusCode::NO_CONTENT.into_response())
    }
}

impl Handler for Dashboard {
    async fn handle(self: Arc<Self>, request: Request, _: Arc<Slot>) -> Response {
        self.reader.guarded(self.route(request).await)
    }
}
