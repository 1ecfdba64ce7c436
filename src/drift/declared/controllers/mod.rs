//! Reads the manifests of Kubernetes controllers that manage EKS clusters.

mod ack;
mod cluster_api;
mod crossplane;

use std::collections::BTreeMap;

use serde_json::Value;

use super::error::FileError;
use super::fields::literal;
use super::template::{Declaration, Target};
use super::{Body, ClusterHint};

/// A file with none of these holds no such object.
pub(super) const MARKERS: [&str; 4] =
    ["eks.services.k8s.aws/", ".upbound.io/", ".crossplane.io/", "AWSManagedControlPlane"];

/// The objects of one file, by API group and kind. References are resolved only among them.
pub(super) struct Objects<'a>(BTreeMap<(&'a str, &'a str), Vec<&'a Value>>);

impl<'a> Objects<'a> {
    pub(super) fn new(objects: &[&'a Value]) -> Self {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            by_kind.entry(group_and_kind(object)).or_default().push(*object);
        }
        Self(by_kind)
    }

    /// `None` for an object that these readers do not know.
    pub(super) fn read(&self, object: &Value) -> Result<Option<Declaration>, FileError> {
        match group_and_kind(object) {
            (ack::GROUP, kind) => ack::read(self, kind, object),
            (cluster_api::GROUP, "AWSManagedControlPlane") => cluster_api::read(object).map(Some),
            (group, kind) => crossplane::read(self, group, kind, object),
        }
    }

    /// The one object of this kind that `fits`, in the namespace or in none.
    fn only(
        &self,
        (group, kind): (&str, &str),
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

fn group_and_kind(object: &Value) -> (&str, &str) {
    let version = object["apiVersion"].as_str().and_then(|it| it.split_once('/'));
    (version.map_or("", |(group, _)| group), object["kind"].as_str().unwrap_or_default())
}

fn annotation<'a>(object: &'a Value, name: &str) -> &'a Value {
    &object["metadata"]["annotations"][name]
}

/// `arn` is in the status of an object that was exported from a cluster.
fn target(name: &Value, region: &Value, arn: &Value) -> Target {
    Target::new(ClusterHint::new(literal(name), literal(region), arn.as_str()), name)
}

fn declaration(object: &Value, target: Target, bodies: Vec<Body>) -> Declaration {
    let name = object["metadata"]["name"].as_str().unwrap_or("(unnamed)");
    let address = format!("{} {name}", group_and_kind(object).1);
    Declaration { address, target, bodies, in_cluster_account: false }
}
