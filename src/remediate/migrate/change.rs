//! Lists every way in which access after the migration differs from access now.

use std::collections::BTreeSet;

use serde::Serialize;

use super::limit::chosen_groups;
use super::node::kind_of_row;
use super::verdict::mapped_accounts;
use crate::access::{
    Access, Difference, Effective, Grant, Limit, PrincipalAccess, Privilege, Purpose, RbacIndex,
    Via, fill_in, is_node_group,
};
use crate::model::{ClusterArn, Principal, PrincipalKey};

/// How the migration changes one principal's access.
#[derive(Debug, Serialize)]
pub(crate) struct MigrationEffect {
    /// The principal's ARN, or a description of the callers that `mapAccounts` admits.
    pub principal: String,
    /// The access now, or `None` if there is none.
    pub before: Option<String>,
    /// The access after the migration, or `None` if there is none.
    pub after: Option<String>,
    /// The privileges lost. If `lost` and `gained` are both empty, only the username or groups
    /// change.
    pub lost: Vec<String>,
    pub gained: Vec<String>,
    pub workarounds: Vec<String>,
}

impl MigrationEffect {
    pub(super) fn effect(&self) -> String {
        let clause = |verb, rights: &[String]| {
            (!rights.is_empty()).then(|| format!("{verb} {}", rights.join(", ")))
        };
        let clauses = [clause("LOSES", &self.lost), clause("GAINS", &self.gained)];
        let clauses: Vec<_> = clauses.into_iter().flatten().collect();
        if clauses.is_empty() { "same access, other names".to_owned() } else { clauses.join("; ") }
    }
}

/// An aws-auth row that a different access entry already overrides. The migration does not change
/// this principal's access.
#[derive(Debug, Serialize)]
pub(crate) struct Overridden {
    pub principal: Principal,
    pub row: String,
    pub entry: String,
    /// What the entry gains and loses, compared with the row.
    pub difference: String,
}

impl Overridden {
    pub(super) fn of(who: &PrincipalAccess, access: &Access) -> Option<Self> {
        let entry = &who.effective.as_ref().filter(|now| now.via == Via::AccessEntry)?.grant;
        let row = who.row_grant().filter(|_| who.purpose != Purpose::Service)?;
        let difference =
            Difference::between(&who.principal, Some(&row), Some(entry), access.rbac.as_ref());
        (!difference.is_equivalent()).then(|| Self {
            principal: who.principal.clone(),
            row: row.to_string(),
            entry: entry.to_string(),
            difference: difference.to_string(),
        })
    }
}

/// Compares the access `now` with the access after the migration, `then`. The principals in
/// `left_out` are skipped, because the plan does not cover them.
pub(super) fn between(
    now: &Access,
    then: &Access,
    left_out: &BTreeSet<PrincipalKey>,
    cluster: &ClusterArn,
) -> Vec<MigrationEffect> {
    let keys: BTreeSet<_> =
        now.working().chain(then.working()).map(|(who, _)| who.principal.key()).collect();
    let of_principals = keys
        .difference(left_out)
        .filter_map(|key| compare(now.get(key), then.get(key), then.rbac.as_ref(), cluster));
    let of_accounts = mapped_accounts(now).into_iter().map(|account| MigrationEffect {
        principal: format!("any other caller of account {account}"),
        before: Some(format!("by {}: what every authenticated caller has", Via::MapAccounts)),
        after: None,
        lost: vec![Privilege::SignIn.to_string()],
        gained: Vec::new(),
        workarounds: vec![
            "Find who signs in from the authenticator log, and give each an entry.".to_owned(),
        ],
    });
    of_principals.chain(of_accounts).collect()
}

fn compare(
    now: Option<&PrincipalAccess>,
    then: Option<&PrincipalAccess>,
    rbac: Option<&RbacIndex>,
    cluster: &ClusterArn,
) -> Option<MigrationEffect> {
    let principal = then.or(now)?.true_arn();
    let before = now.and_then(|who| who.effective.as_ref());
    let after = then.and_then(|who| who.effective.as_ref());
    let is_node = after.is_some_and(|after| after.grant.is_for_nodes());
    let [old, new] = [before, after].map(|side| side.map(|effective| &effective.grant));
    let difference = Difference::between(principal, old, new, rbac);
    let mut lost = describe(&difference.lost, difference.admin_lost);
    let gained = describe(&difference.gained, difference.admin_gained);
    if lost.is_empty() && before.is_some() && after.is_none() {
        lost.push(Privilege::SignIn.to_string());
    }
    let names = |side: Option<&Effective>| {
        side.map(|effective| names(principal, &effective.grant, is_node))
    };
    if lost.is_empty() && gained.is_empty() && names(before) == names(after) {
        return None;
    }
    let row = before.filter(|before| before.via != Via::AccessEntry && !lost.is_empty());
    let limits = row.map(|row| {
        let is_node = is_node || kind_of_row(&row.grant).is_some();
        Limit::of_row(principal, &row.grant, is_node, cluster)
    });
    let unsolved = limits.iter().flatten().filter(|limit| !limit.is_fixed_by_renaming());
    Some(MigrationEffect {
        principal: principal.to_string(),
        before: before.map(ToString::to_string),
        after: after.map(ToString::to_string),
        lost,
        gained,
        workarounds: unsolved.map(Limit::workaround).collect(),
    })
}

/// Returns the username and groups that admission webhooks and the audit log see. A node's standard
/// groups are left out, because its entry type stands for them.
fn names(principal: &Principal, grant: &Grant, is_node: bool) -> (String, BTreeSet<String>) {
    let groups = chosen_groups(principal, grant).filter(|group| !(is_node && is_node_group(group)));
    (fill_in(&grant.username, principal), groups.collect())
}

/// Describes lost or gained privileges. A group or node name that allows nothing today is left out,
/// because the plan shows it as a change of name.
fn describe(privileges: &[Privilege], is_admin: bool) -> Vec<String> {
    let shown = privileges.iter().filter(|privilege| match privilege {
        Privilege::Node(_) => true,
        Privilege::UnboundGroup(_) | Privilege::NodeName(_) => false,
        _ => !is_admin,
    });
    shown.map(ToString::to_string).chain(is_admin.then(|| "cluster admin".to_owned())).collect()
}
