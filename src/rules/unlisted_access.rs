//! Reports callers who signed in although no row, access entry or mapped account admits them.

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Effective, Existence, Unnamed, Via};
use crate::model::{Confidence, Consequence, ControlArea, LastSignIn, Mode, Severity, Source};
use crate::parse::log_event::LATE_DELIVERY;

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "unlisted-access",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Edit,
    controls: &[ControlArea::LeastPrivilege],
    title: "A caller signed in without any mapping",
    finds: "Within `unused_after`, the authenticator admitted a caller that no row, entry or \
        account explains, now or at that time. Usually that caller is the creator of a \
        `CONFIG_MAP` cluster. The finding is high for an admin. The rule skips EKS's own roles. \
        If a mapping may have been removed since the sign-in, the rule can tell only with \
        `--state` from before the sign-in. Needs `--unused-after`.",
    why: "The creator is admin, appears in no review, and cannot be removed in `CONFIG_MAP` mode. \
        Any other such caller had a mapping that was added and removed again.",
    fix: "For the creator, turn access entries on, which gives it an entry that you can delete. \
        For anyone else, find out who mapped it.",
    needs: &[Source::AccessEntries, Source::AwsAuth, Source::SignIns],
    uses: &[Source::Rbac],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(log) = cx.cluster.sign_in_log().filter(|log| log.unused_after.is_some()) else {
        return Vec::new();
    };
    // An older copy of aws-auth may lack the row that admitted the caller.
    let is_current = !cx.access.mode.uses_aws_auth() || cx.cluster.aws_auth.live().is_ok();
    let unmapped = cx.access.unnamed_callers(log, cx.fleet).filter(|(last, why)| {
        is_current && *why == Unnamed::Unmapped && last.at >= log.period_start()
    });
    unmapped.filter_map(|(last, _)| finding(cx, last)).collect()
}

fn finding(cx: &RuleContext<'_>, last: &LastSignIn) -> Option<FindingBuilder> {
    let has_no_entries = cx.access.mode == Mode::ConfigMap;
    let is_creator = last.is_creator_in(cx.access.mode);
    // Once entries are on, the creator has only what its entry gives, and may have none.
    let switched_at = cx.changes.and_then(|changes| changes.config_map_until);
    if last.is_creator_in(Mode::ConfigMap) && switched_at.is_some_and(|at| last.at <= at) {
        return None;
    }
    let managers = cx.cluster.aws_auth.value().into_iter().flat_map(|map| &map.managers);
    let written = managers.filter_map(|manager| manager.time).max();
    // After a recent sign-in, the write that mapped the caller may not be in the audit log yet.
    let is_settled = cx.fleet.taken_at.duration_since(last.at) > LATE_DELIVERY;
    let was_mapped =
        cx.changes.and_then(|changes| changes.presence.was_mapped(&last.caller, last.at));
    let confidence = match was_mapped {
        Some(true) => return None,
        _ if has_no_entries && written.is_some_and(|at| at < last.at) => Confidence::High,
        Some(false) if is_creator => Confidence::High,
        Some(false) if is_settled => Confidence::Medium,
        _ if is_creator => Confidence::Medium,
        _ => return None,
    };
    if is_creator && Existence::of(&last.caller, Some(last.at), cx.fleet) == Existence::Deleted {
        return None;
    }
    let access = Effective::new(&last.caller, Via::AwsAuth, last.grant(), cx.access.rbac.as_ref());
    let name = last.caller.short();
    let as_admin = if access.is_admin() { " as cluster admin" } else { "" };
    let finding = if is_creator {
        FindingBuilder::new(
            format!("{name} signs in{as_admin} with no mapping, so it is the cluster's creator"),
            "Turn access entries on, which cannot be undone. EKS then gives it an entry that you \
             can review and delete:",
        )
        .commands([command::set_mode(&cx.cluster.arn, Mode::ApiAndConfigMap)])
    } else {
        FindingBuilder::new(
            format!(
                "{name} signed in{as_admin}, and no row, entry or account that a scan saw admits it"
            ),
            "Find out who added and removed the mapping, and what the caller did.",
        )
    };
    Some(
        finding
            .about(&last.caller)
            .severity_if(access.is_admin(), Severity::High)
            .consequence_if(is_creator, Consequence::Minor)
            .confidence(confidence)
            .note(Source::SignIns, format!("admitted at {:.0} with {}", last.at, access.grant)),
    )
}
