//! Reports an aws-auth row that grants the same as the principal's access entry.

use super::dual_conflict::{compare, is_conflict};
use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{PrincipalAccess, Purpose};
use crate::model::{Confidence, Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "dual-redundant",
    family: Family::Dual,
    kind: Kind::Fault,
    severity: Severity::Low,
    consequence: Consequence::Migration,
    controls: &[ControlArea::UnusedAccess, ControlArea::AccessEntries],
    title: "An aws-auth row repeats an access entry",
    finds: "A principal has an aws-auth row and an access entry that grant the same access. \
        `system:masters` counts as equal to the cluster admin policy. The severity is info for \
        node, Fargate and AWS service roles, which AWS itself puts in both places.",
    why: "The row does nothing today. If someone deletes the entry to revoke access, the row keeps \
        that access alive.",
    fix: "Remove the row. Keep the rows of node and Fargate roles until the mode is `API`, \
        because users have reported Fargate pods that failed without their row.",
    needs: &[Source::AwsAuth, Source::AccessEntries],
    uses: &[Source::Rbac, Source::Iam],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let redundant = |who: &PrincipalAccess| {
        let difference = compare(cx, who).filter(|difference| !is_conflict(who, difference))?;
        let name = who.principal.short();
        let fix = match who.purpose {
            Purpose::People => {
                "Remove the row, so that deleting the entry really revokes access. This prints the \
                 steps:"
            }
            Purpose::Service => "Nothing to do: the service manages its own access.",
            Purpose::Node => {
                "Nothing to do: the row stops mattering in API mode. Before removing it sooner, \
                 confirm the entry's type and the health of the node group or Fargate profile."
            }
        };
        let finding = if difference.is_equivalent() {
            FindingBuilder::new(
                format!("{name} has the same access in aws-auth and in an access entry"),
                fix,
            )
            .severity_if(who.purpose != Purpose::People, Severity::Info)
        } else {
            let summary = format!("{name} is in aws-auth and has an entry that cannot be compared");
            FindingBuilder::new(summary, fix).severity(Severity::Info).confidence(Confidence::Low)
        };
        let finding = match who.purpose {
            Purpose::People => {
                finding.commands([command::migrate(&cx.cluster.arn)]).unless_managed(cx)
            }
            _ => finding,
        };
        Some(finding.about(&who.principal).evidence(cx.both_sides(who)))
    };
    cx.access.principals().filter_map(redundant).collect()
}
