//! Reports a managed node role that has an IAM path, but no aws-auth row with that path.

use std::collections::BTreeSet;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::NodeKind;
use crate::model::{Confidence, Consequence, ControlArea, Mode, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "node-role-path-missing",
    family: Family::Nodes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::Changes],
    title: "A node role with a path lacks its second row",
    finds: "In `CONFIG_MAP` mode, a managed node group's role has an IAM path, and aws-auth has \
        the working row without the path but no second row with the path. The finding is high \
        once EKS reports `AccessDenied` for the group.",
    why: "The authenticator needs the row without the path. Users have reported that EKS's health \
        check looks for the row with the path, and marks the group `DEGRADED` without it, which \
        blocks updates.",
    fix: "Keep both rows in the code that owns aws-auth.",
    needs: &[Source::AwsAuth, Source::NodeGroups],
    uses: &[],
    uses_service_accounts: false,
    check,
};

pub(super) fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let (Mode::ConfigMap, Some(aws_auth)) = (cx.access.mode, cx.access.live_aws_auth()) else {
        return Vec::new();
    };
    let arns: BTreeSet<_> = aws_auth.rows().map(|row| row.arn.to_lowercase()).collect();
    let findings = cx.access.node_uses.iter().filter_map(|(key, uses)| {
        let used = uses.iter().find(|used| used.kind != NodeKind::Fargate && used.is_settled())?;
        let role = &used.role;
        let row = cx.access.get(key)?.row.as_ref()?;
        (!arns.contains(&role.to_string().to_lowercase())).then(|| {
            FindingBuilder::new(
                format!("{used} may go DEGRADED: no row has the path of {}", role.short()),
                format!("Keep the existing row, and add a copy of it with the ARN {role}."),
            )
            .about(role)
            .severity_if(used.is_denied(), Severity::High)
            .consequence_if(used.is_denied(), Consequence::Outage)
            .confidence(Confidence::Medium)
            .used_by([used])
            .evidence([cx.row_evidence(row)])
        })
    });
    findings.collect()
}
