//! Estimates how many tokens a text takes, from a bounded sample of it.
//!
//! Tokenizers mostly split where the kind of character changes, so each character costs a share
//! of a token that depends on its kind and the kind before it. `docs/results.md` gives the error.

use super::segment::{Segment, total_bytes};
use crate::wire::json::unescape;

const WINDOWS: usize = 16;
const WINDOW_BYTES: usize = 256;

pub fn estimate_tokens(text: &str) -> u64 {
    let mut sample = Sample::default();
    if text.len() <= WINDOWS * WINDOW_BYTES {
        sample.add(text.as_bytes(), false);
    } else {
        for window in text.as_bytes().chunks(text.len().div_ceil(WINDOWS)) {
            sample.add(&window[..window.len().min(WINDOW_BYTES)], false);
        }
    }
    sample.scaled_to(text.len() as u64)
}

/// The same estimate, for text that is still inside a raw result.
pub fn estimate_segments(result: &str, segments: &[Segment]) -> u64 {
    let mut sample = Sample::default();
    let share = WINDOWS * WINDOW_BYTES / segments.len().clamp(1, WINDOWS);
    for segment in segments.iter().step_by(segments.len().div_ceil(WINDOWS).max(1)) {
        let raw = &result.as_bytes()[segment.span()];
        sample.add(&raw[..raw.len().min(share)], segment.escaped);
    }
    sample.scaled_to(total_bytes(segments))
}

#[derive(Default)]
struct Sample {
    bytes: u64,
    hundredths: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lower,
    Upper,
    Digit,
    Space,
    Break,
    Sign,
    /// The first byte of a character of two, three or four bytes, and the bytes after it.
    Two,
    Three,
    Four,
    Inside,
}

impl Sample {
    fn add(&mut self, mut raw: &[u8], escaped: bool) {
        let mut before = Kind::Break;
        let mut count = |byte: u8| {
            let kind = kind_of(byte);
            self.bytes += 1;
            self.hundredths += cost(before, kind);
            before = kind;
        };
        while let Some((&byte, rest)) = raw.split_first() {
            if escaped && byte == b'\\' {
                let Some((character, length)) = unescape(raw) else { break };
                character.encode_utf8(&mut [0; 4]).bytes().for_each(&mut count);
                raw = raw.get(length..).unwrap_or_default();
            } else {
                count(byte);
                raw = rest;
            }
        }
    }

    fn scaled_to(&self, bytes: u64) -> u64 {
        self.hundredths.saturating_mul(bytes).div_ceil(100 * self.bytes.max(1))
    }
}

fn kind_of(byte: u8) -> Kind {
    match byte {
        b'a'..=b'z' => Kind::Lower,
        b'A'..=b'Z' => Kind::Upper,
        b'0'..=b'9' => Kind::Digit,
        b' ' | b'\t' => Kind::Space,
        b'\n' | b'\r' => Kind::Break,
        0x80..=0xbf => Kind::Inside,
        0xc0..=0xdf => Kind::Two,
        0xe0..=0xef => Kind::Three,
        0xf0.. => Kind::Four,
        _ => Kind::Sign,
    }
}

/// In hundredths of a token, fitted by least squares to the `o200k_base` tokenizer.
fn cost(before: Kind, kind: Kind) -> u64 {
    use Kind::*;
    match (before, kind) {
        (Lower | Upper, Lower) => 10,
        (Upper, Upper) => 23,
        (Lower, Upper) => 109,
        (Digit, Lower | Upper) => 98,
        (Sign, Lower | Upper) => 27,
        (_, Lower | Upper) => 66,
        (Digit, Digit) => 23,
        (Space, Digit) => 202,
        (_, Digit) => 107,
        (Sign, Sign) => 28,
        (_, Sign | Break) => 85,
        (_, Space | Inside) => 0,
        (_, Two) => 32,
        (_, Three) => 69,
        (_, Four) => 200,
    }
}
