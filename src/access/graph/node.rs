//! Defines the nodes of the graph, and what its edges record.

use std::sync::Arc;

use by_address::ByAddress;

use super::callers::Members;
use super::kubernetes::{ClusterGraph, Words};
use super::means::Means;
use super::search;
use crate::access::Identity;
use crate::access::iam::Verdict;
use crate::access::trust::TrustPolicy;
use crate::model::{ClusterArn, Principal};

pub(super) type Edge = search::Edge<Node, Link>;
pub(super) type Reached = search::Reached<Node, Link>;
pub(super) type Tree = search::Tree<Node, Link>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// An IAM role or user. The index keeps one policy for each, so its address identifies it.
    Principal(ByAddress<Arc<TrustPolicy>>, Session),
    /// The same principal, on a way that begins with its own IAM permission to grant access or to
    /// take over another principal. That way is a fact of its own, apart from any other.
    Holder(ByAddress<Arc<TrustPolicy>>, Session),
    /// Making oneself admin of the cluster that is asked about, through AWS.
    Grants,
    /// Every role and user that matches a pattern. `allows_tags` says whether the roles that trust
    /// them allow `sts:TagSession`.
    Matches { matches: ByAddress<Arc<Members>>, session: Session, allows_tags: bool },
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
    /// The same, on a way that needs an administrator of an account.
    Administrator,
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
        /// This is `None` if the callers are a set, each of which has its own verdict.
        verdict: Option<Arc<Verdict>>,
        lacks_tags: bool,
    },
    /// The caller is one of a set.
    Match {
        verdict: Arc<Verdict>,
        lacks_tags: bool,
    },
    Permission(Arc<Means>),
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
        self.with_session().map(|(policy, _)| &**policy)
    }

    pub(super) fn with_session(&self) -> Option<(&Arc<TrustPolicy>, Session)> {
        match self {
            Self::Principal(policy, session) | Self::Holder(policy, session) => {
                Some((policy, *session))
            }
            _ => None,
        }
    }
}

impl Link {
    /// Whether the step is only a guess, because a source was not read or not understood.
    pub(super) fn lacks_source(&self) -> bool {
        match self {
            Self::Kubernetes(words) => matches!(words, Words::Doubt(_)),
            Self::Permission(means) => means.lacks_source,
            Self::Pod(pod) => pod.doubt.is_some(),
            Self::SignIn | Self::Trust { .. } | Self::Match { .. } => false,
        }
    }

    /// Returns what IAM says about this step, if it takes a call to AWS by a principal.
    pub(super) fn verdict(&self) -> Option<&Verdict> {
        match self {
            Self::Trust { verdict, .. } => verdict.as_deref(),
            Self::Match { verdict, .. } => Some(verdict),
            Self::Permission(means) => Some(&means.verdict),
            Self::SignIn | Self::Kubernetes(_) | Self::Pod(_) => None,
        }
    }
}

impl Session {
    pub(super) fn is_of_pod(self) -> bool {
        matches!(self, Self::Pod | Self::TaggedPod)
    }
}
