//! Reports roles that are or can become admin, and whose trust policies admit too many callers.

use super::kit::Objection;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::Entrance;
use crate::access::trust::{Exposure, Trustee};
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "role-trust-too-broad",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Admin,
    controls: &[ControlArea::Admins],
    title: "Too many callers can assume an admin role",
    finds: "A role that is admin, or can become admin, can be assumed from any branch or pull \
        request, by any Terraform Cloud plan, by any service account of a cluster, or from an \
        account that is neither in the organization nor in `trusted_accounts`. The caller may \
        reach the role through other roles. The rule skips the callers that \
        `role-open-to-outsiders` reports.",
    why: "Whoever can push a branch, or start a pod, is then admin without any review.",
    fix: "Pin the branch, environment or service account, or add the account to `trusted_accounts`.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam, Source::Organization],
    uses_service_accounts: true,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let fix = "admit only one branch, environment, run phase or service account, and no external \
        account. If one is meant to get in, add it to trusted_accounts.";
    let through_iam = cx.analysis.rows().iter().filter(|row| row.via == Entrance::IamPermission);
    let admins = cx.mapped_rows().chain(through_iam).filter(|row| row.escalation.is_certain());
    let findings = admins.filter_map(|row| {
        let own_account = row.identity.iam()?.account;
        let judge = |_: &Trustee, exposure: &Exposure| match exposure {
            Exposure::Strangers(_) => None,
            // `external-principal` reports the account of the mapped role itself.
            Exposure::Account(account) if *account == own_account => None,
            Exposure::Account(account) => {
                let confidence = cx.external(*account)?;
                Some(Objection { who: format!("the external account {account}"), confidence })
            }
            Exposure::Broad(callers, confidence) => {
                Some(Objection { who: callers.clone(), confidence: *confidence })
            }
        };
        cx.trust_finding(row, judge, fix)
    });
    findings.collect()
}
