//! Reports mapped principals that have not signed in for a long time.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext, UNUSED};
use crate::access::{Admin, Existence, PrincipalAccess, Purpose, StandardGrant, Via};
use crate::model::{Confidence, Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: UNUSED,
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Low,
    consequence: Consequence::Minor,
    controls: &[ControlArea::UnusedAccess],
    title: "No sign-in has been seen for a long time",
    finds: "The authenticator's log covers the whole of `unused_after`, and shows no sign-in by a \
        mapped principal in that time. The finding is medium for an admin. The rule skips nodes, \
        AWS services, the auditor, `emergency_roles`, and any grant that is known to be newer than \
        that period. The confidence is medium, because EKS does not guarantee to deliver every log \
        line. Needs `--unused-after`.",
    why: "Access that nobody needs can only be misused, and auditors ask for its removal.",
    fix: "Ask the principal's owner, then remove the access with the steps that `revoke` prints. \
        Keep a cluster's last admin. List a break-glass role in `emergency_roles`.",
    needs: &[Source::AccessEntries, Source::SignIns],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    // An unfinished search of the log cannot show that a principal did not sign in.
    let Some(Ok(Some(log))) = cx.cluster.sign_ins.as_ref().map(|reading| reading.live()) else {
        return Vec::new();
    };
    let people = cx.access.working().filter(|(who, access)| {
        who.purpose == Purpose::People
            && who.standard != Some(StandardGrant::Auditor)
            && !cx.access.is_like_auditors(&who.principal, &access.grant)
            && !(cx.is_emergency_role)(who.true_arn())
    });
    // If no admin is known to be in use, removing each unused one would leave none.
    let is_in_use = |who: &PrincipalAccess| {
        who.effective.as_ref().is_some_and(|access| {
            let last = log.last_use(&who.principal, &who.existence, &access.grant.username);
            !log.is_unused(last) && !(cx.is_trusted_writer)(who.true_arn())
        }) || (cx.is_emergency_role)(who.true_arn())
    };
    let has_other_admin = cx.analysis.has_spare_admin(is_in_use) == Admin::Yes;
    let findings = people.filter_map(|(who, access)| {
        let last = log.last_use(&who.principal, &who.existence, &access.grant.username);
        let started = [
            cx.cluster.details.value().and_then(|details| details.created_at),
            // An entry that replaces a row is not new access, so its date counts only if the
            // principal has no row and no sign-in.
            who.entry
                .as_ref()
                .filter(|_| who.row.is_none() && last.at().is_none())
                .and_then(|entry| entry.created_at),
            if let Existence::Exists(real) = &who.existence { Some(real.created_at) } else { None },
            cx.changes.and_then(|changes| changes.presence.mapped_at(&who.principal)),
        ];
        if !log.is_unused(last) || started.into_iter().flatten().any(|at| at > log.period_start()) {
            return None;
        }
        let since = last.at().max(log.complete_since())?.strftime("%F");
        let has = if access.is_admin() { "is cluster admin" } else { "has access" };
        let is_last_admin = access.is_admin() && !has_other_admin;
        let fix = match access.via {
            _ if is_last_admin => {
                "Keep it until another admin is in use. If it is for emergencies, add it to \
                 emergency_roles."
            }
            _ if access.is_admin() => {
                "If it is for emergencies, add it to emergency_roles. Otherwise ask its owner, \
                 then remove the access. This prints the steps:"
            }
            Via::MapAccounts => {
                "Ask its owner, then remove the bindings to its ARN. This prints the steps:"
            }
            _ => "Ask its owner, then remove the access. This prints the steps:",
        };
        Some(
            FindingBuilder::new(
                format!("{} {has}, with no sign-in seen since {since}", who.principal.short()),
                fix,
            )
            .commands((!is_last_admin).then(|| command::revoke(&cx.cluster.arn, &who.principal)))
            .about(&who.principal)
            .severity_if(access.is_admin(), Severity::Medium)
            .confidence(Confidence::Medium)
            .note(
                Source::SignIns,
                format!("{last}, in the authenticator log up to {}", log.to.strftime("%F")),
            )
            .evidence(cx.both_sides(who)),
        )
    });
    findings.collect()
}
