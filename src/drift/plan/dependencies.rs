//! Works out how a plan affects a cluster through IAM, and through the node groups whose roles EKS
//! maps.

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

/// The resource that destroys or renames a role or user.
pub(crate) struct Deletion<'a> {
    pub address: &'a str,
    /// Whether the plan creates another role or user with the same name.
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
            // A new permission set's roles get a new random suffix, so they are never the same
            // roles.
            DependencyKind::PermissionSet { name } => who
                .permission_set()?
                .eq_ignore_ascii_case(name)
                .then_some(Deletion { address, is_recreated: false }),
            _ => None,
        })
    }

    /// Whether the plan creates or keeps a role or user of this name. A plan does not say in which
    /// account.
    pub(crate) fn manages(&self, who: &Principal) -> bool {
        self.managed_identities(who).next().is_some()
    }

    /// Whether the plan creates this role or user, so that an old row for it takes effect again. A
    /// plan is assumed to work in the account of the cluster that it manages.
    fn creates(&self, who: &Principal) -> bool {
        !self.only_iam
            && self.live.is_some_and(|live| live.arn.account == who.account)
            && self.managed_identities(who).any(|is_new| is_new)
    }

    /// For each role or user of this name that the plan manages, yields whether the plan creates
    /// it.
    fn managed_identities(&self, who: &Principal) -> impl Iterator<Item = bool> {
        self.dependencies.iter().filter_map(move |dependency| match &dependency.kind {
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

    /// Whether the plan destroys this role or user and does not create it again.
    pub(super) fn removes_for_good(&self, who: &Principal) -> bool {
        self.deletion_of(who).is_some_and(|deletion| !deletion.is_recreated)
    }

    /// Yields the changes of node role, each with its address, for the roles that the cluster maps.
    pub(crate) fn role_changes(&self) -> impl Iterator<Item = (&'a str, Principal, &'a NextRole)> {
        self.dependencies.iter().filter_map(|Dependency { address, kind }| match kind {
            // A name alone says nothing about a cluster that the plan does not manage.
            DependencyKind::RoleChange { from, to } if from.account.is_some() || !self.only_iam => {
                let (role, _) =
                    self.mappings().into_iter().find(|(mapped, _)| from.fits(mapped))?;
                Some((&**address, role, to))
            }
            _ => None,
        })
    }

    pub(crate) fn cluster_role_deletion(&self) -> Option<Deletion<'a>> {
        self.deletion_of(self.live?.details.value()?.cluster_role.as_ref()?)
    }

    /// Whether the plan is known to change a role or user that the cluster needs.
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
        self.mappings()
            .into_iter()
            .rfind(|(mapped, _)| mapped.key() == who.key())
            .map(|(_, grant)| grant)
    }

    /// Lists the rows and entries before the apply, from the plan and from the snapshot. A later
    /// item takes precedence over an earlier one.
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
            _ => {
                body.principal().map(|principal| (principal.clone(), Grant::of_account(principal)))
            }
        });
        let entries = self.live.and_then(|live| live.entries.value()).into_iter().flatten();
        rows.chain(declared)
            .chain(entries.map(|entry| (entry.principal.clone(), entry.into())))
            .collect()
    }

    pub(crate) fn destroys_nodes_of(&self, role: &Principal) -> bool {
        self.dependencies.iter().any(|dependency| match &dependency.kind {
            DependencyKind::NodesDestroyed { role_name } => {
                role_name.eq_ignore_ascii_case(&role.name)
            }
            _ => false,
        })
    }

    /// Returns the reason to believe that nodes outside every node group run as this role and
    /// outlast the apply, if there is one.
    pub(crate) fn other_use_of(&self, role: &Principal) -> Option<String> {
        let user = self.dependencies.iter().find(|dependency| match &dependency.kind {
            DependencyKind::InstanceProfile { role_name } => {
                role_name.eq_ignore_ascii_case(&role.name)
            }
            DependencyKind::RoleChange { from, .. } => {
                from.fits(role) && self.removes_for_good(role)
            }
            _ => false,
        });
        let is_for_karpenter = role.is_named_for_karpenter() && !self.removes_for_good(role);
        let by_name = is_for_karpenter.then(|| "the role is named for Karpenter".to_owned());
        user.map(|user| format!("{} has the role", user.address)).or(by_name)
    }

    /// Yields each destroyed node group whose role other nodes still use, unless the plan keeps
    /// another node group with that role.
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
                .filter_map(|resource| role(resource.change.wanted()))
                .any(|kept| kept.key() == wanted.key())
        };
        let destroyed = self
            .resources
            .iter()
            .filter_map(move |resource| Some((*resource, role(resource.change.destroyed())?)));
        destroyed.filter(move |(_, role)| !is_kept(role) && self.other_use_of(role).is_some())
    }

    /// Works out which of the roles and users that the plan destroys or creates exist after the
    /// apply.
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
                // Running instances lose their credentials with the role, even if a new role takes
                // its name.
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
