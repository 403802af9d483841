//! Asks the ledger for room in a call's budgets, and words its answers for the model.

use super::admission::Admitted;
use super::context::Call;
use super::finish::Booking;
use crate::ledger::ReserveError;
use crate::os::terminal::one_line;
use crate::policy::{
    Admission, Amount, Fit, Mode, Per, Refusal, RefusalCode, Standing, ToolPolicy, Unit,
};
use crate::wire::Raw;

pub async fn reserve(call: &Call, admitted: &Admitted) -> Result<Booking, Refusal> {
    let admission = &admitted.admission;
    if admission.claims.is_empty() {
        return Ok(Booking::None);
    }
    let (price, currency) = (admission.price.unwrap_or_default(), call.policy().currency());
    let reserving =
        call.services().ledger().reserve(call.record().clone(), price, currency, &admission.claims);
    match Box::pin(reserving).await {
        Ok(reservation) => {
            log_reservation(call, admission, reservation.standings());
            Ok(Booking::Reserved(Box::new(reservation)))
        }
        Err(error) => {
            call.services().alerts().not_reserved(call.record(), &error);
            Err(Box::pin(refusal(call, admitted, error)).await)
        }
    }
}

/// Whether the budgets would take the call now. It holds nothing.
pub async fn test(call: &Call, admitted: &Admitted) -> Result<Vec<Standing>, Refusal> {
    let Admission { price, claims, .. } = &admitted.admission;
    match call.services().ledger().quote(price.unwrap_or_default(), claims).await {
        Ok(standings) => Ok(standings),
        Err(error) => Err(refusal(call, admitted, error).await),
    }
}

/// Like [`test`], for a call that is really being made.
pub async fn require_room(call: &Call, admitted: &Admitted) -> Result<(), Refusal> {
    let Admission { price, claims, .. } = &admitted.admission;
    let quoted = call.services().ledger().quote(price.unwrap_or_default(), claims).await;
    let Err(error) = quoted else { return Ok(()) };
    call.services().alerts().not_reserved(call.record(), &error);
    Err(refusal(call, admitted, error).await)
}

/// The most that the call could ask for, under its cap and all its budgets as they stand.
pub async fn largest_fit(
    call: &Call,
    policy: &ToolPolicy,
    admission: &Admission,
    arguments: Option<&Raw>,
) -> Option<Fit> {
    if !policy.is_metered() {
        return None;
    }
    // Other arguments draw on another counter of a budget per arguments, so this one says nothing.
    let (fresh, shared): (Vec<_>, Vec<_>) =
        admission.claims.iter().cloned().partition(|it| it.budget.per == Some(Per::Arguments));
    let standings = call.services().ledger().quote(Amount::ZERO, &shared).await.ok()?;
    let left = (standings.iter().map(|standing| (&standing.budget, standing.remaining())))
        .chain(fresh.iter().map(|claim| (&claim.budget, claim.budget.limit)))
        .filter(|(budget, _)| budget.unit == Unit::Cost && budget.mode == Mode::Enforce);
    let room = left.map(|(_, left)| left).chain(admission.caps.into_iter().flatten()).min()?;
    // A call that fits was refused for another reason, which asking for less does not mend.
    (admission.price? > room).then(|| policy.largest_fit(arguments, room))?
}

pub fn ledger_unavailable(error: &dyn std::error::Error) -> Refusal {
    tracing::error!("{error}");
    let message = "The ledger cannot be used, so nothing was sent or charged. Retrying may help if it is only busy; \
                   otherwise tell the user to look at the gateway's log.";
    Refusal::new(RefusalCode::LedgerUnavailable, message)
}

async fn refusal(call: &Call, admitted: &Admitted, error: ReserveError) -> Refusal {
    match error {
        ReserveError::Exceeded { standing, needed } => {
            let Admitted { tool, admission, request, .. } = admitted;
            let arguments = request.body().get("arguments");
            let fit = match standing.remaining() {
                Amount::ZERO => None,
                _ => largest_fit(call, &tool.policy, admission, arguments).await,
            };
            Refusal::budget_exceeded(&standing, needed, call.policy().currency(), fit.as_ref())
        }
        ReserveError::Unavailable(error) => ledger_unavailable(&error),
    }
}

fn log_reservation(call: &Call, admission: &Admission, standings: &[Standing]) {
    let left = std::fmt::from_fn(|out| {
        standings.iter().try_for_each(|standing| {
            let budget = &standing.budget;
            write!(out, "; {} left in {:?}", budget.unit.number(standing.remaining()), budget.name)
        })
    });
    tracing::info!(
        parent: call.span(),
        call = call.id(),
        "reserved {} {} for {}/{}{left}",
        admission.price.unwrap_or_default(),
        call.policy().currency(),
        call.record().server,
        one_line(&call.record().tool),
    );
}
