//! Asks a person before a call: through the host where it can ask, else from a terminal.

use serde_json::json;

use super::{Admitted, Calls, Stopped, ledger_unavailable};
use crate::downstream::Caller;
use crate::era::questions;
use crate::ledger::{Approval, ApprovalRequest};
use crate::os::terminal::one_line;
use crate::policy::{Refusal, RefusalCode};
use crate::wire::json::Object;
use crate::wire::{Kind, Message};

enum Answer {
    Yes,
    No,
    /// The question was closed unanswered, which a host with no person at it does by itself.
    Dismissed,
    CannotAsk,
}

const SHOWN_CHARACTERS: usize = 4000;

impl Calls {
    pub(super) async fn approve(
        &self,
        call: Admitted,
        request: &Message,
        caller: &Caller,
    ) -> Result<Admitted, Box<Stopped>> {
        let refuse = |refusal| Stopped::refused(call.record.clone(), refusal);
        // Approval never lifts a budget, so nobody is asked about a call that one would refuse.
        self.test_budgets(&call.admission).await.map_err(refuse)?;
        match self.ask_through_host(&call, caller).await {
            Answer::Yes => {}
            Answer::No => return Err(refuse(denied())),
            Answer::Dismissed => {
                self.ask_at_terminal(&call, RefusalCode::ApprovalDenied).await.map_err(refuse)?
            }
            Answer::CannotAsk => {
                self.ask_at_terminal(&call, RefusalCode::ApprovalRequired).await.map_err(refuse)?
            }
        }
        // A person takes time, in which the policy can change and the server can restart.
        let now = self.admit(request).await?;
        let terms = |call: &Admitted| {
            (call.admission.price, call.record.server.clone(), call.record.tool.clone())
        };
        if terms(&now) != terms(&call) {
            let message = "The price changed while the user was being asked. Nothing was charged. Call again to ask anew.";
            return Err(refuse(Refusal::new(RefusalCode::ApprovalRequired, message)));
        }
        Ok(now)
    }

    async fn ask_through_host(&self, call: &Admitted, caller: &Caller) -> Answer {
        if !questions::is_supported(&caller.profile, "elicitation/create", &Object::or_empty(None))
        {
            return Answer::CannotAsk;
        }
        let currency = self.catalog.policy().currency().to_owned();
        let price = call
            .admission
            .price
            .map_or_else(|| "none".to_owned(), |price| format!("{price} {currency}"));
        let (server, tool) = (one_line(&call.record.server), one_line(&call.record.tool));
        let message = format!(
            "Allow this call?\nServer: {server}\nTool: {tool}\nPrice: {price}\nArguments: {}",
            shown_arguments(call)
        );
        // Some hosts accept a form with no fields without showing it, or fill in the defaults.
        let field = json!({ "type": "boolean", "title": "Approve this call", "default": false });
        let form = json!({ "type": "object", "properties": { "approve": field }, "required": ["approve"] });
        let params = json!({ "message": message, "requestedSchema": form });
        let asked = caller
            .link
            .ask(None, Message::request("elicitation/create", &params.to_string()))
            .await;
        let Some(response) = asked.ok().filter(|response| response.kind() == Kind::Result) else {
            return Answer::CannotAsk;
        };
        let result = response.body();
        let is_ticked = Object::or_empty(result.get("content"))
            .get("approve")
            .is_none_or(|value| value == "true");
        match result.string("action").as_deref() {
            Some("accept") if is_ticked => Answer::Yes,
            Some("accept" | "decline") => Answer::No,
            _ => Answer::Dismissed,
        }
    }

    /// Uses up a grant from `gateway approve`, or refuses under `code` with the id to approve.
    async fn ask_at_terminal(&self, call: &Admitted, code: RefusalCode) -> Result<(), Refusal> {
        let request = ApprovalRequest {
            call: call.record.clone(),
            price: call.admission.price,
            currency: self.catalog.policy().currency().to_owned(),
            arguments: shown_arguments(call),
        };
        match self
            .services
            .ledger
            .claim_approval(request)
            .await
            .map_err(|error| ledger_unavailable(&error))?
        {
            Approval::Granted => Ok(()),
            Approval::Denied => Err(denied()),
            Approval::Pending { id } => {
                let message = format!(
                    "This call needs a person's approval and has none. Nothing was charged. If the user wants it, ask them to run \
                     `gateway approve {id}` in a terminal, and then repeat exactly this call."
                );
                Err(Refusal::new(code, message)
                    .with("approval_id", id)
                    .with("price", call.admission.price))
            }
        }
    }
}

fn denied() -> Refusal {
    Refusal::new(
        RefusalCode::ApprovalDenied,
        "The user declined this call. Nothing was charged. Do not retry unless they ask.",
    )
}

fn shown_arguments(call: &Admitted) -> String {
    let arguments =
        call.tool.server.entry.secrets.mask(call.request.body().get("arguments").unwrap_or("{}"));
    match arguments.chars().count().saturating_sub(SHOWN_CHARACTERS) {
        0 => one_line(&arguments).into_owned(),
        hidden => format!(
            "{} … and {hidden} more characters",
            one_line(&format!("{arguments:.SHOWN_CHARACTERS$}"))
        ),
    }
}
