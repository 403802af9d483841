//! Accepts HTTP/1.1 connections and hands their requests to one handler.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::slots::{Slot, Slots};
use super::tls::Tls;

pub type Request = hyper::Request<Incoming>;

pub trait Handler: Send + Sync + 'static {
    /// The future is dropped if the peer goes away.
    fn handle(
        self: Arc<Self>,
        request: Request,
        slot: Arc<Slot>,
    ) -> impl Future<Output = Response> + Send;
}

/// Also how long a connection may stay unused. Clients and load balancers keep theirs for up to
/// 90 s, and a request that crosses our closing of one would be lost.
const HEADER_WAIT: Duration = Duration::from_secs(120);
/// A head is held in memory before its token is seen, on each of the connections that may be open.
const LARGEST_HEAD: usize = 64 << 10;
const HANDSHAKE_WAIT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Connections {
    open: TaskTracker,
    slots: Arc<Slots>,
    closing: CancellationToken,
    tls: Option<Arc<Tls>>,
}

impl Connections {
    pub fn new(tls: Option<Arc<Tls>>) -> Self {
        if let Some(tls) = &tls {
            tls.follow_files();
        }
        Self { tls, ..Self::default() }
    }

    /// Never returns. Dropping the future closes the port and leaves the connections open.
    pub async fn accept(&self, listener: TcpListener, handler: Arc<impl Handler>) -> Infallible {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let tls = self.tls.as_deref().map(Tls::acceptor);
                    let (slot, closing) = (self.slots.open(), self.closing.child_token());
                    let handler = handler.clone();
                    self.open.spawn(async move {
                        tokio::select! {
                            biased;
                            () = slot.cut_off() => {}
                            () = greet(stream, tls, handler, slot.clone(), closing) => {}
                        }
                    });
                }
                // Mostly a lack of file descriptors, which passes as connections end.
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    /// Makes each connection close once its current response is written.
    pub fn refuse_more(&self) {
        self.closing.cancel();
        self.open.close();
    }

    pub async fn closed(&self) {
        self.open.wait().await;
    }
}

async fn greet(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    handler: Arc<impl Handler>,
    slot: Arc<Slot>,
    closing: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return converse(stream, handler, slot, closing).await };
    // Boxed, so that a plain connection does not carry the room for TLS.
    Box::pin(async move {
        let handshake = timeout(HANDSHAKE_WAIT, tls.accept(stream));
        let shaken = closing.run_until_cancelled(handshake).await;
        match shaken {
            Some(Ok(Ok(stream))) => converse(stream, handler, slot, closing).await,
            Some(Ok(Err(error))) => tracing::debug!("a TLS handshake failed: {error}"),
            Some(Err(_)) | None => {}
        }
    })
    .await;
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handler: Arc<impl Handler>,
    slot: Arc<Slot>,
    closing: CancellationToken,
) {
    let service = service_fn(move |request| {
        let response = handler.clone().handle(request, slot.clone());
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_WAIT)
            .max_header_size(LARGEST_HEAD)
            .serve_connection(TokioIo::new(stream), service)
    );
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
