//! Resolves each principal's access from the mode, aws-auth, access entries, policies and RBAC.

use std::collections::{BTreeMap, BTreeSet};

use super::existence::MappingTimes;
use super::mapping::{self, Mappings, entries_in, load_aws_auth};
use super::session_names::SessionNames;
use super::standard_grant::is_auditor_group_intact;
use super::{
    Admin, Assumed, Effective, Existence, Grant, NodeUse, PrincipalAccess, Purpose, RbacIndex,
    StandardGrant, Via, is_reserved_name, node,
};
use crate::model::{
    AUDITOR_GROUP, AccessEntry, AccountId, Cause, Cluster, DEFAULT_ROLE_NAME, EntryType, Mode,
    Principal, PrincipalKey, PrincipalKind, Reading, Snapshot, Unread,
};
use crate::parse::aws_auth::{AwsAuth, Problem, Row};

/// The access to one cluster, as far as its sources were read.
///
/// To ask "what if", change a clone of the [`Cluster`] and resolve that.
#[derive(Debug, Clone)]
pub(crate) struct Access {
    pub mode: Mode,
    /// What the authenticator would load from aws-auth, even if the mode ignores it.
    pub aws_auth: Result<AwsAuth, Unread>,
    /// False only if aws-auth is known to be absent.
    pub aws_auth_exists: bool,
    /// `None` if RBAC was not read.
    pub rbac: Option<RbacIndex>,
    /// The node groups and Fargate profiles that each role serves.
    pub node_uses: BTreeMap<PrincipalKey, Vec<NodeUse>>,
    /// Empty if the entries are unread, since any row might be overridden by one.
    principals: BTreeMap<PrincipalKey, PrincipalAccess>,
    entries_unread: Option<Unread>,
    /// `None` for a file, which may be meant for any partition.
    partition: Option<String>,
}

impl Access {
    /// Fails only if the mode is unknown. `fleet` supplies each account's IAM.
    pub(crate) fn resolve(cluster: &Cluster, fleet: &Snapshot) -> Result<Self, Unread> {
        let Some(details) = cluster.details.live_or_copy().map_err(Clone::clone)? else {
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
            partition: mapping::partition(cluster).map(str::to_owned),
        };
        if let Some(rbac) = &mut access.rbac {
            let rows =
                access.aws_auth.iter().flat_map(AwsAuth::rows).filter_map(mapping::caller_of);
            let entries = entries.unwrap_or_default().iter().map(|entry| entry.principal.clone());
            let bound = rbac.usernames().chain(rbac.group_names());
            rbac.session_names = SessionNames::new(bound, rows.chain(entries), fleet);
        }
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

    /// Resolves the access again, with `assumed` in place of what IAM says about those principals.
    /// The assumptions come from an earlier scan.
    pub(crate) fn assuming(&self, assumed: &Assumed, cluster: &Cluster, fleet: &Snapshot) -> Self {
        let entries = entries_in(self.mode, cluster).ok();
        Self {
            principals: self.resolve_principals(cluster, entries, fleet, assumed),
            ..self.clone()
        }
    }

    /// Lists the principals whose existence only a later listing of IAM can decide.
    pub(crate) fn undecided(&self) -> impl Iterator<Item = &PrincipalAccess> {
        self.principals().filter(|who| who.existence == Existence::Undecided)
    }

    /// Returns aws-auth if it was read and the authentication mode uses it.
    pub(crate) fn live_aws_auth(&self) -> Option<&AwsAuth> {
        self.aws_auth.as_ref().ok().filter(|_| self.mode.uses_aws_auth())
    }

    /// Lists the mistakes in aws-auth, if the authentication mode uses it.
    pub(crate) fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.live_aws_auth().into_iter().flat_map(|aws_auth| &aws_auth.problems)
    }

    /// Lists the mistakes in aws-auth that keep rows from loading.
    pub(crate) fn hidden_rows(&self) -> impl Iterator<Item = &Problem> {
        self.problems().filter(|problem| problem.hides_rows())
    }

    /// Succeeds if every source that grants access in this mode was read. A principal that is not
    /// listed then has no access.
    pub(crate) fn complete(&self) -> Result<(), &Unread> {
        match (&self.entries_unread, &self.aws_auth) {
            (Some(unread), _) => Err(unread),
            (None, Err(unread)) if self.mode.uses_aws_auth() => Err(unread),
            (None, _) => Ok(()),
        }
    }

    pub(crate) fn principals(&self) -> impl ExactSizeIterator<Item = &PrincipalAccess> {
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
        self.has_admin_among(|_| true)
    }

    /// Like [`Self::has_admin`], but a mapped principal counts only if `counts` says so.
    pub(crate) fn has_admin_among(&self, counts: impl Fn(&PrincipalAccess) -> bool) -> Admin {
        let people = self.working().filter(|(who, effective)| {
            who.purpose == Purpose::People && effective.admin != Admin::No && counts(who)
        });
        let best = people.map(|(_, effective)| effective.admin).max().unwrap_or(Admin::No);
        let accounts = self.mapped_accounts().into_iter().map(|anyone| self.unnamed(&anyone).admin);
        let unseen = self.complete().err().map(|_| Admin::Unknown);
        accounts.chain(unseen).fold(best, Admin::max)
    }

    /// Returns [`Principal::anyone_in`] each account in `mapAccounts`.
    pub(crate) fn mapped_accounts(&self) -> BTreeSet<Principal> {
        mapping::accounts(self.live_aws_auth(), self.partition.as_deref())
    }

    pub(crate) fn maps_account(&self, account: AccountId) -> bool {
        self.mapped_accounts().iter().any(|anyone| anyone.account == account)
    }

    /// What `mapAccounts` gives a caller that no row or entry names.
    pub(crate) fn unnamed(&self, caller: &Principal) -> Effective {
        Effective::new(caller, Via::MapAccounts, Grant::of_account(caller), self.rbac.as_ref())
    }

    /// Whether the principal is in another partition, whose tokens the cluster cannot verify.
    pub(crate) fn is_out_of_reach(&self, principal: &Principal) -> bool {
        self.partition.as_ref().is_some_and(|own| *own != principal.partition)
    }

    /// Whether this row names a managed node role with its path. No caller matches such a row, but
    /// EKS wants it beside the role's working row.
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
            cluster.details.value().and_then(|details| Some(details.cluster_role.as_ref()?.key()));
        let times = MappingTimes::of(cluster, fleet);
        let resolve = |(key, mappings): (PrincipalKey, Mappings)| {
            let Mappings { principal, row, entry, .. } = &mappings;
            let is_hyperpod =
                entry.as_ref().is_some_and(|entry| entry.entry_type == EntryType::HyperpodLinux);
            let existence = (assumed.get(&key).cloned()).unwrap_or_else(|| {
                times.existence(principal, row.is_some(), entry.as_ref(), fleet)
            });
            let is_service_linked = existence.may_be_service_linked(principal)
                && (entry.is_none() || principal.has_service_path());
            let reasons = [
                (StandardGrant::Node, self.node_uses.contains_key(&key) || is_hyperpod),
                (StandardGrant::ServiceLinked, is_service_linked),
                (StandardGrant::Capability, capabilities.contains(&key)),
                (StandardGrant::ClusterRole, cluster_role.as_ref() == Some(&key)),
                (StandardGrant::Auditor, self.is_auditor(principal, cluster, fleet)),
            ];
            let standard =
                reasons.into_iter().find_map(|(standard, holds)| holds.then_some(standard));
            (key, PrincipalAccess::resolve(mappings, existence, standard, self.rbac.as_ref()))
        };
        mapping::by_principal(cluster, self.live_aws_auth(), entries)
            .into_iter()
            .map(resolve)
            .collect()
    }

    fn is_auditor(&self, principal: &Principal, cluster: &Cluster, fleet: &Snapshot) -> bool {
        let mut names = fleet.auditor_names.iter().map(String::as_str).chain([DEFAULT_ROLE_NAME]);
        let is_member_role = principal.kind == PrincipalKind::Role
            && names.any(|name| name.eq_ignore_ascii_case(&principal.name));
        let is_caller = fleet.scanned_by.as_ref().is_some_and(|own| own.key() == principal.key());
        principal.account == cluster.arn.account
            && (is_member_role || is_caller)
            && is_auditor_group_intact(principal, self.rbac.as_ref())
    }

    /// Whether the grant allows no more than an auditor's, whoever holds it. Another deployment, or
    /// a scan inside the network, may call as any principal.
    pub(crate) fn is_like_auditors(&self, principal: &Principal, grant: &Grant) -> bool {
        let rbac = self.rbac.as_ref();
        let is_name_unused = !is_reserved_name(&grant.username)
            && rbac
                .is_none_or(|rbac| rbac.bound_to_username(principal, &grant.username).is_empty());
        let renamed = Grant { username: AUDITOR_GROUP.to_owned(), ..grant.clone() };
        grant.groups.contains(AUDITOR_GROUP)
            && is_name_unused
            && StandardGrant::Auditor.covers(principal, &renamed)
            && is_auditor_group_intact(principal, rbac)
    }
}
