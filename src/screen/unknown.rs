//! Stand-ins for text that exists only when the entry runs.
//!
//! They are private-use characters, so they travel through variables, pipes, files and nested
//! scripts like any other text, and say where it came from when something runs it.

/// From a file, a program or a variable of this machine. The screen trusts those.
pub const LOCAL: char = '\u{e000}';
/// Decoded or rearranged, so that the entry does not show it.
pub const DECODED: char = '\u{e001}';
/// Read from the network.
pub const DOWNLOADED: char = '\u{e002}';

/// What a program makes of `input`, when all that is known is that it changes it.
pub fn derived_from(input: &str) -> char {
    if input.contains(DOWNLOADED) {
        DOWNLOADED
    } else if input.contains(DECODED) || !(input.is_empty() || input.contains(LOCAL)) {
        DECODED
    } else {
        LOCAL
    }
}

pub fn is_marker(character: char) -> bool {
    matches!(character, LOCAL | DECODED | DOWNLOADED)
}
