//! One part of a revocation: what to do in one cluster, in Identity Center, or to one role.

use serde::Serialize;

use crate::access::Decision;
use crate::model::ClusterArn;

/// These fields are published in the JSON of `revoke`, so their names never change.
#[derive(Debug, Serialize)]
pub(crate) struct Part {
    /// The ARN of the cluster, the Identity Center instance or the role.
    pub place: String,
    /// The clusters in which this part ends the principal's access.
    pub clusters: Vec<ClusterArn>,
    /// The access that the principal has now.
    pub has: Vec<String>,
    pub warnings: Vec<String>,
    /// The steps, in the order in which to take them.
    pub steps: Vec<String>,
    /// The declared resources that would bring the access back. If none is known, the tools that
    /// may.
    pub declared_in: Vec<String>,
    /// The lines of one shell command, which stops at the first failure. It leaves out any step
    /// that must be done by hand.
    pub commands: Vec<String>,
    /// Whether, in a simulation, the commands leave the principal no access and change nobody
    /// else's.
    pub is_revoked: Decision,
    /// A sentence that explains `is_revoked`.
    pub result: String,
}

impl Part {
    pub(super) fn new(place: &impl ToString, clusters: Vec<ClusterArn>) -> Self {
        Self {
            place: place.to_string(),
            clusters,
            has: Vec::new(),
            warnings: Vec::new(),
            steps: Vec::new(),
            declared_in: Vec::new(),
            commands: Vec::new(),
            is_revoked: Decision::Unknown,
            result: String::new(),
        }
    }
}
