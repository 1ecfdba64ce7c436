//! The part of a plan that concerns one cluster.

use std::collections::BTreeMap;

use crate::drift::declared::{Body, ClusterHint, Dependency, Resource, ResourceAction, Side};
use crate::model::{Cluster, Mode};

/// The resources that a plan has for one cluster, and what a snapshot knows about that cluster.
#[derive(Clone)]
pub(crate) struct ClusterPlan<'a> {
    pub hint: ClusterHint,
    pub resources: Vec<&'a Resource>,
    pub live: Option<&'a Cluster>,
    /// Whether the plan was made after the snapshot. If so, its prior state takes precedence.
    pub plan_is_newer: bool,
    /// The dependencies of the whole plan, because a dependency names no cluster.
    pub dependencies: &'a [Dependency],
    /// Whether the plan affects this cluster only through a role or user, and does not manage it.
    pub only_iam: bool,
}

impl<'a> ClusterPlan<'a> {
    /// Yields the dependencies that may change objects inside this cluster. There are none unless
    /// the plan manages the cluster and the cluster already exists.
    pub(super) fn own_dependencies(&self) -> impl Iterator<Item = &'a Dependency> {
        self.dependencies.iter().filter(|_| !self.only_iam && !self.creates_cluster())
    }

    pub(crate) fn creates_cluster(&self) -> bool {
        self.resources.iter().any(|resource| match &resource.change {
            ResourceAction::Create { after } => after.side() == Some(Side::Mode),
            _ => false,
        })
    }

    /// Returns the resource that creates the cluster, if the cluster's creator becomes admin.
    pub(crate) fn admin_creator(&self) -> Option<&'a Resource> {
        self.resources.iter().copied().find(|resource| match &resource.change {
            ResourceAction::Create { after: Body::Cluster { creator_is_admin, .. } } => {
                *creator_is_admin
            }
            _ => false,
        })
    }

    pub(crate) fn planned_mode(&self) -> Option<(Mode, &Resource)> {
        self.resources
            .iter()
            .find_map(|resource| Some((resource.change.written()?.mode()?, *resource)))
    }

    /// Returns the data of aws-auth, if the snapshot knows it.
    pub(crate) fn live_data(&self) -> Option<BTreeMap<String, String>> {
        Some(
            self.live?
                .aws_auth
                .live_or_copy()
                .ok()?
                .map(|map| map.data.clone())
                .unwrap_or_default(),
        )
    }
}

pub(crate) fn changes_access(resource: &Resource) -> bool {
    !resource.is_context()
        && match &resource.change {
            ResourceAction::Keep { .. }
            | ResourceAction::Lookup { .. }
            | ResourceAction::Forget { .. } => false,
            ResourceAction::Update { before: Body::Entry(before), after: Body::Entry(after) } => {
                before.grant() != after.grant()
            }
            ResourceAction::Update {
                before: Body::Cluster { mode, creator_is_admin, .. },
                after: Body::Cluster { mode: new_mode, creator_is_admin: stays_admin, .. },
            } => (mode, creator_is_admin) != (new_mode, stays_admin),
            // A writer of aws-auth may send all its keys again, whatever the reason for the update.
            ResourceAction::Update { before, after } => before != after || after.writer().is_some(),
            _ => true,
        }
}
