//! Asks the graph about one cluster. Every search for a route starts in this file.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use by_address::ByAddress;

use super::edges::{Limit, View, Walk};
use super::fleet::Graph;
use super::granting::Granting;
use super::kubernetes::{ADMIN, ClusterGraph, Goal};
use super::means::Way;
use super::node::{Link, Node, Reached, Session, Tree};
use super::{Escalation, Hop, path};
use crate::access::entrants::entrants;
use crate::access::memo::Memo;
use crate::access::{Access, Effective, Entrance, Entrant, Identity, Purpose, Via};
use crate::model::{Cluster, Principal};

/// The ways into one cluster, and to more access in it.
#[derive(Clone, Copy)]
pub(crate) struct Routes<'a> {
    pub(in crate::access) cluster: &'a Cluster,
    pub(in crate::access) access: &'a Access,
    pub graph: &'a Graph<'a>,
    cache: &'a RouteCache,
}

/// What the searches in one cluster have found so far. Each search serves every identity.
#[derive(Default)]
pub(in crate::access) struct RouteCache {
    inside: OnceLock<Arc<ClusterGraph>>,
    grants: OnceLock<Arc<[Way]>>,
    to_admin: OnceLock<Found>,
    to_sign_in: OnceLock<Found>,
    in_kubernetes: OnceLock<Found>,
    in_api_mode: OnceLock<Found>,
    to_permission: Memo<String, Arc<Found>>,
    behind: Memo<Principal, Arc<[Hop]>>,
}

pub(super) struct Found {
    pub tree: Tree,
    limits: BTreeSet<Limit>,
}

impl<'a> Routes<'a> {
    pub(in crate::access) fn new(
        cluster: &'a Cluster,
        access: &'a Access,
        graph: &'a Graph<'a>,
        cache: &'a RouteCache,
    ) -> Self {
        Self { cluster, access, graph, cache }
    }

    pub(crate) fn entrants(self) -> &'a [Entrant] {
        &self.inside().entrants
    }

    /// Finds the best route to admin, by any means. A standard grant is not part of any route.
    pub(in crate::access) fn to_admin(self, entrant: &Entrant) -> Escalation {
        if entrant.works && entrant.effective.as_ref().is_some_and(Effective::is_admin) {
            return Escalation::Admin;
        }
        if !entrant.works {
            return Escalation::None;
        }
        let own = entrant.beyond_standard();
        let found = self.admin_search();
        let unknowns = own.map(|own| own.unknowns(self.access.rbac.as_ref())).unwrap_or_default();
        self.answer(entrant, found, unknowns)
    }

    /// Finds the best route that begins with the principal's own permission to grant access, or to
    /// take over another principal. An administrator of an account has none.
    pub(crate) fn by_own_permission(self, who: &Principal) -> Escalation {
        let tree = &self.admin_search().tree;
        let holder = Node::Holder(ByAddress(self.graph.trust.policy(who)), Session::Own);
        self.escalation(tree, tree.position(&holder))
    }

    /// Finds the best route that does not begin in that way.
    pub(crate) fn without_own_permission(self, entrant: &Entrant) -> Escalation {
        let tree = &self.admin_search().tree;
        let found = self.escalation(tree, tree.position(&self.node_of(entrant, tree)));
        // Roles that can assume each other would otherwise each have the other's route too.
        let repeats = found.route().is_some_and(|route| route.grant().is_some())
            && entrant
                .identity
                .iam()
                .is_some_and(|it| self.by_own_permission(it).route().is_some());
        match entrant.beyond_standard() {
            _ if !repeats => found,
            Some(own) => self.in_kubernetes(&own),
            None => Escalation::None,
        }
    }

    /// Finds the best route as an administrator of an account, or through one.
    pub(crate) fn as_administrator(self, who: &Principal) -> Escalation {
        let tree = &self.admin_search().tree;
        self.escalation(tree, self.best_as(who, Session::Administrator, tree))
    }

    /// Finds the route that an entrant would have with this access in place of its own.
    pub(in crate::access) fn to_admin_instead(self, changed: &Entrant) -> Escalation {
        let all = self.entrants().iter();
        let all = all.map(|own| if own.identity == changed.identity { changed } else { own });
        let inside = self.build(&all.cloned().collect(), None, &|_| false);
        let grants = Arc::clone(self.grants()).into();
        let cache = RouteCache { inside: inside.into(), grants, ..RouteCache::default() };
        Routes { cache: &cache, ..self }.to_admin(changed)
    }

    /// Finds the best route to a permission, or to admin. `question` must identify `is_wanted`.
    pub(in crate::access) fn to_permission(
        self,
        entrant: &Entrant,
        question: impl Debug,
        is_wanted: Goal<'_>,
    ) -> Escalation {
        let found = self.cache.to_permission.get(&format!("{question:?}"), || {
            let inside = self.build(&self.inside().entrants, None, is_wanted);
            let goals = inside.goals.iter().copied().chain([ADMIN]).collect();
            Arc::new(self.search(&inside, View::Everything, goals))
        });
        self.answer(entrant, &found, Vec::new())
    }

    /// Finds the best route that stays inside the cluster. Use this to compare scans, because a
    /// route through IAM would come and go with the accounts that each scan can read.
    pub(crate) fn in_kubernetes(self, effective: &Effective) -> Escalation {
        self.within(View::Kubernetes, &self.cache.in_kubernetes, effective)
    }

    /// Finds the best route inside the cluster that would remain after a switch to `API` mode.
    pub(crate) fn in_api_mode(self, effective: &Effective) -> Escalation {
        self.within(View::ApiMode, &self.cache.in_api_mode, effective)
    }

    /// Returns a mapped role, then each principal that leads to it.
    pub(crate) fn behind(self, mapped: &Principal) -> Arc<[Hop]> {
        self.cache.behind.get(mapped, || self.graph.behind(mapped).into())
    }

    /// Lists the places where the search for those who can sign in had to stop.
    pub(crate) fn limits(self) -> impl Iterator<Item = &'a Limit> {
        self.sign_in_search().limits.iter()
    }

    /// The same for those who can become admin.
    pub(crate) fn limits_to_admin(self) -> impl Iterator<Item = &'a Limit> {
        self.admin_search().limits.iter()
    }

    /// Returns the conditions that leave it undecided whether the entrant can become admin.
    pub(in crate::access) fn undecided(self, entrant: &Entrant) -> Vec<String> {
        let tree = &self.admin_search().tree;
        let position = self.best(entrant, tree);
        // A pattern such as `*` matches the roles of nodes and services, but is not meant for them.
        let is_meant = |reached: &Reached| {
            entrant.purpose == Purpose::People
                || matches!(reached.next, Some((_, Link::Trust { .. })))
                || (entrant.purpose == Purpose::Node && matches!(reached.node, Node::Holder(..)))
        };
        let undecided = position.filter(|position| {
            let reached = &tree.reached[*position];
            reached.certainty.is_none() && is_meant(reached)
        });
        undecided.map(|position| path::conditions(&tree.reached, position)).unwrap_or_default()
    }

    /// Returns what decides who can grant access to the cluster.
    pub(super) fn granting(self) -> Granting<'a> {
        Granting::new(self.cluster, self.access, self.graph)
    }

    pub(super) fn grants(self) -> &'a Arc<[Way]> {
        self.cache.grants.get_or_init(|| self.granting().ways().into())
    }

    pub(super) fn inside(self) -> &'a Arc<ClusterGraph> {
        self.cache.inside.get_or_init(|| {
            let entrants = entrants(self.cluster, self.access, self.graph.fleet);
            self.build(&entrants.into(), None, &|_| false)
        })
    }

    fn build(
        self,
        entrants: &Arc<[Entrant]>,
        extra: Option<&Effective>,
        goal: Goal<'_>,
    ) -> Arc<ClusterGraph> {
        Arc::new(ClusterGraph::new(self.cluster, self.access, entrants, extra, goal))
    }

    fn search(self, inside: &Arc<ClusterGraph>, view: View, goals: Vec<usize>) -> Found {
        let mut walk = Walk { home: Some((self.cluster, inside)), ..Walk::new(self.graph, view) };
        let mut goals: Vec<_> = goals.into_iter().map(|goal| Node::inside(inside, goal)).collect();
        // Whoever can make itself admin can do anything else that a search may ask about.
        if view == View::Everything {
            walk.grants = self.grants();
            goals.push(Node::Grants);
        }
        let tree = walk.search(goals);
        Found { tree, limits: walk.limits }
    }

    pub(super) fn admin_search(self) -> &'a Found {
        self.cache
            .to_admin
            .get_or_init(|| self.search(self.inside(), View::Everything, vec![ADMIN]))
    }

    pub(super) fn sign_in_search(self) -> &'a Found {
        self.cache.to_sign_in.get_or_init(|| {
            let goals = self.inside().working().map(|(node, _)| node).collect();
            self.search(self.inside(), View::Everything, goals)
        })
    }

    fn within(self, view: View, found: &OnceLock<Found>, effective: &Effective) -> Escalation {
        if effective.is_admin() {
            return Escalation::Admin;
        }
        let route_in = |inside: &Arc<ClusterGraph>, found: &OnceLock<Found>| {
            let start = Node::inside(inside, inside.holder_of(effective)?);
            let found = found.get_or_init(|| self.search(inside, view, vec![ADMIN]));
            Some(self.escalation(&found.tree, found.tree.position(&start)))
        };
        // Access that nobody has today, such as an earlier grant, gets a graph of its own.
        let escalation = route_in(self.inside(), found).or_else(|| {
            route_in(&self.build(&Arc::default(), Some(effective), &|_| false), &OnceLock::new())
        });
        escalation
            .unwrap_or(Escalation::None)
            .or_unknown(effective.unknowns(self.access.rbac.as_ref()))
    }

    /// Describes the entrant's best way. Without one, the answer is unknown if there is any doubt,
    /// or if the search had to stop.
    fn answer(self, entrant: &Entrant, found: &Found, mut doubts: Vec<String>) -> Escalation {
        let mut limits = found
            .limits
            .iter()
            .filter(|limit| limit.kind.may_hide_a_route() && entrant.purpose == Purpose::People);
        doubts.extend(limits.next().map(|limit| limit.cause.clone()));
        self.escalation(&found.tree, self.best(entrant, &found.tree)).or_unknown(doubts)
    }

    /// Returns the position of the entrant's best way in the tree.
    fn best(self, entrant: &Entrant, tree: &Tree) -> Option<usize> {
        match (&entrant.identity, entrant.via) {
            (Identity::Administrators(account), _) => tree.reached.iter().position(|reached| {
                self.graph.administrator_at(&reached.node).is_some_and(|it| it.account == *account)
            }),
            (Identity::Iam(who), Entrance::Administrator) => {
                self.best_as(who, Session::Administrator, tree)
            }
            // Such a row is there because of its own permission, so that route is the one to show.
            (Identity::Iam(who), Entrance::IamPermission) => {
                let best = self.best_as(who, Session::Own, tree)?;
                let holder = Node::Holder(ByAddress(self.graph.trust.policy(who)), Session::Own);
                let is_as_sure =
                    |own: &usize| tree.reached[*own].certainty == tree.reached[best].certainty;
                tree.position(&holder).filter(is_as_sure).or(Some(best))
            }
            (identity, _) => {
                let own = identity.iam().and_then(|who| self.best_as(who, Session::Own, tree));
                own.into_iter().chain(tree.position(&self.node_of(entrant, tree))).min()
            }
        }
    }

    fn best_as(self, who: &Principal, session: Session, tree: &Tree) -> Option<usize> {
        let policy = ByAddress(self.graph.trust.policy(who));
        let nodes = [Node::Principal(policy.clone(), session), Node::Holder(policy, session)];
        nodes.iter().filter_map(|node| tree.position(node)).min()
    }

    /// Returns the entrant's node. A caller that `mapAccounts` admits has that of its account,
    /// unless the search has reached the caller itself.
    fn node_of(self, entrant: &Entrant, tree: &Tree) -> Node {
        let other = |identity| Node::Other(Arc::new(identity));
        let Identity::Iam(who) = &entrant.identity else { return other(entrant.identity.clone()) };
        let own = Node::principal(self.graph.trust.policy(who), Session::Own);
        let is_by_account = entrant.via == Entrance::Mapping(Via::MapAccounts);
        if is_by_account && tree.position(&own).is_none() {
            return other(Identity::Account(Principal::anyone_in(&who.partition, who.account)));
        }
        own
    }

    pub(super) fn escalation(self, tree: &Tree, start: Option<usize>) -> Escalation {
        let describe = |start| path::escalation(&tree.reached, start, &self.cluster.arn);
        start.map_or(Escalation::None, describe)
    }
}
