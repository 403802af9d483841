//! One run of a server: requests go out under fresh ids, and their replies come back.

use std::sync::{Arc, OnceLock};

use super::context::ServerContext;
use super::failure::{Cause, StartError};
use super::greeting::Greeting;
use super::inbox::Inbox;
use super::lists::StaleLists;
use super::open_listens::OpenListens;
use super::pending::Routing;
use super::remote;
use super::stdio::Process;
use super::ticket::{ForwardError, Ticket};
use super::transport::{Grace, Transport};
use crate::config::{Endpoint, ServerEntry};
use crate::era::{Profile, Revision, requests};
use crate::wire::{Cancellation, Flaw, HostLink, Message, Raw, id_key};

pub struct Connection {
    inbox: Arc<Inbox>,
    transport: Arc<dyn Transport>,
    greeting: OnceLock<Arc<Greeting>>,
}

/// The host's side of one request.
#[derive(Clone)]
pub struct HostRequest {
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

impl Connection {
    pub(super) fn open(
        entry: &Arc<ServerEntry>,
        context: &Arc<ServerContext>,
    ) -> Result<Arc<Self>, StartError> {
        let inbox = Inbox::new(entry.clone(), context.clone());
        let transport: Arc<dyn Transport> = match &entry.endpoint {
            Some(Endpoint::Stdio(launch)) => {
                Arc::new(Process::start(launch, context.state_dir(), inbox.clone())?)
            }
            Some(Endpoint::Remote(address)) => remote::open(address, inbox.clone())?,
            None => return Err(StartError::Launch("the entry has no command".to_owned())),
        };
        inbox.attach(&transport);
        Ok(Arc::new(Self { inbox, transport, greeting: OnceLock::new() }))
    }

    pub fn revision(&self) -> Revision {
        self.greeting.get().map_or(Revision::LATEST_LEGACY, |greeting| greeting.revision)
    }

    /// What has been wrong with the messages that were mended.
    pub fn flaws(&self) -> Vec<Flaw> {
        self.inbox.flaws()
    }

    /// Sends a notification. A server that is gone or not reading misses it.
    pub fn tell(&self, notification: Message) {
        self.transport.tell(notification);
    }

    /// Makes a request of the gateway's own, and waits for the reply.
    pub async fn request(&self, request: Message) -> Result<Message, ForwardError> {
        self.send_as_is(self.own_request(request))?.wait(&Cancellation::default()).await
    }

    /// Puts a request of the gateway's own in the name of the host that the server was started for.
    pub(super) fn own_request(&self, request: Message) -> Message {
        requests::for_server_in(self.revision(), request, self.context().profile())
    }

    /// Sends a request that belongs to no request of the host.
    pub(super) fn send_as_is(&self, request: Message) -> Result<Ticket, ForwardError> {
        let ticket = self.ticket(Routing::default())?;
        ticket.send(request, None)?;
        Ok(ticket)
    }

    /// Sends a host's request once, as it is, and waits for the reply.
    pub(super) async fn exchange(
        &self,
        request: &Message,
        host: &HostRequest,
        input_schema: Option<&Raw>,
    ) -> Result<Reply, ForwardError> {
        if host.cancellation.is_cancelled() {
            return Err(ForwardError::NeverSent(Cause::Cancelled));
        }
        let mut ticket = self.ticket(routing(request, host))?;
        ticket.send(request.clone(), input_schema)?;
        match ticket.wait(&host.cancellation).await {
            Ok(message) => Ok(Reply { message, revision: self.revision(), ticket }),
            Err(ForwardError::PossiblySent(cause @ (Cause::Cancelled | Cause::Silent(_)), _)) => {
                Err(ForwardError::PossiblySent(cause, Some(ticket.into_late_reply())))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn ticket(&self, routing: Routing) -> Result<Ticket, ForwardError> {
        Ticket::new(self.inbox.clone(), self.transport.clone(), routing)
    }

    pub(super) fn note_session(&self, session: u64) {
        self.inbox.pending().note_session(session);
    }

    /// Records the outcome of the handshake.
    pub(super) fn agree(&self, greeting: Greeting) -> Arc<Greeting> {
        self.transport.agreed(greeting.revision);
        self.greeting.get_or_init(|| Arc::new(greeting)).clone()
    }

    pub(super) fn offers(&self, capability: &str) -> bool {
        self.greeting.get().is_some_and(|greeting| greeting.offers(capability))
    }

    pub(super) fn entry(&self) -> &ServerEntry {
        self.inbox.entry()
    }

    pub(super) fn context(&self) -> &ServerContext {
        self.inbox.context()
    }

    pub(super) fn listens(&self) -> &OpenListens {
        self.inbox.listens()
    }

    pub(super) fn stale_lists(&self) -> &StaleLists {
        self.inbox.stale_lists()
    }

    pub(super) fn diagnosis(&self) -> String {
        self.transport.diagnosis()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.inbox.pending().is_closed()
    }

    /// Waits until the server is gone, and says why.
    pub(super) async fn closed(&self) -> Cause {
        self.inbox.pending().closed().await
    }

    pub(super) async fn close(&self, grace: Grace) {
        self.transport.close(grace).await;
    }
}

fn routing(request: &Message, host: &HostRequest) -> Routing {
    let params = request.body();
    Routing {
        link: Some(host.link.clone()),
        progress_token: params.meta().get("progressToken").map(|token| id_key(token).into_owned()),
        can_ask: requests::can_ask(request.method()),
        outlives_reply: params.get("task").is_some(),
    }
}
