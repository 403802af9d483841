//! The kinds of request, how often each is drawn, and the ways in which it may end.

use super::setting;

#[derive(Debug)]
pub struct Kind {
    weight: u64,
    pub request: Request,
    /// As `driver::ending` names them. A call with none is cancelled at its first progress.
    pub endings: &'static [&'static str],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Request {
    /// `SERVER__TOOL`, as `rig` sets them up.
    Call(&'static str),
    /// A call with so many more bytes of arguments.
    Padded(&'static str, u64),
    Method(&'static str),
    /// JSON that is no request, but has an id.
    Ambiguous,
    /// Bytes that have no id.
    Garbage,
}

use Request::{Ambiguous, Call, Garbage, Method, Padded};

pub const fn kind(weight: u64, request: Request, endings: &'static [&'static str]) -> Kind {
    Kind { weight, request, endings }
}

pub const CAPPED: Request = Call("legacy__capped");
pub const CANCELLED_AND_PAID: Request = Call("legacy__late");

/// What must work whatever the other servers do.
pub const HEALTHY: &[Kind] = &[
    kind(400, Call("legacy__free"), &["echo"]),
    kind(150, Call("modern__free"), &["echo"]),
    kind(150, Call("legacy__priced"), &["echo"]),
    kind(50, Call("modern__priced"), &["echo"]),
    kind(40, CAPPED, &["echo", "BUDGET_EXCEEDED"]),
    kind(20, Call("legacy__denied"), &["TOOL_DENIED"]),
    kind(20, Call("legacy__failing"), &["tool error"]),
    kind(20, Call("legacy__erring"), &["error -32000"]),
    kind(20, Call("legacy__reporting"), &["echo"]),
    kind(10, Call("legacy__asking"), &["echo"]),
    kind(10, Call("modern__asking"), &["echo"]),
    kind(10, Call("legacy__waiting"), &[]),
    kind(3, CANCELLED_AND_PAID, &[]),
    kind(5, Call("legacy__large"), &["paged"]),
    kind(20, Method("ping"), &["result"]),
];

const LOST: &[&str] = &["OUTCOME_UNKNOWN", "SERVER_UNAVAILABLE"];

pub const FAULTY: &[Kind] = &[
    kind(10, Call("crashing__crash"), LOST),
    kind(10, Call("hanging__hang"), LOST),
    kind(10, Padded("deaf__stop_reading", 8192), LOST),
    kind(5, Call("endless__line"), &["LIMIT_EXCEEDED", "OUTCOME_UNKNOWN", "SERVER_UNAVAILABLE"]),
    kind(2, Call("noisy__notifications"), &["echo"]),
    kind(2, Call("noisy__stderr"), &["echo"]),
    kind(2, Call("noisy__requests"), &["echo"]),
    kind(5, Call("noisy__garbage"), &["echo"]),
    kind(5, Call("noisy__twice"), &["result"]),
    kind(5, Call("noisy__invalid"), &["OUTCOME_UNKNOWN"]),
    kind(2, Method("tools/list"), &["result"]),
    kind(10, Garbage, &["error -32700"]),
    kind(10, Ambiguous, &["error -32600"]),
    kind(2, Padded("legacy__free", 100_000), &["error -32600"]),
];

/// The limits that [`FAULTY`] goes past.
pub const LOW_LIMITS: &str = "[limits]\nserver_message = '1MiB'\nhost_message = '64KiB'\n";

/// An endless series of kinds, the same for the same `STRESS_SEED`.
pub fn draw(tables: &[&'static [Kind]]) -> impl Iterator<Item = &'static Kind> + use<> {
    let kinds = tables.iter().flat_map(|table| table.iter());
    let lots: Vec<_> = kinds.flat_map(|kind| (0..kind.weight).map(move |_| kind)).collect();
    let mut state = setting("STRESS_SEED", 1);
    std::iter::repeat_with(move || {
        // Knuth's 64-bit linear congruential generator, whose high bits are the good ones.
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        lots[(state >> 33) as usize % lots.len()]
    })
}
