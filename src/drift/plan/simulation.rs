//! One phase of a simulated apply, which is the input of the rules that check a plan.

use std::collections::{BTreeMap, BTreeSet};

use super::apply::Applied;
use super::{Baseline, ClusterPlan, Refusal, changes_access};
use crate::access::{Access, Admin, Difference, Effective, PrincipalAccess, Relation};
use crate::drift::declared::{Body, Resource, ResourceAction, Side, WriteScope};
use crate::model::report::PlannedChange;
use crate::model::{Cluster, Principal, PrincipalKey};
use crate::parse::aws_auth::DataKey;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    AfterApply,
    /// The time after aws-auth is destroyed, and before any resource writes it again.
    DuringApply,
}

pub(crate) struct Simulation<'a> {
    /// The cluster's ARN, or its name if the plan gives no more.
    pub cluster: Option<String>,
    pub phase: Phase,
    pub cluster_before: Cluster,
    pub cluster_after: Cluster,
    pub before: Access,
    pub after: Access,
    pub refusals: Vec<Refusal>,
    /// Whether the mode and every source of access that the mode uses are known, so that a loss is
    /// certain.
    pub is_certain: bool,
    pub knows_mode: bool,
    pub plan: ClusterPlan<'a>,
    /// What the plan does to the cluster's own resource and to those that write aws-auth.
    steps: Vec<&'a Resource>,
    /// What the plan does to each principal's entry and policies.
    entry_steps: BTreeMap<PrincipalKey, Vec<&'a Resource>>,
}

/// A principal whose access the plan changes in effect, and not only in how it is written.
pub(crate) struct AccessChange<'a> {
    pub who: &'a PrincipalAccess,
    pub was: Option<&'a Effective>,
    pub now: Option<&'a Effective>,
    pub difference: Difference,
}

impl<'a> Simulation<'a> {
    pub(super) fn new(
        target: &ClusterPlan<'a>,
        baseline: &Baseline,
        applied: &Applied,
        phase: Phase,
        cluster: &Cluster,
        before: Access,
        after: Access,
    ) -> Self {
        let mut steps = Vec::new();
        let mut entry_steps = BTreeMap::<_, Vec<_>>::new();
        for resource in target.resources.iter().copied().filter(|resource| changes_access(resource))
        {
            let bodies = resource.change.before().into_iter().chain(resource.change.written());
            let keys = bodies.filter_map(Body::principal).map(Principal::key);
            for key in keys.collect::<BTreeSet<_>>() {
                entry_steps.entry(key).or_default().push(resource);
            }
            if resource.change.latest().side() != Some(Side::Entries) {
                steps.push(resource);
            }
        }
        let sees_rows =
            !baseline.mode.uses_aws_auth() || baseline.seen_keys.contains(&DataKey::Roles);
        Self {
            cluster: (!target.hint.is_blank()).then(|| target.hint.to_string()),
            phase,
            cluster_before: applied.before.clone(),
            cluster_after: cluster.clone(),
            before,
            after,
            refusals: applied.refusals.clone(),
            is_certain: !baseline.mode_is_assumed && baseline.sees_all_entries && sees_rows,
            knows_mode: !baseline.mode_is_assumed || target.planned_mode().is_some(),
            steps,
            entry_steps,
            plan: target.clone(),
        }
    }

    pub(crate) fn steps_on(&self, side: Side) -> impl Iterator<Item = &'a Resource> {
        self.steps.iter().copied().filter(move |step| step.change.latest().side() == Some(side))
    }

    pub(crate) fn steps_on_entry(&self, key: &PrincipalKey) -> &[&'a Resource] {
        self.entry_steps.get(key).map_or(&[], Vec::as_slice)
    }

    /// Returns the resource whose deletion also deletes the cluster or aws-auth, depending on
    /// `side`.
    pub(crate) fn deletion(&self, side: Side) -> Option<&'a Resource> {
        let is_file =
            |body: &Body| body.writer().is_some_and(|writer| writer.scope == WriteScope::File);
        self.steps_on(side).find(|step| step.change.destroyed().is_some_and(|body| !is_file(body)))
    }

    /// Lists the principals whose access changes. A principal whose entry is not yet known is left
    /// out, because that is reported as a gap.
    pub(crate) fn access_changes<'b>(&'b self, after: &'b Access) -> Vec<AccessChange<'b>> {
        let is_gone = self.deletion(Side::Mode).is_some();
        let added =
            after.principals().filter(|who| self.before.get(&who.principal.key()).is_none());
        let change = |who: &'b PrincipalAccess| {
            let key = who.principal.key();
            let mut steps = self.steps_on_entry(&key).iter();
            if steps.any(|step| matches!(step.change.latest(), Body::Unknown { .. })) {
                return None;
            }
            let effective = |access: &'b Access| access.get(&key)?.effective.as_ref();
            let (was, now) = (effective(&self.before), effective(after).filter(|_| !is_gone));
            let (old, new) = (was.map(|was| &was.grant), now.map(|now| &now.grant));
            // Gaining or losing all access already shows in the grants.
            let admin = [was, now]
                .map(|effective| effective.map_or(Admin::Unknown, |effective| effective.admin));
            let difference = Difference::between(&who.principal, old, new, after.rbac.as_ref())
                .with_admin(admin);
            (difference.relation() != Relation::Same).then_some(AccessChange {
                who,
                was,
                now,
                difference,
            })
        };
        self.before.principals().chain(added).filter_map(change).collect()
    }

    /// Lists the accounts that `mapAccounts` admits in `access` and not in `other`.
    pub(crate) fn accounts_only_in<'b>(access: &'b Access, other: &'b Access) -> Vec<&'b str> {
        let accounts = |access: &'b Access| -> BTreeSet<&'b str> {
            let rows = access.live_aws_auth().into_iter().flat_map(|aws_auth| &aws_auth.accounts);
            rows.map(|row| row.account.as_str()).filter(|account| !account.is_empty()).collect()
        };
        accounts(access).difference(&accounts(other)).copied().collect()
    }

    pub(crate) fn changes(&self, after: &Access) -> Vec<PlannedChange> {
        let planned = |principal, effect, before, after| PlannedChange {
            cluster: self.cluster.clone(),
            principal,
            effect,
            before,
            after,
        };
        let principals = self.access_changes(after).into_iter().map(|change| {
            let effect = match change.difference.relation() {
                Relation::Narrower => "loses",
                Relation::Wider => "gains",
                Relation::Both | Relation::Unknown | Relation::Same => "changes",
            };
            let (was, now) =
                (change.was.map(ToString::to_string), change.now.map(ToString::to_string));
            planned(change.who.principal.to_string(), effect, was, now)
        });
        let mapped = || Some(format!("by {}", DataKey::Accounts));
        let lost = Self::accounts_only_in(&self.before, after).into_iter();
        let lost = lost.map(|id| planned(format!("account {id}"), "loses", mapped(), None));
        let gained = Self::accounts_only_in(after, &self.before).into_iter();
        let gained = gained.map(|id| planned(format!("account {id}"), "gains", None, mapped()));
        principals.chain(lost).chain(gained).collect()
    }
}

impl Resource {
    /// Says what the plan does to the resource, in Terraform's words.
    pub(crate) fn step(&self) -> String {
        let verb = match self.change {
            ResourceAction::Create { .. } => "created",
            ResourceAction::Replace { .. } => "replaced",
            ResourceAction::Delete { .. } => "destroyed",
            _ => "updated",
        };
        format!("{} will be {verb}", self.address)
    }
}
