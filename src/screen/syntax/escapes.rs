//! Backslash escapes, as `$'…'`, `printf` and most languages' strings read them.

/// `text` with `\n`, `\x41`, `\101` and `\u0041` replaced. Unknown escapes stay as they are.
pub fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let (character, length) = escape(after).unwrap_or(('\\', 0));
        plain.push(character);
        rest = after.get(length..).unwrap_or_default();
    }
    plain + rest
}

/// The character that the text after a backslash stands for, and how many bytes spell it.
fn escape(text: &str) -> Option<(char, usize)> {
    let (skip, radix, most) = match text.chars().next()? {
        'n' => return Some(('\n', 1)),
        't' => return Some(('\t', 1)),
        literal @ ('\\' | '\'' | '"' | '`') => return Some((literal, 1)),
        'x' => (1, 16, 2),
        'u' => (1, 16, 4),
        '0' => (0, 8, 4),
        '1'..='7' => (0, 8, 3),
        _ => return None,
    };
    let digits = text.chars().skip(skip).take(most).take_while(|digit| digit.is_digit(radix));
    let end = skip + digits.count();
    let code = u32::from_str_radix(text.get(skip..end)?, radix).ok()?;
    Some((char::from_u32(code)?, end))
}

/// `word` in single quotes, for a POSIX shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
