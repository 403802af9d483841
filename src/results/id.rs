//! The id of a stored result: 96 random bits, then the instant at which it expires.
//!
//! With the expiry in the id, a sweep opens no file, and an expired id can say so long after its
//! file is gone.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::os::random;

const RANDOM_BYTES: usize = 12;
const EXPIRY_DIGITS: usize = 11;
/// In milliseconds: from 2020, before which an id is a made-up one, to what the digits can hold.
const EARLIEST: i64 = 1_577_836_800_000;
const LATEST: i64 = (1 << (4 * EXPIRY_DIGITS)) - 1;

/// Only lower-case hex digits, so it is safe as a file name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Id {
    text: String,
    expires: Timestamp,
}

impl Id {
    pub fn new(now: Timestamp, keep_for: Duration) -> Self {
        let keep_for = i64::try_from(keep_for.as_millis()).unwrap_or(i64::MAX);
        let expiry = now.as_millisecond().saturating_add(keep_for).clamp(EARLIEST, LATEST);
        let random = hex::encode(random::bytes::<RANDOM_BYTES>());
        let expires = Timestamp::from_millisecond(expiry).unwrap_or(Timestamp::MAX);
        Self { text: format!("{random}{expiry:0EXPIRY_DIGITS$x}"), expires }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        (is_hex && text.len() == 2 * RANDOM_BYTES + EXPIRY_DIGITS).then_some(())?;
        let expiry = i64::from_str_radix(&text[2 * RANDOM_BYTES..], 16).ok()?;
        let expires = Timestamp::from_millisecond(expiry).ok().filter(|_| expiry >= EARLIEST)?;
        Some(Self { text: text.to_owned(), expires })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn expires(&self) -> Timestamp {
        self.expires
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
