//! Routes a call, and takes it through the argument stages.

use std::fmt::Display;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::context::Call;
use super::{stages, validation};
use crate::catalog::{Miss, Tool};
use crate::downstream::Lease;
use crate::policy::{Admission, Refusal, RefusalCode, excerpt};
use crate::results::REFERENCE_PREFIX;
use crate::wire::{Message, RpcError};

const MEND_THE_ENTRY: &str = "Retrying will not help. Tell the user to run `gateway check`.";

/// A call that passed every gate, for a server that is running.
pub struct Admitted {
    pub tool: Arc<Tool>,
    pub lease: Lease,
    /// As the server will get it.
    pub request: Message,
    pub admission: Admission,
}

/// Why a call goes no further.
#[derive(Debug)]
pub enum Rejection {
    /// The request names no tool, which is a protocol error.
    NoSuchTool(RpcError),
    Refused(Refusal),
    /// The host gave up while the call waited for its server or for a person.
    Cancelled,
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub async fn admit(call: &mut Call, request: &Message) -> Result<Admitted, Rejection> {
    let (tool, lease) = route(call, request).await?;
    call.route_to(&tool);
    let (request, mut admission) = match is_large(&tool, request) {
        true => Box::pin(stage_off_thread(call, &tool, request)).await?,
        false => stages::on_arguments(call, &tool, request.clone()).await?,
    };
    call.admit(&mut admission);
    if let Some(validation) = admission.validation.take() {
        Box::pin(validation::finish(call, &request, validation)).await?;
    }
    Ok(Admitted { tool, lease, request, admission })
}

/// Whether the argument stages would keep other calls waiting. A reference to a stored result is
/// short, and what takes its place is not.
fn is_large(tool: &Tool, request: &Message) -> bool {
    const LARGE: usize = 1 << 20;
    let text = request.text();
    text.len() > LARGE || (tool.policy.resolves_results() && text.contains(REFERENCE_PREFIX))
}

async fn stage_off_thread(
    call: &Call,
    tool: &Arc<Tool>,
    request: &Message,
) -> Result<(Message, Admission), Rejection> {
    let turn = call.services().large_requests().next(call.host().principal()).await;
    let (call, tool, request) = (call.clone(), tool.clone(), request.clone());
    let staging = spawn_blocking(move || {
        let _turn = turn;
        Handle::current().block_on(stages::on_arguments(&call, &tool, request))
    });
    Ok(staging.await.map_err(|_| server_unavailable(&"The gateway is stopping"))??)
}

async fn route(call: &mut Call, request: &Message) -> Result<(Arc<Tool>, Lease), Rejection> {
    let invalid = |message: String| Rejection::NoSuchTool(RpcError::invalid_params(message));
    let params = request.body();
    if let Some(key) = params.ambiguous_key(&["name", "arguments", "_meta", "task"]) {
        return Err(invalid(format!("The key `{key}` must stand once in `params`, in lower case")));
    }
    let Some(name) = params.string("name") else {
        return Err(invalid("`params.name` must name a tool".to_owned()));
    };
    let routed = call.host().catalog().route(&name).await;
    routed.map_err(|miss| match miss.server() {
        None => invalid(format!("Unknown tool: {}", excerpt(&name))),
        Some(server) => {
            call.address_to(server);
            let why = call.host().redacted_cause(server, &miss);
            match miss {
                Miss::BadEntry(_) => not_sent(&why, MEND_THE_ENTRY),
                _ => server_unavailable(&why),
            }
            .into()
        }
    })
}

pub fn server_unavailable(why: &dyn Display) -> Refusal {
    not_sent(why, "Retrying later may help.")
}

fn not_sent(why: &dyn Display, advice: &str) -> Refusal {
    let message = format!("{why}. The call was not sent and nothing was charged. {advice}");
    Refusal::new(RefusalCode::ServerUnavailable, message)
}
