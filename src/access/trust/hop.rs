//! Finds the roles that lead to a mapped role.
//!
//! One pattern may match a role in each of a thousand accounts. So a hop only points to shared
//! data, and builds its chain of roles and its conditions when a caller asks for them.

use std::collections::HashSet;
use std::iter::successors;
use std::sync::Arc;

use super::callers::Callers;
use super::exposure::Exposure;
use super::index::{MAX_ROLES, TrustIndex, TrustPolicy, TrustUnknown};
use super::trustee::Trustee;
use crate::model::{Principal, PrincipalKey, PrincipalKind};

/// A role from which the mapped role can be reached, or the mapped role itself.
pub(crate) struct Hop {
    pub role: Arc<Principal>,
    /// Whether the chain to the mapped role crosses accounts through an ARN pattern that matches
    /// any account.
    pub is_fleet_wide: bool,
    pub(super) policy: Arc<TrustPolicy>,
    /// The role that is assumed next, and the position of its trustee that admits this role.
    next: Option<(Arc<Self>, usize)>,
    depth: usize,
}

impl Hop {
    /// Returns the callers that this role's own trust policy admits.
    pub(crate) fn trustees(&self) -> Result<&[Trustee], &TrustUnknown> {
        self.policy.trustees.as_deref()
    }

    /// Returns the trustees that may admit too many callers, each with the reason.
    pub(crate) fn exposures(&self) -> impl Iterator<Item = (&Trustee, &Exposure)> {
        let trustees = self.policy.known_trustees();
        self.policy.exposures.iter().map(|(position, exposure)| (&trustees[*position], exposure))
    }

    /// Returns this role, then each role that is assumed next, without the mapped role.
    pub(crate) fn via(&self) -> impl Iterator<Item = &Principal> {
        self.chain().take(self.depth).map(|hop| &*hop.role)
    }

    /// Describes the undecided conditions in the chain from this role to the mapped role.
    pub(crate) fn conditions(&self, trust: &TrustIndex<'_>) -> Vec<String> {
        let mut conditions = Vec::new();
        for hop in self.chain() {
            let Some((next, position)) = &hop.next else { break };
            let trustee = &next.policy.known_trustees()[*position];
            let narrowed = trust.limited_to(trustee, &*hop.role, &next.role);
            for condition in narrowed.as_ref().unwrap_or(trustee).undecided() {
                conditions.push(format!("to assume {}: {condition}", next.role.short()));
            }
        }
        conditions
    }

    /// Whether each role in the chain can certainly assume the next. Crossing accounts is never
    /// certain, because that also depends on the caller's own policies.
    pub(crate) fn is_certain(&self, trust: &TrustIndex<'_>) -> bool {
        !self.is_fleet_wide && self.conditions(trust).is_empty()
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |hop| hop.next.as_ref().map(|(next, _)| &**next))
    }
}

impl TrustIndex<'_> {
    /// Returns the role itself, then each role that leads to it, nearest first.
    pub(crate) fn behind(&self, mapped: &Principal) -> Vec<Arc<Hop>> {
        let role = Arc::new(self.true_arn(mapped.clone()));
        let policy = self.policy(&role.key(), &role);
        let mut search = Search {
            trust: self,
            seen_roles: HashSet::from([Arc::as_ptr(&policy)]),
            hops: vec![Arc::new(Hop { role, is_fleet_wide: false, policy, next: None, depth: 0 })],
            counted: 1,
        };
        let mut seen_patterns = HashSet::new();
        let mut visited = 0;
        while let Some(hop) = search.hops.get(visited).cloned() {
            visited += 1;
            for (position, key, caller) in &hop.policy.named {
                search.add(&hop, *position, key, caller);
            }
            for (position, matches) in &hop.policy.patterns {
                if seen_patterns.insert(Arc::as_ptr(matches)) {
                    for (key, caller) in matches.iter() {
                        search.add(&hop, *position, key, caller);
                    }
                }
            }
        }
        search.hops
    }
}

struct Search<'a> {
    trust: &'a TrustIndex<'a>,
    hops: Vec<Arc<Hop>>,
    /// The index keeps one policy for each role, so the policy's address identifies the role.
    seen_roles: HashSet<*const TrustPolicy>,
    /// The hops that count toward [`MAX_ROLES`]. Fleet-wide hops do not, because in a large fleet
    /// they would crowd out the roles that a policy names.
    counted: usize,
}

impl Search<'_> {
    /// Adds a caller that the trustee at `position` in the policy of `next` admits.
    fn add(&mut self, next: &Arc<Hop>, position: usize, key: &PrincipalKey, role: &Arc<Principal>) {
        if role.kind != PrincipalKind::Role {
            return;
        }
        let mut policy = self.trust.policy(key, role);
        if !self.seen_roles.insert(Arc::as_ptr(&policy)) {
            return;
        }
        let callers = &next.policy.known_trustees()[position].callers;
        let is_for_any_account = matches!(callers, Callers::Iam { account: None, .. });
        let is_fleet_wide =
            next.is_fleet_wide || (is_for_any_account && role.account != next.role.account);
        let depth = next.depth + 1;
        self.counted += usize::from(!is_fleet_wide);
        if depth >= MAX_ROLES || (!is_fleet_wide && self.counted > MAX_ROLES) {
            policy = Arc::new(TrustPolicy::unknown(TrustUnknown::TooMany));
        }
        let next = Some((Arc::clone(next), position));
        self.hops.push(Arc::new(Hop {
            role: Arc::clone(role),
            is_fleet_wide,
            policy,
            next,
            depth,
        }));
    }
}
