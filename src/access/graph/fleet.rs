//! Holds the parts of the graph that all the clusters of a snapshot share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use super::callers::IamEdges;
use super::kubernetes::ClusterGraph;
use crate::access::Access;
use crate::access::entrants::entrants;
use crate::access::iam::PolicyIndex;
use crate::access::memo::Memo;
use crate::access::trust::{TrustIndex, TrustPolicy};
use crate::model::{AccountId, Cluster, ClusterArn, PodIdentity, PrincipalKey, Snapshot};

/// The access graph of one snapshot. Build one, and share it. Each part is built when a search
/// first reaches it.
pub(crate) struct Graph<'a> {
    pub fleet: &'a Snapshot,
    pub trust: TrustIndex<'a>,
    pub policies: PolicyIndex<'a>,
    pub(super) edges: IamEdges,
    /// The clusters whose pods lead into another cluster.
    clusters: Memo<ClusterArn, Option<Arc<ClusterGraph>>>,
    index: OnceLock<ClusterIndex>,
}

/// Each `usize` is a position in the snapshot's clusters, or in a cluster's associations.
#[derive(Default)]
struct ClusterIndex {
    by_issuer: BTreeMap<String, usize>,
    by_account: BTreeMap<AccountId, Vec<usize>>,
    /// The associations, by the role whose credentials their pods get.
    associations: BTreeMap<PrincipalKey, Vec<(usize, usize)>>,
    is_whole_fleet: bool,
    has_all_iam: bool,
    without_policies: Option<AccountId>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(fleet: &'a Snapshot) -> Self {
        let (trust, policies) = (TrustIndex::new(fleet), PolicyIndex::new(fleet));
        Self {
            fleet,
            trust,
            policies,
            edges: IamEdges::default(),
            clusters: Memo::default(),
            index: OnceLock::new(),
        }
    }

    /// Builds the graph as it would be if these accounts had one more SCP, which only denies.
    pub(crate) fn with_scp(fleet: &'a Snapshot, scp: &str, accounts: BTreeSet<AccountId>) -> Self {
        Self { policies: PolicyIndex::with_scp(fleet, scp, accounts), ..Self::new(fleet) }
    }

    fn index(&self) -> &ClusterIndex {
        self.index.get_or_init(|| {
            let mut index = ClusterIndex::default();
            for (position, cluster) in self.fleet.clusters.iter().enumerate() {
                if let Some(issuer) = cluster.oidc_issuer() {
                    index.by_issuer.entry(issuer.to_owned()).or_insert(position);
                }
                index.by_account.entry(cluster.arn.account).or_default().push(position);
                for (number, pods) in associations(cluster).unwrap_or_default().iter().enumerate() {
                    let role = pods.target_role.as_ref().unwrap_or(&pods.role);
                    index.associations.entry(role.key()).or_default().push((position, number));
                }
            }
            let accounts = &self.fleet.accounts;
            index.is_whole_fleet = self.fleet.only_accounts.is_empty()
                && accounts.keys().all(|account| index.has_all_of(*account, self.fleet));
            index.has_all_iam = accounts.values().all(|account| account.iam.value().is_some());
            index.without_policies = accounts.keys().copied().find(|id| self.lacks_policies(*id));
            index
        })
    }

    pub(super) fn cluster_with_issuer(&self, issuer: &str) -> Option<&'a Cluster> {
        self.fleet.clusters.get(*self.index().by_issuer.get(issuer)?)
    }

    pub(super) fn clusters_in(&self, account: AccountId) -> impl Iterator<Item = &'a Cluster> {
        let positions = self.index().by_account.get(&account).into_iter().flatten();
        positions.map(|position| &self.fleet.clusters[*position])
    }

    /// Lists the associations whose pods get the credentials of this role.
    pub(crate) fn associations_of(
        &self,
        role: &PrincipalKey,
    ) -> impl Iterator<Item = (&'a Cluster, &'a PodIdentity)> + use<'a, '_> {
        self.index().associations.get(role).into_iter().flatten().filter_map(
            |(position, number)| {
                let cluster = &self.fleet.clusters[*position];
                Some((cluster, associations(cluster)?.get(*number)?))
            },
        )
    }

    /// Whether only pods use the role, and none of them is known to have its session tags disabled.
    pub(super) fn may_always_have_tags(&self, role: &TrustPolicy) -> bool {
        role.is_only_for_pods()
            && self.associations_of(&role.role.key()).all(|(_, pods)| pods.has_session_tags)
    }

    /// Whether the snapshot describes every cluster of the account.
    pub(super) fn has_all_of(&self, account: AccountId) -> bool {
        self.index().has_all_of(account, self.fleet)
    }

    /// Whether the snapshot describes every cluster of the accounts that the user scans. A shard's
    /// snapshot does not, and neither does a narrowed scan's.
    pub(super) fn is_whole_fleet(&self) -> bool {
        self.index().is_whole_fleet
    }

    pub(super) fn has_all_iam(&self) -> bool {
        self.index().has_all_iam
    }

    /// Whether the scan was to cover the account, and did not read its identity policies. What the
    /// user left out of the scan is outside the fleet, like a repository on GitHub.
    pub(crate) fn lacks_policies(&self, account: AccountId) -> bool {
        self.fleet.accounts.contains_key(&account) && !self.policies.has_read(account)
    }

    /// Returns the first account that [lacks its policies](Self::lacks_policies).
    pub(super) fn without_policies(&self) -> Option<AccountId> {
        self.index().without_policies
    }

    /// Returns `None` if the cluster could not be described.
    pub(super) fn inside(&self, cluster: &Cluster) -> Option<Arc<ClusterGraph>> {
        self.clusters.get(&cluster.arn, || {
            let access = Access::resolve(cluster, self.fleet).ok()?;
            let entrants = entrants(cluster, &access, self.fleet).into();
            Some(Arc::new(ClusterGraph::new(cluster, &access, &entrants, None, &|_| false)))
        })
    }
}

impl ClusterIndex {
    fn has_all_of(&self, id: AccountId, fleet: &Snapshot) -> bool {
        let Some(account) = fleet.accounts.get(&id) else { return false };
        let positions = self.by_account.get(&id).into_iter().flatten();
        let described = positions.filter(|it| fleet.clusters[**it].details.value().is_some());
        // A Region that a policy denies to the whole account holds no cluster that anyone uses.
        let listed = account.regions.values().map(|listing| match listing.live_or_copy() {
            Ok(names) => Some(names.map_or(0, BTreeSet::len)),
            Err(why) => why.is_explicit_deny.then_some(0),
        });
        account.unread.is_none()
            && !account.regions.is_empty()
            && fleet.only_clusters.is_empty()
            && listed.sum::<Option<usize>>() == Some(described.count())
    }
}

/// Returns `None` if the cluster's Pod Identity associations were not read.
pub(super) fn associations(cluster: &Cluster) -> Option<&[PodIdentity]> {
    cluster.pod_identities.as_ref()?.items().ok()
}
