//! Recognises node roles that have been retired: EKS's, once their node group is gone, and others
//! once a new role has taken their place.

use itertools::iproduct;
use jiff::SignedDuration;

use super::{Changes, Observation, RecordedAccess};
use crate::access::{Existence, PrincipalAccess};
use crate::model::{Principal, PrincipalKey};

/// Nodes move to their new role within this time.
const MOVE_TAKES: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Whether two roles are named for the same nodes, as `workers-2025` and `workers-2026` are.
fn are_named_alike(left: &Principal, right: &Principal) -> bool {
    let pairs = left.name.bytes().zip(right.name.bytes());
    let shared = pairs.take_while(|(left, right)| left.eq_ignore_ascii_case(right)).count();
    (left.is_named_for_karpenter() && right.is_named_for_karpenter())
        || shared * 3 >= left.name.len().min(right.name.len()) * 2
}

impl Changes {
    /// Whether the nodes that used this role are known to be gone.
    pub(crate) fn is_retired(&self, role: &Principal, seen: Observation<'_>) -> bool {
        let key = role.key();
        self.node_successors.contains_key(&key)
            || self.accepted(&key).is_some_and(|accepted| accepted.is_unused_aws_grant(seen))
    }

    /// Pairs each node role that this scan finds unmapped or deleted with a role that has lately
    /// been mapped for the same kind of node. A new role can replace only one.
    ///
    /// The two need similar names, unless the old role has just been deleted. Otherwise the new role may serve
    /// other nodes, and the old one may have lost its mapping by accident.
    pub(super) fn find_node_successors(&mut self, seen: Observation<'_>) {
        if seen.access.complete().is_err() {
            return;
        }
        let works =
            |key: &PrincipalKey| seen.access.get(key).is_some_and(|it| it.effective.is_some());
        let is_recent = |role: &Principal| {
            self.presence.mapped_at(role).is_some_and(|at| seen.at.duration_since(at) < MOVE_TAKES)
        };
        let mut successors = std::mem::take(&mut self.node_successors);
        successors.retain(|old, new| {
            !works(old) && works(&new.key()) && (is_recent(new) || self.accepted.contains_key(old))
        });
        let is_unmanaged = |key: &PrincipalKey| !seen.access.node_uses.contains_key(key);
        let lost = self.accepted.iter().filter(|(key, _)| !works(key) && is_unmanaged(key));
        let lost = lost.filter(|(_, accepted)| !accepted.is_unused_aws_grant(seen));
        // Similar names are paired first, so that no other role takes a namesake's successor.
        for (needs_name, (key, accepted)) in iproduct!([true, false], lost) {
            let RecordedAccess { principal: old, grant, .. } = accepted;
            let Some(kind) = grant.node_type().filter(|_| !successors.contains_key(key)) else {
                continue;
            };
            let is_newly_deleted = Existence::of(old, None, seen.fleet) == Existence::Deleted
                && RecordedAccess::in_effect(Some(accepted)).is_some();
            let can_replace = |new: &&PrincipalAccess| {
                let new_key = new.principal.key();
                new.effective.as_ref().is_some_and(|it| it.grant.serves(&kind))
                    && is_unmanaged(&new_key)
                    && is_recent(&new.principal)
                    && self.presence.mapped_at(&new.principal) > self.presence.mapped_at(old)
                    && self.principals.get(&new_key).is_none_or(|change| change.trust.is_some())
                    && successors.values().all(|taken| taken.key() != new_key)
                    && if needs_name {
                        are_named_alike(old, &new.principal)
                    } else {
                        is_newly_deleted
                    }
            };
            if let Some(new) = seen.access.principals().find(can_replace) {
                successors.insert(key.clone(), new.principal.clone());
            }
        }
        self.node_successors = successors;
    }
}
