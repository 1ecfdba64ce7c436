//! Indexes a plan's changes to IAM, which may affect any cluster.

use std::collections::{BTreeMap, BTreeSet};

use crate::drift::declared::{Dependency, DependencyKind, Edit, Holder, Home, NextRole, RoleName};
use crate::model::{Principal, PrincipalKey};

#[derive(Default)]
pub(crate) struct IamChanges<'a> {
    pub all: Vec<&'a Dependency>,
    deletions: BTreeMap<PrincipalKey, Deletion<'a>>,
    /// This and the next two fields are keyed by names in lower case.
    permission_sets: BTreeMap<String, &'a str>,
    /// The resource that gives each role to instances.
    instance_profiles: BTreeMap<String, &'a str>,
    destroyed_nodes: BTreeSet<String>,
    pub role_changes: Vec<(&'a str, &'a RoleName, &'a NextRole)>,
    created: BTreeSet<PrincipalKey>,
    /// The resources that write each role or user, or its permissions.
    writers: BTreeMap<PrincipalKey, BTreeSet<&'a str>>,
}

/// The resource that destroys or renames a role or user.
#[derive(Clone, Copy)]
pub(crate) struct Deletion<'a> {
    pub address: &'a str,
    /// Whether the plan creates another role or user with the same name.
    pub is_recreated: bool,
}

/// A change to IAM that can be judged only with the account's IAM and the clusters that it leads
/// to.
pub(crate) struct Concern<'a> {
    pub address: &'a str,
    pub subject: Subject,
    /// This is `None` for a permission set, whose roles are in many accounts.
    pub home: Option<Home>,
    /// This is `None` for a group or a permission set.
    pub who: Option<Principal>,
    /// Whether the plan does not show the policy.
    pub is_unknown: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Deletion,
    TrustPolicy,
    /// The trust policy of a role that the plan creates.
    NewTrustPolicy,
    Permissions,
}

impl<'a> Concern<'a> {
    pub(super) fn about(address: &'a str, subject: Subject, who: &Principal) -> Self {
        let home = Some(Home::new(&who.partition, who.account));
        Self { address, subject, home, who: Some(who.clone()), is_unknown: false }
    }

    pub(super) fn of_holder(address: &'a str, holder: &Holder, is_unknown: bool) -> Self {
        let (home, who) = (Some(holder.home.clone()), holder.principal());
        Self { address, subject: Subject::Permissions, home, who, is_unknown }
    }
}

impl<'a> IamChanges<'a> {
    pub(crate) fn new(dependencies: &'a [Dependency]) -> Self {
        let mut index = Self::default();
        for dependency in dependencies.iter().filter(|dependency| !dependency.is_in_cluster()) {
            let address = dependency.address.as_str();
            let mut written = None;
            match &dependency.kind {
                DependencyKind::Identity { principal, is_recreated } => {
                    let deletion = Deletion { address, is_recreated: *is_recreated };
                    index.deletions.insert(principal.key(), deletion);
                }
                DependencyKind::PermissionSet { name } => {
                    index.permission_sets.insert(name.to_lowercase(), address);
                }
                DependencyKind::InstanceProfile { role_name } => {
                    index.instance_profiles.entry(role_name.to_lowercase()).or_insert(address);
                }
                DependencyKind::NodesDestroyed { role_name } => {
                    index.destroyed_nodes.insert(role_name.to_lowercase());
                }
                DependencyKind::RoleChange { from, to } => {
                    index.role_changes.push((address, from, to));
                }
                DependencyKind::ManagedIdentity(identity) => {
                    written = Some(identity.principal());
                    index.created.extend(identity.is_new.then(|| identity.principal().key()));
                }
                DependencyKind::Permission { holder: Some(holder), .. }
                | DependencyKind::OnlyPolicies { holder, .. } => written = holder.principal(),
                _ => {}
            }
            if let Some(who) = written.filter(|_| dependency.edit() != Edit::Keep) {
                index.writers.entry(who.key()).or_default().insert(address);
            }
            index.all.push(dependency);
        }
        index
    }

    /// Whether the plan changes a role, a user or a policy.
    pub(crate) fn changes_anything(&self) -> bool {
        self.all.iter().any(|dependency| {
            let is_context = matches!(
                dependency.kind,
                DependencyKind::InstanceProfile { .. } | DependencyKind::Unsupported { .. }
            );
            dependency.edit() != Edit::Keep && !is_context
        })
    }

    pub(crate) fn deletion_of(&self, who: &Principal) -> Option<Deletion<'a>> {
        self.deletions.get(&who.key()).copied().or_else(|| {
            let address = self.permission_sets.get(&who.permission_set()?.to_lowercase())?;
            // A new permission set's roles get a new random suffix, so they are never the same.
            Some(Deletion { address, is_recreated: false })
        })
    }

    pub(crate) fn creates(&self, who: &Principal) -> bool {
        self.created.contains(&who.key())
    }

    pub(super) fn destroys_any(&self) -> bool {
        !self.deletions.is_empty() || !self.permission_sets.is_empty()
    }

    /// Whether the plan destroys this role or user and does not create it again.
    pub(super) fn removes_for_good(&self, who: &Principal) -> bool {
        self.deletion_of(who).is_some_and(|deletion| !deletion.is_recreated)
    }

    pub(crate) fn destroys_nodes_of(&self, role: &Principal) -> bool {
        self.destroyed_nodes.contains(&role.name.to_lowercase())
    }

    /// Lists the resources that write the role or user, or its permissions.
    pub(crate) fn writers_of(&self, who: &Principal) -> impl Iterator<Item = &'a str> {
        self.writers.get(&who.key()).into_iter().flatten().copied()
    }

    /// Returns the reason to believe that nodes outside every node group run as this role and
    /// outlast the apply, if there is one.
    pub(crate) fn other_use_of(&self, role: &Principal) -> Option<String> {
        let is_gone = self.removes_for_good(role);
        let changes = self.role_changes.iter().filter(|_| is_gone);
        let changed =
            || { changes }.find(|(_, from, _)| from.fits(role)).map(|(address, ..)| address);
        let user = self.instance_profiles.get(&role.name.to_lowercase()).or_else(changed);
        let is_for_karpenter = role.is_named_for_karpenter() && !is_gone;
        let by_name = is_for_karpenter.then(|| "the role is named for Karpenter".to_owned());
        user.map(|address| format!("{address} has the role")).or(by_name)
    }
}
