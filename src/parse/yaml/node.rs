//! The tree of nodes that represents one YAML document.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Position, Scalar, Span, Type};

/// A value and its position. An alias has a position of its own, and shares the value of its
/// anchor.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub start: Position,
    pub end: Position,
    pub(super) value: Rc<Value>,
}

#[derive(Debug)]
pub(crate) enum Value {
    Scalar(Scalar),
    List(Vec<Node>),
    /// The entries as they are written, including repeated keys and merge keys.
    Map(Vec<MapEntry>),
}

#[derive(Debug)]
pub(crate) struct MapEntry {
    pub key: Node,
    pub value: Node,
}

impl MapEntry {
    pub(crate) fn is_merge(&self) -> bool {
        self.key.scalar().is_some_and(|key| key.resolved == Type::Merge)
    }

    /// Returns the key as JSON spells it.
    pub(crate) fn name(&self) -> String {
        self.key.scalar().map(Scalar::key_name).unwrap_or_default()
    }

    /// Returns the maps that a merge key brings in.
    pub(super) fn merged(&self) -> &[Node] {
        self.value.list().unwrap_or(std::slice::from_ref(&self.value))
    }
}

impl Node {
    pub(crate) fn value(&self) -> &Value {
        &self.value
    }

    pub(crate) fn span(&self) -> Span {
        self.start.until(self.end)
    }

    pub(crate) fn scalar(&self) -> Option<&Scalar> {
        if let Value::Scalar(scalar) = self.value() { Some(scalar) } else { None }
    }

    pub(crate) fn list(&self) -> Option<&[Node]> {
        if let Value::List(items) = self.value() { Some(items) } else { None }
    }

    pub(crate) fn map(&self) -> Option<&[MapEntry]> {
        if let Value::Map(entries) = self.value() { Some(entries) } else { None }
    }

    /// Returns the text of a string, and `None` for any other value, even a number or a boolean.
    pub(crate) fn as_str(&self) -> Option<&str> {
        let is_string = |scalar: &&Scalar| matches!(scalar.resolved, Type::String | Type::Merge);
        self.scalar().filter(is_string).map(|scalar| scalar.text.as_str())
    }

    pub(crate) fn is_null(&self) -> bool {
        self.scalar().is_some_and(|scalar| scalar.resolved == Type::Null)
    }

    /// Returns the entries of a map that take effect, in the order in which Go writes them as JSON.
    pub(crate) fn fields(&self) -> BTreeMap<String, &MapEntry> {
        let mut fields = BTreeMap::new();
        self.apply_to(&mut fields);
        fields
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Node> {
        self.fields().get(name).map(|entry| &entry.value)
    }

    /// Go applies entries in order. So a merge overrides the keys written before it, although the
    /// YAML specification says otherwise.
    fn apply_to<'a>(&'a self, fields: &mut BTreeMap<String, &'a MapEntry>) {
        for entry in self.map().unwrap_or_default() {
            if entry.is_merge() {
                entry.merged().iter().rev().for_each(|map| map.apply_to(fields));
            } else {
                fields.insert(entry.name(), entry);
            }
        }
    }

    /// Pairs each entry that repeats a key with the previous entry for that key.
    pub(crate) fn repeats(&self) -> Vec<(&MapEntry, &MapEntry)> {
        let mut seen = BTreeMap::new();
        let written = self.map().unwrap_or_default().iter().filter(|entry| !entry.is_merge());
        written.filter_map(|entry| Some((entry, seen.insert(entry.name(), entry)?))).collect()
    }

    /// Names the kind of value, for use in a message.
    pub(crate) fn kind(&self) -> &'static str {
        match self.value() {
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Scalar(scalar) => match scalar.resolved {
                Type::Null => "nothing",
                Type::Bool(_) => "a boolean",
                Type::Int(_) | Type::Float(_) => "a number",
                Type::String | Type::Merge | Type::Mistagged => "a string",
            },
        }
    }
}
