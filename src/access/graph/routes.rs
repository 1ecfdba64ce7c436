//! Asks the graph about one cluster. Every search for a route starts in this file.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use super::edges::{Limit, View, Walk};
use super::fleet::Graph;
use super::kubernetes::{ADMIN, ClusterGraph, Goal};
use super::node::{Link, Node, Reached, Session, Tree};
use super::{Escalation, Hop, path, search};
use crate::access::entrants::entrants;
use crate::access::memo::Memo;
use crate::access::{Access, Effective, Entrance, Entrant, Identity, Purpose, RbacIndex, Via};
use crate::model::{Cluster, Mode, Principal, Snapshot};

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
    to_admin: OnceLock<Found>,
    to_sign_in: OnceLock<Found>,
    in_kubernetes: OnceLock<Found>,
    in_api_mode: OnceLock<Found>,
    to_permission: Memo<String, Arc<Found>>,
    behind: Memo<Principal, Arc<[Hop]>>,
}

struct Found {
    tree: Tree,
    limits: BTreeSet<Limit>,
}

/// Someone who has no access to the cluster, but can get a role that has, through another cluster.
pub(in crate::access) struct Visitor<'a> {
    /// The identity's access to that other cluster.
    pub abroad: &'a Entrant,
    /// The mapped role that it gets.
    pub host: &'a Entrant,
    pub way_in: Escalation,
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
        let own = entrant.beyond_standard();
        if !entrant.works || (own.is_none() && entrant.effective.is_some()) {
            return Escalation::None;
        }
        let found = self.admin_search();
        let limits = found
            .limits
            .iter()
            .filter(|limit| limit.kind.may_hide_a_route() && entrant.purpose == Purpose::People);
        let unknowns = own.map(|own| own.unknowns(self.access.rbac.as_ref())).unwrap_or_default();
        let escalation = self.escalation(&found.tree, &self.node_of(entrant, &found.tree));
        escalation.or_unknown(
            unknowns.into_iter().chain(limits.take(1).map(|it| it.cause.clone())).collect(),
        )
    }

    /// Finds the route that an entrant would have with this access in place of its own.
    pub(in crate::access) fn to_admin_instead(self, changed: &Entrant) -> Escalation {
        let all = self.entrants().iter();
        let all = all.map(|own| if own.identity == changed.identity { changed } else { own });
        let inside = self.build(&all.cloned().collect(), None, &|_| false);
        let cache = RouteCache { inside: inside.into(), ..RouteCache::default() };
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
        self.escalation(&found.tree, &self.node_of(entrant, &found.tree))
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

    /// Lists those who can get in only through another cluster.
    pub(in crate::access) fn visitors(self) -> Vec<Visitor<'a>> {
        let home = self.inside();
        let reached = &self.sign_in_search().tree.reached;
        let entrant_at = |node: &'a Node| match node {
            Node::Kubernetes(cluster, node) => {
                Some((Arc::ptr_eq(cluster, home), cluster.entrant(*node)?))
            }
            _ => None,
        };
        let mut listed = None;
        let mut visitors = Vec::new();
        for (position, here) in reached.iter().enumerate() {
            let Some((false, abroad)) = entrant_at(&here.node) else { continue };
            let listed: &mut HashSet<_> = listed.get_or_insert_with(|| {
                home.working().map(|(_, entrant)| entrant.identity.normalized()).collect()
            });
            // Unread RBAC leaves every node role in doubt, and that cluster's gap says so.
            let is_worth_listing = abroad.via != Entrance::PossiblyOidc
                && (here.certainty.is_some() || abroad.purpose == Purpose::People);
            let host = search::path(reached, position).last().and_then(|it| entrant_at(&it.node));
            if let Some((_, host)) = host.filter(|_| is_worth_listing)
                && listed.insert(abroad.identity.normalized())
            {
                let way_in = path::escalation(reached, position, &self.cluster.arn);
                visitors.push(Visitor { abroad, host, way_in });
            }
        }
        visitors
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
        let position = tree.position(&self.node_of(entrant, tree));
        // A pattern such as `*` matches the roles of nodes and services, but is not meant for them.
        let is_meant = |reached: &Reached| {
            entrant.purpose == Purpose::People
                || matches!(reached.next, Some((_, Link::Trust { .. })))
        };
        let undecided = position.filter(|position| {
            let reached = &tree.reached[*position];
            reached.certainty.is_none() && is_meant(reached)
        });
        undecided.map(|position| path::conditions(&tree.reached, position)).unwrap_or_default()
    }

    fn inside(self) -> &'a Arc<ClusterGraph> {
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
        let tree = walk.search(goals.into_iter().map(|goal| Node::inside(inside, goal)));
        Found { tree, limits: walk.limits }
    }

    fn admin_search(self) -> &'a Found {
        self.cache
            .to_admin
            .get_or_init(|| self.search(self.inside(), View::Everything, vec![ADMIN]))
    }

    fn sign_in_search(self) -> &'a Found {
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
            Some(self.escalation(&found.tree, &start))
        };
        // Access that nobody has today, such as an earlier grant, gets a graph of its own.
        let escalation = route_in(self.inside(), found).or_else(|| {
            route_in(&self.build(&Arc::default(), Some(effective), &|_| false), &OnceLock::new())
        });
        escalation
            .unwrap_or(Escalation::None)
            .or_unknown(effective.unknowns(self.access.rbac.as_ref()))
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

    fn escalation(self, tree: &Tree, start: &Node) -> Escalation {
        let describe = |start| path::escalation(&tree.reached, start, &self.cluster.arn);
        tree.position(start).map_or(Escalation::None, describe)
    }
}

/// Finds the best route in a cluster that is in `API` mode and has no bindings of its own yet.
pub(in crate::access) fn route_in_new_cluster(effective: &Effective) -> Escalation {
    let at = jiff::Timestamp::UNIX_EPOCH;
    let (cluster, fleet) = (Cluster::placeholder(Mode::Api, at), Snapshot::empty(at));
    let Ok(mut access) = Access::resolve(&cluster, &fleet) else { return Escalation::None };
    access.rbac = Some(RbacIndex::default());
    Routes::new(&cluster, &access, &Graph::new(&fleet), &RouteCache::default())
        .in_kubernetes(effective)
}
