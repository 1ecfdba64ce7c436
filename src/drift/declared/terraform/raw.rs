//! Keeps values as unparsed slices of the file until their resource is known to concern access.
//! Reading a file then takes little more memory than its text.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::drift::declared::error::FileError;

pub(super) type Raw<'a> = Option<&'a RawValue>;

/// Parses a small, optional value. A value of the wrong type counts as missing.
pub(super) fn scalar<'a, T: Deserialize<'a>>(raw: Raw<'a>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

/// Parses a part of the file. The error leaves out serde's own message, which would quote the
/// unexpected value, and that value may be a secret.
pub(super) fn part<'a, T: Deserialize<'a> + Default>(
    raw: Raw<'a>,
    what: &'static str,
) -> Result<T, FileError> {
    let parse = |raw: &'a RawValue| serde_json::from_str(raw.get());
    raw.map_or_else(|| Ok(T::default()), parse).map_err(|_| FileError::Malformed(what))
}
