//! Who can do what in a cluster: the mode, aws-auth, access entries, policies and RBAC combined.

mod difference;
mod escalation;
mod existence;
mod grant;
mod last_use;
mod node;
mod permissions;
mod policy;
mod principal;
mod rbac;
mod rights;
mod template;
#[cfg(test)]
mod tests;
pub(crate) mod trust;
mod usual;
pub(crate) mod who;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use difference::{Difference, Held, Privilege, Relation};
pub(crate) use escalation::{Escalation, Route, Routes, Step, is_step};
pub(crate) use existence::{Assumed, Existence};
pub(crate) use grant::{Grant, MASTERS};
pub(crate) use last_use::{LastUse, Unnamed};
pub(crate) use node::{NodeKind, NodeUse, is_node_group, uses as node_uses};
pub(crate) use permissions::{Decision, everything};
pub(crate) use principal::{Admin, Effective, PrincipalAccess, Purpose, Via};
pub(crate) use rbac::{Bound, RbacIndex};
pub(crate) use rights::{Holdings, Right, Rights};
pub(crate) use template::fill_in;
pub(crate) use usual::Usual;

use self::existence::MappingTimes;
use self::trust::{Trust, TrustUnknown};
use crate::model::{
    AccessEntry, AccountId, Cause, Cluster, DEFAULT_ROLE_NAME, EntryType, Gap, Mode, Principal,
    PrincipalKey, Reading, Snapshot, Source, Unread,
};
use crate::parse::aws_auth::{AwsAuth, Problem, Row};

/// The access to one cluster, as far as its sources were read.
///
/// To ask "what if", change a clone of the [`Cluster`] and resolve that.
#[derive(Debug, Clone)]
pub(crate) struct Access {
    pub mode: Mode,
    /// What the authenticator would load, whether or not the mode lets it count.
    pub aws_auth: Result<AwsAuth, Unread>,
    /// Also true if it is unread.
    pub aws_auth_exists: bool,
    /// `None` if RBAC was not read.
    pub rbac: Option<RbacIndex>,
    /// The node groups and Fargate profiles that each role serves.
    pub node_uses: BTreeMap<PrincipalKey, Vec<NodeUse>>,
    /// Empty if the entries are unread, since any row might be overridden by one.
    principals: BTreeMap<PrincipalKey, PrincipalAccess>,
    entries_unread: Option<Unread>,
    /// `None` for a file, which may be meant for any.
    partition: Option<String>,
}

impl Access {
    /// Fails only if the mode is unknown. `fleet` supplies each account's IAM.
    pub(crate) fn resolve(cluster: &Cluster, fleet: &Snapshot) -> Result<Self, Unread> {
        let Some(details) = cluster.details.known().map_err(Clone::clone)? else {
            return Err(Unread::new(Cause::Failed, "the cluster is gone", "Scan again."));
        };
        let entries = entries_in(details.mode, cluster);
        let mut access = Self {
            mode: details.mode,
            aws_auth: load_aws_auth(cluster),
            aws_auth_exists: !matches!(cluster.aws_auth, Reading::Absent { .. }),
            rbac: cluster.rbac.value().map(RbacIndex::new),
            node_uses: node::uses(cluster),
            principals: BTreeMap::new(),
            entries_unread: entries.err().cloned(),
            partition: (cluster.arn.account != AccountId::NONE)
                .then(|| cluster.arn.partition.clone()),
        };
        access.principals =
            access.resolve_principals(cluster, entries.ok(), fleet, &Assumed::new());
        Ok(access)
    }

    /// The access that the same cluster would give in `API` mode.
    pub(crate) fn without_aws_auth(&self, cluster: &Cluster, fleet: &Snapshot) -> Self {
        let mut access = Self {
            mode: Mode::Api,
            aws_auth: Ok(AwsAuth::default()),
            aws_auth_exists: false,
            rbac: self.rbac.clone(),
            node_uses: self.node_uses.clone(),
            principals: BTreeMap::new(),
            entries_unread: self.entries_unread.clone(),
            partition: self.partition.clone(),
        };
        let entries = cluster.entries.items().ok().filter(|_| self.mode.uses_entries());
        access.principals = access.resolve_principals(cluster, entries, fleet, &Assumed::new());
        access
    }

    /// The same access, with what an earlier scan learned from IAM.
    pub(crate) fn assuming(&self, assumed: &Assumed, cluster: &Cluster, fleet: &Snapshot) -> Self {
        let entries = entries_in(self.mode, cluster).ok();
        Self {
            principals: self.resolve_principals(cluster, entries, fleet, assumed),
            ..self.clone()
        }
    }

    /// The cluster's own gaps, and those in what was read but cannot be used.
    pub(crate) fn gaps(access: Option<&Self>, cluster: &Cluster, fleet: &Snapshot) -> Vec<Gap> {
        let mut gaps = cluster.gaps();
        if let Some(Self { aws_auth: Err(unread), mode, .. }) = access
            && cluster.aws_auth.current().is_ok()
        {
            let gap = Gap::in_cluster(&cluster.arn, Source::AwsAuth, unread);
            gaps.push(Gap { essential: mode.uses_aws_auth(), ..gap });
        }
        if let Some(who) = access.and_then(|access| access.undecided().next()) {
            let cause = format!(
                "the mapping of {} or its IAM identity may have changed between the two readings",
                who.principal
            );
            let why =
                Unread::new(Cause::Stale, cause, "Scan that account and this cluster in one run.");
            gaps.push(Gap::in_cluster(&cluster.arn, Source::Iam, &why));
        } else {
            gaps.extend(access.and_then(|access| access.trust_gap(cluster, fleet)));
        }
        gaps
    }

    /// One gap for the first trust policy of a mapped role that is not understood.
    fn trust_gap(&self, cluster: &Cluster, fleet: &Snapshot) -> Option<Gap> {
        let hops = self.working().flat_map(|(who, _)| Trust::new(fleet).behind(&who.principal));
        hops.into_iter().find_map(|hop| {
            let Err(why @ TrustUnknown::NotUnderstood(_)) = hop.trustees else { return None };
            let cause = format!("who can assume {} is unknown, since {why}", hop.role);
            let fix = "Review that policy yourself, and upgrade eks-access-auditor.";
            Some(Gap::in_cluster(
                &cluster.arn,
                Source::Iam,
                &Unread::new(Cause::Failed, cause, fix),
            ))
        })
    }

    /// The principals of which only a later listing of IAM can say whether they exist.
    pub(crate) fn undecided(&self) -> impl Iterator<Item = &PrincipalAccess> {
        self.principals().filter(|who| who.existence == Existence::Undecided)
    }

    /// aws-auth, if it was read and the mode lets it grant anything.
    pub(crate) fn live_aws_auth(&self) -> Option<&AwsAuth> {
        self.aws_auth.as_ref().ok().filter(|_| self.mode.uses_aws_auth())
    }

    /// The mistakes in an aws-auth that counts.
    pub(crate) fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.live_aws_auth().into_iter().flat_map(|aws_auth| &aws_auth.problems)
    }

    /// Those of them that keep rows from loading.
    pub(crate) fn hidden_rows(&self) -> impl Iterator<Item = &Problem> {
        self.problems().filter(|problem| problem.hides_rows())
    }

    /// Whether every source that grants access in this mode is known, so that a principal who is
    /// not listed has none.
    pub(crate) fn complete(&self) -> Result<(), &Unread> {
        match (&self.entries_unread, &self.aws_auth) {
            (Some(unread), _) => Err(unread),
            (None, Err(unread)) if self.mode.uses_aws_auth() => Err(unread),
            (None, _) => Ok(()),
        }
    }

    pub(crate) fn principals(&self) -> impl Iterator<Item = &PrincipalAccess> {
        self.principals.values()
    }

    pub(crate) fn get(&self, key: &PrincipalKey) -> Option<&PrincipalAccess> {
        self.principals.get(key)
    }

    pub(crate) fn has_entry(&self, key: &PrincipalKey) -> bool {
        self.get(key).is_some_and(|who| who.entry.is_some())
    }

    /// The principals that can really get in, each with what it gets.
    pub(crate) fn working(&self) -> impl Iterator<Item = (&PrincipalAccess, &Effective)> {
        self.principals().filter_map(|who| Some((who, who.effective.as_ref()?)))
    }

    /// Whether a person or pipeline with an IAM identity is admin. The hidden creator of a
    /// `CONFIG_MAP` cluster does not count.
    pub(crate) fn has_admin(&self) -> Admin {
        let people = self.working().filter(|(who, _)| who.purpose == Purpose::People);
        let best = people.map(|(_, effective)| effective.admin).max().unwrap_or(Admin::No);
        let accounts = self.mapped_accounts().into_iter().map(|anyone| self.unnamed(&anyone).admin);
        let unseen = self.complete().err().map(|_| Admin::Unknown);
        accounts.chain(unseen).fold(best, Admin::max)
    }

    /// [`Principal::anyone_in`] each account in `mapAccounts`.
    pub(crate) fn mapped_accounts(&self) -> BTreeSet<Principal> {
        let rows = self.live_aws_auth().into_iter().flat_map(|aws_auth| &aws_auth.accounts);
        let anyone =
            |account| Principal::anyone_in(self.partition.as_deref().unwrap_or("aws"), account);
        rows.filter_map(|row| row.account.parse().ok()).map(anyone).collect()
    }

    pub(crate) fn maps_account(&self, account: AccountId) -> bool {
        self.mapped_accounts().iter().any(|anyone| anyone.account == account)
    }

    /// What `mapAccounts` gives a caller that no row or entry names.
    pub(crate) fn unnamed(&self, caller: &Principal) -> Effective {
        Effective::new(caller, Via::MapAccounts, Grant::of_account(caller), self.rbac.as_ref())
    }

    /// Whether the principal is of another partition, whose tokens the cluster cannot verify.
    pub(crate) fn is_out_of_reach(&self, principal: &Principal) -> bool {
        self.partition.as_ref().is_some_and(|own| *own != principal.partition)
    }

    /// Whether this row, which no caller matches, is the one with the role's path that EKS wants
    /// beside the working row of a managed node role.
    pub(crate) fn is_second_row_with_path(&self, row: &Row) -> bool {
        let Ok(role) = row.arn.parse::<Principal>() else { return false };
        let serves = |used: &NodeUse| used.role.to_string().eq_ignore_ascii_case(&row.arn);
        role != role.as_caller()
            && self.node_uses.get(&role.key()).is_some_and(|uses| uses.iter().any(serves))
    }

    fn resolve_principals(
        &self,
        cluster: &Cluster,
        entries: Option<&[AccessEntry]>,
        fleet: &Snapshot,
        assumed: &Assumed,
    ) -> BTreeMap<PrincipalKey, PrincipalAccess> {
        let Some(entries) = entries else { return BTreeMap::new() };
        let capabilities = cluster.capability_roles.items().unwrap_or_default().iter();
        let capabilities: BTreeSet<_> = capabilities.map(Principal::key).collect();
        let cluster_role =
            cluster.details.value().and_then(|it| Some(it.cluster_role.as_ref()?.key()));
        let times = MappingTimes::of(cluster, fleet);
        let resolve = |(key, claims): (PrincipalKey, Claims)| {
            let Claims { principal, row, entry, .. } = &claims;
            let is_hyperpod =
                entry.as_ref().is_some_and(|it| it.entry_type == EntryType::HyperpodLinux);
            // Anyone can choose the name. Only a row lacks the path that proves it.
            let is_service_linked =
                principal.is_service_linked() && (entry.is_none() || principal.has_service_path());
            let reasons = [
                (Usual::Node, self.node_uses.contains_key(&key) || is_hyperpod),
                (Usual::ServiceLinked, is_service_linked),
                (Usual::Capability, capabilities.contains(&key)),
                (Usual::ClusterRole, cluster_role.as_ref() == Some(&key)),
                (Usual::Auditor, self.is_auditor(principal, cluster, fleet)),
            ];
            let usual = reasons.into_iter().find_map(|(usual, holds)| holds.then_some(usual));
            let existence = (assumed.get(&key).cloned()).unwrap_or_else(|| {
                times.existence(principal, row.is_some(), entry.as_ref(), fleet)
            });
            (key, PrincipalAccess::resolve(claims, existence, usual, self.rbac.as_ref()))
        };
        self.claims(entries).into_iter().map(resolve).collect()
    }

    fn is_auditor(&self, principal: &Principal, cluster: &Cluster, fleet: &Snapshot) -> bool {
        let mut names = fleet.auditor_names.iter().map(String::as_str).chain([DEFAULT_ROLE_NAME]);
        principal.account == cluster.arn.account
            && names.any(|name| name.eq_ignore_ascii_case(&principal.name))
            && usual::is_auditor_group_intact(principal, self.rbac.as_ref())
    }

    fn claims(&self, entries: &[AccessEntry]) -> BTreeMap<PrincipalKey, Claims> {
        let mut claims = BTreeMap::new();
        if let Some(aws_auth) = self.live_aws_auth() {
            for (key, (principal, row)) in winning_rows(aws_auth) {
                claims.insert(key, Claims { row: Some(row.clone()), ..Claims::of(principal) });
            }
            for row in aws_auth.rows().filter(|row| Grant::from(*row).is_for_nodes()) {
                if let Some(claims) = caller_of(row).and_then(|role| claims.get_mut(&role.key())) {
                    claims.has_node_row = true;
                }
            }
            // mapAccounts admits anyone under their own ARN, which matters once RBAC binds it.
            let accounts: BTreeSet<_> = aws_auth.accounts.iter().map(|a| &a.account).collect();
            for principal in self.rbac.iter().flat_map(RbacIndex::users_named_by_arn) {
                if accounts.contains(&principal.account.to_string()) {
                    let key = principal.key();
                    claims.entry(key).or_insert(Claims::of(principal)).by_account = true;
                }
            }
            claims.retain(|_, claims| !self.is_out_of_reach(&claims.principal));
        }
        for entry in entries {
            let principal = &entry.principal;
            let claims =
                claims.entry(principal.key()).or_insert_with(|| Claims::of(principal.clone()));
            (claims.principal, claims.entry) = (principal.clone(), Some(entry.clone()));
        }
        claims
    }
}

/// What each source says of one principal.
struct Claims {
    principal: Principal,
    row: Option<Row>,
    entry: Option<AccessEntry>,
    /// Even one that a later row overrides.
    has_node_row: bool,
    /// `mapAccounts` admits it, and a binding names its ARN.
    by_account: bool,
}

impl Claims {
    fn of(principal: Principal) -> Self {
        Self { principal, row: None, entry: None, has_node_row: false, by_account: false }
    }
}

fn entries_in(mode: Mode, cluster: &Cluster) -> Result<&[AccessEntry], &Unread> {
    if mode.uses_entries() { cluster.entries.items() } else { Ok(&[]) }
}

fn load_aws_auth(cluster: &Cluster) -> Result<AwsAuth, Unread> {
    let Some(config_map) = cluster.aws_auth.known().map_err(Clone::clone)? else {
        return Ok(AwsAuth::default());
    };
    AwsAuth::parse(&config_map.data).map_err(|limit| {
        let fix = "Rewrite aws-auth as plain lists, without deep nesting or repeated aliases.";
        Unread::new(Cause::Failed, format!("aws-auth was not checked: {limit}"), fix)
    })
}

/// The caller that a row's ARN matches. The authenticator compares it, as written, with an ARN
/// that has no role path.
pub(crate) fn caller_of(row: &Row) -> Option<Principal> {
    row.arn.parse().ok().filter(|principal: &Principal| *principal == principal.as_caller())
}

/// The row that the authenticator picks for each caller: the last in `mapRoles`, else the last in
/// `mapUsers`.
pub(crate) fn winning_rows(aws_auth: &AwsAuth) -> BTreeMap<PrincipalKey, (Principal, &Row)> {
    let weakest_first = aws_auth.users.iter().chain(&aws_auth.roles);
    weakest_first.filter_map(|row| caller_of(row).map(|who| (who.key(), (who, row)))).collect()
}
