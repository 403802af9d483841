//! Whether a message may have reached the server, which decides whether a call is charged.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::Body;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Departure {
    stage: Arc<Mutex<Stage>>,
    arrived: CancellationToken,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Held,
    Left,
    Withdrawn,
}

impl Departure {
    /// A body that counts as sent from the moment when an open connection asks for it. So a failure
    /// of the name lookup, a proxy or TLS is known to have sent nothing, whatever error it gives.
    pub fn body(&self, bytes: Bytes) -> Body {
        let stage = self.stage.clone();
        Body::wrap_stream(futures_util::stream::once(async move {
            let mut stage = stage.lock();
            if *stage == Stage::Withdrawn {
                return Err(io::Error::other("the request was withdrawn"));
            }
            *stage = Stage::Left;
            Ok(bytes)
        }))
    }

    /// The server said that it did not take the message.
    pub fn turned_away(&self) {
        let mut stage = self.stage.lock();
        if *stage == Stage::Left {
            *stage = Stage::Held;
        }
    }

    /// True if the server does not have the message, in which case it never will.
    pub fn withdraw(&self) -> bool {
        let mut stage = self.stage.lock();
        if *stage == Stage::Held {
            *stage = Stage::Withdrawn;
        }
        *stage == Stage::Withdrawn
    }

    /// The server took the message.
    pub fn arrive(&self) {
        *self.stage.lock() = Stage::Left;
        self.arrived.cancel();
    }

    pub async fn arrived(&self) {
        self.arrived.cancelled().await;
    }
}
