//! One server: its process or HTTP link, its handshake and its restarts. Knows nothing of other
//! servers or of money.

mod connection;
mod failure;
mod handshake;
mod inbox;
mod lists;
mod questions;
pub mod remote;
mod rounds;
mod server;
mod stderr;
mod stdio;
mod subscriptions;
mod supervisor;
mod transport;

pub use connection::{Caller, Connection, LateReply, Reply, Ticket};
pub use failure::{Cause, ForwardError, StartError};
pub use handshake::Greeting;
pub use lists::{List, ListKind};
pub use server::{Known, Lease, Server, Status, Surroundings};
pub use stdio::preflight;
pub use subscriptions::Topic;
pub use transport::Grace;
