//! How a plan reaches a cluster through IAM, and through the node groups for which EKS keeps a row.

use jiff::Timestamp;

use super::ClusterPlan;
use crate::access::{
    Access, Assumed, Existence, Grant, NodeKind, PrincipalAccess, Purpose, caller_of,
};
use crate::drift::declared::{
    Body, Dependency, DependencyKind, NextRole, Resource, ResourceAction,
};
use crate::model::{EntryType, Identity, Principal, PrincipalKind};
use crate::parse::aws_auth::AwsAuth;

/// The resource by which a role or user is destroyed or renamed.
pub(crate) struct Deletion<'a> {
    pub address: &'a str,
    /// The plan creates another with the same name.
    pub is_recreated: bool,
}

impl Dependency {
    pub(crate) fn destroys_identity(&self) -> bool {
        matches!(self.kind, DependencyKind::Identity { .. } | DependencyKind::PermissionSet { .. })
    }
}

impl<'a> ClusterPlan<'a> {
    pub(crate) fn deletion_of(&self, who: &Principal) -> Option<Deletion<'a>> {
        self.dependencies.iter().find_map(|Dependency { address, kind }| match kind {
            DependencyKind::Identity { principal, is_recreated } => {
                (principal.name.eq_ignore_ascii_case(&who.name) && principal.key() == who.key())
                    .then_some(Deletion { address, is_recreated: *is_recreated })
            }
            // The roles of a new permission set end in other random text.
            DependencyKind::PermissionSet { name } => who
                .permission_set()?
                .eq_ignore_ascii_case(name)
                .then_some(Deletion { address, is_recreated: false }),
            _ => None,
        })
    }

    /// Whether the plan creates or keeps it. A plan does not say in which account.
    pub(crate) fn manages(&self, who: &Principal) -> bool {
        self.managed_identities(who).next().is_some()
    }

    /// Only in the account of the plan's own cluster, where an old row takes effect again.
    fn creates(&self, who: &Principal) -> bool {
        !self.only_iam
            && self.live.is_some_and(|live| live.arn.account == who.account)
            && self.managed_identities(who).any(|is_new| is_new)
    }

    /// For each with that name, whether it is new.
    fn managed_identities(&self, who: &Principal) -> impl Iterator<Item = bool> {
        self.dependencies.iter().filter_map(move |it| match &it.kind {
            DependencyKind::ManagedIdentity { name, is_user, is_new } => {
                let is_same_kind = *is_user == (who.kind == PrincipalKind::User);
                (is_same_kind && name.eq_ignore_ascii_case(&who.name)).then_some(*is_new)
            }
            _ => None,
        })
    }

    pub(crate) fn creates_mapped_identity(&self) -> bool {
        self.live.is_some() && self.mappings().iter().any(|(who, _)| self.creates(who))
    }

    pub(super) fn ends(&self, who: &Principal) -> bool {
        self.deletion_of(who).is_some_and(|it| !it.is_recreated)
    }

    /// Each with its address, and only for the roles that the cluster maps.
    pub(crate) fn role_changes(&self) -> impl Iterator<Item = (&'a str, Principal, &'a NextRole)> {
        self.dependencies.iter().filter_map(|Dependency { address, kind }| match kind {
            // A name alone says nothing about a cluster that the plan does not manage.
            DependencyKind::RoleChange { from, to } if from.account.is_some() || !self.only_iam => {
                let (role, _) = self.mappings().into_iter().find(|(it, _)| from.fits(it))?;
                Some((&**address, role, to))
            }
            _ => None,
        })
    }

    pub(crate) fn cluster_role_deletion(&self) -> Option<Deletion<'a>> {
        self.deletion_of(self.live?.details.value()?.cluster_role.as_ref()?)
    }

    /// Whether the plan changes IAM for a role or user that the cluster needs, as far as is known.
    pub(crate) fn is_affected_by_iam(&self) -> bool {
        let destroys_mapped =
            || self.mappings().iter().any(|(who, _)| self.deletion_of(who).is_some());
        (self.dependencies.iter().any(Dependency::destroys_identity) && destroys_mapped())
            || self.cluster_role_deletion().is_some()
            || self.role_changes().next().is_some()
    }

    /// Whether the plan gives new nodes a role whose row or entry does not suit them.
    pub(crate) fn adds_nodes_with_wrong_grant(&self) -> bool {
        self.resources.iter().any(|resource| match &resource.change {
            ResourceAction::Create { after: Body::Nodes { role: Some(role), entry_type, .. } } => {
                let known = NodeKind::of_entry(entry_type).zip(self.grant_of(role));
                known.is_some_and(|(kind, grant)| !kind.faults(&grant).is_empty())
            }
            _ => false,
        })
    }

    fn grant_of(&self, who: &Principal) -> Option<Grant> {
        self.mappings().into_iter().rfind(|(it, _)| it.key() == who.key()).map(|(_, grant)| grant)
    }

    /// The rows and entries before the apply, in the plan and in the snapshot. A later one wins.
    fn mappings(&self) -> Vec<(Principal, Grant)> {
        let bodies = || self.resources.iter().filter_map(|resource| resource.change.before());
        let texts = bodies().filter_map(Body::writer).flat_map(|writer| &writer.data);
        let planned = texts.filter_map(|(key, text)| AwsAuth::parse_key(key, text.as_ref()?).ok());
        let live = self.live_data().and_then(|data| AwsAuth::parse(&data).ok());
        let loaded: Vec<_> = planned.chain(live).collect();
        let rows = loaded
            .iter()
            .flat_map(AwsAuth::rows)
            .filter_map(|row| Some((caller_of(row)?, row.into())));
        let declared = bodies().filter_map(|body| match body {
            Body::Entry(entry) => Some((entry.principal.clone(), entry.grant())),
            _ => body.principal().map(|it| (it.clone(), Grant::of_account(it))),
        });
        let entries = self.live.and_then(|live| live.entries.value()).into_iter().flatten();
        rows.chain(declared).chain(entries.map(|it| (it.principal.clone(), it.into()))).collect()
    }

    pub(crate) fn destroys_nodes_of(&self, role: &Principal) -> bool {
        self.dependencies.iter().any(|it| match &it.kind {
            DependencyKind::NodesDestroyed { role_name } => {
                role_name.eq_ignore_ascii_case(&role.name)
            }
            _ => false,
        })
    }

    /// What shows that nodes outside every node group run as this role, and outlast the apply.
    pub(crate) fn other_use_of(&self, role: &Principal) -> Option<String> {
        let user = self.dependencies.iter().find(|it| match &it.kind {
            DependencyKind::InstanceProfile { role_name } => {
                role_name.eq_ignore_ascii_case(&role.name)
            }
            DependencyKind::RoleChange { from, .. } => from.fits(role) && self.ends(role),
            _ => false,
        });
        let is_for_karpenter = role.is_named_for_karpenter() && !self.ends(role);
        let by_name = is_for_karpenter.then(|| "the role is named for Karpenter".to_owned());
        user.map(|it| format!("{} has the role", it.address)).or(by_name)
    }

    /// The destroyed node groups whose role other nodes use, and no group of the plan keeps.
    pub(crate) fn shared_node_groups(&self) -> impl Iterator<Item = (&'a Resource, &'a Principal)> {
        let role = |body: Option<&'a Body>| match body? {
            Body::Nodes { role, entry_type, .. } if *entry_type != EntryType::FargateLinux => {
                role.as_ref()
            }
            _ => None,
        };
        let is_kept = move |wanted: &Principal| {
            self.resources
                .iter()
                .filter_map(|it| role(it.change.wanted()))
                .any(|it| it.key() == wanted.key())
        };
        let destroyed =
            self.resources.iter().filter_map(move |it| Some((*it, role(it.change.destroyed())?)));
        destroyed.filter(move |(_, role)| !is_kept(role) && self.other_use_of(role).is_some())
    }

    /// Which of the principals that the plan destroys or creates in IAM exist after the apply.
    pub(super) fn iam_after(&self, before: &Access, now: Timestamp) -> Assumed {
        let existence = |who: &PrincipalAccess, is_recreated: bool| {
            let key = who.principal.key();
            let has_new_entry = self.resources.iter().any(|resource| match &resource.change {
                ResourceAction::Create { after: Body::Entry(entry) }
                | ResourceAction::Replace { after: Body::Entry(entry), .. } => {
                    entry.principal.key() == key
                }
                _ => false,
            });
            match &who.entry {
                // Running instances lose their credentials with the role, whatever takes its name.
                _ if !is_recreated || who.purpose == Purpose::Node => Some(Existence::Deleted),
                Some(_) if has_new_entry => None,
                Some(entry) if entry.created_at.is_some() && who.row.is_some() => {
                    Some(Existence::Exists(Identity {
                        arn: who.true_arn().clone(),
                        created_at: now,
                    }))
                }
                Some(_) => Some(Existence::Deleted),
                None => None,
            }
        };
        let after = |who: &PrincipalAccess| {
            if who.existence == Existence::Deleted && self.creates(&who.principal) {
                let created = Identity { arn: who.principal.clone(), created_at: now };
                return Some((who.principal.key(), Existence::Exists(created)));
            }
            let is_recreated = self.deletion_of(&who.principal)?.is_recreated;
            Some((who.principal.key(), existence(who, is_recreated)?))
        };
        before.principals().filter_map(after).collect()
    }
}
