//! Cuts the text inside a raw result into segments, each of which decodes by itself.
//!
//! A list of segments is a sparse index from offsets and lines of the decoded text into the raw
//! result, so that the result is stored once and never decoded whole.

use std::ops::Range;

use smallvec::SmallVec;

use crate::wire::json::unescape;
use crate::wire::scan::next_special;

/// About how many raw bytes a segment covers. Reading a page decodes one or two of them.
pub const SEGMENT_BYTES: usize = 16 * 1024;

pub type Segments = SmallVec<[Segment; 1]>;

#[derive(Debug, Clone, Copy)]
pub struct Segment {
    /// Where it starts in the raw result.
    pub start: usize,
    pub raw_bytes: u32,
    /// Its decoded size and line feeds, without the one that `after_break` adds.
    bytes: u32,
    line_feeds: u32,
    /// It is the inside of a JSON string, not text that stands as it is.
    pub escaped: bool,
    /// A line feed that is not in the raw result comes first: the one between two blocks.
    pub after_break: bool,
}

impl Segment {
    pub fn bytes(&self) -> u64 {
        u64::from(self.bytes) + u64::from(self.after_break)
    }

    pub fn line_feeds(&self) -> u64 {
        u64::from(self.line_feeds) + u64::from(self.after_break)
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.raw_bytes as usize
    }

    /// Appends its text, given the whole raw result.
    pub fn append_to(&self, text: &mut String, result: &str) {
        decode(text, &result[self.span()], self.escaped, self.after_break);
    }
}

pub fn total_bytes(segments: &[Segment]) -> u64 {
    segments.iter().map(Segment::bytes).sum()
}

/// Appends the text of one segment.
pub fn decode(text: &mut String, mut raw: &str, escaped: bool, after_break: bool) {
    if after_break {
        text.push('\n');
    }
    while escaped && let Some(at) = memchr::memchr(b'\\', raw.as_bytes()) {
        text.push_str(&raw[..at]);
        let (character, length) = unescape(&raw.as_bytes()[at..]).unwrap_or(('\\', 1));
        text.push(character);
        raw = raw.get(at + length..).unwrap_or_default();
    }
    text.push_str(raw);
}

/// Indexes the string whose opening quote is at `quote`. Gives the position just past it.
pub fn index_string(result: &str, quote: usize, segments: &mut Segments) -> Option<usize> {
    let raw = result.as_bytes();
    let mut at = quote + 1;
    loop {
        let start = at;
        // `shrinkage` is how much shorter the decoded text is.
        let (mut shrinkage, mut line_feeds, mut closed) = (0, 0, false);
        let stop = result.ceil_char_boundary(start + SEGMENT_BYTES);
        while !closed && at < stop {
            let Some(special) = next_special(&raw[..stop], at) else {
                at = stop;
                break;
            };
            at = special;
            match raw[at..] {
                [b'"', ..] => closed = true,
                [b'\\', b'u', ..] => {
                    let (character, length) = unescape(&raw[at..])?;
                    shrinkage += length - character.len_utf8();
                    line_feeds += u32::from(character == '\n');
                    at += length;
                }
                [b'\\', letter @ ..0x80, ..] => {
                    shrinkage += 1;
                    line_feeds += u32::from(letter == b'n');
                    at += 2;
                }
                _ => at += 1,
            }
        }
        (closed || at < raw.len()).then_some(())?;
        let raw_bytes = u32::try_from(at - start).ok()?;
        let bytes = u32::try_from(at - start - shrinkage).ok()?;
        segments.push(Segment {
            start,
            raw_bytes,
            bytes,
            line_feeds,
            escaped: true,
            after_break: false,
        });
        if closed {
            return Some(at + 1);
        }
    }
}

/// Indexes a span of the raw result that is read as it stands.
pub fn index_verbatim(result: &str, span: Range<usize>) -> Segments {
    let mut segments = Segments::new();
    let mut start = span.start;
    while start < span.end {
        let end = result.ceil_char_boundary(start + SEGMENT_BYTES).min(span.end);
        let line_feeds = memchr::memchr_iter(b'\n', &result.as_bytes()[start..end]).count() as u32;
        let bytes = (end - start) as u32;
        segments.push(Segment {
            start,
            raw_bytes: bytes,
            bytes,
            line_feeds,
            escaped: false,
            after_break: false,
        });
        start = end;
    }
    segments
}

/// Adds one more block's segments to a text, on a new line.
pub fn join(text: &mut Segments, mut block: Segments) {
    if text.is_empty() {
        *text = block;
    } else if let Some(first) = block.first_mut() {
        first.after_break = true;
        text.extend(block);
    }
}
