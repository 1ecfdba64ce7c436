//! Converts YAML to JSON as `sigs.k8s.io/yaml` does, which refuses some well-formed YAML.

use serde_json::{Number, Value as Json};

use super::{Node, SyntaxError, Type, Value};

/// Fails wherever Go's conversion fails. Go then loses the whole document.
pub(crate) fn check_convertible(root: &Node) -> Result<(), SyntaxError> {
    check_decodable(root)?;
    check_encodable(root)
}

/// Checks every value that is written, even one that a later key replaces.
fn check_decodable(node: &Node) -> Result<(), SyntaxError> {
    let refuse = |node: &Node, problem| Err(SyntaxError::new(node.span(), problem));
    match node.value() {
        Value::Scalar(scalar) if scalar.resolved == Type::Mistagged => {
            refuse(node, "the value does not fit its tag")
        }
        Value::Scalar(_) => Ok(()),
        Value::List(items) => items.iter().try_for_each(check_decodable),
        Value::Map(entries) => entries.iter().try_for_each(|entry| {
            if entry.key.scalar().is_none() {
                return refuse(&entry.key, "a list or a map cannot be a key");
            }
            if entry.is_merge() && entry.merged().iter().any(|merged| merged.map().is_none()) {
                return refuse(&entry.value, "`<<` can only merge maps");
            }
            check_decodable(&entry.key)?;
            check_decodable(&entry.value)
        }),
    }
}

/// Checks only the values that take effect, because Go encodes no others as JSON.
fn check_encodable(node: &Node) -> Result<(), SyntaxError> {
    match node.value() {
        Value::Scalar(scalar) => match scalar.resolved {
            Type::Float(value) if !value.is_finite() => {
                Err(SyntaxError::new(node.span(), "JSON has no such number"))
            }
            _ => Ok(()),
        },
        Value::List(items) => items.iter().try_for_each(check_encodable),
        Value::Map(_) => node.fields().values().try_for_each(|entry| {
            let usable = match entry.key.scalar().map(|key| key.resolved) {
                Some(Type::Null) => false,
                Some(Type::Int(value)) => i64::try_from(value).is_ok(),
                _ => true,
            };
            if !usable {
                return Err(SyntaxError::new(entry.key.span(), "JSON has no such key"));
            }
            check_encodable(&entry.value)
        }),
    }
}

/// Converts any node. A value that [`check_convertible`] refuses becomes null or a string.
pub(crate) fn to_json(node: &Node) -> Json {
    match node.value() {
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(_) => {
            node.fields().into_iter().map(|(name, entry)| (name, to_json(&entry.value))).collect()
        }
        Value::Scalar(scalar) => match scalar.resolved {
            Type::Null => Json::Null,
            Type::Bool(value) => value.into(),
            Type::Int(value) => Number::from_i128(value).into(),
            Type::Float(value) => value.into(),
            Type::String | Type::Merge | Type::Mistagged => scalar.text.as_str().into(),
        },
    }
}
