//! A server that is reached over HTTP: Streamable HTTP in both eras, or the older HTTP+SSE.
//!
//! Every message travels in a task of its own. A request is sent again only after the server has
//! said that it did not take it: a redirect, a stale token, an expired session.

mod client;
mod departure;
mod events;
mod fault;
mod incoming;
mod link;
mod listening;
mod oauth;
mod session;
mod site;
mod sse;
mod streamable;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::departure::Departure;
use self::link::{Link, Post};
pub use self::oauth::{LoginError, PendingLogin};
use super::inbox::Inbox;
use super::transport::{Grace, Outgoing, Transport};
use super::{Cause, ForwardError, StartError};
use crate::config::Remote;
use crate::era::{Era, Revision};
use crate::wire::{Kind, Message};

/// Notifications and responses that may be on their way at once.
const MOST_NOTICES: usize = 1024;
/// How long a message that nobody waits for may take. A stream that ends by itself leaves its
/// connection fit for the next request.
const LINGER: Duration = Duration::from_secs(10);
/// A cancellation that overtakes its request is ignored, so it gives the request this head start.
const HEAD_START: Duration = Duration::from_millis(100);

pub fn open(remote: &Remote, inbox: Arc<Inbox>) -> Result<Arc<dyn Transport>, StartError> {
    Ok(Arc::new(Http {
        link: Arc::new(Link::new(remote, inbox).map_err(StartError::Launch)?),
        requests: Mutex::default(),
        notices: TaskTracker::new(),
        barrier: Mutex::default(),
    }))
}

struct Http {
    link: Arc<Link>,
    requests: Mutex<HashMap<u64, Request>>,
    notices: TaskTracker,
    /// Fires when the server has taken the last message that later ones must not overtake.
    barrier: Mutex<Option<CancellationToken>>,
}

struct Request {
    departure: Departure,
    dropped: CancellationToken,
    forgotten: CancellationToken,
}

#[async_trait]
impl Transport for Http {
    fn send(&self, outgoing: Outgoing) -> Result<(), String> {
        if self.link.stopped.is_cancelled() {
            return Err("the connection to it is closed".to_owned());
        }
        let post = self.link.prepare(outgoing.message, outgoing.input_schema);
        match outgoing.request {
            Some(id) => self.send_request(id, post),
            None if self.notices.len() >= MOST_NOTICES => {
                return Err("it is not taking messages".to_owned());
            }
            None => self.send_notice(post),
        }
        Ok(())
    }

    fn withdraw(&self, id: u64) -> bool {
        let requests = self.requests.lock();
        let withdrawn = requests.get(&id).filter(|request| request.departure.withdraw());
        withdrawn.map(|request| request.dropped.cancel()).is_some()
    }

    fn cancel(&self, id: u64, notice: Message) {
        let requests = self.requests.lock();
        let Some(request) = requests.get(&id) else { return };
        if self.link.era() == Some(Era::Modern) {
            request.dropped.cancel();
            return self.link.inbox.fail(id, ForwardError::PossiblySent(Cause::Cancelled, None));
        }
        // The stream stays open: a late reply still corrects the charge.
        let (link, departure) = (self.link.clone(), request.departure.clone());
        self.link.spawn(self.notices.track_future(async move {
            let _ = timeout(HEAD_START, departure.arrived()).await;
            let _ = timeout(LINGER, link.notify(link.prepare(notice, None))).await;
        }));
    }

    fn forget(&self, id: u64) {
        if let Some(request) = self.requests.lock().remove(&id) {
            request.forgotten.cancel();
        }
    }

    fn agreed(&self, revision: Revision) {
        let _ = self.link.revision.set(revision);
    }

    fn diagnosis(&self) -> String {
        self.link.diagnosis()
    }

    async fn close(&self, grace: Grace) {
        self.notices.close();
        let _ = timeout(grace.terminate_after, self.notices.wait()).await;
        self.link.close(Cause::Broken("it was stopped".to_owned()));
        let left = grace.kill_after.saturating_sub(grace.terminate_after);
        let _ = timeout(left, async {
            tokio::join!(self.link.end_session(), self.link.site.settled())
        })
        .await;
    }
}

impl Http {
    fn send_request(&self, id: u64, post: Post) {
        let (dropped, forgotten) = (CancellationToken::new(), CancellationToken::new());
        let departure = post.departure.clone();
        let request = Request { departure, dropped: dropped.clone(), forgotten: forgotten.clone() };
        self.requests.lock().insert(id, request);
        let turn = self.take_turn(post.message.method() == "logging/setLevel");
        let link = self.link.clone();
        self.link.spawn(async move {
            let exchange = async {
                let _turn = turn.await;
                link.request(id, post).await;
            };
            tokio::select! {
                biased;
                () = dropped.cancelled() => {}
                () = exchange => {}
                () = async { forgotten.cancelled().await; sleep(LINGER).await } => {}
            }
        });
    }

    fn send_notice(&self, post: Post) {
        // A response never waits: the server may need it to finish with an earlier message.
        let turn = (post.message.kind() == Kind::Notification).then(|| self.take_turn(true));
        let link = self.link.clone();
        self.link.spawn(self.notices.track_future(timeout(LINGER, async move {
            let _turn = futures_util::future::OptionFuture::from(turn).await;
            link.notify(post).await;
        })));
    }

    /// Waits for the last barrier. If `is_barrier`, later messages wait until the output is dropped.
    fn take_turn(&self, is_barrier: bool) -> impl Future<Output = impl Send + use<>> + use<> {
        let own = is_barrier.then(CancellationToken::new);
        let mut barrier = self.barrier.lock();
        let earlier = barrier.clone();
        *barrier = own.clone().or(barrier.take_if(|earlier| !earlier.is_cancelled()));
        let guard = own.map(CancellationToken::drop_guard);
        async move {
            if let Some(earlier) = earlier {
                let _ = timeout(LINGER, earlier.cancelled()).await;
            }
            guard
        }
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.link.stopped.cancel();
    }
}
