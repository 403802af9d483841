//! The older HTTP+SSE transport: one stream carries all that the server sends, and its first event
//! names the endpoint that takes our messages.

use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::timeout;

use super::events::Event;
use super::fault::Fault;
use super::link::{Link, Post};
use super::session::Session;

const ENDPOINT_WITHIN: Duration = Duration::from_secs(10);

impl Link {
    /// The stream is the session, so the connection ends with it.
    pub async fn open_endpoint(self: &Arc<Self>) -> Result<(), Fault> {
        let mut incoming = self.get(&Session::default(), None).await?;
        let Ok(Ok(Some(Event::Endpoint(address)))) =
            timeout(ENDPOINT_WITHIN, incoming.next()).await
        else {
            return Err(Fault::new("its event stream named no endpoint"));
        };
        let _ = self.endpoint.set(self.site.within_origin(incoming.url(), &address, "points")?);
        let link = self.clone();
        self.spawn(async move { link.close(link.relay(&mut incoming).await) });
        Ok(())
    }

    pub async fn post_to_endpoint(&self, post: &Post) -> Result<(), Fault> {
        match self.post(post, &Session::default()).await {
            // Reading the acknowledgement to its end frees the connection.
            Ok((mut incoming, _)) => drop(incoming.next().await),
            Err(fault) if fault.status() == Some(StatusCode::NOT_FOUND) => {
                post.departure.turned_away();
                self.close(Fault::new("its session expired").cause);
            }
            Err(fault) => return Err(fault),
        }
        Ok(())
    }
}
