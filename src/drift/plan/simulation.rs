//! One phase of a simulated apply, which is the input of the rules that check a plan.

use std::collections::{BTreeMap, BTreeSet};

use super::apply::Applied;
use super::baseline::Baseline;
use super::cluster_plan::{ClusterPlan, changes_access};
use super::gains::Gains;
use super::refusal::Refusal;
use crate::access::{
    Access, Admin, ClusterAnalysis, Difference, Effective, GrantPermissions, GrantWithRbac,
    PrincipalAccess, Relation,
};
use crate::drift::declared::{Body, Resource, ResourceAction, Side, WriteScope};
use crate::model::report::PlannedChange;
use crate::model::{Principal, PrincipalKey};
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
    pub before: &'a ClusterAnalysis<'a>,
    pub refusals: &'a [Refusal],
    pub gains: Gains,
    /// Whether the mode and every source of access that the mode uses are known, so that a loss is
    /// certain.
    pub is_certain: bool,
    pub knows_mode: bool,
    pub plan: &'a ClusterPlan<'a>,
    /// The policy associations that get another address without a `moved` block.
    pub moved_associations: BTreeSet<&'a str>,
    mapped_by_eks: Option<&'a BTreeSet<PrincipalKey>>,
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
    /// `run` is `None` for a cluster that the plan says nothing of.
    pub(crate) fn new(
        target: &'a ClusterPlan<'a>,
        run: Option<(&Baseline, &'a Applied)>,
        phase: Phase,
        before: &'a ClusterAnalysis<'a>,
        gains: Gains,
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
        let (baseline, applied) = run.unzip();
        let sees_all = |it: &Baseline| {
            let sees_rows = !it.mode.uses_aws_auth() || it.seen_keys.contains(&DataKey::Roles);
            !it.mode_is_assumed && it.sees_all_entries && sees_rows
        };
        Self {
            cluster: (!target.hint.is_blank()).then(|| target.hint.to_string()),
            phase,
            before,
            refusals: applied.map_or(&[], |applied| &applied.refusals),
            gains,
            is_certain: baseline.map_or(before.access().complete().is_ok(), sees_all),
            knows_mode: baseline.is_none_or(|it| !it.mode_is_assumed)
                || target.planned_mode().is_some(),
            plan: target,
            moved_associations: target.moved_associations(),
            mapped_by_eks: applied.map(|applied| &applied.mapped_by_eks),
            steps,
            entry_steps,
        }
    }

    pub(crate) fn access_before(&self) -> &'a Access {
        self.before.access()
    }

    /// Whether the principal is the role of new nodes, which EKS maps without being asked.
    pub(crate) fn is_mapped_by_eks(&self, key: &PrincipalKey) -> bool {
        self.mapped_by_eks.is_some_and(|roles| roles.contains(key))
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
        let before = self.access_before();
        let changes_rbac = self.plan.changes_rbac();
        let added = after.principals().filter(|who| {
            let key = who.principal.key();
            before.get(&key).is_none() && !self.is_mapped_by_eks(&key)
        });
        let change = |who: &'b PrincipalAccess| {
            let key = who.principal.key();
            let mut steps = self.steps_on_entry(&key).iter();
            if steps.any(|step| matches!(step.change.latest(), Body::Unknown { .. })) {
                return None;
            }
            let effective = |access: &'b Access| access.get(&key)?.effective.as_ref();
            let (was, now) = (effective(before), effective(after).filter(|_| !is_gone));
            // Gaining or losing all access already shows in the grants.
            let admin = [was, now]
                .map(|effective| effective.map_or(Admin::Unknown, |effective| effective.admin));
            let with_rbac = |it: &'b Effective, access: &'b Access| GrantWithRbac {
                grant: &it.grant,
                rbac: access.rbac.as_ref(),
                is_admin: false,
            };
            let (old, new) =
                (was.map(|it| with_rbac(it, before)), now.map(|it| with_rbac(it, after)));
            let mut difference = Difference::over_time(&who.principal, old, new).with_admin(admin);
            let is_same_grant = was.map(|it| &it.grant) == now.map(|it| &it.grant);
            if let Some((was, now)) = was.zip(now).filter(|_| changes_rbac && is_same_grant) {
                let [old, new] =
                    [was, now].map(|it| GrantPermissions::new(&it.grant, it.bindings.iter()));
                difference =
                    difference.with_rights(new.beyond(&old)).without_rights(old.beyond(&new));
            }
            (difference.relation() != Relation::Same).then_some(AccessChange {
                who,
                was,
                now,
                difference,
            })
        };
        before.principals().chain(added).filter_map(change).collect()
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
            let was = change.was.map(ToString::to_string);
            let mut now = change.now.map(ToString::to_string);
            // Only RBAC has changed, which the text of a grant does not show.
            if let Some(text) = now.as_mut().filter(|text| was.as_ref() == Some(*text)) {
                *text = format!("{text}; through RBAC it {}", change.difference);
            }
            planned(change.who.principal.to_string(), effect, was, now)
        });
        let mapped = || Some(format!("by {}", DataKey::Accounts));
        let lost = Self::accounts_only_in(self.access_before(), after).into_iter();
        let lost = lost.map(|id| planned(format!("account {id}"), "loses", mapped(), None));
        let gained = Self::accounts_only_in(after, self.access_before()).into_iter();
        let gained = gained.map(|id| planned(format!("account {id}"), "gains", None, mapped()));
        principals.chain(lost).chain(gained).collect()
    }
}

/// Names the resource behind a finding, where only its address is known.
pub(crate) fn planned_by(address: &str) -> String {
    format!("planned by {address}")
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
