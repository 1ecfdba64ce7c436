//! Takes typed values out of a resource's JSON.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::FileError;

/// Tools write an unset string as null or as empty.
pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(super) fn list<'a>(parent: &'a Value, field: &str) -> Result<&'a [Value], FileError> {
    match &parent[field] {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err(FileError::WrongType(field.to_owned(), "a list")),
    }
}

pub(super) fn strings(parent: &Value, field: &str) -> Result<BTreeSet<String>, FileError> {
    let strings = list(parent, field)?.iter().map(|item| item.as_str().map(str::to_owned));
    let strings: Option<_> = strings.collect();
    strings.ok_or_else(|| FileError::WrongType(field.to_owned(), "a list of strings"))
}
