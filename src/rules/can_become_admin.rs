//! Reports principals that are not cluster admin, but have a route to admin.

use std::collections::BTreeSet;

use super::can_rewrite_aws_auth::rewriters;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Entrance, Identity};
use crate::model::{CisItem, Consequence, ControlArea, Evidence, Principal, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "can-become-admin",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Admin,
    controls: &[ControlArea::Admins, ControlArea::Cis(CisItem::Escalation)],
    title: "A non-admin has a route to admin",
    finds: "An IAM principal, or an OIDC user or group, is not admin but can become admin, and the \
        finding shows the steps. A step may impersonate someone, bind or escalate a role, act as a \
        stronger service account, write what Flux or Argo CD applies, or assume a role that is \
        mapped or can grant access. In `kube-system`, the right to write workloads or Secrets, or \
        to impersonate service accounts, always counts. The route may start in another cluster, \
        whose pods can assume a mapped role; the finding is then low for that cluster's admins, \
        and high for its anonymous user. Its confidence is that of its least certain step. The \
        rule skips a principal that `can-rewrite-aws-auth` reports.",
    why: "A review that lists only admins misses this principal, although its credentials are as \
        dangerous as an admin's if they leak.",
    fix: "Remove the permission that any one step needs. If the principal is meant to be admin, \
        grant it admin directly.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam, Source::Capabilities],
    uses_service_accounts: true,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let reported: BTreeSet<_> = rewriters(cx).map(|(who, ..)| who.principal.key()).collect();
    let routes = cx.analysis.routes();
    let findings = cx.analysis.rows().iter().filter_map(|row| {
        // `can-grant-access` reports the routes that begin with the principal's own permission.
        let other = row.escalation.route()?.grant().map(|_| routes.without_own_permission(row));
        let route = other.as_ref().unwrap_or(&row.escalation).route()?;
        let key = row.identity.iam().map(Principal::key);
        let mapped = cx.mapping_of(row);
        // Other rules report the anonymous user, whole accounts, and callers that only a log shows.
        let is_judged = match row.via {
            Entrance::Mapping(_) => mapped.is_some(),
            Entrance::Oidc | Entrance::OtherCluster => true,
            Entrance::Log
            | Entrance::PossiblyOidc
            | Entrance::Anonymous
            | Entrance::IamPermission
            | Entrance::Administrator => false,
        };
        if !is_judged || key.is_some_and(|key| reported.contains(&key)) {
            return None;
        }
        let is = match row.admin() {
            _ if row.visit.is_some() => "has no access of its own",
            Admin::No => "is not admin",
            _ => "is not known to be admin",
        };
        let source = if route.permits.is_empty() { Source::Rbac } else { Source::IdentityPolicies };
        let finding = FindingBuilder::new(
            format!("{} {is} but can become admin: it can {route}", row.identity.short()),
            format!(
                "Take away the permission of any one step, and scan again: there may be more \
                 routes. The first step is allowed by {}.",
                route.steps.first()?.by
            ),
        )
        .headline(format!("{} can become cluster admin", row.identity.short()))
        .taking_away(cx, mapped, &route.steps.first()?.by)
        .about(&row.principal)
        .tag(row.identity.tag())
        // A cluster that deploys to others makes its own admins theirs, on purpose.
        .severity_if(row.visit.as_ref().is_some_and(|visit| visit.is_admin_abroad), Severity::Low)
        .severity_if(row.identity == Identity::Anonymous, Severity::High)
        .consequence_if(row.identity == Identity::Anonymous, Consequence::OpenToStrangers)
        .confidence(route.confidence)
        .evidence(route.numbered().map(|step| Evidence::new(source, step)))
        .evidence(mapped.into_iter().flat_map(|who| cx.both_sides(who)))
        .relying_on(Some(route));
        Some(match (&row.identity, &cx.access.rbac) {
            (Identity::Oidc(_), _) => {
                finding.relying_only_on(&[Source::Rbac, Source::OidcProviders])
            }
            // If RBAC is unread, the principal may already be admin.
            (_, None) => finding.unless_cleared_by(Source::Rbac),
            _ => finding,
        })
    });
    findings.collect()
}
