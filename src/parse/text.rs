//! Turns the bytes of a file into text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the file is not valid {encoding} text; save it as UTF-8")]
pub(crate) struct NotText {
    encoding: &'static str,
}

/// Decodes UTF-8 or UTF-16 (what Windows PowerShell's `>` writes) and drops the byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    // Without a mark, UTF-16 shows in the zero byte of an ASCII first character.
    let unmarked = match bytes {
        [1..=0x7f, 0, ..] => UTF_16LE,
        [0, 1..=0x7f, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, malformed) = Encoding::decode(unmarked, bytes);
    if malformed { Err(NotText { encoding: encoding.name() }) } else { Ok(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "data: é 🦀\r\n";
        for marked in [text.to_owned(), format!("\u{feff}{text}")] {
            let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [marked.into_bytes(), little, big] {
                assert_eq!(decode(&bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn malformed_bytes_are_refused() {
        assert_eq!(decode(b"caf\xe9"), Err(NotText { encoding: "UTF-8" }));
        assert_eq!(decode(b"\xff\xfea\0b"), Err(NotText { encoding: "UTF-16LE" }));
    }
}
