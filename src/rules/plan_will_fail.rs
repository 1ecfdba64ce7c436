//! Reports the steps of a Terraform plan that EKS or Kubernetes will refuse.

use super::kit::command::word;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::Admin;
use crate::drift::plan::{Refusal, planned_by};
use crate::model::{Confidence, Consequence, ControlArea, Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "plan-will-fail",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::Changes],
    title: "A planned access change will be refused",
    finds: "Only `check-plan` runs this rule. The plan creates an access entry or an aws-auth \
        that already exists, or an entry that EKS makes itself, or any entry in `CONFIG_MAP` mode. \
        Or it asks for what EKS refuses: an entry for a session or a service-linked role, a \
        reserved name, groups or a policy for nodes, or an IAM policy in place of an access \
        policy. The rule also reports a plan that changes the mode backwards or by two steps, or \
        that applies, without force, a key that another field manager holds. The finding is \
        critical if no admin is left when the apply stops.",
    why: "The apply stops halfway, and whatever it has already deleted stays deleted.",
    fix: "Import what exists, or drop its declaration. Change the mode one step at a time.",
    needs: &[Source::Plan],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(plan) = cx.plan else { return Vec::new() };
    let loses_last_admin =
        plan.access_before().has_admin() == Admin::Yes && cx.access.has_admin() == Admin::No;
    plan.refusals
        .iter()
        .map(|refusal| finding(refusal, plan.cluster.as_deref(), loses_last_admin))
        .collect()
}

fn finding(refusal: &Refusal, cluster: Option<&str>, loses_last_admin: bool) -> FindingBuilder {
    let no_admin = if loses_last_admin { ", after which no admin is left" } else { "" };
    let (address, finding) = match refusal {
        Refusal::EntryExists { address, principal, is_made_by_eks } => {
            let exists =
                if *is_made_by_eks { "is one that EKS makes itself" } else { "already exists" };
            let summary = format!(
                "The access entry of {} {exists}, so creating it fails with 409 \
                ResourceInUseException{no_admin}",
                principal.short()
            );
            let finding = if *is_made_by_eks {
                let fix = "Drop the entry and its policy associations from the code. To keep the \
                    entry of a cluster's creator there, set \
                    bootstrap_cluster_creator_admin_permissions to false instead.";
                FindingBuilder::new(summary, fix)
            } else {
                let name = cluster.and_then(|it| it.rsplit('/').next()).unwrap_or("CLUSTER");
                let fix = "If another resource manages the entry, use a `moved` block. A role has \
                    one entry, however its path is spelt. Otherwise drop the declaration, or import \
                    the entry:";
                let id = format!("{name}:{principal}");
                let import = format!("terraform import {} {}", word(address), word(&id));
                FindingBuilder::new(summary, fix).commands([import])
            };
            (address, finding.about(principal).severity_if(loses_last_admin, Severity::Critical))
        }
        Refusal::EntryMayExist { address, principal } => {
            let summary = format!(
                "An entry is created before that of {} is destroyed; if it is for the same \
                principal, that fails with 409 ResourceInUseException",
                principal.short()
            );
            let fix = "Make the principal known at plan time, or drop create_before_destroy from \
                this resource and those that depend on it.";
            (
                address,
                FindingBuilder::new(summary, fix).about(principal).confidence(Confidence::Medium),
            )
        }
        Refusal::FieldConflict { address, key, manager } => {
            let summary = format!(
                "{manager} holds {key}, so applying it without force fails with a field \
                manager conflict"
            );
            let fix = format!(
                "Put the rows that {manager} wrote into the code first, and only then force \
                the apply."
            );
            (address, FindingBuilder::new(summary, fix).confidence(Confidence::Medium))
        }
        Refusal::Invalid { address, principal, limit } => {
            let summary = format!("EKS refuses {address}{no_admin}: {}", limit.reason());
            let finding = FindingBuilder::new(summary, limit.fix());
            let finding = principal.iter().fold(finding, FindingBuilder::about);
            (address, finding.severity_if(loses_last_admin, Severity::Critical))
        }
        Refusal::EntriesOff { address, principal } => {
            let summary = format!(
                "The access entry of {} cannot be created while the mode is {}",
                principal.short(),
                Mode::ConfigMap
            );
            let fix = format!("Set authentication_mode to {} first.", Mode::ApiAndConfigMap);
            (address, FindingBuilder::new(summary, fix).about(principal))
        }
        Refusal::ModeStep { address, from, to } => {
            let fix = if to < from {
                format!("Keep {from}: a change of mode cannot be undone.")
            } else {
                format!(
                    "Apply {} first, give every row an entry, and only then go to {to}. Neither \
                     step can be undone.",
                    Mode::ApiAndConfigMap
                )
            };
            (
                address,
                FindingBuilder::new(
                    format!("EKS refuses to change the mode from {from} to {to}"),
                    fix,
                ),
            )
        }
        Refusal::ConfigMapExists { address } => {
            let fix = "Import it with the ID kube-system/aws-auth, and check the next plan.";
            (address, FindingBuilder::new("aws-auth already exists, so creating it fails", fix))
        }
    };
    finding.tag(address).note(Source::Plan, planned_by(address))
}
