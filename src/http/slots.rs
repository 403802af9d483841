//! Bounds the connections that serve no principal: new ones, idle ones, and those with no token.
//! The others are bounded by their principal's limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Room for a principal's whole pool of connections twice over, and a fifth of the descriptors
/// that macOS allows.
const MOST_UNCLAIMED: usize = 2048;

#[derive(Default)]
pub struct Slots(Mutex<Unclaimed>);

#[derive(Default)]
struct Unclaimed {
    last_place: u64,
    /// The one that has gone unclaimed for longest comes first.
    queue: BTreeMap<u64, CancellationToken>,
}

/// One connection.
pub struct Slot {
    slots: Arc<Slots>,
    cut: CancellationToken,
    state: Mutex<State>,
}

struct State {
    /// A response's claim may outlast the arrival of the next request.
    claims: usize,
    /// In the queue, while there is no claim.
    place: u64,
}

/// Keeps a connection from giving way, for as long as it serves a principal's request.
pub struct Claim(Arc<Slot>);

impl Slots {
    pub fn open(self: &Arc<Self>) -> Arc<Slot> {
        let cut = CancellationToken::new();
        let state = Mutex::new(State { claims: 0, place: self.enqueue(&cut) });
        Arc::new(Slot { slots: self.clone(), cut, state })
    }

    fn enqueue(&self, cut: &CancellationToken) -> u64 {
        let mut unclaimed = self.0.lock();
        if unclaimed.queue.len() >= MOST_UNCLAIMED
            && let Some((_, oldest)) = unclaimed.queue.pop_first()
        {
            tracing::debug!("closed the oldest of {MOST_UNCLAIMED} unused connections");
            oldest.cancel();
        }
        unclaimed.last_place += 1;
        let place = unclaimed.last_place;
        unclaimed.queue.insert(place, cut.clone());
        place
    }

    fn dequeue(&self, place: u64) {
        self.0.lock().queue.remove(&place);
    }
}

impl Slot {
    pub fn claim(self: &Arc<Self>) -> Claim {
        let mut state = self.state.lock();
        state.claims += 1;
        self.slots.dequeue(state.place);
        Claim(self.clone())
    }

    /// Ends when the connection must close, whatever it is doing.
    pub async fn cut_off(&self) {
        self.cut.cancelled().await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.dequeue(self.state.get_mut().place);
    }
}

impl Claim {
    pub fn close_connection(&self) {
        self.0.cut.cancel();
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let slot = &self.0;
        let mut state = slot.state.lock();
        state.claims -= 1;
        if state.claims == 0 {
            state.place = slot.slots.enqueue(&slot.cut);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_many(slots: &Arc<Slots>, count: usize) -> Vec<Arc<Slot>> {
        (0..count).map(|_| slots.open()).collect()
    }

    #[test]
    fn the_oldest_gives_way_and_closed_ones_leave_room() {
        let slots = Arc::<Slots>::default();
        let oldest = slots.open();
        drop(open_many(&slots, MOST_UNCLAIMED - 1));
        let mut others = open_many(&slots, MOST_UNCLAIMED - 1);
        assert!(!oldest.cut.is_cancelled());
        others.push(slots.open());
        assert!(oldest.cut.is_cancelled());
        assert!(others.iter().all(|slot| !slot.cut.is_cancelled()));
    }

    #[test]
    fn a_connection_gives_way_only_after_its_last_claim() {
        let slots = Arc::<Slots>::default();
        let busy = slots.open();
        let (earlier, later) = (busy.claim(), busy.claim());
        drop(earlier);
        let mut others = open_many(&slots, 2 * MOST_UNCLAIMED);
        drop(later);
        others.extend(open_many(&slots, MOST_UNCLAIMED - 1));
        assert!(!busy.cut.is_cancelled());
        others.push(slots.open());
        assert!(busy.cut.is_cancelled());
    }
}
