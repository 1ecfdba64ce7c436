//! Lists single steps through IAM, with the policies that allow them, for changes and `revoke`.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::kubernetes::ADMIN;
use super::means::Way;
use super::node::{Node, Session};
use super::route::Permit;
use super::routes::Routes;
use crate::access::iam::{Action, Attachment, Holder};
use crate::access::trust::TrustPolicy;
use crate::model::{Confidence, Principal};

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

impl Routes<'_> {
    /// Lists who can make themselves admin with calls to AWS alone.
    pub(crate) fn gains_of_admin(self) -> Vec<Gain> {
        self.grants().iter().map(Gain::from).collect()
    }

    /// Lists who can take over a mapped principal, or assume it with a permission of their own.
    pub(crate) fn gains_of(self, mapped: &Principal) -> Vec<Gain> {
        let policy = self.graph.trust.policy(mapped);
        let callers = self.graph.callers(&policy);
        let named = policy.named.iter().map(|(.., caller)| caller);
        let members = callers.sets.iter().flat_map(|set| &set.all).map(|it| &it.caller);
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
        let nodes: Vec<_> = reached.clone().filter_map(|here| here.node.with_session()).collect();
        let abroad = reached.filter_map(|here| match &here.node {
            Node::Kubernetes(other, ADMIN) if other.arn != self.cluster.arn => Some(&other.arn),
            _ => None,
        });
        let abroad: Vec<_> = abroad.map(|arn| (arn, self.graph.grants_abroad(arn))).collect();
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
                .or_else(|| {
                    let own = abroad
                        .iter()
                        .filter(|(_, ways)| ways.iter().any(|it| it.holder == holder.caller.arn));
                    { own }
                        .find_map(|(arn, _)| self.graph.ask_abroad(arn, |it| it.way_of(holder))?)
                })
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
