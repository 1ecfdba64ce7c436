//! Lists those who can get into a cluster without a mapping: through another cluster, or through
//! their IAM permissions.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::fleet::Graph;
use super::node::{Node, Reached, Session};
use super::route::Escalation;
use super::routes::Routes;
use super::search;
use crate::access::{Entrance, Entrant, Purpose};
use crate::model::Principal;

/// Someone who has no access to the cluster, but can get a role that has, through another cluster.
pub(in crate::access) struct Visitor<'a> {
    /// The identity's access to that other cluster.
    pub abroad: &'a Entrant,
    /// The mapped role that it gets. This is `None` if it gets a role that can grant access.
    pub host: Option<&'a Entrant>,
    pub way_in: Escalation,
}

/// A role or user that can get in with its own IAM permissions.
pub(in crate::access) struct IamVisitor<'a> {
    pub who: &'a Principal,
    /// The mapped principal that it gets. This is `None` if it can grant access.
    pub host: Option<&'a Entrant>,
    pub way_in: Escalation,
    pub is_administrator: bool,
    /// Whether it gets in only because a role trusts every account.
    pub is_from_any_account: bool,
}

impl Graph<'_> {
    /// Returns the node's principal, if that is on its way as an administrator of its account.
    pub(super) fn administrator_at<'n>(&self, node: &'n Node) -> Option<&'n Principal> {
        let (policy, Session::Administrator) = node.with_session()? else { return None };
        self.policies.holder(&policy.role)?.administrator.as_ref().map(|_| &policy.role)
    }
}

impl<'a> Routes<'a> {
    /// Returns the entrant at a node, and whether it is one of this cluster's.
    fn entrant_at(self, node: &'a Node) -> Option<(bool, &'a Entrant)> {
        let Node::Kubernetes(cluster, node) = node else { return None };
        Some((Arc::ptr_eq(cluster, self.inside()), cluster.entrant(*node)?))
    }

    fn host(self, reached: &'a [Reached], start: usize) -> Option<&'a Entrant> {
        Some(self.entrant_at(&search::path(reached, start).last()?.node)?.1)
    }

    /// Lists those who can get in only through another cluster.
    pub(in crate::access) fn visitors(self) -> Vec<Visitor<'a>> {
        let tree = &self.sign_in_search().tree;
        let mut listed = None;
        let mut visitors = Vec::new();
        for (position, here) in tree.reached.iter().enumerate() {
            let Some((false, abroad)) = self.entrant_at(&here.node) else { continue };
            let listed: &mut HashSet<_> = listed.get_or_insert_with(|| {
                self.inside().working().map(|(_, entrant)| entrant.identity.normalized()).collect()
            });
            // Unread RBAC leaves every node role in doubt, and that cluster's gap says so.
            let is_worth_listing = abroad.via != Entrance::PossiblyOidc
                && (here.certainty.is_some() || abroad.purpose == Purpose::People);
            if is_worth_listing && listed.insert(abroad.identity.normalized()) {
                let host = self.host(&tree.reached, position);
                visitors.push(Visitor {
                    abroad,
                    host,
                    way_in: self.escalation(tree, Some(position)),
                });
            }
        }
        visitors
    }

    /// Lists the administrators who can get in, and the others who can grant access or take over a
    /// principal. Each is listed once, and those with the best ways come first.
    pub(in crate::access) fn iam_visitors(self) -> Vec<IamVisitor<'a>> {
        let tree = &self.sign_in_search().tree;
        let found =
            tree.reached.iter().enumerate().filter_map(|(position, here)| match &here.node {
                Node::Holder(policy, Session::Own) => Some((position, &policy.role, false)),
                node => Some((position, self.graph.administrator_at(node)?, true)),
            });
        let is_open_set = |here: &Reached| match &here.node {
            Node::Matches { matches, .. } => matches.account.is_none(),
            _ => false,
        };
        let visitor = |(position, who, is_administrator)| IamVisitor {
            who,
            host: self.host(&tree.reached, position),
            way_in: self.escalation(tree, Some(position)),
            is_administrator,
            is_from_any_account: search::path(&tree.reached, position).any(is_open_set),
        };
        found
            .unique_by(|(_, who, is_administrator)| (*who, *is_administrator))
            .map(visitor)
            .collect()
    }

    /// Lists the chosen roles and users that can get in by assuming a role.
    pub(in crate::access) fn assuming_visitors(
        self,
        is_chosen: impl Fn(&Principal) -> bool,
    ) -> Vec<IamVisitor<'a>> {
        let tree = &self.sign_in_search().tree;
        let visitors = tree.reached.iter().enumerate().filter_map(|(position, here)| {
            let Node::Principal(policy, Session::Own) = &here.node else { return None };
            is_chosen(&policy.role).then(|| IamVisitor {
                who: &policy.role,
                host: self.host(&tree.reached, position),
                way_in: self.escalation(tree, Some(position)),
                is_administrator: false,
                is_from_any_account: false,
            })
        });
        visitors.filter(|visitor| visitor.way_in != Escalation::None).collect()
    }

    /// Lists the roles and users that can get in with their own IAM permissions.
    pub(crate) fn through_iam(self) -> impl Iterator<Item = &'a Principal> {
        self.iam_visitors().into_iter().map(|visitor| visitor.who)
    }
}
