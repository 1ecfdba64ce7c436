//! Reports each violation of the policies in the config file.

use super::kit::command;
use super::policy::{Assessment, Requirement, Violation};
use super::{Family, FindingBuilder, Kind, Rule, RuleContext, config_map_only};
use crate::access::listing::{AccessRow, Level, LevelEvidence};
use crate::model::{Confidence, Evidence, Mode, Selects, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "policy-violation",
    family: Family::Policies,
    kind: Kind::Fault,
    severity: Severity::High,
    title: "Access or a mode breaks one of your policies",
    finds: "A principal has access that one of the config's `policies` does not allow, or a \
        cluster has not reached the mode that a policy demands. The finding has the policy's \
        severity, but is low before the policy's `by` date.",
    why: "The policy is your organization's own statement of who may have which access, whatever \
        manages the cluster.",
    fix: "Remove the access, or migrate the cluster. If the violation is intended, change the \
        policy, or mute the finding with an owner and a reason.",
    needs: &[],
    uses: &[
        Source::AccessEntries,
        Source::AwsAuth,
        Source::Rbac,
        Source::Iam,
        Source::SignIns,
        Source::Capabilities,
    ],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let mut findings = Vec::new();
    for assessment in cx.policies.iter().filter(|assessment| assessment.scope == Selects::Yes) {
        let Assessment { policy, severity, violations, .. } = assessment;
        for violation in violations {
            let finding = match (violation, &policy.requirement) {
                (Violation::Access { row, evidence, never }, Requirement::Access(level, _)) => {
                    of_access(cx, &policy.id, level, row, evidence, never.as_deref())
                }
                (_, Requirement::Mode(least)) => of_mode(cx, &policy.id, *least),
                (Violation::Mode, Requirement::Access(..)) => continue,
            };
            let demand = format!("policy {}: {policy}", policy.id);
            findings.push(
                finding.violating(&policy.id).severity(*severity).note(Source::Cluster, demand),
            );
        }
    }
    findings
}

fn of_mode(cx: &RuleContext<'_>, id: &str, least: Mode) -> FindingBuilder {
    let mode = cx.access.mode;
    let arn = &cx.cluster.arn;
    let summary = format!("The cluster's mode is {mode}, and policy {id} demands {least}");
    let finding = if least == Mode::Api {
        FindingBuilder::new(summary, "Move its access to access entries. This prints the steps:")
            .commands([command::migrate(arn)])
    } else {
        let exception = config_map_only::exception(cx);
        let fix = format!(
            "Turn on access entries. This is one-way, and removes nobody's access{exception}."
        );
        FindingBuilder::new(summary, fix).commands([command::set_mode(arn, least)])
    };
    finding.relying_only_on(&[])
}

fn of_access(
    cx: &RuleContext<'_>,
    id: &str,
    level: &Level,
    row: &AccessRow,
    evidence: &LevelEvidence,
    never: Option<&str>,
) -> FindingBuilder {
    let holds = match (level, &evidence.route) {
        (Level::Any, _) => "has access".to_owned(),
        (Level::Admin, None) => "is cluster admin".to_owned(),
        (Level::Admin, Some(_)) => "can become admin".to_owned(),
        (Level::Can(action), _) => format!("can {action}"),
    };
    let who = cx.access.principals().find(|who| Some(&who.principal) == row.identity.as_ref());
    let name = row.short_name();
    let breach = if never.is_some() { "forbids" } else { "does not allow" };
    let summary = format!("{name} {holds}, which policy {id} {breach}");
    let or_allow = match never {
        Some(pattern) => format!("or narrow {pattern} in the policy's `never`"),
        None => "or add the principal to the policy's `only` list".to_owned(),
    };
    let finding = match (&row.identity, row.via, level) {
        (None, ..) => FindingBuilder::new(
            summary,
            "Map the roles that need access, then remove the account from mapAccounts.",
        ),
        (_, None, _) => FindingBuilder::new(
            summary,
            "This principal created the cluster. Turn access entries on, which cannot be undone, \
             and delete the entry that EKS then gives it:",
        )
        .commands([command::set_mode(&cx.cluster.arn, Mode::ApiAndConfigMap)])
        .note(Source::SignIns, format!("nothing maps it, and it {}", row.last_use)),
        (Some(principal), _, Level::Any) if cx.quoter.file().is_none() => FindingBuilder::new(
            summary,
            format!("Remove its access, {or_allow}. This prints the steps to remove it:"),
        )
        .commands([command::revoke(&cx.cluster.arn, principal)]),
        _ => FindingBuilder::new(
            summary,
            format!("Remove the grant that gives this access, {or_allow}."),
        ),
    };
    let reasons = evidence.reasons.iter().map(|reason| Evidence::new(Source::Rbac, reason));
    let finding = finding
        .about(&row.principal)
        .confidence(evidence.route.as_ref().map_or(Confidence::High, |route| route.confidence))
        .evidence(who.map(|who| cx.both_sides(who)).unwrap_or_default())
        .evidence(reasons.filter(|_| !row.grant.is_admin_outright()))
        .relying_on_trust_of(evidence.route.iter().flat_map(|route| route.assumes().cloned()));
    // Sign-ins are left out, because `Assessment::can_resolve` decides whether the cluster's
    // creator may still be admin.
    finding.relying_only_on(match level {
        Level::Any => &[Source::AccessEntries, Source::AwsAuth, Source::Iam],
        _ => &[Source::AccessEntries, Source::AwsAuth, Source::Iam, Source::Rbac],
    })
}
