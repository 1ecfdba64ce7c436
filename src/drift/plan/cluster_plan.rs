//! The part of a plan that concerns one cluster.

use std::collections::BTreeMap;

use super::iam_changes::IamChanges;
use crate::drift::declared::{
    Body, ClusterHint, Dependency, DependencyKind, Edit, Resource, ResourceAction, Side,
};
use crate::model::{Cluster, Mode, Principal};

/// The resources that a plan has for one cluster, and what a snapshot knows about that cluster.
#[derive(Clone)]
pub(crate) struct ClusterPlan<'a> {
    pub hint: ClusterHint,
    pub resources: Vec<&'a Resource>,
    /// What the plan does inside the cluster, besides its rows and entries.
    pub dependencies: Vec<&'a Dependency>,
    pub live: Option<&'a Cluster>,
    /// Whether the plan was made after the snapshot. If so, its prior state takes precedence.
    pub plan_is_newer: bool,
    pub iam: &'a IamChanges<'a>,
    /// Whether the plan says nothing of this cluster, and can affect it only from outside.
    pub is_bystander: bool,
}

impl<'a> ClusterPlan<'a> {
    /// Returns a plan for no cluster in particular, which has only the changes to IAM.
    pub(crate) fn blank(iam: &'a IamChanges<'a>, plan_is_newer: bool) -> Self {
        let (hint, resources, dependencies, live, is_bystander) = Default::default();
        Self { hint, resources, dependencies, live, plan_is_newer, iam, is_bystander }
    }

    pub(crate) fn for_bystander(&self, live: &'a Cluster) -> Self {
        Self { hint: live.arn.clone().into(), live: Some(live), is_bystander: true, ..self.clone() }
    }

    pub(crate) fn edits(&self, edit: Edit) -> impl Iterator<Item = &'a Dependency> {
        self.dependencies.iter().copied().filter(move |dependency| dependency.edit() == edit)
    }

    /// Whether the plan changes the cluster's mode, rows or entries.
    pub(crate) fn changes_mappings(&self) -> bool {
        self.resources.iter().any(|resource| changes_access(resource))
    }

    /// Whether the plan changes the cluster's RBAC, Pod Identity associations or OIDC providers.
    pub(crate) fn changes_inside(&self) -> bool {
        self.changes_rbac() || self.other_ways_in().next().is_some()
    }

    pub(crate) fn changes_rbac(&self) -> bool {
        self.dependencies.iter().any(|it| it.is_rbac() && it.edit() != Edit::Keep)
    }

    /// Lists the changes to Pod Identity associations and OIDC providers.
    pub(crate) fn other_ways_in(&self) -> impl Iterator<Item = &'a Dependency> {
        self.dependencies.iter().copied().filter(|dependency| {
            matches!(
                dependency.kind,
                DependencyKind::PodIdentity(_) | DependencyKind::OidcProvider(_)
            )
        })
    }

    /// Returns whoever creates the cluster and so becomes admin, if the plan says who that is.
    pub(crate) fn creator(&self) -> Option<&'a Principal> {
        self.admin_creator()?;
        self.dependencies.iter().find_map(|dependency| match &dependency.kind {
            DependencyKind::Creator { principal } => Some(principal),
            _ => None,
        })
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
