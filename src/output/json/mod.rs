//! Defines the public JSON, and writes JSON that is also safe to show on a terminal.

pub(crate) mod sns;
pub(crate) mod v1;

use std::io::{self, Write};

use serde::Serialize;

use crate::model::text_safety::is_unprintable;

pub(crate) fn schema_of<T: schemars::JsonSchema>() -> schemars::Schema {
    let settings = schemars::generate::SchemaSettings::default().for_serialize();
    settings.into_generator().into_root_schema_for::<T>()
}

/// Writes indented JSON and a final newline.
pub(crate) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(Escaping(out), value)?;
    writeln!(out)
}

/// A writer that escapes the unprintable characters that JSON allows unescaped, such as C1 controls
/// and direction marks.
struct Escaping<'a>(&'a mut dyn Write);

impl Write for Escaping<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The serializer never splits a character between two writes. It escapes the newlines in
        // strings, so a bare newline is part of the layout and stays.
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        while let Some((at, hidden)) =
            rest.char_indices().find(|&(_, c)| c != '\n' && is_unprintable(c))
        {
            self.0.write_all(&rest.as_bytes()[..at])?;
            for unit in hidden.encode_utf16(&mut [0; 2]) {
                write!(self.0, "\\u{unit:04x}")?;
            }
            rest = &rest[at + hidden.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
