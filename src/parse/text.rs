//! Turns the bytes of a file into text.

use std::borrow::Cow;

use encoding_rs::UTF_8;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotText {
    #[error("the file is not valid {encoding} text; save it as UTF-8")]
    Malformed { encoding: &'static str },
    #[error(
        "the file contains NUL bytes, so it may be UTF-16 without a byte order mark; save it as \
         UTF-8"
    )]
    HasNul,
}

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark, which is what Windows PowerShell's
/// `>` writes. The mark is dropped.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    if malformed { Err(NotText::Malformed { encoding: encoding.name() }) } else { Ok(text) }
}

/// Decodes a file that must not have a NUL character.
pub(crate) fn decode_without_nul(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let text = decode(bytes)?;
    refuse_nul(&text)?;
    Ok(text)
}

/// Refuses text with a NUL character, which neither YAML nor JSON allows.
///
/// UTF-16 without a byte order mark is often valid UTF-8, with a NUL beside each letter. A reader
/// that searches for keywords, or that stops at the first NUL, would take such a file for empty.
pub(crate) fn refuse_nul(text: &str) -> Result<(), NotText> {
    if text.contains('\0') { Err(NotText::HasNul) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf_16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes]
            .map(|order| text.encode_utf16().flat_map(order).collect())
    }

    #[test]
    fn utf_8_and_marked_utf_16_give_the_same_text() {
        let text = "data: é 🦀\r\n";
        let marked = format!("\u{feff}{text}");
        let [little, big] = utf_16(&marked);
        for bytes in [text.into(), marked.into_bytes(), little, big] {
            assert_eq!(decode(&bytes).unwrap(), text);
        }
    }

    #[test]
    fn malformed_bytes_are_refused() {
        assert_eq!(decode(b"caf\xe9"), Err(NotText::Malformed { encoding: "UTF-8" }));
        assert_eq!(decode(b"\xff\xfea\0b"), Err(NotText::Malformed { encoding: "UTF-16LE" }));
    }

    #[test]
    fn utf_16_without_a_mark_is_decoded_as_utf_8_and_has_nul_characters() {
        for bytes in utf_16("data: a\n") {
            let text = decode(&bytes).unwrap();
            assert_eq!((text.as_bytes(), refuse_nul(&text)), (&bytes[..], Err(NotText::HasNul)));
        }
    }
}
