//! Works out what a plan depends on in one cluster, and how it affects that cluster's nodes.

use super::cluster_plan::ClusterPlan;
use super::iam_changes::Deletion;
use super::releases::Ownership;
use crate::access::{Access, NodeKind};
use crate::drift::declared::{
    Body, Dependency, DependencyKind, NextRole, Resource, ResourceAction,
};
use crate::model::{EntryType, Principal};

impl<'a> ClusterPlan<'a> {
    /// Yields the changes of node role, each with its address, for the roles that the cluster maps.
    pub(crate) fn role_changes(
        &self,
        before: &Access,
    ) -> impl Iterator<Item = (&'a str, Principal, &'a NextRole)> {
        // A name alone says nothing about a cluster that the plan does not manage.
        let changes = self.iam.role_changes.iter();
        let changes = changes.filter(|(_, from, _)| from.account.is_some() || !self.is_bystander);
        changes.filter_map(|(address, from, to)| {
            let role = before.principals().find(|mapped| from.fits(&mapped.principal))?;
            Some((*address, role.principal.clone(), *to))
        })
    }

    /// Whether the plan's effect depends on who has access to the cluster now.
    pub(crate) fn depends_on_live_access(&self) -> bool {
        self.changes_mappings()
            || self.other_ways_in().next().is_some()
            || !self.rbac_that_matters().is_empty()
            || self.shared_node_groups().next().is_some()
            || self.releases().any(|(.., owns)| owns != Ownership::No)
    }

    /// Whether applying the plan to the cluster may show anything, apart from its changes to IAM.
    pub(crate) fn may_change_access(&self) -> bool {
        let is_auto_mode = |it: &&Dependency| matches!(it.kind, DependencyKind::AutoMode { .. });
        self.depends_on_live_access()
            || self.changes_rbac()
            || self.new_nodes().next().is_some()
            || self.dependencies.iter().any(is_auto_mode)
    }

    pub(crate) fn cluster_role_deletion(&self) -> Option<Deletion<'a>> {
        self.iam.deletion_of(self.live?.details.value()?.cluster_role.as_ref()?)
    }

    /// Yields each destroyed node group or Fargate profile with its role, unless the plan keeps
    /// another with that role.
    pub(crate) fn last_of_their_role(&self) -> impl Iterator<Item = (&'a Resource, &'a Principal)> {
        let role = |body: Option<&'a Body>| match body? {
            Body::Nodes { role, .. } => role.as_ref(),
            _ => None,
        };
        let is_kept = move |wanted: &Principal| {
            let mut kept = self.resources.iter().filter_map(|it| role(it.change.wanted()));
            kept.any(|kept| kept.key() == wanted.key())
        };
        let destroyed =
            self.resources.iter().filter_map(move |it| Some((*it, role(it.change.destroyed())?)));
        destroyed.filter(move |(_, role)| !is_kept(role))
    }

    /// Of those, yields the node groups whose role other nodes still use.
    pub(crate) fn shared_node_groups(&self) -> impl Iterator<Item = (&'a Resource, &'a Principal)> {
        self.last_of_their_role().filter(|(resource, role)| {
            let is_fargate = matches!(
                resource.change.destroyed(),
                Some(Body::Nodes { entry_type: EntryType::FargateLinux, .. })
            );
            !is_fargate && self.iam.other_use_of(role).is_some()
        })
    }

    /// Whether the plan destroys all the nodes that run as this role.
    pub(crate) fn retires(&self, role: &Principal) -> bool {
        let is_managed = || self.last_of_their_role().any(|(_, own)| own.key() == role.key());
        (self.iam.destroys_nodes_of(role) || is_managed()) && self.iam.other_use_of(role).is_none()
    }

    /// Yields the role and the kind of each node group and Fargate profile that the plan creates.
    pub(crate) fn new_nodes(&self) -> impl Iterator<Item = (&'a Principal, NodeKind)> {
        self.resources.iter().filter_map(|resource| match &resource.change {
            ResourceAction::Create { after: Body::Nodes { role, entry_type, .. } }
            | ResourceAction::Replace { after: Body::Nodes { role, entry_type, .. }, .. } => {
                role.as_ref().zip(NodeKind::of_entry(entry_type))
            }
            _ => None,
        })
    }
}
