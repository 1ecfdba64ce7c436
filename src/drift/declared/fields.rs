//! Takes typed values out of a resource's JSON.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::FileError;

/// Tools write an unset string as null or as empty.
pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Tools spell the fields of the EKS API in different cases: `principalArn`, `PrincipalArn`,
/// `principalARN`. The fields of a placeholder are placeholders.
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

/// Whether any part is still to be filled in. `{{SessionName}}` is filled in at sign-in.
pub(super) fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => ["$", "<", "{{ ", "{{.", "{{-"].iter().any(|it| text.contains(it)),
        Value::Array(items) => items.iter().any(has_placeholder),
        Value::Object(fields) => fields.values().any(has_placeholder),
        _ => false,
    }
}

/// Text with no placeholder in it.
pub(super) fn literal(value: &Value) -> Option<String> {
    text(value).filter(|text| !is_placeholder(text))
}

/// For a name or an ARN, in which none of these characters is valid.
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
