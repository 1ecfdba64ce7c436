//! Reports RBAC that gives requests without credentials more than Kubernetes does by default.

use itertools::Itertools;

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Admin, Bound, Entrance, REFUSED_FROM, Route};
use crate::model::{Consequence, ControlArea, Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "anonymous-access",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::OpenToStrangers,
    controls: &[ControlArea::LeastPrivilege],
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

const MAX_COMMANDS: usize = 10;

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
        bindings:";
    let added =
        own.bindings.iter().filter(|bound| bound.binding.name != "system:public-info-viewer");
    let edit = |Bound { binding, .. }: &Bound| {
        command::on_binding("edit", &cx.cluster.arn, binding.namespace.as_deref(), &binding.name)
    };
    let mut commands: Vec<_> = added.map(edit).unique().take(MAX_COMMANDS).collect();
    if commands.is_empty() {
        commands.extend(own.bindings.iter().map(edit).take(1));
    }
    let headline = match severity {
        Severity::Critical => "Anyone without credentials is admin, or can become admin",
        Severity::High => "Anyone without credentials has access",
        _ => "RBAC gives access to requests without credentials, which EKS refuses",
    };
    let finding = FindingBuilder::new(summary, fix)
        .commands(commands)
        .headline(headline)
        .consequence_if(!row.works, Consequence::Minor)
        .made_admin_by(cx.new_admin_binding(own))
        .about(&row.principal)
        .severity(severity)
        .evidence(bindings.chain(steps).map(|text| Evidence::new(Source::Rbac, text)));
    vec![finding.relying_on(route)]
}
