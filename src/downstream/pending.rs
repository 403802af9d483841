//! The requests that a server has yet to answer, and the handing over of their replies.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::Instant;

use super::failure::{Cause, NoReply};
use crate::wire::{Caller, HostLink, Message, Raw, RawBuf, id_key, json};

#[derive(Default)]
pub struct PendingRequests {
    table: Mutex<Table>,
    /// Signalled whenever a reply leaves `Table::untaken`.
    taken: Notify,
    closed: watch::Sender<Option<Cause>>,
}

#[derive(Default)]
struct Table {
    last_id: u64,
    requests: BTreeMap<u64, Pending>,
    by_progress_token: HashMap<String, u64>,
    /// Replies are numbered in the order of their arrival.
    last_reply: u64,
    /// The numbers of the replies that a waiting task has yet to take.
    untaken: BTreeSet<u64>,
    /// Whom this run of a shared server has worked for. It may speak of a request at any later time.
    sessions: FirstTwo,
    hosts: FirstTwo,
    /// The hosts that gave up a request, which the server may still be working on.
    abandoned: FirstTwo,
}

/// The first two different ids, which is enough to tell one from several.
#[derive(Default, Clone)]
struct FirstTwo(Vec<u64>);

impl FirstTwo {
    fn note(&mut self, id: u64) {
        if !self.has_several() && !self.0.contains(&id) {
            self.0.push(id);
        }
    }

    fn has_several(&self) -> bool {
        self.0.len() > 1
    }
}

impl Table {
    /// Whether more than one of those who share the server may have caused a message.
    fn is_ambiguous(&self, is_question: bool) -> bool {
        if self.sessions.has_several() {
            return true;
        }
        if !is_question {
            return self.hosts.has_several();
        }
        // Answered requests are left out, or only the first modern one could ever be asked anything.
        let working =
            self.requests.values().filter(|it| it.reply.is_some() || it.routing.outlives_reply);
        let mut hosts = self.abandoned.clone();
        working.filter_map(|it| it.caller).for_each(|caller| hosts.note(caller.host));
        hosts.has_several()
    }
}

struct Pending {
    /// Taking the sender out is the only way to finish the request.
    reply: Option<oneshot::Sender<Result<Message, NoReply>>>,
    routing: Routing,
    /// As its link gave it. It outlasts the link, which a cancellation removes.
    caller: Option<Caller>,
    last_progress: Option<Instant>,
    waiter: Waiter,
}

enum Waiter {
    /// No task waits for the reply now, so nothing may wait for it to be taken.
    Absent,
    Waiting,
    /// The reply with this number has come, and the task has not run since.
    Woken(u64),
}

/// Where the messages go that a server sends about a request, besides its reply.
#[derive(Default)]
pub struct Routing {
    pub link: Option<Arc<dyn HostLink>>,
    /// As [`id_key`] gives it.
    pub progress_token: Option<String>,
    /// The server's questions may be put to the host as part of this request.
    pub can_ask: bool,
    /// Progress goes on after the reply, as it does for a legacy task.
    pub outlives_reply: bool,
}

/// A request that has its place in the table, and is about to be sent.
pub struct Registered {
    pub id: u64,
    /// The progress token to send instead, if another open request uses the same one.
    pub substitute_token: Option<RawBuf>,
    pub reply: ReplyReceiver,
}

pub type ReplyReceiver = oneshot::Receiver<Result<Message, NoReply>>;

/// Held by a task while it waits for a reply. See [`PendingRequests::replies_taken`].
pub struct WaitGuard<'a> {
    pending: &'a PendingRequests,
    id: u64,
}

impl PendingRequests {
    /// Fails if the server is gone.
    pub fn register(&self, mut routing: Routing) -> Result<Registered, Cause> {
        let mut table = self.table.lock();
        if let Some(cause) = &*self.closed.borrow() {
            return Err(cause.clone());
        }
        // Ids start at 1: some servers ignore a cancellation of 0.
        table.last_id += 1;
        let id = table.last_id;
        let caller = routing.link.as_ref().and_then(|link| link.caller());
        if let Some(caller) = caller {
            table.sessions.note(caller.session);
            table.hosts.note(caller.host);
        }
        let mut substitute_token = None;
        if let Some(token) = &mut routing.progress_token {
            // Late progress must not reach the next session that picks the same token.
            if caller.is_some() || table.by_progress_token.contains_key(token) {
                let substitute = substitute_token.insert(json::quote(&format!("gateway-{id}")));
                *token = id_key(substitute).into_owned();
            }
            table.by_progress_token.insert(token.clone(), id);
        }
        // A host's request is waited for at once, but on another thread its reply could come first.
        let waiter = if routing.link.is_some() { Waiter::Waiting } else { Waiter::Absent };
        let (sender, reply) = oneshot::channel();
        let pending = Pending { reply: Some(sender), routing, caller, last_progress: None, waiter };
        table.requests.insert(id, pending);
        Ok(Registered { id, substitute_token, reply })
    }

    /// Notes work for a session that is sent as a request of the gateway's own.
    pub fn note_session(&self, session: u64) {
        self.table.lock().sessions.note(session);
    }

    /// Says that a task waits for the reply to request `id`, until the guard is dropped.
    pub fn begin_waiting(&self, id: u64) -> WaitGuard<'_> {
        if let Some(pending) = self.table.lock().requests.get_mut(&id)
            && matches!(pending.waiter, Waiter::Absent)
        {
            pending.waiter = Waiter::Waiting;
        }
        WaitGuard { pending: self, id }
    }

    /// Hands a reply over. One that is not expected is dropped.
    pub fn complete(&self, id: u64, reply: Message) {
        let table = &mut *self.table.lock();
        let Some(pending) = table.requests.get_mut(&id) else { return };
        pending.routing.link.take_if(|_| !pending.routing.outlives_reply);
        let Some(sender) = pending.reply.take() else { return };
        if matches!(pending.waiter, Waiter::Waiting) {
            table.last_reply += 1;
            table.untaken.insert(table.last_reply);
            pending.waiter = Waiter::Woken(table.last_reply);
        }
        let _ = sender.send(Ok(reply));
    }

    /// Waits until each reply so far has been taken by the task that was waiting for it. Replies
    /// travel on through those tasks, so the server's next message would otherwise overtake them.
    pub async fn replies_taken(&self) {
        let last = self.table.lock().last_reply;
        loop {
            let taken = self.taken.notified();
            if self.table.lock().untaken.first().is_none_or(|oldest| *oldest > last) {
                return;
            }
            taken.await;
        }
    }

    /// Ends one request without a reply.
    pub fn fail(&self, id: u64, why: NoReply) {
        let mut table = self.table.lock();
        if let Some(sender) = table.requests.get_mut(&id).and_then(|pending| pending.reply.take()) {
            let _ = sender.send(Err(why));
        }
    }

    /// From now on nothing of request `id` goes to the host.
    pub fn unlink(&self, id: u64) {
        if let Some(pending) = self.table.lock().requests.get_mut(&id) {
            pending.routing.link = None;
        }
    }

    pub fn remove(&self, id: u64) {
        let mut table = self.table.lock();
        let Some(pending) = table.requests.remove(&id) else { return };
        if let Some(token) = &pending.routing.progress_token {
            table.by_progress_token.remove(token);
        }
        if let Some(caller) = pending.caller.filter(|_| pending.reply.is_some()) {
            table.abandoned.note(caller.host);
        }
        self.release(&mut table, &pending.waiter);
    }

    /// The server is gone: every open request fails, and no new one is taken.
    pub fn close(&self, cause: &Cause) {
        self.closed
            .send_if_modified(|closed| closed.is_none() && closed.replace(cause.clone()).is_none());
        let requests = std::mem::take(&mut self.table.lock().requests);
        for pending in requests.into_values() {
            self.release(&mut self.table.lock(), &pending.waiter);
            if let Some(sender) = pending.reply {
                let _ = sender.send(Err(NoReply::PossiblySent(cause.clone())));
            }
        }
    }

    pub async fn closed(&self) -> Cause {
        let mut closed = self.closed.subscribe();
        let cause = closed.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        cause.unwrap_or(Cause::Cancelled)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.borrow().is_some()
    }

    /// Notes progress on the request with this token, and gives the link that should hear of it.
    pub fn record_progress(&self, token: &Raw) -> Option<Arc<dyn HostLink>> {
        let mut table = self.table.lock();
        let id = *table.by_progress_token.get(&*id_key(token))?;
        let pending = table.requests.get_mut(&id)?;
        pending.last_progress = Some(Instant::now());
        pending.routing.link.clone()
    }

    pub fn last_progress(&self, id: u64) -> Option<Instant> {
        self.table.lock().requests.get(&id)?.last_progress
    }

    /// The links of the open requests that a message may belong to, the likeliest first. Over
    /// stdio a message does not say, and the newest request is the best guess. No guess is
    /// made between the sessions that share a server.
    pub fn links(&self, related: Option<u64>, must_ask: bool) -> Vec<Arc<dyn HostLink>> {
        const CANDIDATES: usize = 4;
        let table = self.table.lock();
        if related.is_none() && table.is_ambiguous(must_ask) {
            return Vec::new();
        }
        let candidates = table.requests.range(related.map_or(0..=u64::MAX, |id| id..=id)).rev();
        let open = candidates.map(|(_, pending)| pending).filter(|pending| pending.reply.is_some());
        let eligible = open.filter(|pending| pending.routing.can_ask || !must_ask);
        eligible.filter_map(|pending| pending.routing.link.clone()).take(CANDIDATES).collect()
    }

    /// Lets the messages go on that were held back for this waiter.
    fn release(&self, table: &mut Table, waiter: &Waiter) {
        if let Waiter::Woken(reply) = waiter {
            table.untaken.remove(reply);
            self.taken.notify_waiters();
        }
    }
}

impl Drop for WaitGuard<'_> {
    fn drop(&mut self) {
        let mut table = self.pending.table.lock();
        if let Some(request) = table.requests.get_mut(&self.id) {
            let waiter = std::mem::replace(&mut request.waiter, Waiter::Absent);
            self.pending.release(&mut table, &waiter);
        }
    }
}

/// Our ids are integers, which a few servers send back as strings or as `1.0`.
pub fn request_id(id: &Raw) -> Option<u64> {
    let digits = id.as_str().trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;
    use crate::wire::NoHost;

    fn register(pending: &PendingRequests, link: Option<Arc<dyn HostLink>>) -> u64 {
        pending.register(Routing { link, ..Routing::default() }).unwrap().id
    }

    fn answer(pending: &PendingRequests, id: u64) {
        pending.complete(id, Message::result(Raw::empty_object()));
    }

    fn is_clear(pending: &PendingRequests) -> bool {
        pending.replies_taken().now_or_never().is_some()
    }

    #[test]
    fn a_message_waits_for_the_replies_before_it_and_not_for_later_ones() {
        let pending = PendingRequests::default();
        let (earlier, later) = (register(&pending, None), register(&pending, None));
        let (waiting, _still_waiting) =
            (pending.begin_waiting(earlier), pending.begin_waiting(later));
        answer(&pending, earlier);
        let mut message = pin!(pending.replies_taken());
        assert!(message.as_mut().now_or_never().is_none());
        answer(&pending, later);
        drop(waiting);
        assert!(message.now_or_never().is_some());
        assert!(!is_clear(&pending));
    }

    #[test]
    fn a_reply_that_nobody_waits_for_holds_nothing_back() {
        let pending = PendingRequests::default();
        let never_awaited = register(&pending, None);
        let given_up = register(&pending, Some(Arc::new(NoHost)));
        drop(pending.begin_waiting(given_up));
        answer(&pending, never_awaited);
        answer(&pending, given_up);
        assert!(is_clear(&pending));
    }

    #[test]
    fn removing_the_request_or_closing_lets_messages_go_on() {
        let endings: [fn(&PendingRequests, u64); 2] =
            [PendingRequests::remove, |pending, _| pending.close(&Cause::stopped())];
        for end in endings {
            let pending = PendingRequests::default();
            let id = register(&pending, Some(Arc::new(NoHost)));
            answer(&pending, id);
            assert!(!is_clear(&pending));
            end(&pending, id);
            assert!(is_clear(&pending));
        }
    }
}
