//! Finds the principals that aws-auth and the access entries map, without resolving their access.

use std::collections::{BTreeMap, BTreeSet};

use super::existence::MappingTimes;
use super::{Existence, Grant};
use crate::model::{
    AccessEntry, AccountId, Cause, Cluster, Mode, Principal, PrincipalKey, RbacSubject, Snapshot,
    Unread,
};
use crate::parse::aws_auth::{AwsAuth, Row};

/// The ways in which one principal is mapped.
pub(super) struct Mappings {
    pub principal: Principal,
    pub row: Option<Row>,
    pub entry: Option<AccessEntry>,
    /// Whether any of the principal's rows is meant for nodes, even one that a later row overrides.
    pub has_node_row: bool,
    /// Whether `mapAccounts` admits the principal and a binding names its ARN.
    pub by_account: bool,
}

impl Mappings {
    fn of(principal: Principal) -> Self {
        Self { principal, row: None, entry: None, has_node_row: false, by_account: false }
    }
}

pub(super) fn entries_in(mode: Mode, cluster: &Cluster) -> Result<&[AccessEntry], &Unread> {
    if mode.uses_entries() { cluster.entries.items() } else { Ok(&[]) }
}

pub(crate) fn load_aws_auth(cluster: &Cluster) -> Result<AwsAuth, Unread> {
    let Some(config_map) = cluster.aws_auth.live_or_copy().map_err(Clone::clone)? else {
        return Ok(AwsAuth::default());
    };
    AwsAuth::parse(&config_map.data).map_err(|limit| {
        let fix = "Rewrite aws-auth as plain lists, without deep nesting or repeated aliases.";
        Unread::new(Cause::Failed, format!("aws-auth was not checked: {limit}"), fix)
    })
}

/// Returns the caller that a row matches. The authenticator compares the row's ARN, as written,
/// with a caller's ARN that has no role path. So a row with a role path matches nobody.
pub(crate) fn caller_of(row: &Row) -> Option<Principal> {
    row.arn.parse().ok().filter(|principal: &Principal| *principal == principal.as_caller())
}

/// Returns the row that the authenticator picks for each caller. That is the caller's last row in
/// `mapRoles` or, if there is none, its last row in `mapUsers`.
pub(crate) fn winning_rows(aws_auth: &AwsAuth) -> BTreeMap<PrincipalKey, (Principal, &Row)> {
    let weakest_first = aws_auth.users.iter().chain(&aws_auth.roles);
    weakest_first.filter_map(|row| caller_of(row).map(|who| (who.key(), (who, row)))).collect()
}

/// Lists whom a cluster maps, and whether IAM has each. Collection uses this to decide what else to
/// read. An account in `mapAccounts` is listed as [`Principal::anyone_in`] that account.
pub(crate) fn mapped_principals(
    cluster: &Cluster,
    fleet: &Snapshot,
) -> Vec<(Principal, Existence)> {
    let Some(mode) = cluster.mode() else { return Vec::new() };
    let aws_auth = mode.uses_aws_auth().then(|| load_aws_auth(cluster).ok()).flatten();
    let times = MappingTimes::of(cluster, fleet);
    // While the entries are unread, any row might be overridden by one.
    let named =
        entries_in(mode, cluster).map(|entries| by_principal(cluster, aws_auth.as_ref(), entries));
    let named = named.unwrap_or_default().into_values().map(
        |Mappings { principal, row, entry, .. }| {
            let existence = times.existence(&principal, row.is_some(), entry.as_ref(), fleet);
            (principal, existence)
        },
    );
    let accounts = accounts(aws_auth.as_ref(), partition(cluster)).into_iter();
    named.chain(accounts.map(|anyone| (anyone, Existence::Unknown))).collect()
}

/// Returns the cluster's partition, or `None` for a file, which may be meant for any partition.
pub(super) fn partition(cluster: &Cluster) -> Option<&str> {
    (cluster.arn.account != AccountId::NONE).then_some(&cluster.arn.partition)
}

/// Returns [`Principal::anyone_in`] each account in `mapAccounts`.
pub(super) fn accounts(aws_auth: Option<&AwsAuth>, partition: Option<&str>) -> BTreeSet<Principal> {
    let rows = aws_auth.into_iter().flat_map(|aws_auth| &aws_auth.accounts);
    let anyone = |account| Principal::anyone_in(partition.unwrap_or("aws"), account);
    rows.filter_map(|row| row.account.parse().ok()).map(anyone).collect()
}

/// Gathers the mappings of each principal. `aws_auth` is `None` if it was not read, or if the
/// authentication mode ignores it.
pub(super) fn by_principal(
    cluster: &Cluster,
    aws_auth: Option<&AwsAuth>,
    entries: &[AccessEntry],
) -> BTreeMap<PrincipalKey, Mappings> {
    let mut mappings = BTreeMap::new();
    if let Some(aws_auth) = aws_auth {
        for (key, (principal, row)) in winning_rows(aws_auth) {
            mappings.insert(key, Mappings { row: Some(row.clone()), ..Mappings::of(principal) });
        }
        for row in aws_auth.rows().filter(|row| Grant::from(*row).is_for_nodes()) {
            if let Some(mapped) = caller_of(row).and_then(|role| mappings.get_mut(&role.key())) {
                mapped.has_node_row = true;
            }
        }
        for principal in bound_callers(cluster, aws_auth) {
            mappings.entry(principal.key()).or_insert(Mappings::of(principal)).by_account = true;
        }
        if let Some(partition) = partition(cluster) {
            mappings.retain(|_, mapped| mapped.principal.partition == partition);
        }
    }
    for entry in entries {
        let principal = &entry.principal;
        let mapped =
            mappings.entry(principal.key()).or_insert_with(|| Mappings::of(principal.clone()));
        mapped.principal = principal.clone();
        mapped.entry = Some(entry.clone());
    }
    mappings
}

/// Returns the callers that `mapAccounts` admits and a binding names. `mapAccounts` gives each
/// caller its own ARN as its username.
fn bound_callers(cluster: &Cluster, aws_auth: &AwsAuth) -> Vec<Principal> {
    let accounts: BTreeSet<_> = aws_auth.accounts.iter().map(|row| &row.account).collect();
    let Some(rbac) = cluster.rbac.value().filter(|_| !accounts.is_empty()) else {
        return Vec::new();
    };
    let subjects = rbac.bindings.iter().flat_map(|binding| &binding.subjects);
    let usernames = subjects.filter_map(|subject| match subject {
        RbacSubject::User(name) => Some(name),
        RbacSubject::Group(_) => None,
    });
    let caller = |name: &String| {
        let caller: Principal = name.parse().ok()?;
        let is_admitted = accounts.contains(&caller.account.to_string());
        (is_admitted && caller.as_caller().to_string() == *name).then_some(caller)
    };
    usernames.collect::<BTreeSet<_>>().into_iter().filter_map(caller).collect()
}
