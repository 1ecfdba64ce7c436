//! Lists single steps through IAM, with the policies that allow them, for changes and `revoke`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::kubernetes::ADMIN;
use super::means::Way;
use super::node::{Node, Session};
use super::route::{Escalation, Permit};
use super::routes::Routes;
use crate::access::iam::Holder;
use crate::access::trust::TrustPolicy;
use crate::model::{Confidence, Principal};

/// A permission of one principal that is a step towards admin, or towards a mapped principal.
pub(crate) struct Gain {
    pub holder: Principal,
    /// The principal that it can take over or assume. This is `None` if it can grant access.
    pub through: Option<Principal>,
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
        let most = if verdict.lacks_scps { Confidence::Medium } else { Confidence::High };
        Self {
            holder: holder.clone(),
            through: None,
            action: means.steps().map(|step| step.action).join(", then "),
            permits: Permit::all(holder, verdict).collect(),
            conditions: verdict.reasons.clone(),
            confidence: means.certainty().map(|confidence| confidence.min(most)),
            is_administrator: *is_administrator,
            lacks_source: means.lacks_source,
        }
    }
}

impl<'a> Routes<'a> {
    /// Returns the roles and users that are or can become admin, and each permission to grant
    /// admin or to get one of those.
    pub(crate) fn steps_towards_admin(self) -> (BTreeSet<&'a Principal>, Vec<Gain>) {
        let tree = &self.admin_search().tree;
        // Each node comes after the next one on its way.
        let mut counts = Vec::with_capacity(tree.reached.len());
        let (mut targets, mut to_take_over) = (BTreeSet::new(), BTreeSet::new());
        for here in &tree.reached {
            let is_sound =
                here.next.as_ref().is_none_or(|(next, link)| counts[*next] && !link.lacks_source());
            // Trust in a whole organization would make a target of some role in every account.
            let is_everywhere =
                matches!(&here.node, Node::Matches { matches, .. } if matches.is_everywhere());
            counts.push(is_sound && !is_everywhere);
            if let Some((policy, session)) =
                here.node.with_session().filter(|(_, it)| is_sound && !it.is_of_pod())
            {
                targets.insert(&policy.role);
                to_take_over.extend((session == Session::Own).then_some(&policy.role));
            }
        }
        let mut gains: Vec<_> = self.grants().iter().map(Gain::from).collect();
        let assuming = targets.iter().map(|target| (target, self.graph.ways_to_assume(target)));
        let taking_over = to_take_over.iter().map(|target| (target, self.graph.takeovers(target)));
        for (target, ways) in assuming.chain(taking_over) {
            gains.extend(
                ways.iter().map(|way| Gain { through: Some((*target).clone()), ..way.into() }),
            );
        }
        // What makes an administrator matters more than the calls that it can then make.
        for gain in gains.iter_mut().filter(|gain| gain.is_administrator) {
            let holder = self.graph.policies.holder(&gain.holder);
            if let Some(own) = holder.as_ref().and_then(|it| it.administrator.as_ref()) {
                gain.permits = Permit::all(&gain.holder, &own.verdict).collect();
            }
        }
        (targets, gains)
    }

    /// Lists each role and user that has, or may have, a way to sign in.
    pub(crate) fn leading_in(self) -> impl Iterator<Item = &'a Principal> {
        let reached = self.sign_in_search().tree.reached.iter();
        reached.filter_map(|here| Some(&here.node.policy()?.role))
    }

    /// Lists each role and user that is, or may become, admin by any means, with its best way. A
    /// principal that is admin has no route.
    pub(crate) fn leading_to_admin(self) -> impl Iterator<Item = (&'a Principal, Escalation)> {
        let tree = &self.admin_search().tree;
        let found = tree.reached.iter().enumerate().filter_map(|(position, here)| {
            let (policy, _) = here.node.with_session().filter(|(_, it)| !it.is_of_pod())?;
            Some((&policy.role, position))
        });
        let best = found.unique_by(|(who, _)| *who);
        best.map(move |(who, position)| (who, self.escalation(tree, Some(position))))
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
