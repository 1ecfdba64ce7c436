//! What a Terraform plan would do to a cluster, found by applying it to a model of that cluster.

mod apply;
mod baseline;
mod simulation;

pub(crate) use apply::Applied;
pub(crate) use baseline::Baseline;
pub(crate) use simulation::{AccessChange, Phase, Refusal, Simulation};

use crate::drift::declared::{ClusterHint, Resource, ResourceAction};
use crate::model::Cluster;

/// The resources that a plan has for one cluster, and what a snapshot knows of that cluster.
pub(crate) struct Target<'a> {
    pub hint: ClusterHint,
    pub resources: Vec<&'a Resource>,
    pub live: Option<&'a Cluster>,
    /// The plan was made after the snapshot, so what it saw counts for more.
    pub plan_is_newer: bool,
}

pub(crate) fn changes_access(resource: &Resource) -> bool {
    !resource.is_context()
        && match &resource.change {
            ResourceAction::Keep { .. }
            | ResourceAction::Lookup { .. }
            | ResourceAction::Forget { .. } => false,
            // A writer of aws-auth may send all its keys again, whatever the reason for the update.
            ResourceAction::Update { before, after } => before != after || after.writer().is_some(),
            _ => true,
        }
}
