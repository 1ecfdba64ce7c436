//! Lists the edges that lead into a node.

use std::collections::BTreeSet;
use std::sync::Arc;

use by_address::ByAddress;

use super::fleet::Graph;
use super::kubernetes::ClusterGraph;
use super::node::{Edge, Link, Node, Session, Tree};
use super::search::{CERTAIN, Certainty, STEP};
use crate::access::trust::{Matches, TrustPolicy, TrustUnknown};
use crate::access::{Entrance, Existence, Identity};
use crate::model::{Cause, Cluster, ClusterArn, Confidence};

/// Which edges a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    Everything,
    /// Only trust policies.
    Iam,
    /// Only the steps inside the cluster that is asked about.
    Kubernetes,
    /// Only those of them that would remain in `API` mode.
    ApiMode,
}

/// A place where a search had to stop, so that it may have missed someone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Limit {
    pub kind: LimitKind,
    /// A clause that says what is unknown, and why.
    pub cause: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LimitKind {
    TrustNotUnderstood,
    /// The snapshot lacks a cluster whose pods can assume a role.
    ClusterNotScanned,
    /// A pattern for any account may match roles of accounts whose IAM was not listed.
    AccountsNotListed,
    /// The scan did not ask for a cluster's Pod Identity associations.
    AssociationsNotListed,
    /// A source was not read. That source has a gap of its own.
    Unread,
    /// The same for the OIDC providers of another cluster.
    ProvidersUnread,
}

impl LimitKind {
    /// Whether someone who already has a row may have a route that the search missed. The search
    /// tries each such identity against the patterns and associations that it could not list.
    pub(in crate::access) fn may_hide_a_route(self) -> bool {
        matches!(self, Self::TrustNotUnderstood | Self::ClusterNotScanned | Self::Unread)
    }

    /// Whether that is so, or someone may be missing from the rows.
    pub(in crate::access) fn may_hide_someone(self) -> bool {
        self.may_hide_a_route() || self == Self::ProvidersUnread
    }

    pub(in crate::access) fn has_own_gap(self) -> bool {
        matches!(self, Self::Unread | Self::ProvidersUnread)
    }
}

/// One search.
pub(super) struct Walk<'a> {
    pub graph: &'a Graph<'a>,
    pub view: View,
    /// The cluster that is asked about. It may differ from the snapshot's, as after a plan.
    pub home: Option<(&'a Cluster, &'a Arc<ClusterGraph>)>,
    pub limits: BTreeSet<Limit>,
    /// The clusters and patterns of namespaces whose tokens already lead to a role by IRSA, each
    /// with whether that is certain.
    pub linked_namespaces: BTreeSet<(ClusterArn, String, bool)>,
}

impl Session {
    pub(super) fn certainty(self, is_decided: bool) -> Certainty {
        match self {
            _ if is_decided => CERTAIN,
            Self::Own => None,
            Self::Pod | Self::TaggedPod => Some(Confidence::Medium),
        }
    }
}

impl<'a> Walk<'a> {
    pub(super) fn new(graph: &'a Graph<'a>, view: View) -> Self {
        Self {
            graph,
            view,
            home: None,
            limits: BTreeSet::new(),
            linked_namespaces: BTreeSet::new(),
        }
    }

    pub(super) fn search(&mut self, goals: impl IntoIterator<Item = Node>) -> Tree {
        Tree::search(goals, |node| match node {
            Node::Principal(policy, session) => self.callers_of(policy, *session),
            Node::Matches { matches, session, allows_tags } => {
                self.members_of(matches, *session, *allows_tags)
            }
            Node::Other(_) => Vec::new(),
            Node::Kubernetes(cluster, node) => self.inside(cluster, *node),
        })
    }

    pub(super) fn stop(&mut self, kind: LimitKind, cause: String) {
        self.limits.insert(Limit { kind, cause });
    }

    fn inside(&mut self, cluster: &Arc<ClusterGraph>, node: usize) -> Vec<Edge> {
        let moves = cluster.edges_into[node].iter();
        let moves = moves.filter(|step| !(step.needs_aws_auth && self.view == View::ApiMode));
        let mut edges: Vec<_> = moves
            .map(|step| Edge {
                from: Node::inside(cluster, step.from),
                certainty: step.certainty,
                // Of two routes with as many steps, the one that outlasts aws-auth is shown.
                length: STEP * usize::from(step.words.begins_step())
                    + usize::from(step.needs_aws_auth),
                link: Link::Kubernetes(step.words.clone()),
            })
            .collect();
        if let Some(entrant) = cluster.entrant(node).filter(|_| self.view == View::Everything) {
            let is_abroad = self.home.is_some_and(|(_, home)| !Arc::ptr_eq(home, cluster));
            if is_abroad && entrant.via == Entrance::PossiblyOidc {
                let cause = format!(
                    "the OIDC providers of {} were not read, and its {} could get in from there",
                    cluster.arn.short(),
                    entrant.identity.short()
                );
                self.stop(LimitKind::ProvidersUnread, cause);
            }
            let sign_in = |from| Edge { from, certainty: CERTAIN, length: 0, link: Link::SignIn };
            match &entrant.identity {
                Identity::Iam(principal) => {
                    let policy = self.graph.trust.policy(principal);
                    let sessions = [Session::Own, Session::Pod, Session::TaggedPod];
                    edges.extend(
                        sessions.map(|it| sign_in(Node::principal(Arc::clone(&policy), it))),
                    );
                }
                other => edges.push(sign_in(Node::Other(Arc::new(other.clone())))),
            }
        }
        edges
    }

    fn callers_of(&mut self, policy: &TrustPolicy, session: Session) -> Vec<Edge> {
        let trust = &self.graph.trust;
        if let Err(why) = &policy.trustees {
            self.stop_at(policy, why);
        }
        let trustees = policy.known_trustees();
        let mut edges = Vec::new();
        for (position, key, caller) in &policy.named {
            let trustee = &trustees[*position];
            let caller = trust.policy_by_key(key, caller);
            let lacks_tags = (session == Session::TaggedPod
                || self.graph.may_always_have_tags(&caller))
                && !trust.allows_tags(policy, &trustee.callers);
            if lacks_tags && session == Session::TaggedPod {
                continue;
            }
            let lacks_tags = lacks_tags && session == Session::Own;
            edges.push(Edge {
                from: Node::principal(caller, session),
                certainty: session.certainty(trustee.is_certain() && !lacks_tags),
                length: STEP,
                link: Link::Trust { position: *position, is_delegated: false, lacks_tags },
            });
        }
        for pattern in &policy.patterns {
            let allows_tags = trust.allows_tags(policy, &trustees[pattern.position].callers);
            let matches = ByAddress(Arc::clone(&pattern.matches));
            let is_delegated = pattern.is_delegated;
            edges.extend((allows_tags || session != Session::TaggedPod).then(|| Edge {
                from: Node::Matches { matches, session, allows_tags },
                certainty: session.certainty(!is_delegated),
                length: STEP,
                link: Link::Trust { position: pattern.position, is_delegated, lacks_tags: false },
            }));
        }
        if self.view == View::Everything && session != Session::Own {
            edges.extend(self.pods_of(policy, session));
        }
        edges
    }

    fn members_of(&mut self, matches: &Matches, session: Session, allows_tags: bool) -> Vec<Edge> {
        let Graph { fleet, trust, .. } = self.graph;
        if matches.account.is_none() && !self.graph.has_all_iam() {
            let cause = format!(
                "a trust policy admits {}, and this run did not list the IAM of every account",
                self.graph.name_of(&matches.trustee, &matches.role)
            );
            self.stop(LimitKind::AccountsNotListed, cause);
        }
        // A mapped principal may match although the IAM of its account was not listed.
        let mapped = self.home.iter().flat_map(|(_, home)| home.working());
        let unlisted = mapped.filter_map(|(_, entrant)| entrant.identity.iam()).filter(|caller| {
            matches.account.is_none_or(|account| account == caller.account)
                && Existence::of(caller, None, fleet) == Existence::Unknown
        });
        let unlisted: Vec<_> = unlisted
            .filter_map(|caller| trust.as_match(&matches.trustee, caller.clone(), &matches.role))
            .collect();
        let edges = matches.members.iter().chain(&unlisted).map(|member| {
            let caller = trust.policy_by_key(&member.key, &member.caller);
            let lacks_tags =
                session == Session::Own && !allows_tags && self.graph.may_always_have_tags(&caller);
            Edge {
                from: Node::principal(caller, session),
                certainty: session.certainty(member.conditions.is_empty() && !lacks_tags),
                length: 0,
                link: Link::Match { conditions: Arc::clone(&member.conditions), lacks_tags },
            }
        });
        edges.collect()
    }

    fn stop_at(&mut self, policy: &TrustPolicy, why: &TrustUnknown) {
        let account = self.graph.fleet.accounts.get(&policy.role.account);
        let failure = account.and_then(|account| account.iam.live().err());
        let kind = match why {
            TrustUnknown::NotUnderstood(_) => LimitKind::TrustNotUnderstood,
            _ if failure.is_some_and(|why| why.kind != Cause::Skipped) => LimitKind::Unread,
            // What the user left out of the scan is outside the fleet, like a repository on GitHub.
            _ => return,
        };
        self.stop(kind, format!("who can assume {} is unknown, since {why}", policy.role));
    }
}
