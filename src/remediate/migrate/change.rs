//! Every way in which access after the move differs from access now.

use std::collections::BTreeSet;

use serde::Serialize;

use super::limit::{Limit, chosen_groups};
use super::node::kind_of_row;
use super::verdict::mapped_accounts;
use crate::access::{
    Access, Difference, Effective, Grant, NodeKind, PrincipalAccess, Purpose, Via, fill_in,
    is_node_group,
};
use crate::model::{ClusterArn, EntryType, Principal, PrincipalKey, RbacSubject};

const ADMIN: &str = "cluster admin";
const SIGNING_IN: &str = "signing in";

#[derive(Debug, Serialize)]
pub(crate) struct MigrationEffect {
    /// An ARN, or the callers that `mapAccounts` admits.
    pub principal: String,
    /// Null where there is no access.
    pub before: Option<String>,
    pub after: Option<String>,
    /// With nothing lost or gained, only names change.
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

/// A row that its entry has already put out of force. The move changes nothing for it.
#[derive(Debug, Serialize)]
pub(crate) struct Overridden {
    pub principal: Principal,
    pub row: String,
    pub entry: String,
    /// What the entry does, compared with the row.
    pub difference: String,
}

impl Overridden {
    pub(super) fn of(who: &PrincipalAccess, access: &Access) -> Option<Self> {
        let entry = &who.effective.as_ref().filter(|now| now.via == Via::AccessEntry)?.grant;
        let row = who.row_grant().filter(|_| who.purpose != Purpose::Service)?;
        let difference =
            Difference::between(&who.principal, Some(&row), Some(entry), access.rbac.as_ref());
        (!difference.is_none()).then(|| Self {
            principal: who.principal.clone(),
            row: row.to_string(),
            entry: entry.to_string(),
            difference: difference.to_string(),
        })
    }
}

pub(super) fn between(
    now: &Access,
    then: &Access,
    left_out: &BTreeSet<PrincipalKey>,
    cluster: &ClusterArn,
) -> Vec<MigrationEffect> {
    let keys: BTreeSet<_> =
        now.working().chain(then.working()).map(|(who, _)| who.principal.key()).collect();
    let of_principals =
        keys.difference(left_out).filter_map(|key| compare(now.get(key), then.get(key), cluster));
    let of_accounts = mapped_accounts(now).into_iter().map(|account| MigrationEffect {
        principal: format!("any other caller of account {account}"),
        before: Some(format!("by {}: what every authenticated caller has", Via::MapAccounts)),
        after: None,
        lost: vec![SIGNING_IN.to_owned()],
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
    cluster: &ClusterArn,
) -> Option<MigrationEffect> {
    let principal = then.or(now)?.true_arn();
    let (before, after) =
        (now.and_then(|w| w.effective.as_ref()), then.and_then(|w| w.effective.as_ref()));
    let is_node = after.is_some_and(|after| after.grant.is_for_nodes());
    let rights = |side: Option<&Effective>| {
        side.map(|effective| Rights::of(effective, is_node)).unwrap_or_default()
    };
    let (old, new) = (rights(before), rights(after));
    let (lost, gained) = (old.beyond(&new), new.beyond(&old));
    let names = |side: Option<&Effective>| side.map(|e| names(principal, &e.grant, is_node));
    if lost.is_empty() && gained.is_empty() && names(before) == names(after) {
        return None;
    }
    let row = before.filter(|before| before.via != Via::AccessEntry && !lost.is_empty());
    let limits = row.map(|row| {
        let is_node = is_node || kind_of_row(&row.grant).is_some();
        Limit::of_row(principal, &row.grant, is_node, cluster)
    });
    let unsolved = limits.iter().flatten().filter(|limit| !limit.has_stand_in());
    Some(MigrationEffect {
        principal: principal.to_string(),
        before: before.map(ToString::to_string),
        after: after.map(ToString::to_string),
        lost,
        gained,
        workarounds: unsolved.map(Limit::workaround).collect(),
    })
}

/// What admission webhooks and the audit log see, less what a node's type stands for.
fn names(principal: &Principal, grant: &Grant, is_node: bool) -> (String, BTreeSet<String>) {
    let groups = chosen_groups(principal, grant).filter(|g| !(is_node && is_node_group(g)));
    (fill_in(&grant.username, principal), groups.collect())
}

/// Access by its effect, whatever names bring it about.
#[derive(Default)]
struct Rights {
    is_admin: bool,
    /// What an admin has anyway.
    lesser: BTreeSet<String>,
    as_node: BTreeSet<String>,
}

impl Rights {
    fn of(effective: &Effective, becomes_node: bool) -> Self {
        let grant = &effective.grant;
        let bindings = effective.bindings.iter().filter(|bound| match &bound.subject {
            RbacSubject::Group(group) if becomes_node && is_node_group(group) => false,
            _ => !bound.is_for_everyone(),
        });
        let roles = bindings.map(|bound| match &bound.binding.namespace {
            Some(namespace) => format!("{} in {namespace}", bound.binding.role),
            None => bound.binding.role.to_string(),
        });
        let policies = grant.policies.iter().map(ToString::to_string);
        let node_type = match &grant.entry_type {
            Some(entry_type) => Some(entry_type.clone()).filter(EntryType::is_node),
            None => kind_of_row(grant)
                .filter(|kind| kind.faults(grant).is_empty())
                .map(NodeKind::entry_type),
        };
        let linux_too = (node_type == Some(EntryType::Ec2Windows)).then_some(EntryType::Ec2Linux);
        let node_types = node_type.into_iter().chain(linux_too);
        Self {
            is_admin: effective.is_admin(),
            lesser: roles.chain(policies).chain([SIGNING_IN.to_owned()]).collect(),
            as_node: node_types.map(|name| format!("joining as {name} nodes")).collect(),
        }
    }

    fn beyond(&self, other: &Self) -> Vec<String> {
        let mut more: Vec<_> = self.as_node.difference(&other.as_node).cloned().collect();
        match (self.is_admin, other.is_admin) {
            (_, true) => {}
            (true, false) => more.push(ADMIN.to_owned()),
            (false, false) => more.extend(self.lesser.difference(&other.lesser).cloned()),
        }
        more
    }
}
