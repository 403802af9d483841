//! The gateway's parsers, included by path because its library exports none of them, and what must
//! hold for any input to them.

pub mod checks;

#[path = "../../src/config/mod.rs"]
pub mod config;
#[path = "../../src/era/mod.rs"]
pub mod era;
#[path = "../../src/os/mod.rs"]
pub mod os;
#[path = "../../src/policy/mod.rs"]
pub mod policy;
#[path = "../../src/screen/mod.rs"]
pub mod screen;
#[path = "../../src/wire/mod.rs"]
pub mod wire;
