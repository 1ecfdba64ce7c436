//! Reports RBAC that gives requests without credentials more than Kubernetes does by default.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Entrance, REFUSED_FROM, Route};
use crate::model::{Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "anonymous-access",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::High,
    title: "Requests without credentials have access",
    finds: "RBAC gives the user `system:anonymous` or the group `system:unauthenticated` more than \
        the default `system:public-info-viewer` does. The finding is critical if that is admin, or \
        a certain route to admin. It is medium from Kubernetes 1.32, where EKS refuses such \
        requests.",
    why: "Anyone who can reach the cluster's endpoint has that access, and the audit log cannot \
        say who they are.",
    fix: "Remove those two subjects from the bindings that the finding lists.",
    needs: &[Source::Rbac],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let mut rows = cx.analysis.rows().iter();
    let Some(row) = rows.find(|row| row.via == Entrance::Anonymous) else { return Vec::new() };
    let Some(own) = &row.effective else { return Vec::new() };
    let route = row.escalation.route();
    let access = match route {
        _ if own.admin == Admin::Yes => "the rights of a cluster admin".to_owned(),
        Some(route) => format!("a route to admin: they can {route}"),
        None => "more than the default access".to_owned(),
    };
    let summary = format!("RBAC gives requests without credentials {access}");
    let (summary, severity) = match (row.works, row.escalation.is_certain()) {
        (false, _) => (
            format!("{summary}, although EKS refuses them from Kubernetes {REFUSED_FROM}"),
            Severity::Medium,
        ),
        (true, true) => (summary, Severity::Critical),
        (true, false) => (summary, Severity::High),
    };
    let bindings = own.bindings.iter().map(ToString::to_string);
    let steps = route.into_iter().flat_map(Route::numbered);
    let fix = "Remove system:anonymous and system:unauthenticated from the subjects of these \
        bindings.";
    let finding = FindingBuilder::new(summary, fix)
        .about(&row.principal)
        .severity(severity)
        .evidence(bindings.chain(steps).map(|text| Evidence::new(Source::Rbac, text)));
    vec![finding.relying_on(route)]
}
