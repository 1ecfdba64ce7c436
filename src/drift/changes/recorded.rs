//! One principal's access as the state records it.

use serde::{Deserialize, Serialize};

use super::Observation;
use crate::access::{
    Admin, Difference, Effective, Grant, PrincipalAccess, Privilege, Purpose, RbacIndex, Via,
    is_node_group,
};
use crate::model::{AccessPolicy, EntryType, Principal};

/// The grant that takes precedence. Whether IAM still has the principal is for other rules to say.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedAccess {
    pub principal: Principal,
    pub via: Via,
    pub grant: Grant,
    pub admin: Admin,
    /// Whether it is what AWS makes for its own nodes and services.
    made_by_aws: bool,
}

impl RecordedAccess {
    /// `earlier` is what the principal had before, latest first. It fills in what is unread.
    pub(super) fn of(
        who: &PrincipalAccess,
        earlier: [Option<&Self>; 2],
        seen: Observation<'_>,
    ) -> Option<Self> {
        let (via, grant) = who.configured();
        let rbac = seen.access.rbac.as_ref();
        let Effective { grant, admin, .. } = Effective::new(&who.principal, via, grant, rbac);
        let unchanged = earlier.into_iter().flatten().find(|earlier| earlier.grant == grant);
        let admin = match (admin, rbac) {
            (Admin::Unknown, None) => unchanged.map_or(admin, |earlier| earlier.admin),
            // A policy that this release does not know must not hide a later binding to admin.
            (Admin::Unknown, Some(_)) => Admin::No,
            (known, _) => known,
        };
        let made_by_aws = match who.purpose {
            // Only AWS can make an entry for a service-linked role.
            _ if via == Via::AccessEntry && who.principal.is_service_linked() => true,
            _ if admin == Admin::Yes => false,
            Purpose::Service => true,
            Purpose::Node if grant.entry_type == Some(EntryType::HyperpodLinux) => true,
            Purpose::Node if grant.is_for_nodes() && serves_managed_nodes(&who.principal, seen) => {
                true
            }
            // A node role's entry can outlive its node group.
            _ => unchanged.is_some_and(|earlier| earlier.made_by_aws),
        };
        let principal = who.principal.clone();
        (via != Via::MapAccounts).then_some(Self { principal, via, grant, admin, made_by_aws })
    }

    /// Whether AWS made it for something that no longer needs it.
    pub(super) fn is_retired(&self, seen: Observation<'_>) -> bool {
        let uses = seen.access.node_uses.get(&self.principal.key());
        self.made_by_aws && uses.into_iter().flatten().all(|used| used.status == "DELETING")
    }

    /// Whether it is a node's row with a group that neither AWS nor `before` gave it.
    fn adds_to_node_row(&self, before: Option<&Self>) -> bool {
        let was_there = |group| before.is_some_and(|before| before.grant.groups.contains(group));
        self.grant.row_node_kind().is_some()
            && self.grant.groups.iter().any(|group| !is_node_group(group) && !was_there(group))
    }

    /// If so, only RBAC can make them differ.
    pub(crate) fn same_grant(a: Option<&Self>, b: Option<&Self>) -> bool {
        a.map(|a| &a.grant) == b.map(|b| &b.grant)
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.admin == Admin::Yes
    }

    pub(super) fn is_like_creator(&self) -> bool {
        self.via == Via::AccessEntry
            && self.grant.is_admin_outright()
            && self.grant.groups.is_empty()
            && self.grant.policies.len() == 1
    }

    pub(crate) fn describe(recorded: Option<&Self>) -> String {
        recorded.map_or_else(
            || "no access".to_owned(),
            |s| format!("{}{} with {}", if s.is_admin() { "admin, " } else { "" }, s.via, s.grant),
        )
    }

    /// Like [`Difference::between`], but with admin as each side had it under the RBAC of that time.
    pub(crate) fn difference(
        before: Option<&Self>,
        now: Option<&Self>,
        rbac: Option<&RbacIndex>,
    ) -> Difference {
        let Some(either) = before.or(now) else { return Difference::default() };
        let grants = (before.map(|s| &s.grant), now.map(|s| &s.grant));
        let mut difference = Difference::between(&either.principal, grants.0, grants.1, rbac);
        let admin = |recorded: Option<&Self>| recorded.map_or(Admin::No, |recorded| recorded.admin);
        match (admin(before), admin(now)) {
            (Admin::No, Admin::Yes) => difference.admin_gained = true,
            (Admin::Yes, Admin::No) => difference.admin_lost = true,
            _ => {}
        }
        difference
    }
}

fn serves_managed_nodes(principal: &Principal, seen: Observation<'_>) -> bool {
    let auto_mode = seen.cluster.details.value().and_then(|d| d.auto_mode_node_role.as_ref());
    let key = principal.key();
    seen.access.node_uses.contains_key(&key) || auto_mode.is_some_and(|role| role.key() == key)
}

pub(super) fn differ(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    rbac: Option<&RbacIndex>,
) -> bool {
    before != now && !RecordedAccess::difference(before, now, rbac).is_equivalent()
}

/// Whether the groups differ, so that only today's RBAC can make the two grants equal.
pub(super) fn is_regrouped(before: Option<&RecordedAccess>, now: Option<&RecordedAccess>) -> bool {
    let Some((before, now)) = before.zip(now) else { return false };
    let unbound = RbacIndex::default();
    let (old, new) = (Some(&before.grant), Some(&now.grant));
    let Difference { lost, gained, .. } =
        Difference::between(&now.principal, old, new, Some(&unbound));
    !(before.is_admin() && now.is_admin())
        && lost.iter().chain(&gained).any(|part| matches!(part, Privilege::UnboundGroup(_)))
}

fn node_lists_known(seen: Observation<'_>) -> bool {
    seen.cluster.node_groups.known().is_ok() && seen.cluster.fargate_profiles.known().is_ok()
}

/// AWS adding or removing access for its own nodes and services.
pub(super) fn is_routine(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    seen: Observation<'_>,
) -> bool {
    match (before, now) {
        (_, Some(now)) => {
            now.made_by_aws
                && before.is_none_or(|before| before.made_by_aws)
                && !now.adds_to_node_row(before)
        }
        (Some(before), None) => before.is_retired(seen),
        (None, None) => true,
    }
}

/// A grant that was added or removed while the list that would show it to be AWS's own is unread.
pub(super) fn may_be_routine(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    seen: Observation<'_>,
) -> bool {
    match (before, now) {
        (Some(only), None) | (None, Some(only)) if only.is_admin() => false,
        (None, Some(now)) if now.made_by_aws || now.adds_to_node_row(None) => false,
        (Some(only), None) | (None, Some(only)) if only.grant.is_for_nodes() => {
            !node_lists_known(seen)
        }
        (None, Some(RecordedAccess { grant, .. })) => {
            seen.cluster.capability_roles.known().is_err()
                && !grant.policies.is_empty()
                && grant.policies.iter().all(AccessPolicy::is_for_capability)
        }
        _ => false,
    }
}

pub(super) fn describe_change(
    principal: &Principal,
    last: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
) -> String {
    format!(
        "{principal}: was {}; now {}",
        RecordedAccess::describe(last),
        RecordedAccess::describe(now)
    )
}
