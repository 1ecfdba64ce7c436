//! The names in a snapshot and whether each source was read, without what the sources held.
//!
//! The end of a run needs no more than this, so a sharded scan never holds every cluster's access
//! while it reports and alerts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Account, AccountId, Cluster, ClusterArn, ClusterFilter, Gap, Reading, RoutingLabels, Snapshot,
    Source,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FleetOutline {
    /// When the scan began.
    pub taken_at: Timestamp,
    /// Whether the organization's accounts were listed. This is `None` if the scan did not try.
    pub was_organization_read: Option<bool>,
    /// The `--account`, `--region` and `--cluster` values that narrowed the scan.
    pub only_accounts: Vec<AccountId>,
    pub only_regions: Vec<String>,
    pub only_clusters: Vec<String>,
    /// Every account that the scan was to cover, whether or not it was read.
    pub accounts: BTreeMap<AccountId, AccountOutline>,
    pub clusters: BTreeMap<ClusterArn, ClusterOutline>,
    /// The gaps in the organization, its accounts, their Regions and Identity Center.
    pub gaps: BTreeSet<Gap>,
    /// Those of [`IAM_SOURCES`] that were read.
    pub read: BTreeSet<IamSource>,
    pub unit_names: BTreeMap<String, String>,
}

/// The sources that say who is behind a role and what it may do in AWS. A scan can do without them.
pub(crate) const IAM_SOURCES: [Source; 4] =
    [Source::Iam, Source::IdentityPolicies, Source::ControlPolicies, Source::IdentityCenter];

/// One of [`IAM_SOURCES`], with its account unless it is the whole organization's.
pub(crate) type IamSource = (Source, Option<AccountId>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AccountOutline {
    pub name: Option<String>,
    /// The IDs of the root and the organizational units above the account.
    pub units: Vec<String>,
    /// Whether the auditor could assume its role in the account.
    pub was_entered: bool,
    /// Whether the account's enabled Regions were listed, and did not have to be guessed.
    pub were_regions_listed: bool,
    /// Each Region in scope, with the names of all its clusters, even in a narrowed scan.
    pub regions: BTreeMap<String, Reading<BTreeSet<String>>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterOutline {
    /// Whether sign-ins were asked for, and the cluster's authenticator log is off.
    pub lacks_sign_in_log: bool,
}

impl Snapshot {
    pub(crate) fn outline(&self) -> FleetOutline {
        let accounts = self.accounts.iter().map(|(id, account)| (*id, account.into()));
        let clusters = self.clusters.iter().map(|cluster| (cluster.arn.clone(), cluster.into()));
        FleetOutline {
            taken_at: self.taken_at,
            was_organization_read: self.organization.as_ref().map(|org| org.live().is_ok()),
            only_accounts: self.only_accounts.clone(),
            only_regions: self.only_regions.clone(),
            only_clusters: self.only_clusters.clone(),
            accounts: accounts.collect(),
            clusters: clusters.collect(),
            gaps: self.fleet_gaps().into_iter().chain(self.unit_names_gap()).collect(),
            unit_names: self
                .unit_names
                .as_ref()
                .and_then(Reading::value)
                .cloned()
                .unwrap_or_default(),
            read: self.iam_sources_read(),
        }
    }

    fn iam_sources_read(&self) -> BTreeSet<IamSource> {
        let of_accounts = self.accounts.iter().flat_map(|(id, account)| {
            [
                (Source::Iam, Some(*id), account.iam.live().is_ok()),
                (Source::IdentityPolicies, Some(*id), account.identity_policies.live().is_ok()),
            ]
        });
        let has_scps = self.control_policies.as_ref().is_some_and(|it| it.live().is_ok());
        let has_people = self.directory.as_ref().is_some_and(|it| it.live().is_ok());
        let shared =
            [(Source::ControlPolicies, None, has_scps), (Source::IdentityCenter, None, has_people)];
        let read = of_accounts.chain(shared).filter(|(.., is_read)| *is_read);
        read.map(|(source, account, _)| (source, account)).collect()
    }
}

impl From<&Account> for AccountOutline {
    fn from(account: &Account) -> Self {
        Self {
            name: account.name.clone(),
            units: account.units.clone(),
            was_entered: account.unread.is_none(),
            were_regions_listed: account.unread.is_none() && account.regions_unread.is_none(),
            regions: account.regions.clone(),
        }
    }
}

impl From<&Cluster> for ClusterOutline {
    fn from(cluster: &Cluster) -> Self {
        Self { lacks_sign_in_log: cluster.lacks_sign_in_log() }
    }
}

impl FleetOutline {
    /// Returns the labels of a gap that belongs to no cluster.
    pub(crate) fn labels_of(&self, account: Option<AccountId>) -> RoutingLabels {
        RoutingLabels { units: self.units_of(account).to_vec(), ..RoutingLabels::default() }
    }

    pub(crate) fn units_of(&self, account: Option<AccountId>) -> &[String] {
        account.and_then(|id| self.accounts.get(&id)).map_or(&[], |account| &account.units)
    }

    /// Adds the accounts of another shard of the same scan.
    pub(crate) fn add(&mut self, other: Self) {
        self.accounts.extend(other.accounts);
        self.clusters.extend(other.clusters);
        self.gaps.extend(other.gaps);
        self.read.extend(other.read);
    }

    /// Whether the scan's scope includes this cluster.
    pub(crate) fn wanted(&self, arn: &ClusterArn) -> bool {
        ClusterFilter::of_scan(&self.only_accounts, &self.only_regions, &self.only_clusters)
            .matches(arn)
    }

    pub(crate) fn is_narrowed_within_accounts(&self) -> bool {
        !self.only_regions.is_empty() || !self.only_clusters.is_empty()
    }
}
