//! Sorts what a server sends: replies to whoever waits for them, the rest towards the host.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, oneshot, watch};

use super::questions::Questions;
use super::stderr::{Ration, for_log};
use super::subscriptions::Listens;
use super::transport::{Outgoing, Transport};
use super::{Cause, ForwardError, ListKind, Surroundings};
use crate::config::ServerEntry;
use crate::era::key;
use crate::wire::{HostLink, Kind, Malformed, Message, id_key, json};

pub struct Inbox {
    entry: Arc<ServerEntry>,
    pub(super) around: Arc<Surroundings>,
    /// Weak, so that dropping the connection ends the transport.
    transport: OnceLock<std::sync::Weak<dyn Transport>>,
    table: Mutex<Table>,
    pub(super) questions: Questions,
    pub(super) listens: Listens,
    changed_lists: Notify,
    /// Shared by the messages that are being parsed.
    parsing: RwLock<()>,
    closed: watch::Sender<Option<Cause>>,
}

#[derive(Default)]
struct Table {
    last_id: u64,
    /// Taking the sender out of an entry is the only way to finish its request.
    pending: BTreeMap<u64, Pending>,
    progress: HashMap<String, u64>,
    changed_lists: Vec<ListKind>,
    just_replied: bool,
    noise: Ration,
}

struct Pending {
    reply: Option<oneshot::Sender<Result<Message, ForwardError>>>,
    request: Expectation,
    heard: Option<Instant>,
}

/// What a request that is about to be sent wants from the inbox besides its reply.
#[derive(Default)]
pub struct Expectation {
    pub link: Option<Arc<dyn HostLink>>,
    /// Looked up by [`id_key`].
    pub progress_token: Option<String>,
    /// The server's questions may be put to the host as part of this request.
    pub can_ask: bool,
    /// Progress goes on after the reply, as it does for a legacy task.
    pub outlives_reply: bool,
}

pub type ReplyReceiver = oneshot::Receiver<Result<Message, ForwardError>>;

impl Inbox {
    pub fn new(entry: Arc<ServerEntry>, around: Arc<Surroundings>) -> Arc<Self> {
        Arc::new(Self {
            entry,
            around,
            transport: OnceLock::new(),
            table: Mutex::default(),
            questions: Questions::default(),
            listens: Listens::default(),
            changed_lists: Notify::new(),
            parsing: RwLock::new(()),
            closed: watch::Sender::new(None),
        })
    }

    pub fn entry(&self) -> &Arc<ServerEntry> {
        &self.entry
    }

    pub fn message_limit(&self) -> usize {
        self.around.limits.server_message
    }

    /// Takes a message from the server, or a batch. `related` is the request on whose stream it
    /// came, where the transport knows. Waits while the host is not reading.
    pub async fn deliver(self: &Arc<Self>, bytes: Bytes, related: Option<u64>) {
        let text = bytes.trim_ascii_start().starts_with(b"[").then(|| str::from_utf8(&bytes).ok());
        let Some(batch) = text.flatten().and_then(json::array) else {
            return self.deliver_one(bytes, related).await;
        };
        for member in batch {
            self.deliver_one(bytes.slice_ref(member.as_bytes()), related).await;
        }
    }

    async fn deliver_one(self: &Arc<Self>, bytes: Bytes, related: Option<u64>) {
        let parsing = self.parsing.read().await;
        let message = match Message::read(bytes.clone()).await {
            Ok(message) => message,
            Err(malformed) => return self.skip(&bytes, &malformed),
        };
        if matches!(message.kind(), Kind::Result | Kind::Error) {
            return self.take_reply(message, related);
        }
        drop(parsing);
        if std::mem::take(&mut self.table.lock().just_replied) {
            // The reply before this message is on its way through another task. Let it pass.
            tokio::task::yield_now().await;
        }
        match message.kind() {
            Kind::Request => self.take_question(message, related),
            _ => self.take_notification(message, related).await,
        }
    }

    /// Ends one request without a reply.
    pub fn fail(&self, id: u64, error: ForwardError) {
        if let Some(reply) =
            self.table.lock().pending.get_mut(&id).and_then(|pending| pending.reply.take())
        {
            let _ = reply.send(Err(error));
        }
    }

    /// The server is gone: every open request fails, and no new one is taken.
    pub fn close(&self, cause: Cause) {
        self.closed
            .send_if_modified(|closed| closed.is_none() && closed.replace(cause.clone()).is_none());
        let pending = std::mem::take(&mut self.table.lock().pending);
        for reply in pending.into_values().filter_map(|pending| pending.reply) {
            let _ = reply.send(Err(ForwardError::PossiblySent(cause.clone(), None)));
        }
        self.questions.withdraw_all();
    }

    pub async fn closed(&self) -> Cause {
        let mut closed = self.closed.subscribe();
        let cause = closed.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        cause.unwrap_or(Cause::Cancelled)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.borrow().is_some()
    }

    /// Waits for replies that are still being parsed.
    pub async fn finished_delivering(&self) {
        drop(self.parsing.write().await);
    }

    pub(super) fn attach(&self, transport: &Arc<dyn Transport>) {
        let _ = self.transport.set(Arc::downgrade(transport));
    }

    /// Sends a notification or a response. A server that is gone or not reading misses it.
    pub(super) fn tell(&self, message: Message) {
        if let Some(transport) = self.transport.get().and_then(std::sync::Weak::upgrade) {
            let _ = transport.send(Outgoing::plain(message));
        }
    }

    /// Gives a fresh id, and whether the progress token was taken and that id stands in for it.
    pub(super) fn expect(
        &self,
        mut request: Expectation,
    ) -> Result<(u64, bool, ReplyReceiver), Cause> {
        let mut table = self.table.lock();
        if let Some(cause) = &*self.closed.borrow() {
            return Err(cause.clone());
        }
        // Ids start at 1: some servers ignore a cancellation of 0.
        table.last_id += 1;
        let id = table.last_id;
        let mut is_replaced = false;
        if let Some(token) = &mut request.progress_token {
            is_replaced = table.progress.contains_key(token);
            if is_replaced {
                *token = stand_in_token(id);
            }
            table.progress.insert(token.clone(), id);
        }
        let (reply, receiver) = oneshot::channel();
        table.pending.insert(id, Pending { reply: Some(reply), request, heard: None });
        Ok((id, is_replaced, receiver))
    }

    /// From now on nothing of request `id` goes to the host.
    pub(super) fn unlink(&self, id: u64) {
        if let Some(pending) = self.table.lock().pending.get_mut(&id) {
            pending.request.link = None;
        }
    }

    pub(super) fn forget(&self, id: u64) {
        let mut table = self.table.lock();
        if let Some(token) =
            table.pending.remove(&id).and_then(|pending| pending.request.progress_token)
        {
            table.progress.remove(&token);
        }
    }

    /// When the server last showed that it is working on request `id`. Now, if it waits for a person.
    pub(super) fn last_heard(&self, id: u64) -> Option<Instant> {
        self.table.lock().pending.get(&id)?.heard.max(self.questions.last_open())
    }

    /// The links of the open requests that a message may belong to, the likeliest first. Over
    /// stdio a message does not say, and the newest request is the best guess.
    pub(super) fn links(&self, related: Option<u64>, must_ask: bool) -> Vec<Arc<dyn HostLink>> {
        const CANDIDATES: usize = 4;
        let table = self.table.lock();
        let candidates = table.pending.range(related.map_or(0..=u64::MAX, |id| id..=id)).rev();
        let open = candidates.map(|(_, pending)| pending).filter(|pending| pending.reply.is_some());
        let eligible = open.filter(|pending| pending.request.can_ask || !must_ask);
        eligible.filter_map(|pending| pending.request.link.clone()).take(CANDIDATES).collect()
    }

    /// Waits until the server says that lists changed, and names them.
    pub(super) async fn changed_lists(&self) -> Vec<ListKind> {
        self.changed_lists.notified().await;
        std::mem::take(&mut self.table.lock().changed_lists)
    }

    pub(super) fn note_changed(&self, kinds: impl IntoIterator<Item = ListKind>) {
        let changed = &mut self.table.lock().changed_lists;
        changed.extend(kinds);
        changed.sort();
        changed.dedup();
        self.changed_lists.notify_one();
    }

    fn take_reply(&self, message: Message, related: Option<u64>) {
        let id = message.id().and_then(request_id).or(related);
        let mut table = self.table.lock();
        let pending = id.and_then(|id| table.pending.get_mut(&id));
        let reply = pending.and_then(|pending| {
            pending.request.link.take_if(|_| !pending.request.outlives_reply);
            pending.reply.take()
        });
        table.just_replied = true;
        match reply {
            Some(reply) => drop(reply.send(Ok(message))),
            None if id.is_none() && table.noise.allows(&self.entry.name) => {
                let text = for_log(&self.entry, message.text().as_bytes());
                tracing::warn!(
                    server = self.entry.name,
                    "a reply that belongs to no request: {text}"
                );
            }
            None => {}
        }
    }

    async fn take_notification(&self, message: Message, related: Option<u64>) {
        let is_tagged = message.body().meta().get(key::SUBSCRIPTION).is_some();
        if message.method() == "notifications/subscriptions/acknowledged" {
            return self.listens.acknowledge(&message);
        }
        let message =
            if is_tagged { message.edit_meta(&[(key::SUBSCRIPTION, None)]) } else { message };
        let method = message.method();
        if ListKind::ALL.iter().any(|kind| kind.changed_method() == method) {
            self.around.change_notices.lock().insert(method.to_owned(), message.clone());
            return self.note_changed(
                ListKind::ALL.into_iter().filter(|kind| kind.changed_method() == method),
            );
        }
        let link = match method {
            "notifications/progress" => self.progress_link(&message),
            "notifications/message" => self
                .links(related, false)
                .into_iter()
                .next()
                .or_else(|| Some(self.around.host.clone())),
            "notifications/cancelled" => return self.take_cancellation(&message),
            _ => Some(self.around.host.clone()),
        };
        if let Some(link) = link {
            link.notify(&self.entry.name, message).await;
        }
    }

    fn progress_link(&self, progress: &Message) -> Option<Arc<dyn HostLink>> {
        let mut table = self.table.lock();
        let id = *table.progress.get(&*id_key(progress.body().get("progressToken")?))?;
        let pending = table.pending.get_mut(&id)?;
        pending.heard = Some(Instant::now());
        pending.request.link.clone()
    }

    /// A legacy server withdraws its own question; a modern one ends our subscription.
    fn take_cancellation(&self, notice: &Message) {
        let Some(id) = notice.body().get("requestId") else { return };
        if let Some(listen) = request_id(id).filter(|listen| self.listens.contains(*listen)) {
            self.fail(
                listen,
                ForwardError::PossiblySent(
                    Cause::Broken("it ended the subscription".to_owned()),
                    None,
                ),
            );
        } else {
            self.questions.withdraw(id);
        }
    }

    fn skip(&self, line: &[u8], malformed: &Malformed) {
        if self.table.lock().noise.allows(&self.entry.name) {
            tracing::warn!(
                server = self.entry.name,
                "skipped output that is not JSON-RPC: {}",
                for_log(&self.entry, line)
            );
        }
        if let Some(id) =
            malformed.id.as_deref().and_then(request_id).filter(|_| malformed.is_response)
        {
            let cause = Cause::Broken(format!("its reply was not valid ({malformed})"));
            self.fail(id, ForwardError::PossiblySent(cause, None));
        }
    }
}

/// The raw progress token of a request whose own token is in use by another host.
pub fn stand_in_token(id: u64) -> String {
    format!("\"gateway-{id}\"")
}

/// Our ids are integers, which a few servers send back as strings or as `1.0`.
pub fn request_id(raw: &str) -> Option<u64> {
    let digits = raw.trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}
