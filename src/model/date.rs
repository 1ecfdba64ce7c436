//! Parses the dates in the config file.

use jiff::civil::Date;
use serde::de::{Deserialize, Deserializer, Error};

/// Use this with `deserialize_with`, because jiff's own error names neither the bad value nor the
/// expected format.
pub(crate) fn optional<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Date>, D::Error> {
    let Some(text) = Option::<String>::deserialize(from)? else { return Ok(None) };
    let refuse = |_| D::Error::custom(format!("{text:?} is not a date; write it like 2027-06-30"));
    text.parse().map(Some).map_err(refuse)
}
