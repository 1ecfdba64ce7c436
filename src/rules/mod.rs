//! The rules. Each is a pure function of one cluster's facts, in a file named after its ID.
//!
//! The list of modules below is the registry: a rule's file submits its own [`Rule`].

mod access_changed;
mod access_unused;
mod account_mapped;
mod anonymous_access;
mod auditor_locked_out;
mod aws_auth_deleted;
mod aws_auth_unparsable;
mod can_become_admin;
mod can_grant_access;
mod can_rewrite_aws_auth;
mod competing_owners;
mod config_map_only;
mod declared_access_drift;
mod dual_conflict;
mod dual_redundant;
mod edit_war;
mod emergency_sign_in;
mod external_principal;
mod grants_nothing;
mod iam_user_admin;
mod inert_aws_auth;
mod manual_edit;
mod mapping_duplicate;
mod mapping_malformed;
mod mapping_never_matches;
mod migration_unfinished;
mod mode_changed;
mod no_admin_left;
mod node_group_degraded;
mod node_role_elevated;
mod node_role_misconfigured;
mod node_role_path_missing;
mod node_role_unmapped;
mod plan_grants_admin;
mod plan_removes_access;
mod plan_will_fail;
mod policy_violation;
mod principal_deleted;
mod principal_recreated;
mod revert_pending;
mod role_open_to_outsiders;
mod role_trust_too_broad;
mod transient_access;
mod undeclared_access;
mod unlisted_access;
mod username_shared;

mod kit;
pub(crate) mod offline;
pub(crate) mod policy;
#[cfg(test)]
mod tests;

pub(crate) use config_map_only::exception as dual_mode_exception;

pub(crate) use kit::command;
pub(crate) use kit::{
    DELETED, Family, FindingBuilder, Incidents, Kind, LOCKED_OUT, NO_ADMIN, Quoter, REVERT_PENDING,
    RaisedFinding, Rule, RuleContext, SourcesSeen, TRANSIENT, UNUSED, common_name,
};

/// The rules that each release added or widened, after the first. The findings that these add at a
/// release's first scan are sent as one digest. Add a list with each such release.
const REVISED_RULES: [&[&str]; RULES_VERSION as usize] = [
    &[
        "access-unused",
        "auditor-locked-out",
        "can-become-admin",
        "can-rewrite-aws-auth",
        "node-group-degraded",
        "policy-violation",
        "role-open-to-outsiders",
        "role-trust-too-broad",
        "unlisted-access",
    ],
    &[],
    &[
        "account-mapped",
        "anonymous-access",
        "can-become-admin",
        "can-grant-access",
        "can-rewrite-aws-auth",
        "competing-owners",
        "declared-access-drift",
        "no-admin-left",
        "policy-violation",
        "principal-deleted",
        "role-open-to-outsiders",
        "role-trust-too-broad",
        "undeclared-access",
    ],
];

/// The number of lists in [`REVISED_RULES`].
pub(crate) const RULES_VERSION: u32 = 3;

/// Whether a release after the one with this [`RULES_VERSION`] added or widened the rule.
pub(crate) fn is_revised_since(version: u32, rule: &str) -> bool {
    (1..)
        .zip(REVISED_RULES)
        .any(|(revised_in, rules)| revised_in > version && rules.contains(&rule))
}
