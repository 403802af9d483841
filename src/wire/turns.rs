//! Puts work that can wait behind the writing of a message.

use std::future::poll_fn;
use std::task::Poll;

/// Goes to the back of the runtime's queue, `turns` times. Tokio's `yield_now` would also wait for
/// a poll of all the streams.
pub fn let_others_run(mut turns: u8) -> impl Future<Output = ()> {
    poll_fn(move |context| {
        let Some(left) = turns.checked_sub(1) else { return Poll::Ready(()) };
        turns = left;
        context.waker().wake_by_ref();
        Poll::Pending
    })
}
