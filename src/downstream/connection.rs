//! One life of a server: requests go out under fresh ids, and their replies come back.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::inbox::{Expectation, Inbox, ReplyReceiver, stand_in_token};
use super::stdio::Process;
use super::transport::{Grace, Outgoing, Transport};
use super::{Cause, ForwardError, Greeting, StartError, Surroundings};
use crate::config::{Endpoint, ServerEntry};
use crate::era::{Profile, Revision, requests};
use crate::wire::{Cancellation, HostLink, Message, id_key};

pub struct Connection {
    pub(super) inbox: Arc<Inbox>,
    pub(super) transport: Arc<dyn Transport>,
    pub(super) greeting: OnceLock<Arc<Greeting>>,
}

/// The host's side of one request.
#[derive(Clone)]
pub struct Caller {
    pub link: Arc<dyn HostLink>,
    pub profile: Arc<Profile>,
    pub cancellation: Cancellation,
}

pub struct Reply {
    /// As the server wrote it, under the id that the server knew.
    pub message: Message,
    pub revision: Revision,
    /// Keep it for as long as a task may report progress.
    pub ticket: Ticket,
}

/// A request's entry in the inbox, which goes when this does.
pub struct Ticket {
    connection: Arc<Connection>,
    pub(super) id: u64,
    reply: ReplyReceiver,
}

/// The reply to a request that nobody waits for any more.
pub struct LateReply(Box<Ticket>);

impl Connection {
    pub(super) fn open(
        entry: &Arc<ServerEntry>,
        around: &Arc<Surroundings>,
    ) -> Result<Arc<Self>, StartError> {
        let inbox = Inbox::new(entry.clone(), around.clone());
        let transport: Arc<dyn Transport> = match &entry.endpoint {
            Some(Endpoint::Stdio(launch)) => {
                Arc::new(Process::start(launch, &around.state_dir, inbox.clone())?)
            }
            Some(Endpoint::Remote(remote)) => super::remote::open(remote, inbox.clone())?,
            None => return Err(StartError::Launch("the entry has no command".to_owned())),
        };
        inbox.attach(&transport);
        Ok(Arc::new(Self { inbox, transport, greeting: OnceLock::new() }))
    }

    pub fn revision(&self) -> Revision {
        self.greeting.get().map_or(Revision::LATEST_LEGACY, |greeting| greeting.revision)
    }

    /// Sends a notification.
    pub fn tell(&self, notification: Message) {
        self.inbox.tell(notification);
    }

    /// A request of the gateway's own, made in the name of the host that the server was started for.
    pub async fn request(self: &Arc<Self>, request: Message) -> Result<Message, ForwardError> {
        let mut ticket = self.send_own(request)?;
        ticket.wait(&Cancellation::default(), self.inbox.entry().timeout).await
    }

    pub(super) fn send_own(self: &Arc<Self>, request: Message) -> Result<Ticket, ForwardError> {
        let request = requests::for_server_in(self.revision(), request, &self.inbox.around.profile);
        self.send(request, Expectation::default(), None)
    }

    /// Sends a host's request once, as it is, and waits for the reply.
    pub(super) async fn exchange(
        self: &Arc<Self>,
        request: &Message,
        caller: &Caller,
        input_schema: Option<&str>,
    ) -> Result<Reply, ForwardError> {
        if caller.cancellation.is_cancelled() {
            return Err(ForwardError::NeverSent(Cause::Cancelled));
        }
        let expectation = {
            let params = request.body();
            Expectation {
                link: Some(caller.link.clone()),
                progress_token: params
                    .meta()
                    .get("progressToken")
                    .map(|token| id_key(token).into_owned()),
                can_ask: requests::can_ask(request.method()),
                outlives_reply: params.get("task").is_some(),
            }
        };
        let mut ticket = self.send(request.clone(), expectation, input_schema)?;
        match ticket.wait(&caller.cancellation, self.inbox.entry().timeout).await {
            Ok(message) => Ok(Reply { message, revision: self.revision(), ticket }),
            Err(ForwardError::PossiblySent(cause @ (Cause::Cancelled | Cause::Silent(_)), _)) => {
                Err(ForwardError::PossiblySent(cause, Some(LateReply(Box::new(ticket)))))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn send(
        self: &Arc<Self>,
        mut request: Message,
        expectation: Expectation,
        input_schema: Option<&str>,
    ) -> Result<Ticket, ForwardError> {
        let (id, is_token_replaced, reply) =
            self.inbox.expect(expectation).map_err(ForwardError::NeverSent)?;
        let ticket = Ticket { connection: self.clone(), id, reply };
        if is_token_replaced {
            request = request.edit_meta(&[("progressToken", Some(&stand_in_token(id)))]);
        }
        let outgoing =
            Outgoing { message: request.with_id(&id.to_string()), request: Some(id), input_schema };
        self.transport.send(outgoing).map_err(|why| ForwardError::NeverSent(Cause::Broken(why)))?;
        Ok(ticket)
    }

    pub(super) async fn close(&self, grace: Grace) {
        self.transport.close(grace).await;
    }
}

impl Ticket {
    /// Waits for the reply, with no limit. Safe to cancel, but not to call again once it has ended.
    pub(super) async fn reply(&mut self) -> Result<Message, ForwardError> {
        let gone =
            |_| Err(ForwardError::PossiblySent(Cause::Broken("it was stopped".to_owned()), None));
        match (&mut self.reply).await.unwrap_or_else(gone) {
            Err(ForwardError::PossiblySent(cause, _))
                if self.connection.transport.withdraw(self.id) =>
            {
                Err(ForwardError::NeverSent(cause))
            }
            outcome => outcome,
        }
    }

    async fn wait(
        &mut self,
        cancellation: &Cancellation,
        limit: Option<Duration>,
    ) -> Result<Message, ForwardError> {
        let silence = silence(self.connection.inbox.clone(), self.id, limit);
        let (cause, notice) = tokio::select! {
            biased;
            outcome = self.reply() => return outcome,
            notice = cancellation.cancelled() => (Cause::Cancelled, notice.clone()),
            limit = silence => (Cause::Silent(limit), Cancellation::notice("The request timed out")),
        };
        Err(if self.cancel(&notice) {
            ForwardError::NeverSent(cause)
        } else {
            ForwardError::PossiblySent(cause, None)
        })
    }

    /// True if the request was still queued, so that the server never hears of it.
    pub(super) fn cancel(&self, notice: &Message) -> bool {
        let Connection { inbox, transport, .. } = &*self.connection;
        inbox.unlink(self.id);
        let was_queued = transport.withdraw(self.id);
        if !was_queued {
            transport.cancel(self.id, notice.edit(&[("requestId", Some(&self.id.to_string()))]));
        }
        was_queued
    }
}

/// Ends when the server has shown no sign of working on request `id` for `limit`.
async fn silence(inbox: Arc<Inbox>, id: u64, limit: Option<Duration>) -> Duration {
    let Some(limit) = limit else { return std::future::pending().await };
    let sent = Instant::now();
    let mut left = limit;
    while !left.is_zero() {
        tokio::time::sleep(left).await;
        left = limit
            .saturating_sub(inbox.last_heard(id).map_or(sent, |heard| heard.max(sent)).elapsed());
    }
    limit
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.connection.inbox.forget(self.id);
        self.connection.transport.forget(self.id);
    }
}

impl LateReply {
    /// `None` if the server ends first.
    pub async fn wait(mut self) -> Option<Message> {
        self.0.reply().await.ok()
    }
}

impl fmt::Debug for LateReply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "LateReply({})", self.0.id)
    }
}
