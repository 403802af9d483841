//! How a host opens: `initialize` in the legacy era, `server/discover` in the modern one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::{Session, Stage};
use crate::call::{Calls, Ended};
use crate::catalog::Introduction;
use crate::downstream::Status;
use crate::era::{Era, GATEWAY_INFO, LogLevel, Profile, Revision, replies};
use crate::wire::json;
use crate::wire::{Message, RpcError};

impl Session {
    pub(super) fn begin_handshake(&self, request: &Message) -> Arc<Profile> {
        self.legacy.lock().insert(Arc::new(Profile::of_initialize(request))).clone()
    }

    pub(super) async fn initialize(&self, calls: &Calls, host: &Profile) -> Ended {
        let catalog = &calls.catalog;
        catalog.wait_for_greetings().await;
        let introduction = catalog.introduction(host);
        // The host shows the person a failed handshake, as it would without us.
        if let Some(server) = catalog
            .sole_server()
            .filter(|_| catalog.config().is_wrap() && introduction.wrapped.is_none())
            && let Status::Down { detail, .. } = server.status()
        {
            return Ended::error(&RpcError::internal(format!(
                "The server did not start: {detail}"
            )));
        }
        let wrapped =
            introduction.wrapped.as_ref().filter(|greeting| greeting.revision.era() == Era::Legacy);
        let reply = match wrapped {
            Some(greeting) => {
                self.edit_legacy_profile(|profile| profile.revision = greeting.revision);
                greeting.reply.edit(&[("capabilities", Some(&introduction.capabilities))])
            }
            None => Message::result("{}").edit(&[
                ("protocolVersion", Some(&json::quote(host.revision.as_str()))),
                ("capabilities", Some(&introduction.capabilities)),
                ("serverInfo", Some(&catalog.server_info())),
                ("instructions", introduction.instructions.as_deref()),
            ]),
        };
        Ended::own(reply)
    }

    pub(super) fn finish_handshake(&self) {
        let mut early = self.early.lock();
        self.stage.send_modify(|stage| {
            *stage = if *stage == Stage::New { Stage::Answered } else { Stage::Initialized };
        });
        for notification in early.drain(..) {
            self.outlet.send(notification);
        }
    }

    /// Answers from what is known. Hosts probe in a process that they then throw away, so this
    /// starts no server and does not settle the era.
    pub(super) fn discover(&self, host: &Profile) -> Message {
        let introduction = match self.calls() {
            Some(calls) => calls.catalog.introduction(host),
            None => Introduction::from_saved(&self.services.config, host),
        };
        let reply = Message::result("{}").edit(&[
            (
                "supportedVersions",
                Some(&json::join(Revision::supported().into_iter().map(json::quote))),
            ),
            ("capabilities", Some(&introduction.capabilities)),
            ("instructions", introduction.instructions.as_deref()),
        ]);
        let info = introduction
            .wrapped
            .as_ref()
            .and_then(|greeting| greeting.server_info())
            .unwrap_or(GATEWAY_INFO);
        replies::for_host(host.revision, Revision::LATEST_LEGACY, "server/discover", reply, info)
    }

    pub(super) async fn set_log_level(&self, calls: &Calls, request: &Message) -> Ended {
        const PATIENCE: Duration = Duration::from_secs(1);
        let Some(level) = request.body().get("level").and_then(LogLevel::parse) else {
            return Ended::error(&RpcError::invalid_params("`params.level` must be a log level"));
        };
        self.edit_legacy_profile(|profile| profile.log_level = Some(level));
        let setting =
            join_all(calls.catalog.servers().iter().map(|server| server.set_log_level(level)));
        let replies = tokio::time::timeout(PATIENCE, setting).await.unwrap_or_default();
        match replies.as_slice() {
            [Some(only)] => Ended::own(only.clone()),
            _ => Ended::result("{}"),
        }
    }

    fn edit_legacy_profile(&self, edit: impl FnOnce(&mut Profile)) {
        if let Some(profile) = &mut *self.legacy.lock() {
            edit(Arc::make_mut(profile));
        }
    }
}
