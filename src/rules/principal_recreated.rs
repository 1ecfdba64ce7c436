//! Reports access entries that stopped working because their role or user was created again.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, Existence, Via};
use crate::model::{Confidence, Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "principal-recreated",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::Minor,
    controls: &[ControlArea::UnusedAccess],
    title: "An entry belongs to a deleted role or user with the same name",
    finds: "The IAM role or user was created after its access entry.",
    why: "An entry is bound to the unique ID of the role or user, not to its ARN. The entry looks \
        right but never works for the new principal. AWS does not document whether EKS then \
        falls back to an aws-auth row, and the auditor assumes that it does.",
    fix: "Delete the entry and create it again, with its groups and policies.",
    needs: &[Source::AccessEntries, Source::Iam],
    uses: &[Source::Rbac],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let stale = cx.access.principals().filter(|who| who.entry_is_stale());
    let findings = stale.filter(|who| !who.principal.is_service_linked()).filter_map(|who| {
        let (Existence::Exists(real), Some(entry)) = (&who.existence, &who.entry) else {
            return None;
        };
        let mut summary = format!(
            "{} was recreated after its access entry was made, so the entry no longer works",
            who.principal.short()
        );
        if who.row.is_some() {
            summary.push_str("; its aws-auth row probably applies instead");
        }
        let delete = command::delete_entry(&cx.cluster.arn, &entry.principal);
        let create = command::copy_entry(&cx.cluster.arn, &real.arn, entry);
        let overridden =
            who.row_grant().map(|row| format!(" The new entry overrides its row ({row})."));
        let fix = format!(
            "Delete the entry. Run the other commands only if the new {} should have the \
                same access.{}",
            who.principal.short(),
            overridden.unwrap_or_default()
        );
        let old =
            Effective::new(&who.principal, Via::AccessEntry, entry.into(), cx.access.rbac.as_ref());
        let cuts_off = who.effective.is_none() && (old.is_admin() || old.grant.admits_nodes());
        let created = real.created_at;
        let made = entry.created_at?;
        // The confidence is medium, because AWS's documentation implies that a role newer than its
        // entry cannot use the entry, but does not state it.
        let finding = FindingBuilder::new(summary, fix)
            .commands([delete])
            .commands(create)
            .headline(format!(
                "{} was recreated, so its access entry no longer works",
                who.principal.short()
            ))
            .consequence_if(cuts_off, Consequence::Outage)
            .about(&who.principal)
            .confidence(Confidence::Medium);
        let dates = format!("created at {created:.0}; the entry dates from {made:.0}");
        Some(finding.note(Source::Iam, dates).evidence(cx.both_sides(who)))
    });
    findings.collect()
}
