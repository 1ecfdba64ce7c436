//! Reports each violation of the policies in the config file.

use super::kit::command;
use super::policy::{Assessment, Offender, Requirement, Violation};
use super::{Family, FindingBuilder, Kind, Rule, RuleContext, config_map_only};
use crate::access::listing::{AccessRow, Level, LevelEvidence};
use crate::access::{Entrance, Identity, Route};
use crate::model::text_safety::some_of;
use crate::model::{
    Confidence, Consequence, ControlArea, Evidence, Mode, Selects, Severity, Source,
};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "policy-violation",
    family: Family::Policies,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::BrokenPolicy,
    controls: &[ControlArea::LeastPrivilege],
    title: "Access or a mode breaks one of your policies",
    finds: "A principal, a person or a group has access that one of the config's `policies` does \
        not allow, or a cluster has not reached the mode that a policy demands. The finding has \
        the policy's severity, but is low before the policy's `by` date.",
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
                (
                    Violation::Access { row, evidence, never, offender },
                    Requirement::Access(level, _),
                ) => {
                    let breach =
                        Breach { id: &policy.id, level, row, evidence, never: never.as_deref() };
                    let finding = match offender {
                        Some(offender) => breach.by_person(offender),
                        None => breach.by_principal(cx),
                    };
                    breach.with_evidence(finding, cx)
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

/// One row's access, which one policy does not allow.
struct Breach<'a> {
    id: &'a str,
    level: &'a Level,
    row: &'a AccessRow,
    evidence: &'a LevelEvidence,
    /// The pattern that forbids the access, or `None` if `only` leaves its holder out.
    never: Option<&'a str>,
}

impl Breach<'_> {
    /// `how` follows the access, as in " as role/X".
    fn summary(&self, name: &str, how: &str) -> String {
        let holds = match (self.level, &self.evidence.route) {
            (Level::Any, None) => "has access".to_owned(),
            (Level::Any, Some(_)) => "can get in".to_owned(),
            (Level::Admin, None) => "is cluster admin".to_owned(),
            (Level::Admin, Some(_)) => "can become admin".to_owned(),
            (Level::Can(action), _) => format!("can {action}"),
        };
        let breach = if self.never.is_some() { "forbids" } else { "does not allow" };
        format!("{name} {holds}{how}, which policy {} {breach}", self.id)
    }

    /// Returns the other way to end the violation. `item` is what `only` would need.
    fn or_allow(&self, item: &str) -> String {
        match self.never {
            Some(pattern) => format!("or narrow {pattern} in the policy's `never`"),
            None => format!("or add {item} to the policy's `only` list"),
        }
    }

    fn by_person(&self, Offender { assumer, members }: &Offender) -> FindingBuilder {
        let name = assumer.label();
        let first = assumer.role().short();
        let or_allow = self.or_allow(&format!("{}:{}", assumer.kind, assumer.name));
        let fix = match assumer.group() {
            Some(group) => format!("Remove {name} from the group {group} in Identity Center"),
            None => format!("In Identity Center, take {first} away from {name}"),
        };
        let mut facts = vec![format!("{name} is assigned {}", assumer.role())];
        facts.extend(assumer.group().map(|group| format!("through the group {group}")));
        facts.extend(
            (!members.is_empty()).then(|| format!("and has the members {}", some_of(members))),
        );
        let how = format!(" as {}", self.row.identity.short());
        FindingBuilder::new(self.summary(&name, &how), format!("{fix}, {or_allow}."))
            .about(&assumer.name)
            .tag(assumer.kind.to_string())
            .note(Source::IdentityCenter, facts.join(" "))
            .relying_on_trust_of(
                self.row.identity.iam().into_iter().chain(assumer.hop.via()).cloned(),
            )
    }

    fn by_principal(&self, cx: &RuleContext<'_>) -> FindingBuilder {
        let row = self.row;
        let summary = self.summary(&row.identity.short(), "");
        let or_allow = match &row.identity {
            Identity::Oidc(_) => self.or_allow(&format!("oidc:{}", row.principal)),
            _ => self.or_allow("the principal"),
        };
        let grant = self.evidence.route.as_ref().and_then(Route::grant);
        let permit = grant.map(|it| format!("{} of {}", it.policy, it.holder.short()));
        let finding = match (&row.identity, row.via, self.level) {
            _ if permit.is_some() => FindingBuilder::new(
                summary,
                format!("Take that permission out of {}, {or_allow}.", permit.unwrap_or_default()),
            ),
            (_, Entrance::OtherCluster | Entrance::IamPermission, _) => FindingBuilder::new(
                summary,
                format!("Take away the permission of any one step, {or_allow}."),
            ),
            (Identity::Account(_), ..) => FindingBuilder::new(
                summary,
                "Map the roles that need access, then remove the account from mapAccounts.",
            ),
            (Identity::Anonymous, ..) => FindingBuilder::new(
                summary,
                "Remove system:anonymous and system:unauthenticated from the bindings.",
            ),
            (_, Entrance::Log, _) => FindingBuilder::new(
                summary,
                "This principal created the cluster. Turn access entries on, which cannot be \
                 undone, and delete the entry that EKS then gives it:",
            )
            .commands([command::set_mode(&cx.cluster.arn, Mode::ApiAndConfigMap)])
            .note(Source::SignIns, format!("nothing maps it, and it {}", row.last_use)),
            (Identity::Iam(principal), _, Level::Any) if cx.quoter.file().is_none() => {
                FindingBuilder::new(
                    summary,
                    format!("Remove its access, {or_allow}. This prints the steps to remove it:"),
                )
                .commands([command::revoke(&cx.cluster.arn, principal)])
            }
            (Identity::Iam(principal), _, Level::Admin) if self.evidence.route.is_none() => {
                FindingBuilder::new(summary, format!("Take admin away from it, {or_allow}."))
                    .revoking(cx, principal)
            }
            _ => FindingBuilder::new(
                summary,
                format!("Remove the grant that gives this access, {or_allow}."),
            )
            .taking_away(cx, cx.mapping_of(row), self.first_grant()),
        };
        finding.about(&row.principal).tag(row.identity.tag())
    }

    /// Describes the binding or policy that gives the access, or the first step of the route to it.
    fn first_grant(&self) -> &str {
        let step = self.evidence.route.as_ref().and_then(|route| route.steps.first());
        step.map(|step| &step.by).or(self.evidence.reasons.first()).map_or("", String::as_str)
    }

    fn with_evidence(&self, finding: FindingBuilder, cx: &RuleContext<'_>) -> FindingBuilder {
        let Self { row, evidence, .. } = self;
        let who = row.identity.iam().and_then(|own| cx.access.get(&own.key()));
        let is_by_iam = evidence.route.as_ref().is_some_and(|route| !route.permits.is_empty());
        let source = if is_by_iam { Source::IdentityPolicies } else { Source::Rbac };
        let reasons = evidence.reasons.iter().map(|reason| Evidence::new(source, reason));
        let finding = finding
            .confidence(evidence.route.as_ref().map_or(Confidence::High, |route| route.confidence))
            .evidence(who.map(|who| cx.both_sides(who)).unwrap_or_default())
            .evidence(reasons.filter(|_| !row.grant.is_admin_outright()))
            .relying_on(evidence.route.as_ref());
        // Sign-ins are left out, because `Assessment::can_resolve` decides whether the cluster's
        // creator may still be admin.
        finding.relying_only_on(match (&row.identity, self.level) {
            (Identity::Oidc(_), _) => &[Source::OidcProviders, Source::Rbac],
            (Identity::Anonymous, _) => &[Source::Rbac],
            (_, Level::Any) => &[Source::AccessEntries, Source::AwsAuth, Source::Iam],
            _ => &[Source::AccessEntries, Source::AwsAuth, Source::Iam, Source::Rbac],
        })
    }
}
