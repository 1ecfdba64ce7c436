//! Keeps values as unparsed slices of the file until their resource is known to concern access.
//! Reading a file then takes little more memory than its text.

use serde::Deserialize;
use serde_json::Value;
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

/// A resource's attributes.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Values {
    pub known: Value,
    /// Mirrors `known`, with `true` wherever a value is known only after apply.
    unknown: Value,
}

impl From<Value> for Values {
    fn from(known: Value) -> Self {
        Self { known, unknown: Value::Null }
    }
}

impl Values {
    pub(super) fn parse(known: Raw<'_>, unknown: Raw<'_>) -> Result<Self, FileError> {
        let known = part(known, "a resource's attributes")?;
        Ok(Self { known, unknown: part(unknown, "after_unknown")? })
    }

    /// Whether the value at this JSON pointer, or one that holds it, is unknown as a whole.
    pub(super) fn is_unknown(&self, pointer: &str) -> bool {
        let ends = pointer.match_indices('/').map(|(at, _)| at).chain([pointer.len()]);
        ends.filter_map(|end| self.unknown.pointer(pointer.get(..end)?)).any(|mark| mark == true)
    }

    pub(super) fn is_partly_unknown(&self, pointer: &str) -> bool {
        self.is_unknown(pointer) || self.unknown.pointer(pointer).is_some_and(has_unknown)
    }

    /// Returns a pointer to each unknown item of a list.
    pub(super) fn unknown_items(&self, list: &str) -> Vec<String> {
        let marks = self.unknown.pointer(list).and_then(Value::as_array).into_iter().flatten();
        let unknown = marks.enumerate().filter(|(_, mark)| **mark == true);
        unknown.map(|(position, _)| format!("{list}/{position}")).collect()
    }

    /// Sets an unknown value. Nothing changes if what holds that value is unknown too.
    pub(super) fn fill(&mut self, pointer: &str, value: Value) {
        let Some((parent, last)) = pointer.rsplit_once('/') else { return };
        let Some(mark) = self.unknown.pointer_mut(pointer) else { return };
        match self.known.pointer_mut(parent) {
            Some(Value::Object(fields)) => _ = fields.insert(last.to_owned(), value),
            Some(Value::Array(items)) => {
                let Some(item) = last.parse().ok().and_then(|at: usize| items.get_mut(at)) else {
                    return;
                };
                *item = value;
            }
            _ => return,
        }
        *mark = false.into();
    }
}

fn has_unknown(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(fields) => fields.values().any(has_unknown),
        mark => mark == true,
    }
}
