//! Takes typed values out of a resource's JSON.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::FileError;

/// Returns a string that is set. Tools write an unset string as null or as an empty string.
pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Looks up a field in any case, because tools differ: `principalArn`, `PrincipalArn`,
/// `principalARN`. Every field of a placeholder is that placeholder.
pub(super) fn field<'a>(parent: &'a Value, name: &str) -> &'a Value {
    match parent {
        Value::Object(fields) => {
            let found = fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map_or(&Value::Null, |(_, value)| value)
        }
        // Tools made from Terraform providers may write a block as a list of one.
        Value::Array(items) if items.len() == 1 => field(&parent[0], name),
        Value::String(_) if has_placeholder(parent) => parent,
        _ => &Value::Null,
    }
}

/// Whether any part of the value is still to be filled in by a tool. `{{SessionName}}` does not
/// count, because the authenticator fills it in at sign-in.
pub(super) fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            ["$", "<", "{{ ", "{{.", "{{-"].iter().any(|mark| text.contains(mark))
        }
        Value::Array(items) => items.iter().any(has_placeholder),
        Value::Object(fields) => fields.values().any(has_placeholder),
        _ => false,
    }
}

/// Returns a name or an ARN that has no placeholder in it.
pub(super) fn literal(value: &Value) -> Option<String> {
    text(value).filter(|text| !is_placeholder(text))
}

/// Whether a name or an ARN holds a placeholder. None of these characters is valid in either.
pub(super) fn is_placeholder(value: &str) -> bool {
    value.contains(['$', '<', '{'])
}

pub(super) fn list<'a>(parent: &'a Value, name: &str) -> Result<&'a [Value], FileError> {
    match field(parent, name) {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err(FileError::WrongType(name.to_owned(), "a list")),
    }
}

pub(super) fn strings(parent: &Value, name: &str) -> Result<BTreeSet<String>, FileError> {
    let strings = list(parent, name)?.iter().map(|item| item.as_str().map(str::to_owned));
    let strings: Option<_> = strings.collect();
    strings.ok_or_else(|| FileError::WrongType(name.to_owned(), "a list of strings"))
}

/// Whether a text that is not a valid ARN looks like a token that a script replaces, such as
/// `@ROLE@`, `REPLACE_ME` or `arn:aws:iam::ACCOUNT_ID:role/ops`.
pub(super) fn is_token(text: &str) -> bool {
    let is_in_capitals = |part: &str| {
        part.contains(|c: char| c.is_ascii_uppercase())
            && !part.contains(|c: char| c.is_ascii_lowercase())
    };
    is_placeholder(text)
        || text.starts_with('@')
        || text.contains(['%', '[', '(', '#'])
        || text.split(':').any(is_in_capitals)
}

/// CloudFormation treats numbers and booleans as text.
pub(super) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn is_true(value: &Value) -> bool {
    scalar_text(value).is_some_and(|text| text.eq_ignore_ascii_case("true"))
}
