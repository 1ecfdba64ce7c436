//! Holds the nodes and edges of one cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use by_address::ByAddress;

use crate::access::bindings::SubjectBindings;
use crate::access::graph::search::Certainty;
use crate::access::{Effective, Entrant};
use crate::model::{AccessPolicy, Cluster, ClusterArn};

/// The node that stands for being cluster admin. The entrants follow it, in their order.
pub(in crate::access::graph) const ADMIN: usize = 0;

/// A node is a position in `edges_into`.
pub(in crate::access::graph) struct ClusterGraph {
    pub arn: ClusterArn,
    pub entrants: Arc<[Entrant]>,
    pub edges_into: Vec<Vec<Move>>,
    /// The nodes that stand for getting the token of a service account, by namespace.
    pub tokens: BTreeMap<String, Vec<Tokens>>,
    /// The same for the namespaces that match a pattern.
    pub tokens_by_pattern: Vec<Tokens>,
    /// The nodes that have the permission for which the graph was built.
    pub goals: Vec<usize>,
    pub(super) holders: BTreeMap<Vec<Source>, usize>,
}

/// An edge inside the cluster.
pub(in crate::access::graph) struct Move {
    pub from: usize,
    pub certainty: Certainty,
    pub words: Words,
    /// Whether the edge would be gone in `API` mode.
    pub needs_aws_auth: bool,
}

/// What an edge adds to the description of a route.
#[derive(Clone)]
pub(in crate::access::graph) enum Words {
    Nothing,
    /// Begins a step. `action` follows "it can", and `by` is the policy or binding that allows it.
    Step {
        action: Arc<str>,
        by: Arc<str>,
    },
    /// Continues the action of the last step.
    More(Arc<str>),
    /// Says why the edge may exist.
    Doubt(Arc<str>),
}

impl Words {
    pub(in crate::access::graph) fn begins_step(&self) -> bool {
        matches!(self, Self::Step { .. })
    }
}

/// A node that gives tokens which STS accepts.
pub(in crate::access::graph) struct Tokens {
    pub node: usize,
    /// A name, or a pattern such as `team-*`.
    pub namespace: String,
    /// `None` for any service account of the namespace.
    pub name: Option<String>,
}

/// Something that gives permissions. Callers with the same sources share a node.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Policy(AccessPolicy),
    Bindings(ByAddress<Arc<SubjectBindings>>),
}

impl Source {
    pub(super) fn of(effective: &Effective) -> Vec<Self> {
        let policies = effective.grant.policies.iter().cloned().map(Self::Policy);
        let bindings = effective.bindings.subjects.iter().cloned().map(ByAddress);
        policies.chain(bindings.map(Self::Bindings)).collect()
    }
}

impl ClusterGraph {
    pub(super) fn empty(cluster: &Cluster, entrants: Arc<[Entrant]>) -> Self {
        Self {
            arn: cluster.arn.clone(),
            edges_into: (0..=entrants.len()).map(|_| Vec::new()).collect(),
            entrants,
            tokens: BTreeMap::new(),
            tokens_by_pattern: Vec::new(),
            goals: Vec::new(),
            holders: BTreeMap::new(),
        }
    }

    pub(in crate::access::graph) fn entrant(&self, node: usize) -> Option<&Entrant> {
        self.entrants.get(node.checked_sub(1)?)
    }

    /// Lists the entrants that can sign in, each with its node.
    pub(in crate::access::graph) fn working(&self) -> impl Iterator<Item = (usize, &Entrant)> {
        (1..).zip(self.entrants.iter()).filter(|(_, entrant)| entrant.works)
    }

    /// Returns the node of this access, if the graph was built with it.
    pub(in crate::access::graph) fn holder_of(&self, effective: &Effective) -> Option<usize> {
        self.holders.get(&Source::of(effective)).copied()
    }
}
