//! The decoded text of one file, and the line and column of any byte in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::Location;

/// A position is remembered every so many bytes, so a file that is one huge line stays cheap.
const STRIDE: usize = 512;

#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    positions: OnceLock<Vec<Position>>,
}

#[derive(Debug, Clone, Copy)]
struct Position {
    line: usize,
    column: usize,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { path: path.into(), text: text.into(), positions: OnceLock::new() })
    }

    pub fn locate(&self, span: Range<usize>) -> Location {
        let bytes = self.text.as_bytes();
        let start = self.text.floor_char_boundary(span.start);
        let end = self.text.ceil_char_boundary(span.end).max(start);
        let positions = self.positions.get_or_init(|| {
            let mut positions = vec![Position { line: 1, column: 1 }];
            for (index, chunk) in bytes.chunks(STRIDE).enumerate() {
                positions.push(positions[index].after(chunk));
            }
            positions
        });
        let stride = start / STRIDE;
        let Position { line, column } = positions[stride].after(&bytes[stride * STRIDE..start]);
        Location { file: self.path.clone(), line, column, span: start..end }
    }
}

impl Position {
    fn after(mut self, bytes: &[u8]) -> Self {
        for byte in bytes {
            match byte {
                b'\n' => self = Self { line: self.line + 1, column: 1 },
                // The later bytes of a character.
                0x80..=0xBF => {}
                _ => self.column += 1,
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_however_long_the_line() {
        let source = Source::new("f", format!("a\r\n{}x", "é".repeat(1000)));
        let location = source.locate(2003..2004);
        assert_eq!((location.line, location.column), (2, 1001));
    }

    #[test]
    fn a_span_inside_a_character_or_past_the_end_is_made_whole() {
        let source = Source::new("f", "aé");
        assert_eq!(source.locate(2..99).span, 1..3);
        assert_eq!(source.locate(99..99).column, 3);
    }
}
