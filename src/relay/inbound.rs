//! Takes what a host sends, in order and without waiting, and gives each request its own task.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use super::exchange::{Exchange, Leg};
use super::{Outlet, Session, Stage, dispatch};
use crate::call::Ended;
use crate::downstream::Caller;
use crate::era::{Era, GATEWAY_INFO, Profile, Revision, replies, requests};
use crate::policy::{Refusal, RefusalCode};
use crate::wire::{Cancellation, Kind, Malformed, Message, RpcError, id_key, json};

impl Session {
    /// Takes the text of one message, or of a batch of them.
    pub async fn receive_text(self: &Arc<Self>, text: Bytes, outlet: &Arc<dyn Outlet>) {
        if text.trim_ascii_start().starts_with(b"[") {
            return self.receive_batch(&text, outlet);
        }
        self.receive_parsed(Message::read(text).await, outlet);
    }

    pub(super) fn receive_parsed(
        self: &Arc<Self>,
        parsed: Result<Message, Malformed>,
        outlet: &Arc<dyn Outlet>,
    ) {
        match parsed {
            Ok(message) => drop(self.receive(message, outlet)),
            Err(malformed) if malformed.is_response => self.asked.answer(malformed.reply()),
            Err(malformed) => drop(outlet.send(malformed.reply())),
        }
    }

    /// For a request that is still open, gives the means to cancel it.
    pub fn receive(
        self: &Arc<Self>,
        message: Message,
        outlet: &Arc<dyn Outlet>,
    ) -> Option<Cancellation> {
        match message.kind() {
            Kind::Request => match self.open_request(&message, outlet) {
                Ok(cancellation) => return Some(cancellation),
                Err(reply) => drop(outlet.send(reply.with_id(message.id()?))),
            },
            Kind::Notification => self.take_notification(message),
            Kind::Result | Kind::Error => self.asked.answer(message),
        }
        None
    }

    /// The error is a reply that needs no waiting.
    fn open_request(
        self: &Arc<Self>,
        request: &Message,
        outlet: &Arc<dyn Outlet>,
    ) -> Result<Cancellation, Message> {
        let failed = |error: RpcError| Message::error(&error);
        let (method, params) = (request.method(), request.body());
        let meta = params.meta();
        let profile = match Profile::of_request(&meta) {
            _ if method == "initialize" && params.get("protocolVersion").is_some() => {
                self.begin_handshake(request)
            }
            Some(modern) => Arc::new(modern.map_err(failed)?),
            None if method == "ping" => return Err(Message::result("{}")),
            None => self.legacy_profile(method).map_err(failed)?,
        };
        if requests::is_foreign(method, profile.era()) {
            return Err(failed(RpcError::method_not_found(method)));
        }
        if method == "server/discover" {
            return Err(self.discover(&profile));
        }
        let leg =
            Leg::new(request.id().unwrap_or_default(), meta.get("progressToken"), outlet.clone());
        if profile.era() == Era::Modern
            && params.get("requestState").is_some()
            && requests::can_ask(method)
        {
            return self.resume(request, leg).map_err(failed);
        }
        let open_tasks =
            self.calls().filter(|_| method == "tools/call").map_or(0, |calls| calls.open_tasks());
        if self.requests.len() + open_tasks >= self.services.config.limits.calls_in_flight {
            return Err(self.too_many_requests(request, &profile));
        }

        let calls = self.start_servers(&profile);
        let exchange = Exchange::open(self, profile.clone(), request.clone(), leg);
        let cancellation = exchange.cancellation.clone();
        let caller = Caller { link: exchange.clone(), profile, cancellation: cancellation.clone() };
        let (session, request) = (self.clone(), request.clone());
        // Boxed first, since spawning copies its argument several times.
        self.requests.spawn(Box::pin(async move {
            let reply = dispatch::answer(&session, &calls, request, &caller, &exchange).await;
            exchange.finish(reply).await;
            if exchange.request.method() == "initialize" {
                session.finish_handshake();
            }
        }));
        Ok(cancellation)
    }

    fn legacy_profile(&self, method: &str) -> Result<Arc<Profile>, RpcError> {
        let profile = self.legacy.lock().clone().filter(|_| method != "server/discover").ok_or_else(|| {
            RpcError::invalid_params("Send `initialize` first, or the protocol version and the client's capabilities in `_meta`")
        })?;
        // Some hosts never send `notifications/initialized`.
        if *self.stage.borrow() == Stage::Answered {
            self.stage.send_replace(Stage::Initialized);
        }
        Ok(profile)
    }

    fn too_many_requests(&self, request: &Message, host: &Profile) -> Message {
        let method = request.method();
        let limit = self.services.config.limits.calls_in_flight;
        let message = format!(
            "{limit} requests are already in flight (limits.calls_in_flight). Nothing was sent. Retry when some have finished."
        );
        let refusal = Refusal::new(RefusalCode::LimitExceeded, message);
        let ended = match self.calls().filter(|_| method == "tools/call") {
            Some(calls) => calls.refuse(request, refusal),
            None => Ended::error(&RpcError::internal(refusal.to_string())),
        };
        replies::for_host(host.revision, ended.revision, method, ended.reply, GATEWAY_INFO)
    }

    fn take_notification(&self, notification: Message) {
        match notification.method() {
            "notifications/initialized" => self.stage.send_modify(|stage| {
                *stage = if *stage < Stage::Answered { Stage::Ahead } else { Stage::Initialized };
            }),
            "notifications/cancelled" => {
                let open = notification
                    .body()
                    .get("requestId")
                    .and_then(|id| self.open.lock().remove(&*id_key(id)));
                if let Some(cancellation) = open {
                    cancellation.cancel_with(notification);
                }
            }
            "notifications/progress" => self.pass_progress(&notification),
            // A call without an id would be run by some servers, and never be reserved.
            method if dispatch::resembles_a_call(method) => {
                tracing::warn!("dropped a tools/call that has no id")
            }
            _ => {
                let servers = self.calls().into_iter().flat_map(|calls| calls.catalog.servers());
                let running = servers.filter_map(|server| server.connection());
                running
                    .filter(|server| server.revision().era() == Era::Legacy)
                    .for_each(|server| server.tell(notification.clone()));
            }
        }
    }

    /// Only revision 2025-03-26 has batches. Each member is governed as if it had come alone.
    fn receive_batch(self: &Arc<Self>, text: &Bytes, outlet: &Arc<dyn Outlet>) {
        let has_batches =
            self.legacy.lock().as_ref().is_some_and(|host| host.revision == Revision::V2025_03_26);
        let text = String::from_utf8_lossy(text);
        let error = match json::validate(&text).map(|()| json::array(&text).unwrap_or_default()) {
            Err(error) => RpcError::new(RpcError::PARSE, format!("Parse error: {error}")),
            Ok(_) if !has_batches => {
                RpcError::invalid_request("Batches exist only in protocol revision 2025-03-26")
            }
            Ok(members) if members.is_empty() => RpcError::invalid_request("The batch is empty"),
            Ok(members) if members.len() > self.services.config.limits.calls_in_flight => {
                RpcError::invalid_request(
                    "LIMIT_EXCEEDED: the batch is larger than limits.calls_in_flight",
                )
            }
            Ok(members) => {
                let collector: Arc<dyn Outlet> =
                    Arc::new(Collector { outlet: outlet.clone(), replies: Mutex::default() });
                for member in members {
                    self.receive_parsed(
                        Message::parse(Bytes::copy_from_slice(member.as_bytes())),
                        &collector,
                    );
                }
                return;
            }
        };
        outlet.send(Message::error(&error));
    }
}

/// Holds a batch's replies, and sends them together when its last request lets go.
struct Collector {
    outlet: Arc<dyn Outlet>,
    replies: Mutex<Vec<Message>>,
}

#[async_trait]
impl Outlet for Collector {
    fn send(&self, message: Message) -> bool {
        if matches!(message.kind(), Kind::Request | Kind::Notification) {
            return self.outlet.send(message);
        }
        self.replies.lock().push(message);
        true
    }

    fn send_batch(&self, replies: String) {
        self.outlet.send_batch(replies);
    }

    async fn room(&self) {
        self.outlet.room().await;
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        let replies = self.replies.get_mut();
        if !replies.is_empty() {
            self.outlet.send_batch(json::join(replies.iter().map(Message::text)));
        }
    }
}
