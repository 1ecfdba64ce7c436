//! Recognises the changes that need no alert: AWS adding or removing its standard grants, and the
//! onboarding of the auditor.

use jiff::Timestamp;

use super::rows::is_only_for_nodes;
use super::{Observation, RecordedAccess};
use crate::access::{Difference, Existence, Right, StandardGrant, Via};
use crate::model::{AUDITOR_GROUP, AccessPolicy};
use crate::parse::aws_auth::DataKey;

impl RecordedAccess {
    /// Whether AWS made this grant for something that no longer needs it. A role that is named for
    /// Karpenter does not count, because EKS removes a row with the last node group of its role
    /// even if Karpenter's nodes still use that role.
    pub(super) fn is_unused_aws_grant(&self, seen: Observation<'_>) -> bool {
        let uses = seen.access.node_uses.get(&self.principal.key());
        let is_fargate = self.grant.is_for_fargate();
        self.made_by_aws
            && (is_fargate || !self.principal.is_named_for_karpenter())
            && uses.into_iter().flatten().all(|used| used.status == "DELETING")
    }
}

/// Whether each of these is the standard grant of nodes or of an AWS service, and so no access of a
/// person or a pipeline.
pub(super) fn are_of_machines(versions: [Option<&RecordedAccess>; 2]) -> bool {
    versions.into_iter().flatten().all(|it| {
        let is_of_service = it.made_by_aws && !it.grant.is_for_nodes();
        !it.is_admin() && (is_of_service || is_only_for_nodes(&it.principal, &it.grant))
    })
}

/// Whether the only thing that was added, removed or changed is the role's standard grant.
pub(super) fn is_routine(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    difference: &Difference,
    seen: Observation<'_>,
) -> bool {
    let Some(now) = now else {
        return before.is_none_or(|before| before.is_unused_aws_grant(seen));
    };
    let Some(who) = seen.access.get(&now.principal.key()) else { return false };
    let Some(standard) = who.standard else { return false };
    let extras = |recorded: &RecordedAccess| standard.extras(&now.principal, &recorded.grant);
    let is_expected = match standard {
        StandardGrant::ServiceLinked if now.via == Via::AccessEntry => true,
        _ if before.is_some() && difference.route_gained => false,
        // A service-linked role's row must stay the same, because RBAC may give another username
        // more. Its bindings may grow, because EMR and Batch get a Role in each of their
        // namespaces. A row has no path, so only IAM can show that a new one is a service's.
        StandardGrant::ServiceLinked => {
            let is_own = now.principal.account == seen.cluster.arn.account;
            (who.true_arn().has_service_path() || (is_own && before.is_some()))
                && before.is_none_or(|before| before.grant == now.grant)
        }
        // Add-ons let nodes read more, and the auditor's binding may come after its entry.
        _ if difference.rights_gained().is_some_and(|rights| {
            rights.iter().any(|right| right != Right::Read) || !extras(now).is_empty()
        }) =>
        {
            false
        }
        StandardGrant::Auditor => {
            // `onboard` creates the entry first, and then associates the policy.
            before.is_none()
                || now.grant.groups.contains(AUDITOR_GROUP)
                || now.grant.policies.contains(&AccessPolicy::auditor_view())
        }
        StandardGrant::Node | StandardGrant::ClusterRole | StandardGrant::Capability => true,
    };
    is_expected
        && !now.is_admin()
        && !before.is_some_and(RecordedAccess::is_admin)
        && extras(now) == before.map(extras).unwrap_or_default()
}

/// Whether it is too early to judge a grant that was added or removed. The list that would show it
/// to be AWS's own, such as the node groups, is unread or older than the grant.
pub(super) fn may_be_routine(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    seen: Observation<'_>,
) -> bool {
    let cluster = seen.cluster;
    let node_lists = cluster.node_groups.at().min(cluster.fargate_profiles.at());
    match (before, now) {
        (Some(only), None) | (None, Some(only)) if only.is_admin() => false,
        (Some(before), None) => before.grant.is_for_nodes() && node_lists.is_none(),
        (None, Some(now)) if now.principal.is_service_linked() => {
            let who = seen.access.get(&now.principal.key());
            now.via == Via::AwsAuth && who.is_some_and(|who| who.existence == Existence::Undecided)
        }
        (None, Some(now)) if !now.made_by_aws => {
            let RecordedAccess { principal, grant, .. } = now;
            let is_missed_by =
                |list: Option<Timestamp>| list.is_none() || list < made_at(now, seen);
            let policies = &grant.policies;
            let is_for_capability =
                !policies.is_empty() && policies.iter().all(AccessPolicy::is_for_capability);
            (grant.is_for_nodes()
                && StandardGrant::Node.covers(principal, grant)
                && is_missed_by(node_lists))
                || (is_for_capability
                    && StandardGrant::Capability.covers(principal, grant)
                    && is_missed_by(cluster.capability_roles.at()))
        }
        _ => false,
    }
}

/// Returns when the grant was made. A client can put any time in `managedFields`, so a time after
/// the reading is ignored.
fn made_at(recorded: &RecordedAccess, seen: Observation<'_>) -> Option<Timestamp> {
    if recorded.via == Via::AccessEntry {
        return seen.access.get(&recorded.principal.key())?.entry.as_ref()?.created_at;
    }
    let written = seen.cluster.aws_auth.value()?.last_writer(DataKey::Roles.as_str())?.time;
    written.filter(|_| written <= seen.cluster.aws_auth.at())
}
