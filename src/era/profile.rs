//! What a host says about itself: once in `initialize`, or on every modern request.

use std::sync::LazyLock;

use serde_json::json;

use super::{Era, Revision, key};
use crate::wire::json::{self, Object};
use crate::wire::{Message, Raw, RawBuf, RpcError, raw};

#[derive(Debug, Clone)]
pub struct Profile {
    pub revision: Revision,
    /// Always an object.
    pub capabilities: RawBuf,
    pub client_info: RawBuf,
    /// The host sent no `clientInfo`, so `client_info` is the gateway's own.
    is_anonymous: bool,
    /// The least severe log messages that the host wants, if it said.
    pub log_level: Option<LogLevel>,
    /// A legacy host's own handshake, which legacy servers get as it is.
    pub(super) initialize: Option<Message>,
}

impl Profile {
    /// A legacy host with the given capabilities: the gateway's own commands.
    pub fn own(capabilities: &Raw) -> Self {
        Self {
            revision: Revision::LATEST_LEGACY,
            capabilities: capabilities.to_owned(),
            client_info: gateway_info().to_owned(),
            is_anonymous: false,
            log_level: None,
            initialize: None,
        }
    }

    /// A revision that we do not know is answered with our latest, as the handshake prescribes.
    pub fn of_initialize(request: &Message) -> Self {
        let params = request.body();
        let asked = params.string("protocolVersion").and_then(|version| Revision::parse(&version));
        Self {
            revision: asked.unwrap_or(Revision::LATEST_LEGACY).min(Revision::LATEST_LEGACY),
            capabilities: Object::or_empty(params.get("capabilities")).raw().to_owned(),
            client_info: params.get("clientInfo").unwrap_or(gateway_info()).to_owned(),
            is_anonymous: params.get("clientInfo").is_none(),
            log_level: None,
            initialize: Some(request.clone()),
        }
    }

    /// Reads a request's `_meta`. `None` means that it is not a modern request.
    pub fn of_request(meta: &Object) -> Option<Result<Self, RpcError>> {
        Self::is_in(meta).then(|| Self::of_modern(meta))
    }

    /// Whether a request's `_meta` marks it as modern, validly or not.
    pub fn is_in(meta: &Object) -> bool {
        meta.get(key::VERSION).or(meta.get(key::CAPABILITIES)).is_some()
    }

    /// Reads the `_meta` of a request that is known to be modern.
    pub fn of_modern(meta: &Object) -> Result<Self, RpcError> {
        let missing = |key| RpcError::invalid_params(format!("`_meta` lacks a valid `{key}`"));
        let version = meta.string(key::VERSION).ok_or_else(|| missing(key::VERSION))?;
        let revision = Revision::parse(&version)
            .filter(|revision| revision.era() == Era::Modern)
            .ok_or_else(|| {
            RpcError::new(RpcError::UNSUPPORTED_VERSION, "Unsupported protocol version")
                .with_data(json!({ "supported": Revision::supported(), "requested": version }))
        })?;
        let capabilities =
            meta.object(key::CAPABILITIES).ok_or_else(|| missing(key::CAPABILITIES))?;
        let log_level = meta
            .get(key::LOG_LEVEL)
            .map(|level| LogLevel::parse(level).ok_or_else(|| missing(key::LOG_LEVEL)));
        Ok(Self {
            revision,
            capabilities: capabilities.raw().to_owned(),
            client_info: meta.get(key::CLIENT_INFO).unwrap_or(gateway_info()).to_owned(),
            is_anonymous: meta.get(key::CLIENT_INFO).is_none(),
            log_level: log_level.transpose()?,
            initialize: None,
        })
    }

    /// The `clientInfo` that the host sent.
    pub fn own_info(&self) -> Option<&Raw> {
        (!self.is_anonymous).then_some(&*self.client_info)
    }

    pub fn era(&self) -> Era {
        self.revision.era()
    }

    pub fn capabilities(&self) -> Object<'_> {
        Object::or_empty(Some(&self.capabilities))
    }
}

/// How the gateway introduces itself.
pub fn gateway_info() -> &'static Raw {
    static INFO: LazyLock<RawBuf> =
        LazyLock::new(|| raw!({ "name": "gateway", "version": env!("CARGO_PKG_VERSION") }));
    &INFO
}

/// Ordered from the least severe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogLevel(usize);

impl LogLevel {
    pub const LOWEST: Self = Self(0);
    const NAMES: [&str; 8] =
        ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

    pub fn parse(raw: &Raw) -> Option<Self> {
        let name = json::string(raw)?;
        Self::NAMES.iter().position(|known| *known == name).map(Self)
    }

    pub fn to_raw(self) -> RawBuf {
        json::quote(Self::NAMES[self.0])
    }
}
