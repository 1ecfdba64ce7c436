//! What the readers of the controllers share: the objects of a file, and their common fields.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::drift::declared::fields::literal;
use crate::drift::declared::template::{Declaration, Target};
use crate::drift::declared::{Body, ClusterHint};

/// The objects of one file, by API group and kind. References are resolved only among them.
pub(in crate::drift::declared) struct Objects<'a>(BTreeMap<(&'a str, &'a str), Vec<&'a Value>>);

impl<'a> Objects<'a> {
    pub(in crate::drift::declared) fn new(objects: &[&'a Value]) -> Self {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            by_kind.entry(group_and_kind(object)).or_default().push(*object);
        }
        Self(by_kind)
    }

    /// Finds the only object of this kind and namespace whose metadata `fits`. A null namespace
    /// matches the objects that have none.
    pub(super) fn only(
        &self,
        group: &str,
        kind: &str,
        namespace: &Value,
        fits: impl Fn(&Value) -> bool,
    ) -> Option<&'a Value> {
        let (_, objects) = self.0.iter().find(|(key, _)| **key == (group, kind))?;
        let mut fitting = objects.iter().filter(|object| {
            object["metadata"]["namespace"] == *namespace && fits(&object["metadata"])
        });
        fitting.next().filter(|_| fitting.next().is_none()).copied()
    }
}

pub(super) fn group_and_kind(object: &Value) -> (&str, &str) {
    let version = object["apiVersion"].as_str().and_then(|version| version.split_once('/'));
    (version.map_or("", |(group, _)| group), object["kind"].as_str().unwrap_or_default())
}

pub(super) fn annotation<'a>(object: &'a Value, name: &str) -> &'a Value {
    &object["metadata"]["annotations"][name]
}

/// Only an object that was exported from a cluster has an `arn`, which is in its status.
pub(super) fn target(name: &Value, region: &Value, arn: &Value) -> Target {
    Target::new(ClusterHint::new(literal(name), literal(region), arn.as_str()), name)
}

pub(super) fn address(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().unwrap_or("(unnamed)");
    format!("{} {name}", group_and_kind(object).1)
}

pub(super) fn declaration(object: &Value, target: Target, bodies: Vec<Body>) -> Declaration {
    Declaration { address: address(object), target, bodies, in_cluster_account: false }
}
