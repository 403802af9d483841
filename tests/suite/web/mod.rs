//! `gateway serve` and `gateway dashboard`, over real connections.

pub mod client;
mod dashboard;
mod groups;
mod guards;
mod heads;
mod legacy;
mod lifetime;
mod modern;
mod operations;
mod principals;
mod revoking;
mod shared;
mod shared_messages;
mod sign_in;
mod tenants;
mod tls;
mod user_limits;
