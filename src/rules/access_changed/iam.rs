//! Reports a principal that gained an IAM permission which leads to admin.

use itertools::Itertools;

use crate::drift::changes::{Changes, IamGain, OpenChange};
use crate::model::{Confidence, Consequence, Evidence, Severity, Source};
use crate::rules::{FindingBuilder, RuleContext};

pub(super) const TAG: &str = "iam-permission";

pub(super) fn findings(cx: &RuleContext<'_>, changes: &Changes) -> Vec<FindingBuilder> {
    let holders = changes.iam.holders.values();
    holders.filter_map(|it| Some(finding(cx, it.accepted.as_ref(), it.open.as_ref()?))).collect()
}

fn finding(
    cx: &RuleContext<'_>,
    accepted: Option<&IamGain>,
    change: &OpenChange<IamGain>,
) -> FindingBuilder {
    let IamGain { holder, action, permits, conditions, confidence, .. } = &change.now;
    let what = if change.now.is_administrator {
        format!("became an administrator of account {}", holder.account)
    } else {
        "gained a way to admin through IAM".to_owned()
    };
    let can = if confidence.is_some() { "can" } else { "may be able to" };
    // The words describe one step, and `ack` accepts them all.
    let targets = change.now.new_targets(accepted);
    let all = (targets.len() > 1).then(|| {
        let names = targets.iter().map(|target| target.short()).join(", ");
        format!("in all, it has gained a way to use {names}")
    });
    let facts = permits.iter().chain(conditions).chain(&all);
    FindingBuilder::new(
        format!("{} {what}: it {can} {action}", holder.short()),
        "Undo the change that allows it: in its IAM policies, an SCP or the cluster.",
    )
    .headline(format!("{} {what}", holder.short()))
    .or_accept()
    .consequence(Consequence::Admin)
    .about(holder)
    .tag(TAG)
    .caused_by(change.now.cause.clone())
    .severity(Severity::High)
    .severity_if(cx.analysis.graph.trust.policy(holder).is_of_aws_service(), Severity::Low)
    .confidence(confidence.unwrap_or(Confidence::Low))
    .sequence(change.sequence)
    .note(Source::State, format!("first seen at {:.0}", change.seen_at))
    .evidence(facts.map(|fact| Evidence::new(Source::IdentityPolicies, fact)))
    .relying_only_on(&[])
}
