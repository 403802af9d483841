//! The durable record of money: reservations, charges, approvals and the audit trail.
//!
//! Calls queue for one writing thread, which commits all that overlap together (`posting`).
//! Everything else runs on a small pool of connections. `db` hides which database it is.

mod adjust;
mod alerts;
mod amend;
mod approvals;
mod audits;
mod batches;
mod budgets;
mod call;
#[cfg(test)]
mod contract;
mod counters;
mod db;
mod error;
mod filter;
mod gaps;
mod handle;
mod jobs;
mod journal;
mod last_process;
mod locate;
mod log;
mod meter;
mod polls;
mod posting;
mod queue;
mod recordings;
mod report;
mod reservation;
mod saved_budgets;
mod stored;
mod story;
mod time;
mod upkeep;
mod verify;
mod writer;

pub use alerts::AlertClaim;
pub use approvals::{Approval, ApprovalRequest, Decision, PendingApproval};
pub use call::{CallRecord, Outcome, RefusalDetail, Settlement, Usage, new_call_id};
pub use db::location;
pub use error::{LedgerError, ReserveError};
pub use filter::Filter;
pub use jobs::OpenJob;
pub use log::{Cursor, LogEntry};
pub use recordings::Recording;
pub use report::{Breakdown, Grouping, Report, ReportRow, Summary, Sums};
pub use reservation::Reservation;
pub use story::{ApprovalStory, Story};
pub use time::parse_time;

pub use handle::Ledger;
