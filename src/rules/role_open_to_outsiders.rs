//! Reports mapped roles that anyone outside the organization can assume.

use super::kit::Objection;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::graph::Hop;
use crate::access::listing::AccessRow;
use crate::access::trust::{Callers, Exposure, Trustee};
use crate::access::{Entrance, PrincipalAccess};
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "role-open-to-outsiders",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::OpenToStrangers,
    controls: &[ControlArea::LeastPrivilege],
    title: "Strangers can assume a mapped role",
    finds: "The trust policy of a role that leads into the cluster admits strangers. The role may \
        be mapped, be able to assume one that is, or have IAM permissions that let it in. The \
        policy admits `*` with no effective limit, a shared OIDC issuer such as GitHub's with no \
        tenant pinned, or the guests of a Cognito identity pool. `repo:acme*` is not a limit, and \
        neither is an `…IfExists` or `ForAllValues` test of the organization. The finding is \
        critical if the role is admin or can become admin, also from another cluster. The \
        confidence is medium if a condition such as an external ID stands in the way.",
    why: "Anyone who learns the role's ARN can get into the cluster, if they can reach its endpoint.",
    fix: "Name the accounts, the organization or the repository in the trust policy.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let judge = |trustee: &Trustee, exposure: &Exposure| {
        let Exposure::Strangers(confidence) = *exposure else { return None };
        let who = match &trustee.callers {
            Callers::Oidc { issuer, .. } => format!("strangers with a token from {issuer}"),
            _ => "strangers with any AWS account".to_owned(),
        };
        Some(Objection { who, confidence })
    };
    let fix = "name your own principals, require your aws:PrincipalOrgID with StringEquals, or \
        pin the token's subject to your own repository or project.";
    // An admin of the other cluster already has a critical finding there.
    let visitors = cx.analysis.rows().iter().filter(|row| match &row.visit {
        Some(_) if row.via == Entrance::IamPermission => row.escalation.route().is_some(),
        visit => {
            row.escalation.is_certain() && visit.as_ref().is_some_and(|it| !it.is_admin_abroad)
        }
    });
    let graph = cx.analysis.graph;
    let mut members = cx.analysis.rows().iter().flat_map(AccessRow::administrators);
    let is_open =
        |hop: &Hop| hop.policy.exposures().any(|(it, exposure)| judge(it, exposure).is_some());
    let has_open_member = members.any(|member| graph.behind(member).iter().any(is_open));
    let administrators = has_open_member.then(|| cx.analysis.principals().administrators());
    // Of two findings about one role, the first counts, and an administrator's is the worse.
    let administrators =
        administrators.iter().flatten().filter(|row| row.escalation.route().is_some());
    let is_mapped_admin = |row: &&AccessRow| {
        row.identity
            .iam()
            .and_then(|who| cx.access.get(&who.key()))
            .is_some_and(PrincipalAccess::is_admin)
    };
    let rows =
        administrators.filter(|row| !is_mapped_admin(row)).chain(cx.mapped_rows()).chain(visitors);
    let findings = rows.filter_map(|row| {
        let finding = cx.trust_finding(row, judge, fix)?;
        let has_route = row.visit.is_some() || row.escalation.is_certain();
        Some(finding.severity_if(has_route, Severity::Critical))
    });
    findings.collect()
}
