//! Recognises node roles that have been retired: EKS's, once their node group is gone, and others
//! once a new role has taken their place.

use std::collections::BTreeSet;

use itertools::iproduct;
use jiff::SignedDuration;

use super::{Changes, Observation, RecordedAccess};
use crate::access::{Existence, PrincipalAccess};
use crate::model::{Principal, PrincipalKey, is_generated_suffix};

/// Nodes move to their new role within this time.
const MOVE_TAKES: SignedDuration = SignedDuration::from_hours(30 * 24);

/// These words tell one version of a role from another.
const VERSION_WORDS: [&str; 6] = ["blue", "green", "legacy", "new", "next", "old"];

/// Whether two roles are named for the same nodes, as `workers-2025` and `workers-v2` are, and
/// `workers` and `workers-gpu` are not.
fn are_named_alike(left: &Principal, right: &Principal) -> bool {
    let words = |role: &Principal| -> BTreeSet<String> {
        let name = role.name.to_lowercase().replace("node", "-").replace("role", "-");
        let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words = words.filter(|word| !is_generated_suffix(word));
        let words = words.map(|word| word.trim_end_matches(|letter: char| letter.is_ascii_digit()));
        words
            .filter(|word| word.len() > 1 && !VERSION_WORDS.contains(word))
            .map(str::to_owned)
            .collect()
    };
    words(left) == words(right)
}

impl Changes {
    pub(crate) fn has_successor(&self, role: &Principal) -> bool {
        self.node_successors.contains_key(&role.key())
    }

    /// Whether the nodes that used this role are known to be gone.
    pub(crate) fn is_retired(&self, role: &Principal, seen: Observation<'_>) -> bool {
        self.has_successor(role)
            || self.accepted(&role.key()).is_some_and(|accepted| accepted.is_unused_aws_grant(seen))
    }

    /// Records the node roles that worked at the last scan, and are now deleted but still mapped.
    /// Call this before the scan's access is accepted.
    pub(super) fn find_deleted_node_roles(&mut self, seen: Observation<'_>) {
        let is_deleted = |key: &PrincipalKey| {
            seen.access.get(key).is_some_and(|who| who.existence == Existence::Deleted)
        };
        if seen.access.complete().is_ok() {
            self.deleted_node_roles.retain(is_deleted);
        }
        let working = self.accepted.iter().filter(|(_, it)| {
            RecordedAccess::in_effect(Some(it)).is_some() && it.grant.admits_nodes()
        });
        self.deleted_node_roles.extend(working.map(|(key, _)| key.clone()).filter(is_deleted));
    }

    /// Pairs each node role that this scan finds unmapped or deleted with a role that has lately
    /// been mapped for the same kind of node. A new role can replace only one.
    ///
    /// The two need similar names, unless the old role is both unmapped and deleted. Otherwise the
    /// new role may serve other nodes, and the old one may have lost its mapping by accident.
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
            let is_removed = Existence::of(old, None, seen.fleet) == Existence::Deleted
                && RecordedAccess::in_effect(Some(accepted)).is_some();
            let can_replace = |new: &&PrincipalAccess| {
                let new_key = new.principal.key();
                new.effective.as_ref().is_some_and(|it| it.grant.serves(&kind))
                    && is_unmanaged(&new_key)
                    && is_recent(&new.principal)
                    && self.presence.mapped_at(&new.principal) > self.presence.mapped_at(old)
                    && self.principals.get(&new_key).is_none_or(|change| change.trust.is_some())
                    && successors.values().all(|taken| taken.key() != new_key)
                    && if needs_name { are_named_alike(old, &new.principal) } else { is_removed }
            };
            if let Some(new) = seen.access.principals().find(can_replace) {
                successors.insert(key.clone(), new.principal.clone());
            }
        }
        self.node_successors = successors;
    }
}
