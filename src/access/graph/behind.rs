//! Finds the roles and users that lead to a role through trust policies.

use std::sync::Arc;

use super::edges::{View, Walk};
use super::fleet::Graph;
use super::node::{Link, Node, Reached, Session};
use super::path;
use super::search::{self, CERTAIN};
use crate::access::trust::TrustPolicy;
use crate::model::{Confidence, Principal, PrincipalKind};

/// A principal from which a role can be reached, or that role itself. All the hops of one role
/// share one search, in which each has only its next step.
#[derive(Clone)]
pub(crate) struct Hop {
    pub policy: Arc<TrustPolicy>,
    reached: Arc<[Reached]>,
    position: usize,
}

impl Hop {
    pub(crate) fn role(&self) -> &Principal {
        &self.policy.role
    }

    /// Returns this role, then each role that is assumed next, without the last one.
    pub(crate) fn via(&self) -> impl Iterator<Item = &Principal> {
        let on_the_way = search::path(&self.reached, self.position).filter(|it| it.next.is_some());
        on_the_way.filter_map(|reached| Some(&reached.node.policy()?.role))
    }

    /// Describes the undecided conditions in the chain from this role.
    pub(crate) fn conditions(&self) -> Vec<String> {
        path::conditions(&self.reached, self.position)
    }

    /// Whether each role in the chain can assume the next, as far as the policies were read.
    pub(crate) fn is_certain(&self) -> bool {
        self.reached[self.position].certainty == CERTAIN
    }

    pub(crate) fn lacks_scps(&self) -> bool {
        path::lacks_scps(&self.reached, self.position)
    }

    pub(crate) fn confidence(&self) -> Confidence {
        if self.is_certain() && !self.lacks_scps() { Confidence::High } else { Confidence::Medium }
    }

    /// Whether this principal gets in as an administrator of an account that a role trusts.
    pub(crate) fn is_administrator(&self) -> bool {
        matches!(self.reached[self.position].node, Node::Principal(_, Session::Administrator))
    }

    /// Whether each trust policy in the chain singles out its caller, and does not merely trust a
    /// whole account.
    pub(crate) fn is_singled_out(&self) -> bool {
        let mut chain = search::path(&self.reached, self.position);
        !self.is_administrator()
            && chain.all(|here| match &here.next {
                Some((next, Link::Trust { position, .. })) => {
                    let sets =
                        self.reached[*next].node.policy().into_iter().flat_map(|it| &it.patterns);
                    !sets.into_iter().any(|set| set.position == *position && set.is_whole_account)
                }
                _ => true,
            })
    }

    /// If this principal gets in by matching a pattern, returns the hop that has the pattern, and
    /// the position of that trustee in its policy.
    pub(super) fn pattern(&self) -> Option<(Self, usize)> {
        let (set, Link::Match { .. }) = self.reached[self.position].next.as_ref()? else {
            return None;
        };
        let (role, Link::Trust { position, .. }) = self.reached[*set].next.as_ref()? else {
            return None;
        };
        Some((Self::at(&self.reached, *role)?, *position))
    }

    fn at(reached: &Arc<[Reached]>, position: usize) -> Option<Self> {
        let Node::Principal(policy, _) = &reached[position].node else { return None };
        Some(Self { policy: Arc::clone(policy), reached: Arc::clone(reached), position })
    }

    /// Whether someone or something may start a chain at this principal. That is not so for a role
    /// whose trust policy admits only other roles, or nobody.
    fn is_start(&self) -> bool {
        let trustees = self.policy.known_trustees();
        self.role().kind != PrincipalKind::Role
            || !self.policy.has_statements
            || trustees.len() > self.policy.named.len()
    }
}

impl Graph<'_> {
    /// Returns the role itself, then each principal that leads to it. The certain ones come first,
    /// and the nearest among those.
    pub(crate) fn behind(&self, role: &Principal) -> Vec<Hop> {
        self.behind_any([role], Session::Own)
    }

    pub(super) fn behind_any<'p>(
        &self,
        roles: impl IntoIterator<Item = &'p Principal>,
        session: Session,
    ) -> Vec<Hop> {
        self.hops(View::Iam, roles, session)
    }

    fn hops<'p>(
        &self,
        view: View,
        roles: impl IntoIterator<Item = &'p Principal>,
        session: Session,
    ) -> Vec<Hop> {
        let goals = roles.into_iter().map(|role| Node::principal(self.trust.policy(role), session));
        let reached: Arc<[_]> = Walk::new(self, view).search(goals).reached.into();
        (0..reached.len()).filter_map(|position| Hop::at(&reached, position)).collect()
    }

    /// Whether the role's trust policy is known to let nobody use it.
    pub(crate) fn admits_nobody(&self, role: &Principal) -> bool {
        !self.hops(View::Trust, [role], Session::Own).iter().any(Hop::is_start)
    }
}
