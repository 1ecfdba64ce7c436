//! Defines the nodes of the graph, and what its edges record.

use std::sync::Arc;

use by_address::ByAddress;

use super::kubernetes::{ClusterGraph, Words};
use super::search;
use crate::access::Identity;
use crate::access::trust::{Matches, TrustPolicy};
use crate::model::{ClusterArn, Principal};

pub(super) type Edge = search::Edge<Node, Link>;
pub(super) type Reached = search::Reached<Node, Link>;
pub(super) type Tree = search::Tree<Node, Link>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// An IAM role or user. The index keeps one policy for each, so its address identifies it.
    Principal(ByAddress<Arc<TrustPolicy>>, Session),
    /// Every role and user that matches a pattern. `allows_tags` says whether the roles that trust
    /// them allow `sts:TagSession`.
    Matches { matches: ByAddress<Arc<Matches>>, session: Session, allows_tags: bool },
    /// An identity that signs in to a cluster and is not one IAM principal.
    Other(Arc<Identity>),
    /// A node inside a cluster.
    Kubernetes(ByAddress<Arc<ClusterGraph>>, usize),
}

/// Who holds a role's credentials. That decides which roles it can go on to assume.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Session {
    /// Anyone but a pod. An undecided condition makes the way unknown.
    Own,
    /// A pod. A role that trusts a pod's role was set up for that pod to use, so an undecided
    /// condition only lowers the confidence.
    Pod,
    /// A pod with Pod Identity's session tags. They are transitive, so each later role must allow
    /// `sts:TagSession`.
    TaggedPod,
}

#[derive(Clone)]
pub(super) enum Link {
    /// The identity signs in.
    SignIn,
    /// The trustee at this position in the next role's policy admits the caller.
    Trust {
        position: usize,
        is_delegated: bool,
        lacks_tags: bool,
    },
    /// The caller matches a pattern, if these conditions hold.
    Match {
        conditions: Arc<[String]>,
        lacks_tags: bool,
    },
    Kubernetes(Words),
    Pod(Arc<PodLink>),
}

/// How the pods of a service account get the next role.
pub(super) struct PodLink {
    pub cluster: ClusterArn,
    /// The service account's username.
    pub account: String,
    /// The association's own role, if the next role is its target role.
    pub first_role: Option<Principal>,
    pub conditions: Vec<String>,
    /// Why there may be such a link, if the cluster's associations were not read.
    pub doubt: Option<String>,
}

impl Node {
    pub(super) fn principal(policy: Arc<TrustPolicy>, session: Session) -> Self {
        Self::Principal(ByAddress(policy), session)
    }

    pub(super) fn inside(cluster: &Arc<ClusterGraph>, node: usize) -> Self {
        Self::Kubernetes(ByAddress(Arc::clone(cluster)), node)
    }

    pub(super) fn policy(&self) -> Option<&TrustPolicy> {
        if let Self::Principal(policy, _) = self { Some(policy) } else { None }
    }
}
