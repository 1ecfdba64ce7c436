//! A snapshot holds everything that one scan read. The rules need no other input.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AccountId, Candidate, Cause, Cluster, ClusterArn, ClusterFilter, ControlPolicies, Directory,
    Gap, Iam, IdentityPolicies, Principal, Reading, Source, Unread, Version, Versioned,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub schema_version: Version<{ Snapshot::VERSION }>,
    /// When the scan began.
    pub taken_at: Timestamp,
    /// This is `None` unless the scan was asked to cover the organization.
    pub organization: Option<Reading<Organization>>,
    /// This is `None` unless the organization's accounts were listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_policies: Option<Reading<ControlPolicies>>,
    /// The name of each organizational unit, by its ID. This is `None` if no account is in a unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit_names: Option<Reading<BTreeMap<String, String>>>,
    /// Every account that the scan was to cover, whether or not it was read.
    pub accounts: BTreeMap<AccountId, Account>,
    /// The `--account`, `--region` and `--cluster` values that narrowed the scan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_accounts: Vec<AccountId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_regions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_clusters: Vec<String>,
    /// The names of the member roles that the auditor assumed, apart from the default one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub auditor_names: BTreeSet<String>,
    /// The role or user whose credentials the scan began with. A role's path is missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scanned_by: Option<Principal>,
    /// What was read from Identity Center. This is `None` unless `identity_center` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directory: Option<Reading<Directory>>,
    /// The clusters are sorted by ARN.
    pub clusters: Vec<Cluster>,
}

impl Versioned for Snapshot {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Organization {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Every member account, whether or not it is active.
    pub members: BTreeSet<AccountId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    pub name: Option<String>,
    /// The IDs of the root and the organizational units above the account.
    pub units: Vec<String>,
    /// Why the account's role could not be assumed.
    pub unread: Option<Unread>,
    /// Why the account's enabled Regions could not be listed, and had to be guessed.
    pub regions_unread: Option<Unread>,
    /// Each Region in scope, with the names of all its clusters, even in a narrowed scan.
    pub regions: BTreeMap<String, Reading<BTreeSet<String>>>,
    pub iam: Reading<Iam>,
    #[serde(default = "Reading::not_in_earlier_release")]
    pub identity_policies: Reading<IdentityPolicies>,
}

impl Account {
    /// Returns an account that could not be read.
    pub(crate) fn unread(name: Option<String>, units: Vec<String>, why: Unread) -> Self {
        Self {
            name,
            units,
            regions_unread: None,
            regions: BTreeMap::new(),
            iam: Reading::Unread(why.clone()),
            identity_policies: Reading::Unread(why.clone()),
            unread: Some(why),
        }
    }

    /// Returns an account outside the scan, to hold the roles that a plan shows.
    pub(crate) fn stand_in() -> Self {
        let why = Unread::new(Cause::Skipped, "only the plan was read", "Scan the account.");
        Self::unread(None, Vec::new(), why)
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.unread.as_ref().is_some_and(|why| why.kind == Cause::Skipped)
    }

    fn gaps(&self, id: AccountId) -> Vec<Gap> {
        if let Some(unread) = &self.unread {
            return vec![Gap::in_account(id, Source::Account, unread)];
        }
        let account_wide = [
            (Source::Regions, self.regions_unread.as_ref()),
            (Source::Iam, self.iam.live().err()),
            // The gap in IAM already says that its policies are unread.
            (
                Source::IdentityPolicies,
                self.iam.live().ok().and(self.identity_policies.live().err()),
            ),
        ];
        let account_wide = account_wide
            .into_iter()
            .filter_map(|(source, why)| Some(Gap::in_account(id, source, why?)));
        let regions = self.regions.iter().filter_map(|(region, listing)| {
            let gap = Gap::in_account(id, Source::Region, listing.live().err()?);
            Some(Gap { region: Some(region.clone()), ..gap })
        });
        account_wide.chain(regions).collect()
    }
}

impl Snapshot {
    pub(crate) fn empty(taken_at: Timestamp) -> Self {
        Self {
            schema_version: Version,
            taken_at,
            organization: None,
            control_policies: None,
            unit_names: None,
            accounts: BTreeMap::new(),
            only_accounts: Vec::new(),
            only_regions: Vec::new(),
            only_clusters: Vec::new(),
            auditor_names: BTreeSet::new(),
            scanned_by: None,
            directory: None,
            clusters: Vec::new(),
        }
    }

    pub(crate) fn keep_accounts(&mut self, is_kept: impl Fn(AccountId) -> bool) {
        self.accounts.retain(|id, _| is_kept(*id));
        self.clusters.retain(|cluster| is_kept(cluster.arn.account));
    }

    /// Finds the one cluster that has this name or ARN.
    pub(crate) fn cluster(&self, name_or_arn: &str) -> Result<&Cluster, super::arn::SelectError> {
        let arn =
            ClusterArn::select(self.clusters.iter().map(|cluster| &cluster.arn), name_or_arn)?;
        let found = self.clusters.iter().find(|cluster| cluster.arn == *arn);
        found.ok_or_else(|| super::arn::SelectError::Unknown(name_or_arn.to_owned()))
    }

    /// Returns the gaps in the organization, its accounts, their Regions and Identity Center.
    pub(crate) fn fleet_gaps(&self) -> Vec<Gap> {
        let organization = self.organization.as_ref().and_then(|org| org.live().err());
        let accounts = self.accounts.iter().flat_map(|(id, account)| account.gaps(*id));
        let control_policies = self.control_policies.as_ref().and_then(|scps| scps.live().err());
        [(Source::Organization, organization), (Source::ControlPolicies, control_policies)]
            .into_iter()
            .filter_map(|(source, why)| Some(Gap::new(source, why?)))
            .chain(accounts)
            .chain(self.directory_gap())
            .collect()
    }

    /// Only reports and the sign-off sheet have this gap, because it changes no answer.
    pub(crate) fn unit_names_gap(&self) -> Option<Gap> {
        Some(Gap::new(Source::UnitNames, self.unit_names.as_ref()?.live().err()?))
    }

    /// Returns what was read of Identity Center.
    pub(crate) fn people(&self) -> Option<&Directory> {
        self.directory.as_ref()?.value()
    }

    /// Identity Center gets one gap, however many of its roles were not read.
    fn directory_gap(&self) -> Option<Gap> {
        let directory = self.directory.as_ref()?;
        let mut roles =
            directory.value().into_iter().flat_map(|directory| directory.roles.values());
        let unread = directory.live().err().or_else(|| roles.find_map(|role| role.live().err()));
        Some(Gap::new(Source::IdentityCenter, unread?))
    }

    /// Returns the names of the clusters in this ARN's account and Region, if the scan covered that
    /// Region.
    pub(crate) fn listing(&self, arn: &ClusterArn) -> Option<&Reading<BTreeSet<String>>> {
        self.accounts.get(&arn.account)?.regions.get(&arn.region)
    }

    /// Returns the root and the organizational units above an account. The list is empty if they
    /// were not read.
    pub(crate) fn units_of(&self, account: AccountId) -> &[String] {
        self.accounts.get(&account).map_or(&[], |account| &account.units)
    }

    /// Selects the clusters that the scan's `--account`, `--region` and `--cluster` allow.
    pub(crate) fn filter(&self) -> ClusterFilter {
        ClusterFilter::of_scan(&self.only_accounts, &self.only_regions, &self.only_clusters)
    }

    /// Whether the scan's `--account`, `--region` and `--cluster` allow this cluster.
    pub(crate) fn wanted(&self, arn: &ClusterArn) -> bool {
        self.filter().matches(arn)
    }

    /// Drops the accounts, Regions and clusters that are outside the scope of `scan`.
    pub(crate) fn narrow_like(&mut self, scan: &Self) {
        let filter = scan.filter();
        self.clusters.retain(|cluster| filter.matches(&cluster.arn));
        self.accounts.retain(|id, _| filter.may_match(*id));
        for account in self.accounts.values_mut() {
            account.regions.retain(|region, _| {
                filter.may_match(Candidate { region: Some(region), ..Candidate::default() })
            });
        }
    }

    /// Copies the `--account`, `--region` and `--cluster` values of another scan.
    pub(crate) fn take_narrowing(&mut self, other: &Self) {
        self.only_accounts.clone_from(&other.only_accounts);
        self.only_regions.clone_from(&other.only_regions);
        self.only_clusters.clone_from(&other.only_clusters);
    }
}
