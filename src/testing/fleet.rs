//! What a scan reads above the clusters: the organization, its accounts and their IAM.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Cluster, HUB, NOW, PRINCIPALS_CREATED, denied, principal};
use crate::model::{
    Account, AccountId, Iam, Identity, Organization, Principal, PrincipalKind, Reading, Snapshot,
    Source,
};

/// Covers [`HUB`] and the account of each cluster. Each role or user that a cluster names in one
/// of them exists, unless it is deleted here.
#[derive(Clone)]
pub(crate) struct Fleet {
    at: Timestamp,
    organization: Option<Result<(), crate::model::Unread>>,
    accounts: BTreeSet<AccountId>,
    /// `None` marks a deleted principal.
    principals: Vec<(Principal, Option<Timestamp>)>,
    unread: BTreeSet<(AccountId, Source)>,
}

impl Fleet {
    pub(crate) fn new() -> Self {
        Self {
            at: NOW,
            organization: None,
            accounts: BTreeSet::from([HUB.parse().unwrap()]),
            principals: Vec::new(),
            unread: BTreeSet::new(),
        }
    }

    /// The time of the scan.
    pub(crate) fn at(self, at: Timestamp) -> Self {
        Self { at, ..self }
    }

    /// Scans with `--org`. Every account that is covered is a member.
    pub(crate) fn org(self) -> Self {
        Self { organization: Some(Ok(())), ..self }
    }

    /// Scans with `--org`, and is denied the list of accounts.
    pub(crate) fn org_unread(self) -> Self {
        Self { organization: Some(Err(denied())), ..self }
    }

    /// Covers an account that may have no cluster.
    pub(crate) fn account(mut self, id: &str) -> Self {
        self.accounts.insert(id.parse().unwrap());
        self
    }

    /// Creates a role or user, or recreates it with this path and time.
    pub(crate) fn create_principal(mut self, arn: &str, created: Timestamp) -> Self {
        self.principals.push((principal(arn), Some(created)));
        self
    }

    /// The role or user stays deleted, whatever still names it.
    pub(crate) fn delete_principal(mut self, arn: &str) -> Self {
        self.principals.push((principal(arn), None));
        self
    }

    /// The scan was denied the account's `Iam`, or the whole `Account`.
    pub(crate) fn unread_in(mut self, account: &str, source: Source) -> Self {
        assert!(matches!(source, Source::Iam | Source::Account), "{source} is not an account's");
        self.unread.insert((account.parse().unwrap(), source));
        self.account(account)
    }

    pub(crate) fn snapshot<'a>(&self, clusters: impl IntoIterator<Item = &'a Cluster>) -> Snapshot {
        let at = self.at;
        let mut clusters: Vec<_> = clusters.into_iter().collect();
        clusters.sort_by_key(|cluster| &cluster.arn);
        let mut members = self.accounts.clone();
        members.extend(clusters.iter().map(|cluster| cluster.arn.account));
        let accounts = members.iter().map(|id| (*id, self.read_account(*id, &clusters))).collect();
        let organization = self.organization.clone().map(|read| match read {
            Ok(()) => Reading::Read { at, value: Organization { members } },
            Err(why) => Reading::Unread(why),
        });
        clusters.retain(|cluster| !self.unread.contains(&(cluster.arn.account, Source::Account)));
        let clusters = clusters.iter().map(|cluster| cluster.build_at(at)).collect();
        Snapshot { organization, accounts, clusters, ..Snapshot::empty(at) }
    }

    fn read_account(&self, id: AccountId, clusters: &[&Cluster]) -> Account {
        let at = self.at;
        let name = self.organization.as_ref().map(|_| format!("account-{id}"));
        if self.unread.contains(&(id, Source::Account)) {
            return Account::unread(name, Vec::new(), denied());
        }
        let mut regions = BTreeMap::from([(super::REGION.to_owned(), BTreeSet::new())]);
        for Cluster { arn, .. } in clusters.iter().filter(|cluster| cluster.arn.account == id) {
            regions.entry(arn.region.clone()).or_default().insert(arn.name.clone());
        }
        let regions = regions.into_iter().map(|(name, value)| (name, Reading::Read { at, value }));
        let iam = if self.unread.contains(&(id, Source::Iam)) {
            Reading::Unread(denied())
        } else {
            Reading::Read { at, value: self.iam(id, clusters) }
        };
        let (units, regions) = (Vec::new(), regions.collect());
        Account { name, units, unread: None, regions_unread: None, regions, iam }
    }

    fn iam(&self, account: AccountId, clusters: &[&Cluster]) -> Iam {
        let mut named: Vec<_> = clusters.iter().flat_map(|cluster| cluster.principals()).collect();
        // aws-auth names roles without their paths, so the longest spelling is the true one. Of
        // those, the first is kept.
        named.reverse();
        named.sort_by_key(|arn| arn.to_string().len());
        let named = named.into_iter().map(|arn| (arn, Some(PRINCIPALS_CREATED)));
        let mut by_name = BTreeMap::new();
        for (arn, created) in named.chain(self.principals.iter().cloned()) {
            if arn.account == account
                && matches!(arn.kind, PrincipalKind::Role | PrincipalKind::User)
            {
                let key = (arn.kind, arn.name.to_lowercase());
                by_name.insert(key, created.map(|created_at| Identity { arn, created_at }));
            }
        }
        by_name.into_values().flatten().collect()
    }
}
