//! Finds which of the grants that a new mapping could have lead to admin in one cluster.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use crate::access::graph::edges::{View, Walk};
use crate::access::graph::fleet::Graph;
use crate::access::graph::kubernetes::{ADMIN, BoundAccounts, ClusterGraph};
use crate::access::graph::means::Means;
use crate::access::graph::node::Node;
use crate::access::graph::path;
use crate::access::graph::route::Escalation;
use crate::access::{
    Access, Effective, Entrance, Entrant, Grant, Identity, Via, caller_of, is_reserved_name,
};
use crate::model::{
    AccessPolicy, AccountId, Cluster, EntryType, PolicyScope, Principal, RbacSubject,
};

/// The access policies that can be a route to admin, with the strongest first.
pub(super) const POLICIES: [&str; 6] = [
    "AmazonEKSClusterAdminPolicy",
    "AmazonEKSAdminPolicy",
    "AmazonEKSEditPolicy",
    "AmazonEKSSecretAdminPolicy",
    "AmazonEKSSecretReaderPolicy",
    "AmazonEKSAdminViewPolicy",
];

/// Something that a mapping can have, and that gives admin or may lead to it.
pub(super) struct Offer<T> {
    pub what: T,
    escalation: Escalation,
}

/// Each list is worked out when it is first needed, since most holders can simply associate the
/// admin policy. The best offers come first.
pub(super) struct Offers<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a Access,
    pub graph: &'a Graph<'a>,
    names: OnceCell<Vec<Offer<Option<RbacSubject>>>>,
    policies: [OnceCell<Vec<Offer<AccessPolicy>>>; POLICIES.len()],
    rows: OnceCell<Vec<Offer<Principal>>>,
}

impl<T> Offer<T> {
    pub(super) fn of_admin(what: T) -> Self {
        Self { what, escalation: Escalation::Admin }
    }

    /// Adds the rest of the route to the means of getting this offer.
    pub(super) fn taken_by(&self, means: Means) -> Means {
        match &self.escalation {
            Escalation::Route(route) => {
                Means { then: route.steps.clone(), ..means.at_most(route.confidence) }
            }
            Escalation::Unknown(doubts) => Means {
                verdict: means.verdict.doubting(doubts.iter().cloned()),
                lacks_source: true,
                ..means
            },
            Escalation::Admin | Escalation::None => means,
        }
    }
}

impl<'a> Offers<'a> {
    pub(super) fn new(cluster: &'a Cluster, access: &'a Access, graph: &'a Graph<'a>) -> Self {
        let (names, policies, rows) = Default::default();
        Self { cluster, access, graph, names, policies, rows }
    }

    /// Lists the groups and usernames that EKS lets an entry have. `None` is an entry without any.
    pub(super) fn names(&self) -> &[Offer<Option<RbacSubject>>] {
        self.names.get_or_init(|| {
            let Some(rbac) = &self.access.rbac else {
                let why = "if RBAC, which was not read, binds a group that leads to admin";
                let escalation = Escalation::Unknown(vec![why.to_owned()]);
                return vec![Offer { what: None, escalation }];
            };
            let subjects = rbac.subjects().filter(|subject| !is_reserved_name(subject.name()));
            let grant = |subject: Option<RbacSubject>| {
                let grant = match &subject {
                    Some(RbacSubject::User(name)) => Grant { username: name.clone(), ..entry() },
                    Some(RbacSubject::Group(name)) => {
                        Grant { groups: [name.clone()].into(), ..entry() }
                    }
                    None => entry(),
                };
                (subject, self.anyone(), grant)
            };
            self.leading_to_admin([None].into_iter().chain(subjects.map(Some)).map(grant))
        })
    }

    /// Lists the scopes of the policy at this position in [`POLICIES`].
    pub(super) fn scopes(&self, position: usize) -> &[Offer<AccessPolicy>] {
        self.policies[position].get_or_init(|| {
            let bound = BoundAccounts::new(self.access.rbac.as_ref()).by_namespace.into_keys();
            // These patterns get past a policy that refuses `kube-system`, or all of `kube-*`.
            let namespaces = bound.chain(["kube-*", "k*"].map(str::to_owned));
            let namespaces = namespaces.map(|name| PolicyScope::Namespaces(BTreeSet::from([name])));
            let scopes = [PolicyScope::Cluster].into_iter().chain(namespaces);
            self.leading_to_admin(scopes.map(|scope| {
                let policy = AccessPolicy { name: POLICIES[position].to_owned(), scope };
                (policy.clone(), self.anyone(), Grant { policies: [policy].into(), ..entry() })
            }))
        })
    }

    /// Lists the names that aws-auth maps, whether or not anyone has them now.
    pub(super) fn rows(&self) -> &[Offer<Principal>] {
        self.rows.get_or_init(|| {
            let rows = self.access.principals().filter_map(|who| {
                let named = caller_of(who.row.as_ref()?)?;
                Some((named.clone(), named, who.row_grant()?))
            });
            self.leading_to_admin(rows.filter(|(.., grant)| !grant.needs_instance()))
        })
    }

    fn anyone(&self) -> Principal {
        Principal::anyone_in(&self.cluster.arn.partition, AccountId::NONE)
    }

    /// One search serves all of these grants.
    fn leading_to_admin<T>(
        &self,
        all: impl Iterator<Item = (T, Principal, Grant)>,
    ) -> Vec<Offer<T>> {
        let via = Via::AccessEntry;
        let (offered, entrants): (Vec<_>, Vec<_>) = all
            .map(|(what, who, grant)| {
                let effective = Effective::new(&who, via, grant.clone(), self.access.rbac.as_ref());
                let entrant =
                    Entrant::new(Identity::Iam(who), Entrance::Mapping(via), grant, String::new());
                (what, Entrant { works: true, effective: Some(effective), ..entrant })
            })
            .unzip();
        let inside =
            ClusterGraph::new(self.cluster, self.access, &entrants.into(), None, &|_| false);
        let inside = Arc::new(inside);
        let tree = Walk::new(self.graph, View::Kubernetes).search([Node::inside(&inside, ADMIN)]);
        let offer = |(what, (node, entrant)): (T, (usize, &Entrant))| {
            let position = tree.position(&Node::inside(&inside, node))?;
            if entrant.effective.as_ref().is_some_and(Effective::is_admin) {
                return Some((None, Offer::of_admin(what)));
            }
            let escalation = path::escalation(&tree.reached, position, &self.cluster.arn);
            (escalation != Escalation::None).then_some((Some(position), Offer { what, escalation }))
        };
        let offers = offered.into_iter().zip(inside.working()).filter_map(offer);
        offers.sorted_by_key(|(position, _)| *position).map(|(_, offer)| offer).collect()
    }
}

fn entry() -> Grant {
    Grant { entry_type: Some(EntryType::Standard), ..Grant::default() }
}
