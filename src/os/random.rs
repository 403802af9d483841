//! Unguessable identifiers, from the system's random source.

/// 128 random bits, as 32 lower-case hex digits.
pub fn token() -> String {
    hex::encode(bytes::<16>())
}

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has no random source");
    bytes
}
