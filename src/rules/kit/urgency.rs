//! Decides which findings have one cause, which comes first, and which people must hear of at once.

use std::cmp::Reverse;

use crate::model::{
    ClusterArn, Consequence, Finding, Principal, Severity, is_generated_suffix, stable_id,
};

/// One principal's findings of these rules all end when its access is reduced.
const TOO_MUCH_ACCESS: [&str; 6] = [
    "access-changed",
    "can-become-admin",
    "can-rewrite-aws-auth",
    "iam-user-admin",
    "node-role-elevated",
    "policy-violation",
];
/// These rules ask for a principal's access to be removed, even if it is not admin.
const UNWANTED_ACCESS: [&str; 2] = ["access-unused", "external-principal"];
/// The findings of these rules have one cause, whichever node roles they are about.
const OF_ANY_NODE_ROLE: [&str; 2] = ["node-role-path-missing", "revert-pending"];

impl Finding {
    /// Whether the finding is worth a message of its own. Any other waits for the summary.
    pub(crate) fn interrupts(&self) -> bool {
        self.severity
            >= match self.consequence() {
                Consequence::Migration | Consequence::Minor => Severity::Critical,
                Consequence::BrokenPolicy => Severity::High,
                _ => Severity::Medium,
            }
    }

    /// Whether people who were told of the finding need to hear that it has ended.
    pub(crate) fn is_end_worth_telling(&self) -> bool {
        self.severity == Severity::Critical || self.consequence() == Consequence::Outage
    }

    /// Whether someone is cut off or about to be, or strangers can get in.
    pub(crate) fn is_pressing(&self) -> bool {
        self.consequence() >= Consequence::PendingOutage && self.severity >= Severity::High
    }

    /// Returns a key that sorts the most urgent finding first.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        let consequence = self.consequence();
        (
            !self.is_active(),
            self.is_guess(),
            consequence == Consequence::Migration,
            Reverse((self.is_pressing(), self.severity, consequence, self.confidence)),
        )
    }

    /// Returns an ID that is the same for all the findings that one action ends, in any account.
    pub(crate) fn cause_id(&self) -> String {
        let who = self.common_name();
        let rule = self.rule.as_str();
        let (kind, name) = match (&self.place_to_fix, &self.cause, who) {
            _ if self.consequence() == Consequence::Migration => ("migration", String::new()),
            (Some(place), ..) => ("place", place.to_lowercase()),
            (_, Some(iam_policy), _) => ("iam-policy", iam_policy.clone()),
            (.., Some(_)) if OF_ANY_NODE_ROLE.contains(&rule) => (rule, String::new()),
            (.., Some(who)) if self.is_too_much_access() => ("access", who),
            (.., Some(who)) => (rule, who),
            (.., None) => (rule, self.policy.clone().unwrap_or_default()),
        };
        stable_id(&["cause", kind, &name])
    }

    /// Returns a name for the finding's principal that is the same for its copies in other
    /// accounts.
    pub(crate) fn common_name(&self) -> Option<String> {
        self.principal.as_ref().map(|who| common_name(who, self.cluster.as_ref()))
    }

    fn is_too_much_access(&self) -> bool {
        UNWANTED_ACCESS.contains(&&*self.rule)
            || (TOO_MUCH_ACCESS.contains(&&*self.rule)
                && matches!(self.consequence(), Consequence::Admin | Consequence::BrokenPolicy))
    }
}

/// Returns a principal's name without the parts that differ between the copies of one role: its
/// account, its cluster's name, and a suffix from Identity Center or a tool.
pub(crate) fn common_name(principal: &str, cluster: Option<&ClusterArn>) -> String {
    let Ok(who) = principal.parse::<Principal>() else { return principal.to_lowercase() };
    if let Some(set) = who.permission_set() {
        return format!("permission set {}", set.to_lowercase());
    }
    let name = who.short().to_lowercase().replace(&who.account.to_string(), "*");
    let (stem, suffix) = name.rsplit_once('-').unwrap_or((&name, ""));
    let name = if is_generated_suffix(suffix) { stem } else { &name };
    // The cluster's name counts only as whole words, or a cluster `dev` would match `developers`.
    let name = format!("{}-", name.replace(['/', '_'], "-"));
    match cluster {
        Some(cluster) => {
            name.replace(&format!("-{}-", cluster.name.to_lowercase().replace('_', "-")), "-*-")
        }
        None => name,
    }
}
