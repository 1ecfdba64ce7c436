//! Says how to get into a cluster that has no admin left.

use super::{RuleContext, command};
use crate::access::Existence;
use crate::drift::changes::RecordedAccess;
use crate::model::{AccessPolicy, Mode, Principal};

/// Returns the hidden creator of a `CONFIG_MAP` cluster, if a scan has seen it sign in.
pub(crate) fn creator<'a>(cx: &RuleContext<'a>) -> Option<&'a Principal> {
    let mut callers = cx.cluster.sign_in_log()?.callers.values();
    let last = callers.find(|last| {
        last.is_creator_in(cx.access.mode)
            && cx.access.get(&last.caller.key()).is_none()
            && cx
                .changes
                .is_none_or(|it| it.presence.was_mapped(&last.caller, last.at) != Some(true))
            && Existence::of(&last.caller, Some(last.at), cx.fleet) != Existence::Deleted
    });
    Some(&last?.caller)
}

/// Returns a principal that has just lost admin, and the commands that give it back through the EKS
/// API, which needs no access to the cluster. Without such a principal, any name would be a guess.
pub(crate) fn through_eks(cx: &RuleContext<'_>) -> Option<(Principal, Vec<String>)> {
    let lost = cx.changes?.principals.values().filter(|change| {
        RecordedAccess::in_effect(change.before.as_ref())
            .is_some_and(|before| before.is_admin() && !before.grant.is_for_nodes())
            && !change.was_forbidden
    });
    let existing =
        lost.filter_map(|change| match Existence::of(&change.principal, None, cx.fleet) {
            Existence::Exists(real) => Some(real.arn),
            Existence::Deleted => None,
            _ => Some(change.principal.clone()),
        });
    let is_special = |who: &Principal| (cx.is_trusted_writer)(who) || (cx.is_emergency_role)(who);
    let admin = existing.min_by_key(is_special)?;
    let arn = &cx.cluster.arn;
    let mut commands = Vec::new();
    if cx.access.mode == Mode::ConfigMap {
        commands.push(command::set_mode(arn, Mode::ApiAndConfigMap));
        commands.push(format!(
            "aws eks wait cluster-active --region {} --name {}",
            arn.region, arn.name
        ));
    }
    if !cx.access.has_entry(&admin.key()) {
        commands.push(command::eks("create-access-entry", arn, &admin));
    }
    commands.push(command::associate(arn, &admin, &AccessPolicy::cluster_admin()));
    Some((admin, commands))
}
