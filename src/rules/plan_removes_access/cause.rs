//! Explains how a plan causes a loss of access, and what to do instead.

use std::collections::BTreeSet;

use crate::access::{Effective, Via};
use crate::drift::declared::{Body, Resource, ResourceAction, Side};
use crate::drift::plan::{AccessChange, Deletion, Phase, Refusal, Simulation, planned_by};
use crate::model::{Evidence, Source};
use crate::parse::aws_auth::Loss;
use crate::rules::RuleContext;

pub(super) struct LossCause {
    /// A clause that ends the finding's summary, and says how the access is lost.
    pub how: String,
    pub fix: String,
    /// Whether the plan loses every row of aws-auth, and not only this principal's.
    pub affects_all_rows: bool,
    pub evidence: Vec<Evidence>,
}

pub(super) fn evidence(step: &Resource) -> Evidence {
    Evidence::new(Source::Plan, step.step())
}

impl LossCause {
    pub(super) fn of(
        cx: &RuleContext<'_>,
        plan: &Simulation<'_>,
        change: &AccessChange<'_>,
        was: &Effective,
    ) -> Self {
        if let Some(cause) = Self::of_dependency(cx, plan, change) {
            return cause;
        }
        let overrides = was.via != Via::AccessEntry
            && change.now.is_some_and(|now| now.via == Via::AccessEntry);
        if was.via != Via::AccessEntry && !overrides {
            return Self::of_rows(cx, plan);
        }
        let steps = plan.steps_on_entry(&change.who.principal.key());
        let replacement = steps.iter().find_map(|step| match &step.change {
            ResourceAction::Replace { before: Body::Entry(_), after } => after.principal(),
            _ => None,
        });
        let is_refused = |refusal: &Refusal| match refusal {
            Refusal::Invalid { principal: Some(principal), .. } => {
                principal.key() == change.who.principal.key()
            }
            _ => false,
        };
        let (how, fix) = if overrides {
            (
                "its new access entry overrides its aws-auth row, and groups never merge",
                "Give the entry all that the row gives: a node type for a node role, and \
                 AmazonEKSClusterAdminPolicy for system:masters.",
            )
        } else if replacement.is_some_and(|new| new.key() != change.who.principal.key()) {
            (
                "its access entry is replaced by one for another principal",
                "Give the new principal a resource of its own and apply that first. Then \
                remove the old one, if that is intended.",
            )
        } else if plan.refusals.iter().any(is_refused) {
            (
                "its access entry is destroyed, and EKS refuses the new one",
                "Correct what the plan-will-fail finding names.",
            )
        } else if steps.iter().any(|step| plan.moved_associations.contains(&*step.address)) {
            (
                "its policy association gets another address, and destroying the old one \
                may remove the new one",
                "Add a `moved` block from the old address to the new one.",
            )
        } else if steps.iter().any(|step| step.creates_first) {
            (
                "with create_before_destroy, destroying the old policy association removes \
                the new one",
                "Drop create_before_destroy, or change the association in two applies.",
            )
        } else if replacement.is_some() {
            (
                "its access entry is replaced, which also drops the entry's policies",
                "Have its policy associations replaced too, with `replace_triggered_by`.",
            )
        } else {
            (
                "the plan removes or changes its access entry or a policy",
                "If that is not intended, restore the entry and its policy associations in \
                the code.",
            )
        };
        let evidence = steps.iter().copied().map(evidence).collect();
        Self { how: how.to_owned(), fix: fix.to_owned(), affects_all_rows: false, evidence }
    }

    /// Explains a loss in which the plan changes neither the row nor the access entry, but
    /// something that they depend on.
    fn of_dependency(
        cx: &RuleContext<'_>,
        plan: &Simulation<'_>,
        change: &AccessChange<'_>,
    ) -> Option<Self> {
        let role = &change.who.principal;
        let key = change.who.principal.key();
        let cause = |how: &str, fix: &str, steps: Vec<String>| Self {
            how: how.to_owned(),
            fix: fix.to_owned(),
            affects_all_rows: false,
            evidence: steps.into_iter().map(|step| Evidence::new(Source::Plan, step)).collect(),
        };
        if let Some(Deletion { address, is_recreated }) = plan.plan.iam.deletion_of(role) {
            return Some(if is_recreated {
                cause(
                    "the plan replaces it in IAM, and neither an entry nor a running node \
                    carries over to the new one",
                    "Avoid the replacement. Otherwise replace its entry in the same plan, \
                    with `replace_triggered_by`, and then its nodes.",
                    vec![format!("{address} will be replaced")],
                )
            } else {
                cause(
                    "the plan destroys or renames it in IAM",
                    "If another role or user replaces it, create and map the replacement in an \
                     earlier apply, and switch to the replacement first.",
                    vec![format!("{address} will be destroyed or renamed")],
                )
            });
        }
        if change.was.map(|access| &access.grant) == change.now.map(|access| &access.grant) {
            let bound = change.was.iter().flat_map(|access| access.bindings.iter());
            let steps: BTreeSet<_> =
                bound.flat_map(|it| plan.plan.writers_of(&it.binding)).collect();
            return Some(cause(
                "the plan removes or changes a role or binding of RBAC that applies to it",
                "If that is not intended, give it an access policy or another binding in an earlier \
                 apply.",
                steps.into_iter().map(planned_by).collect(),
            ));
        }
        let (group, _) = plan
            .plan
            .shared_node_groups()
            .find(|(_, role)| role.key() == key && !cx.access.node_uses.contains_key(&key))?;
        Some(cause(
            "EKS unmaps a role when its last managed node group is deleted, and other nodes \
            use this one",
            "Give those nodes a role of their own first, or keep one managed node group \
            with this role.",
            vec![group.step(), plan.plan.iam.other_use_of(role)?],
        ))
    }

    /// Explains the loss of access that came from aws-auth.
    pub(super) fn of_rows(cx: &RuleContext<'_>, plan: &Simulation<'_>) -> Self {
        let cause = |side, how: &str, fix: &str, affects_all_rows| Self {
            how: how.to_owned(),
            fix: fix.to_owned(),
            affects_all_rows,
            evidence: plan.steps_on(side).map(evidence).collect(),
        };
        let Some(aws_auth) = cx.access.live_aws_auth() else {
            let fix = "Give it an access entry and apply that first: the change of mode cannot be \
                undone.";
            return cause(
                Side::Mode,
                "the mode becomes API, and it has no access entry",
                fix,
                true,
            );
        };
        let is_rewritten = plan.steps_on(Side::AwsAuth).any(|step| step.change.written().is_some());
        match plan.deletion(Side::AwsAuth).map(|step| &step.change) {
            Some(ResourceAction::Replace { .. }) if plan.phase == Phase::DuringApply => cause(
                Side::AwsAuth,
                "the plan deletes aws-auth before creating it again, and may lock itself \
                out in between",
                "Change the resource in place. To rename it, use a `moved` block.",
                true,
            ),
            Some(_) if plan.phase == Phase::DuringApply || !is_rewritten => cause(
                Side::AwsAuth,
                "the plan destroys a resource that holds aws-auth, which deletes its rows",
                "Take the old resource out of the state with a `removed` block (destroy = false), \
                 and import aws-auth into whatever manages it next.",
                true,
            ),
            _ if aws_auth.problems.iter().any(|problem| problem.loss == Loss::WholeKey) => cause(
                Side::AwsAuth,
                "the plan rewrites aws-auth, and one key of the new text cannot be parsed",
                "Correct the text at the position that the aws-auth-unparsable finding gives.",
                true,
            ),
            deletion => cause(
                Side::AwsAuth,
                "the plan erases or changes its aws-auth row",
                "Put the row in the code as it is in the cluster, or give the principal an \
                access entry first.",
                deletion.is_some(),
            ),
        }
    }
}
