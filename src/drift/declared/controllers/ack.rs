//! Reads the EKS resources of AWS Controllers for Kubernetes (ACK).

use serde_json::Value;

use super::objects::{Objects, annotation, declaration, target};
use crate::drift::declared::eks_api;
use crate::drift::declared::error::FileError;
use crate::drift::declared::template::{Declaration, Target};

pub(super) const GROUP: &str = "eks.services.k8s.aws";

pub(super) fn read(
    objects: &Objects<'_>,
    kind: &str,
    object: &Value,
) -> Result<Option<Declaration>, FileError> {
    let spec = &object["spec"];
    let (cluster, bodies) = match kind {
        "Cluster" | "AccessEntry" if annotation(object, "services.k8s.aws/read-only") == "true" => {
            (named(object, &Value::Null), Vec::new())
        }
        "Cluster" => (named(object, &spec["name"]), vec![eks_api::cluster(spec)]),
        "AccessEntry" => (cluster_of_entry(objects, object), eks_api::entry(spec)?),
        _ => return Ok(None),
    };
    Ok(Some(declaration(object, cluster, bodies)))
}

fn named(object: &Value, name: &Value) -> Target {
    let arn = &object["status"]["ackResourceMetadata"]["arn"];
    target(name, annotation(object, "services.k8s.aws/region"), arn)
}

fn cluster_of_entry(objects: &Objects<'_>, entry: &Value) -> Target {
    let from = &entry["spec"]["clusterRef"]["from"];
    if from.is_null() {
        return named(entry, &entry["spec"]["clusterName"]);
    }
    let namespace = from.get("namespace").unwrap_or(&entry["metadata"]["namespace"]);
    match objects.only(GROUP, "Cluster", namespace, |metadata| metadata["name"] == from["name"]) {
        Some(cluster) => named(cluster, &cluster["spec"]["name"]),
        None => named(entry, &Value::Array(vec![namespace.clone(), from["name"].clone()])),
    }
}
