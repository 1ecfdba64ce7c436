//! Reads the manifests of Kubernetes controllers that manage EKS clusters.

mod ack;
mod cluster_api;
mod crossplane;
mod objects;

use serde_json::Value;

pub(super) use self::objects::Objects;
use self::objects::{address, group_and_kind};
use super::error::FileError;
use super::template::Declaration;

/// A file with none of these holds no object that these readers know.
pub(super) const MARKERS: [&str; 4] =
    ["eks.services.k8s.aws/", ".upbound.io/", ".crossplane.io/", "AWSManagedControlPlane"];

/// Reads one of the `objects`. Returns `None` for an object that these readers do not know.
pub(super) fn read(
    objects: &Objects<'_>,
    object: &Value,
) -> Result<Option<Declaration>, FileError> {
    let read = match group_and_kind(object) {
        (ack::GROUP, kind) => ack::read(objects, kind, object),
        (cluster_api::GROUP, "AWSManagedControlPlane") => cluster_api::read(object).map(Some),
        (group, kind) => crossplane::read(objects, group, kind, object),
    };
    read.map_err(|error| error.within(&address(object)))
}
