//! Bytes to text and back, for the encodings that editors and shells save files in.

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    form: Form,
    byte_order_mark: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Utf8,
    Utf16Little,
    Utf16Big,
}

impl Encoding {
    /// The text, without its byte order mark. An error finishes the sentence "the file …".
    pub fn decode(bytes: &[u8]) -> Result<(String, Self), String> {
        let (form, mark) = match bytes {
            [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
                return Err("is saved as UTF-32; save it as UTF-8".into());
            }
            [0xEF, 0xBB, 0xBF, ..] => (Form::Utf8, UTF8_MARK.len()),
            [0xFF, 0xFE, ..] => (Form::Utf16Little, 2),
            [0xFE, 0xFF, ..] => (Form::Utf16Big, 2),
            // With no mark, the zero half of the first character gives UTF-16 away.
            [1..=0x7F, 0, ..] => (Form::Utf16Little, 0),
            [0, 1..=0x7F, ..] => (Form::Utf16Big, 0),
            _ => (Form::Utf8, 0),
        };
        let body = &bytes[mark..];
        let text = match form {
            Form::Utf8 => utf8(body)?,
            Form::Utf16Little => utf16(body, u16::from_le_bytes)?,
            Form::Utf16Big => utf16(body, u16::from_be_bytes)?,
        };
        if text.contains('\0') {
            return Err("holds zero bytes, so it is not a text file, or it is damaged".into());
        }
        Ok((text, Self { form, byte_order_mark: mark > 0 }))
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = if self.byte_order_mark { format!("\u{feff}{text}") } else { text.to_owned() };
        match self.form {
            Form::Utf8 => text.into_bytes(),
            Form::Utf16Little => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Form::Utf16Big => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

fn utf8(bytes: &[u8]) -> Result<String, String> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
        format!(
            "is not UTF-8 at line {line}: its encoding may be Windows-1252 or another code page; \
             save it as UTF-8"
        )
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<String, _>>()
        .ok()
        .filter(|_| odd_byte.is_empty())
        .ok_or_else(|| "starts as UTF-16 but is not valid UTF-16; save it as UTF-8".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_is_recognised_and_written_back_the_same() {
        for form in [Form::Utf8, Form::Utf16Little, Form::Utf16Big] {
            for byte_order_mark in [false, true] {
                let encoding = Encoding { form, byte_order_mark };
                let decoded = Encoding::decode(&encoding.encode("{\"é🦀\"}\r\n"));
                assert_eq!(decoded, Ok(("{\"é🦀\"}\r\n".to_owned(), encoding)));
            }
        }
    }

    #[test]
    fn a_code_page_is_named_as_the_cause() {
        let why = Encoding::decode(b"a\n# caf\xE9").unwrap_err();
        assert!(why.contains("line 2") && why.contains("Windows-1252"), "{why}");
    }
}
