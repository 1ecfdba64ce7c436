//! Lists the edges that lead into a node.

use std::collections::BTreeSet;
use std::sync::Arc;

use by_address::ByAddress;

use super::callers::Members;
use super::fleet::Graph;
use super::kubernetes::{ADMIN, ClusterGraph};
use super::means::Way;
use super::node::{Edge, Link, Node, Session, Tree};
use super::search::{CERTAIN, Certainty, STEP};
use crate::access::iam::Verdict;
use crate::access::trust::{TrustPolicy, TrustUnknown};
use crate::access::{Decision, Entrance, Existence, Identity};
use crate::model::{AccountId, Cause, Cluster, ClusterArn, Confidence};

/// What a step adds to the length of a path if it grants access, takes over a principal or may be
/// denied by an SCP. Of two routes that are as certain, the one without such a step is shown.
const DETOUR: usize = 1_000 * STEP;

/// Which edges a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    Everything,
    /// Only the assuming of roles.
    Iam,
    /// The same, as far as the trust policies name their callers, whatever those are allowed.
    Trust,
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
    /// The same for the identity policies of this account.
    PoliciesUnread(AccountId),
}

impl LimitKind {
    /// Whether someone who already has a row may have a route that the search missed. The search
    /// tries each such identity against the patterns and associations that it could not list.
    pub(crate) fn may_hide_a_route(self) -> bool {
        matches!(
            self,
            Self::TrustNotUnderstood
                | Self::ClusterNotScanned
                | Self::Unread
                | Self::PoliciesUnread(_)
        )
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
    /// The ways in which IAM lets someone become admin of that cluster.
    pub grants: &'a [Way],
    pub limits: BTreeSet<Limit>,
    /// The clusters and patterns of namespaces whose tokens already lead to a role by IRSA, each
    /// with whether that is certain.
    pub linked_namespaces: BTreeSet<(ClusterArn, String, bool)>,
}

impl Session {
    pub(super) fn certainty(self, is_decided: bool) -> Certainty {
        match self {
            _ if is_decided => CERTAIN,
            Self::Own | Self::Administrator => None,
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
            grants: &[],
            limits: BTreeSet::new(),
            linked_namespaces: BTreeSet::new(),
        }
    }

    pub(super) fn search(&mut self, goals: impl IntoIterator<Item = Node>) -> Tree {
        Tree::search(goals, |node| match node {
            Node::Principal(policy, session) | Node::Holder(policy, session) => {
                self.callers_of(policy, *session)
            }
            Node::Grants => self.granting(),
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
        let is_abroad = self.home.is_some_and(|(_, home)| !Arc::ptr_eq(home, cluster));
        if is_abroad && node == ADMIN {
            self.require_policies(cluster.arn.account);
            edges.extend(self.by_permission(&self.graph.grants_abroad(&cluster.arn)));
        }
        if let Some(entrant) = cluster.entrant(node).filter(|_| self.view == View::Everything) {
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
        // Those behind an administrator are listed with the administrators, and not for each role.
        if session == Session::Administrator && self.view != View::Everything {
            return Vec::new();
        }
        // Administrators are not judged, so what is unknown about them leaves no answer open.
        if let (Err(why), Session::Own) = (&policy.trustees, session) {
            self.stop_at(policy, why);
        }
        let mut edges = self.named_callers(policy, session);
        if self.view == View::Trust {
            return edges;
        }
        let Graph { trust, .. } = self.graph;
        let trustees = policy.known_trustees();
        for (pattern, members) in policy.patterns.iter().zip(&self.graph.callers(policy).sets) {
            let allows_tags = trust.allows_tags(policy, &trustees[pattern.position].callers);
            let matches = ByAddress(Arc::clone(members));
            edges.extend((allows_tags || session != Session::TaggedPod).then(|| Edge {
                from: Node::Matches { matches, session, allows_tags },
                certainty: CERTAIN,
                length: STEP,
                link: Link::Trust { position: pattern.position, verdict: None, lacks_tags: false },
            }));
        }
        match (self.view, session) {
            (View::Everything, Session::Own) => {
                self.require_policies(policy.role.account);
                edges.extend(self.by_permission(&self.graph.takeovers(&policy.role)));
            }
            (View::Everything, Session::Pod | Session::TaggedPod) => {
                edges.extend(self.pods_of(policy, session));
            }
            _ => {}
        }
        edges
    }

    fn named_callers(&self, policy: &TrustPolicy, session: Session) -> Vec<Edge> {
        let trust = &self.graph.trust;
        let trustees = policy.known_trustees();
        let mut edges = Vec::new();
        let callers = self.graph.callers(policy);
        for ((position, key, caller), verdict) in policy.named.iter().zip(&callers.named) {
            let caller = trust.policy_by_key(key, caller);
            let lacks_tags = (session == Session::TaggedPod
                || self.graph.may_always_have_tags(&caller))
                && !trust.allows_tags(policy, &trustees[*position].callers);
            if (lacks_tags && session == Session::TaggedPod)
                || (verdict.is_no() && self.view != View::Trust)
            {
                continue;
            }
            let lacks_tags = lacks_tags && !session.is_of_pod();
            let verdict_of_link = Some(Arc::clone(verdict));
            edges.push(Edge {
                from: Node::principal(caller, session),
                certainty: session.certainty(verdict.decision == Decision::Yes && !lacks_tags),
                length: STEP + detour(verdict),
                link: Link::Trust { position: *position, verdict: verdict_of_link, lacks_tags },
            });
        }
        edges
    }

    fn members_of(&mut self, set: &Members, session: Session, allows_tags: bool) -> Vec<Edge> {
        let Graph { fleet, trust, .. } = self.graph;
        if session == Session::Own {
            self.stop_at_unlisted(set);
        }
        // A mapped principal may match although the IAM of its account was not listed.
        let mapped = self.home.iter().flat_map(|(_, home)| home.working());
        let unlisted = mapped.filter_map(|(_, entrant)| entrant.identity.iam()).filter(|caller| {
            set.account.is_none_or(|account| account == caller.account)
                && Existence::of(caller, None, fleet) == Existence::Unknown
                && !(set.is_whole_account && fleet.accounts.contains_key(&caller.account))
        });
        let unlisted: Vec<_> = unlisted.filter_map(|who| self.graph.as_member(set, who)).collect();
        let edges = set.all.iter().chain(&unlisted).map(|member| {
            let caller = trust.policy_by_key(&member.key, &member.caller);
            let lacks_tags =
                !session.is_of_pod() && !allows_tags && self.graph.may_always_have_tags(&caller);
            let is_decided = member.verdict.decision == Decision::Yes && !lacks_tags;
            let session = match session {
                Session::Own if member.is_administrator => Session::Administrator,
                _ => session,
            };
            // Trust in a whole account was not set up for any one pod.
            let judged_as = if set.is_whole_account { Session::Own } else { session };
            Edge {
                from: Node::principal(caller, session),
                certainty: judged_as.certainty(is_decided),
                length: detour(&member.verdict),
                link: Link::Match { verdict: Arc::clone(&member.verdict), lacks_tags },
            }
        });
        edges.collect()
    }

    fn granting(&mut self) -> Vec<Edge> {
        // The cluster of a file belongs to no account.
        let account = self.home.map(|(home, _)| home.arn.account);
        if let Some(account) = account.filter(|it| *it != AccountId::NONE)
            && !self.graph.policies.has_read(account)
        {
            self.stop_without_policies(account);
        }
        self.by_permission(self.grants)
    }

    fn by_permission(&self, ways: &[Way]) -> Vec<Edge> {
        let mut edges = Vec::new();
        for way in ways {
            let holder = self.graph.trust.policy(&way.holder);
            let own = if way.is_administrator { Session::Administrator } else { Session::Own };
            edges.extend([own, Session::Pod, Session::TaggedPod].map(|session| Edge {
                from: Node::Holder(ByAddress(Arc::clone(&holder)), session),
                certainty: way.means.certainty(),
                length: DETOUR + detour(&way.means.verdict),
                link: Link::Permission(Arc::clone(&way.means)),
            }));
        }
        edges
    }

    fn stop_at_unlisted(&mut self, set: &Members) {
        if set.account.is_none() && !self.graph.has_all_iam() {
            let cause = format!(
                "a trust policy admits {}, and this run did not list the IAM of every account",
                self.graph.name_of(&set.trustee, &set.role)
            );
            self.stop(LimitKind::AccountsNotListed, cause);
        }
        let account = set.account.or_else(|| self.graph.without_policies());
        if let Some(account) = account.filter(|_| set.is_whole_account) {
            self.require_policies(account);
        }
    }

    fn require_policies(&mut self, account: AccountId) {
        if self.graph.lacks_policies(account) {
            self.stop_without_policies(account);
        }
    }

    fn stop_without_policies(&mut self, account: AccountId) {
        let cause = format!("the IAM policies of account {account} were not read");
        self.stop(LimitKind::PoliciesUnread(account), cause);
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

fn detour(verdict: &Verdict) -> usize {
    if verdict.lacks_scps { DETOUR } else { 0 }
}
