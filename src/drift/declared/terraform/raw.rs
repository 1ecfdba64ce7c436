//! Values stay unparsed slices of the file until their resource is known to concern access, so
//! memory use is that of the text.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::drift::declared::error::FileError;

pub(super) type Raw<'a> = Option<&'a RawValue>;

/// A small, optional value.
pub(super) fn scalar<'a, T: Deserialize<'a>>(raw: Raw<'a>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

/// Drops serde's own message, which would quote the value that it did not expect.
pub(super) fn part<'a, T: Deserialize<'a> + Default>(
    raw: Raw<'a>,
    what: &'static str,
) -> Result<T, FileError> {
    let parse = |raw: &'a RawValue| serde_json::from_str(raw.get());
    raw.map_or_else(|| Ok(T::default()), parse).map_err(|_| FileError::Malformed(what))
}
