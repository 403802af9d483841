//! The messages in a response, whether it is one JSON body or a stream of events.

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, StatusCode};

use super::events::{Event, Events, TooLarge};
use super::fault::Fault;
use crate::downstream::Cause;

pub struct Incoming {
    response: Response,
    limit: usize,
    unread: Bytes,
    pub events: Events,
    pub is_stream: bool,
}

impl Incoming {
    pub fn new(response: Response, limit: usize) -> Self {
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes());
        let is_stream =
            kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(b"text/event-stream"));
        Self { response, limit, unread: Bytes::new(), events: Events::new(limit), is_stream }
    }

    /// Goes on with the stream that `earlier` was a part of.
    pub fn resuming(response: Response, earlier: &Self) -> Self {
        let mut incoming = Self::new(response, earlier.limit);
        incoming.events.last_id.clone_from(&earlier.events.last_id);
        incoming.events.retry = earlier.events.retry;
        incoming
    }

    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn url(&self) -> &url::Url {
        self.response.url()
    }

    pub async fn next(&mut self) -> Result<Option<Event>, Fault> {
        if !self.is_stream {
            let body = read_body(&mut self.response, self.limit).await?;
            return Ok((!body.is_empty()).then_some(Event::Message(body)));
        }
        loop {
            let event = self.events.next(&mut self.unread);
            if let Some(event) = event.map_err(|TooLarge| Cause::TooLarge(self.limit))? {
                return Ok(Some(event));
            }
            match self.response.chunk().await? {
                Some(chunk) => self.unread = chunk,
                None => return Ok(None),
            }
        }
    }

    pub async fn next_message(&mut self) -> Result<Option<Bytes>, Fault> {
        loop {
            match self.next().await? {
                Some(Event::Message(message)) => return Ok(Some(message)),
                Some(Event::Endpoint(_)) => {}
                None => return Ok(None),
            }
        }
    }
}

/// What is left of the body, without the white space around it.
pub async fn read_body(response: &mut Response, limit: usize) -> Result<Bytes, Fault> {
    let declared = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    let mut body = Vec::new();
    if declared > limit || body.try_reserve_exact(declared).is_err() {
        return Err(Cause::TooLarge(limit).into());
    }
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(Cause::TooLarge(limit).into());
        }
        body.extend_from_slice(&chunk);
    }
    let body = Bytes::from(body);
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    Ok(body.slice_ref(text.trim_ascii()))
}
