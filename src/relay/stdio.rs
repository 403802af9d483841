//! Serves the host that launched us, over stdin and stdout, until it leaves or stops us.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;

use super::outlet::Outlet;
use super::session::{Peer, Session};
use crate::call::Services;
use crate::downstream::Grace;
use crate::os::signals::{Stop, StopSignals};
use crate::os::stdio::{self, Input};
use crate::wire::{Line, LineReader, Malformed, Outbox, RpcError};

/// After the end of input, so that `printf … | gateway run` gets its replies. A host that wants us
/// gone sooner sends a signal.
const DRAIN: Duration = Duration::from_hours(1);
/// Once nobody reads the replies, so that calls about to end are charged what they really cost.
const LAST_CALLS: Duration = Duration::from_millis(700);
/// For the last ledger rows and, after a signal, the last replies.
const FLUSH: Duration = Duration::from_millis(500);
/// For the end of a line that is too long.
const LINE_END: Duration = Duration::from_secs(1);

pub async fn serve(services: Arc<Services>) -> io::Result<()> {
    let mut signals = StopSignals::new()?;
    let (input, output, _modes) = stdio::open();
    let outbox = Arc::new(Outbox::default());
    let outlet: Arc<dyn Outlet> = outbox.clone();
    let session = Session::new(services.clone(), Peer::Local, outlet.clone());
    services.follow_policy_edits();

    let mut writing = tokio::spawn({
        let outbox = outbox.clone();
        async move { outbox.write_to(output).await }
    });
    // In a task of its own, so that a message does not also poll everything below.
    let mut reading = tokio::spawn(read(input, services.clone(), session.clone(), outlet));
    let mut stop = tokio::select! {
        _ = &mut reading => None,
        _ = &mut writing => None,
        stop = signals.next() => Some(stop),
    };
    reading.abort();

    if stop.is_none() {
        let unread = async {
            if !writing.is_finished() {
                tokio::select! {
                    _ = &mut writing => {}
                    () = stdio::output_abandoned() => {}
                }
            }
            sleep(LAST_CALLS).await;
        };
        tokio::select! {
            () = session.drain(DRAIN) => {}
            () = unread => {}
            signal = signals.next() => stop = Some(signal),
        }
    }

    // A signal that comes while the servers are stopping hastens them.
    let mut closing = FuturesUnordered::new();
    closing.push(session.close(stop.map_or(Grace::ORDERLY, grace_after)));
    loop {
        tokio::select! {
            signal = signals.next() => {
                stop = Some(signal);
                closing.push(session.close(grace_after(signal)));
            }
            _ = closing.next() => break,
        }
    }
    drop(closing);

    outbox.close();
    let flushing = async {
        if !writing.is_finished() {
            tokio::select! {
                _ = timeout(if stop.is_some() { FLUSH } else { DRAIN }, writing) => {}
                _ = signals.next() => {}
            }
        }
    };
    tokio::join!(services.close(FLUSH), flushing);
    Ok(())
}

fn grace_after(signal: Stop) -> Grace {
    match signal {
        Stop::Interrupt => Grace::HURRIED,
        Stop::Terminate => Grace::BRISK,
    }
}

async fn read(
    input: Input,
    services: Arc<Services>,
    session: Arc<Session>,
    outlet: Arc<dyn Outlet>,
) {
    let limit = services.config().limits.host_message;
    let has_read = AtomicBool::new(false);
    let input = InspectReader::new(input, |_: &[u8]| has_read.store(true, Ordering::Relaxed));
    let mut lines = LineReader::new(input, limit);
    while let Ok(Some(line)) = lines.next().await {
        // One look for edits serves all the lines that came with one read.
        if has_read.swap(false, Ordering::Relaxed) {
            services.catch_up_with_edits().await;
        }
        match line {
            Line::Whole(text) => session.receive_text(text, &outlet).await,
            Line::TooLong(head) => {
                let error = RpcError::invalid_request(format!(
                    "LIMIT_EXCEEDED: the message is larger than limits.host_message ({limit} bytes)"
                ));
                // The TypeScript SDK writes the id last.
                let mut end = String::new();
                if head.trim_ascii_start().starts_with(b"{")
                    && let Ok(Ok(bytes)) = timeout(LINE_END, lines.end_of_long_line()).await
                {
                    end = String::from_utf8_lossy(bytes).into_owned();
                }
                let malformed = Malformed::from_ends(error, &String::from_utf8_lossy(&head), &end);
                session.receive_parsed(Err(malformed), &outlet);
            }
        }
        outlet.room().await;
        // Lets the requests start, so that a burst is not counted against the limit all at once.
        tokio::task::coop::consume_budget().await;
    }
}
