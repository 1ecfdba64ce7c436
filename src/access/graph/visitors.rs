//! Lists those who can get into a cluster without a mapping: through another cluster, or through
//! their IAM permissions.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::fleet::Graph;
use super::iam::means::Way;
use super::node::{Node, Reached, Session};
use super::route::{Escalation, Permit};
use super::routes::Routes;
use super::search;
use crate::access::iam::{Action, Attachment, Holder};
use crate::access::trust::{Callers, TrustPolicy};
use crate::access::{Entrance, Entrant, Purpose};
use crate::model::{Confidence, Principal};

/// The services that run their customers' code, or that any role may be passed to.
const SERVICES_FOR_CUSTOMERS: [&str; 14] = [
    "apprunner",
    "batch",
    "bedrock",
    "cloudformation",
    "codebuild",
    "ec2",
    "ecs-tasks",
    "glue",
    "lambda",
    "pods",
    "sagemaker",
    "scheduler",
    "ssm",
    "states",
];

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

/// A permission of one principal that is one step from admin, or from a mapped principal.
pub(crate) struct Gain {
    pub holder: Principal,
    /// The words that follow "it can".
    pub action: String,
    pub permits: Vec<Permit>,
    /// What was not decided.
    pub conditions: Vec<String>,
    pub confidence: Option<Confidence>,
    pub is_administrator: bool,
    /// Whether it is in doubt only because a source of the cluster was not read.
    pub lacks_source: bool,
}

impl From<&Way> for Gain {
    fn from(Way { holder, means, is_administrator }: &Way) -> Self {
        let verdict = &means.verdict;
        let permit = |(action, policy): &(Action, Arc<Attachment>)| Permit {
            holder: holder.clone(),
            action: *action,
            policy: Arc::clone(policy),
        };
        let most = if verdict.lacks_scps { Confidence::Medium } else { Confidence::High };
        Self {
            holder: holder.clone(),
            action: means.steps().map(|step| step.action).join(", then "),
            permits: verdict.allowed_by.iter().map(permit).collect(),
            conditions: verdict.reasons.clone(),
            confidence: means.certainty().map(|confidence| confidence.min(most)),
            is_administrator: *is_administrator,
            lacks_source: means.lacks_source,
        }
    }
}

impl Graph<'_> {
    /// Whether only a service of AWS uses the role, for work that AWS defines.
    pub(crate) fn is_of_aws_service(&self, who: &Principal) -> bool {
        let is_for_aws = |callers: &Callers| match callers {
            Callers::Service { name } => {
                !name.split('.').any(|it| SERVICES_FOR_CUSTOMERS.contains(&it))
            }
            _ => false,
        };
        let policy = self.trust.policy(who);
        let trustees = policy.known_trustees();
        policy.role.has_service_path()
            || (!trustees.is_empty() && trustees.iter().all(|it| is_for_aws(&it.callers)))
    }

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
        let is_open_set = |here: &Reached| matches!(&here.node, Node::Matches { matches, .. } if matches.account.is_none());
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

    /// Lists the roles and users that can get in with their own IAM permissions.
    pub(crate) fn through_iam(self) -> impl Iterator<Item = &'a Principal> {
        self.iam_visitors().into_iter().map(|visitor| visitor.who)
    }

    /// Lists who can make themselves admin with calls to AWS alone.
    pub(crate) fn gains_of_admin(self) -> Vec<Gain> {
        self.grants().iter().map(Gain::from).collect()
    }

    /// Lists who can take over a mapped principal, or assume it with a permission of their own.
    pub(crate) fn gains_of(self, mapped: &Principal) -> Vec<Gain> {
        let policy = self.graph.trust.policy(mapped);
        let callers = self.graph.callers(&policy);
        let named = policy.named.iter().map(|(.., caller)| caller);
        let members = callers.sets.iter().flat_map(|set| &set.members).map(|it| &it.caller);
        let others = named.chain(members).filter(|caller| **caller != policy.role).unique();
        let holders = others.filter_map(|caller| self.graph.policies.holder(caller));
        let assuming: Vec<_> =
            holders.filter_map(|it| self.graph.by_identity_policy(&it, &policy)).collect();
        assuming.iter().chain(self.graph.takeovers(&policy.role).iter()).map(Gain::from).collect()
    }

    /// For each chosen principal that gets in through its identity policies, lists those that have
    /// to be removed to end that. Each comes with what it allows.
    pub(crate) fn policies_to_remove(self, is_chosen: impl Fn(&Principal) -> bool) -> Vec<Gain> {
        let reached = self.sign_in_search().tree.reached.iter();
        let nodes: Vec<_> = reached.filter_map(|here| here.node.with_session()).collect();
        let own = nodes.iter().filter(|(_, session)| !session.is_of_pod());
        let targets: BTreeMap<_, &TrustPolicy> = own.map(|(it, _)| (&it.role, &***it)).collect();
        let taken_over = nodes.iter().filter(|(_, session)| *session == Session::Own);
        let taken_over: Vec<_> = taken_over.map(|(it, _)| &it.role).unique().collect();
        let granting = self.granting();
        let way_of = |holder: &Holder| {
            let mut others = targets.values().filter(|target| target.role != holder.caller.arn);
            (granting.way_of(holder))
                .or_else(|| {
                    taken_over.iter().find_map(|target| self.graph.takeover(holder, target))
                })
                .or_else(|| others.find_map(|target| self.graph.by_identity_policy(holder, target)))
        };
        let chosen = targets.keys().filter(|who| is_chosen(who));
        let mut all = Vec::new();
        for holder in chosen.filter_map(|who| self.graph.policies.holder(who)) {
            let mut removed = Vec::new();
            while let Some(way) = way_of(&self.graph.policies.without(&holder, &removed)) {
                // Removing the policy for one of its calls is enough to end a way.
                let Some(policy) = way.means.verdict.policies().next() else { break };
                removed.push(Arc::clone(policy));
                all.push(Gain::from(&way));
            }
        }
        all
    }
}
