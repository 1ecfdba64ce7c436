//! Builds a snapshot: the clusters, and the organization, accounts and IAM around them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::Value;

use super::builders::policies::{Policies, ROOT, Scp, permit};
use super::builders::{Cluster, HUB, PRINCIPALS_CREATED, REGION};
use super::convert::{denied, principal};
use super::identity_policies::{control_policies, identity_policies};
use super::suite::NOW;
use super::trust;
use crate::access::Access;
use crate::model::{
    Account, AccountId, Directory, Group, Iam, Identity, Instance, Organization, Person,
    PersonStatus, Principal, PrincipalKey, PrincipalKind, Reading, Snapshot, Source,
};

/// A principal and its creation time. `None` marks a deleted principal.
type Created = (Principal, Option<Timestamp>);

/// A fleet covers [`HUB`] and the account of each cluster. If a cluster names a role or user of one
/// of those accounts, that principal exists, unless the test deletes it.
#[derive(Clone)]
pub(crate) struct Fleet {
    at: Timestamp,
    organization: Option<Result<(), crate::model::Unread>>,
    accounts: BTreeSet<AccountId>,
    /// The principals that the test added or deleted.
    principals: Vec<Created>,
    unread: BTreeSet<(AccountId, Source)>,
    /// The trust policies that the test set. Every other role admits nobody.
    trust_policies: BTreeMap<PrincipalKey, String>,
    policies: BTreeMap<PrincipalKey, Policies>,
    /// `None` unless the scan reads SCPs.
    scps: Option<Vec<Scp>>,
    directory: Option<Reading<Directory>>,
}

impl Fleet {
    pub(crate) fn new() -> Self {
        Self {
            at: NOW,
            organization: None,
            accounts: BTreeSet::from([HUB.parse().unwrap()]),
            principals: Vec::new(),
            unread: BTreeSet::new(),
            trust_policies: BTreeMap::new(),
            policies: BTreeMap::new(),
            scps: None,
            directory: None,
        }
    }

    /// Sets the time of the scan.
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

    /// Adds an account to the scan, whether or not it has a cluster.
    pub(crate) fn account(mut self, id: &str) -> Self {
        self.accounts.insert(id.parse().unwrap());
        self
    }

    /// Creates a role or user, or recreates it with this path and time.
    pub(crate) fn create_principal(mut self, arn: &str, created: Timestamp) -> Self {
        self.principals.push((principal(arn), Some(created)));
        self
    }

    /// Creates a role with a trust policy of these statements, from the `trust` module.
    pub(crate) fn trusting(mut self, role: &str, statements: &[Value]) -> Self {
        self.trust_policies.insert(principal(role).key(), trust::policy(statements));
        self.accounts.insert(principal(role).account);
        self.create_principal(role, PRINCIPALS_CREATED)
    }

    /// Replaces the policies of a role or user, which is created if it is new.
    pub(crate) fn permitting(mut self, arn: &str, policies: Policies) -> Self {
        self.policies.insert(principal(arn).key(), policies);
        self.accounts.insert(principal(arn).account);
        self.create_principal(arn, PRINCIPALS_CREATED)
    }

    /// Lets a role or user assume any role that trusts it.
    pub(crate) fn letting_assume(self, arn: &str) -> Self {
        self.permitting(arn, Policies::of(&[permit("sts:AssumeRole", "*")]))
    }

    /// Denies the scan the identity policies of every account so far.
    pub(crate) fn without_identity_policies(mut self) -> Self {
        self.unread.extend(self.accounts.iter().map(|id| (*id, Source::IdentityPolicies)));
        self
    }

    /// Scans with `--org`, and reads these SCPs. Each account is directly under the root, and none
    /// is the management account.
    pub(crate) fn with_scps(self, scps: &[Scp]) -> Self {
        Self { scps: Some(scps.to_vec()), ..self.org() }
    }

    /// Assigns an Identity Center role to these people, through `group` if there is one, and
    /// otherwise directly. A person whose name starts with `disabled` is disabled.
    pub(crate) fn assigning(mut self, role: &str, group: Option<&str>, people: &[&str]) -> Self {
        let instance = Instance {
            account: HUB.parse().unwrap(),
            region: "eu-west-1".to_owned(),
            arn: "arn:aws:sso:::instance/ssoins-1".to_owned(),
            identity_store: "d-1".to_owned(),
        };
        let mut directory = self
            .directory
            .take()
            .and_then(|reading| reading.value().cloned())
            .unwrap_or(Directory::new(instance));
        let ids: BTreeSet<_> = people.iter().map(|name| format!("id-{name}")).collect();
        for name in people {
            let status = Some(if name.starts_with("disabled") {
                PersonStatus::Disabled
            } else {
                PersonStatus::Enabled
            });
            directory
                .users
                .insert(format!("id-{name}"), Person { name: (*name).to_owned(), status });
        }
        let mut value = directory.assignment(&principal(role)).cloned().unwrap_or_default();
        "arn:aws:sso:::permissionSet/ssoins-1/ps-1".clone_into(&mut value.permission_set_arn);
        if let Some(name) = group {
            directory
                .groups
                .insert(format!("id-{name}"), Group { name: name.to_owned(), members: ids });
            value.groups.insert(format!("id-{name}"));
        } else {
            value.users.extend(ids);
        }
        directory.roles.insert(principal(role).key(), Reading::Read { at: NOW, value });
        self.with_directory(Reading::Read { at: NOW, value: directory }).trusting(role, &[])
    }

    pub(crate) fn with_directory(self, directory: Reading<Directory>) -> Self {
        Self { directory: Some(directory), ..self }
    }

    /// Deletes a role or user, even if a cluster still names it.
    pub(crate) fn delete_principal(mut self, arn: &str) -> Self {
        self.principals.push((principal(arn), None));
        self
    }

    /// Denies the scan the account's IAM, only its identity policies, or the whole account.
    pub(crate) fn unread_in(mut self, account: &str, source: Source) -> Self {
        assert!(
            matches!(source, Source::Iam | Source::IdentityPolicies | Source::Account),
            "{source} is not an account's"
        );
        self.unread.insert((account.parse().unwrap(), source));
        self.account(account)
    }

    pub(crate) fn snapshot<'a>(&self, clusters: impl IntoIterator<Item = &'a Cluster>) -> Snapshot {
        let at = self.at;
        let mut clusters: Vec<_> = clusters.into_iter().collect();
        clusters.sort_by_cached_key(|cluster| cluster.arn());
        let mut members = self.accounts.clone();
        members.extend(clusters.iter().map(|cluster| cluster.arn().account));
        let principals = self.principals_by_account(&clusters);
        let read =
            |id| self.read_account(id, &clusters, principals.get(&id).map_or(&[], Vec::as_slice));
        let accounts = members.iter().map(|id| (*id, read(*id))).collect();
        let control_policies = (self.scps.as_ref())
            .map(|scps| Reading::Read { at, value: control_policies(scps, &members) });
        let organization = self.organization.clone().map(|read| match read {
            Ok(()) => Reading::Read {
                at,
                value: Organization { id: Some(trust::ORGANIZATION.to_owned()), members },
            },
            Err(why) => Reading::Unread(why),
        });
        clusters.retain(|cluster| !self.unread.contains(&(cluster.arn().account, Source::Account)));
        let clusters = clusters.iter().map(|cluster| cluster.build_at(at)).collect();
        let directory = self.directory.clone();
        Snapshot {
            organization,
            control_policies,
            accounts,
            directory,
            clusters,
            ..Snapshot::empty(at)
        }
    }

    fn read_account(
        &self,
        id: AccountId,
        clusters: &[&Cluster],
        principals: &[Created],
    ) -> Account {
        let at = self.at;
        let name = self.organization.as_ref().map(|_| format!("account-{id}"));
        if self.unread.contains(&(id, Source::Account)) {
            return Account::unread(name, Vec::new(), denied());
        }
        let mut regions = BTreeMap::from([(REGION.to_owned(), BTreeSet::new())]);
        let id_text = id.to_string();
        for own in clusters.iter().map(|cluster| &cluster.id).filter(|it| it.account == id_text) {
            regions.entry(own.region.clone()).or_default().insert(own.name.clone());
        }
        let regions = regions.into_iter().map(|(name, value)| (name, Reading::Read { at, value }));
        let iam = if self.unread.contains(&(id, Source::Iam)) {
            Reading::Unread(denied())
        } else {
            Reading::Read { at, value: self.iam(principals) }
        };
        let regions = regions.collect();
        let identity_policies = match iam.value() {
            Some(iam) if !self.unread.contains(&(id, Source::IdentityPolicies)) => {
                Reading::Read { at, value: identity_policies(iam, &self.policies) }
            }
            _ => Reading::Unread(denied()),
        };
        let units = Vec::from_iter(self.scps.as_ref().map(|_| ROOT.to_owned()));
        Account { name, units, unread: None, regions_unread: None, regions, iam, identity_policies }
    }

    fn principals_by_account(&self, clusters: &[&Cluster]) -> HashMap<AccountId, Vec<Created>> {
        let arns = clusters.iter().flat_map(|cluster| cluster.principals());
        let mut named: Vec<Principal> = arns.filter_map(|arn| arn.parse().ok()).collect();
        // aws-auth names a role without its path, so the longest spelling is the real ARN. Later
        // items replace earlier ones below, and reversing makes the first of equal length win.
        named.reverse();
        named.sort_by_cached_key(|arn| arn.to_string().len());
        let named = named.into_iter().map(|arn| (arn, Some(PRINCIPALS_CREATED)));
        named.chain(self.principals.iter().cloned()).into_group_map_by(|(arn, _)| arn.account)
    }

    fn iam(&self, principals: &[Created]) -> Iam {
        let mut by_name = BTreeMap::new();
        for (arn, created) in principals.iter().cloned() {
            if matches!(arn.kind, PrincipalKind::Role | PrincipalKind::User) {
                let key = (arn.kind, arn.name.to_lowercase());
                by_name.insert(key, created.map(|created_at| Identity { arn, created_at }));
            }
        }
        let with_policy = |identity: Identity| {
            let policy = self
                .trust_policies
                .get(&identity.arn.key())
                .cloned()
                .unwrap_or_else(|| trust::policy(&[]));
            let is_role = identity.arn.kind == PrincipalKind::Role;
            (identity, is_role.then_some(policy))
        };
        by_name.into_values().flatten().map(with_policy).collect()
    }
}

impl Cluster {
    /// Returns the snapshot of a scan of this cluster alone.
    pub(crate) fn snapshot(&self) -> Snapshot {
        Fleet::new().snapshot([self])
    }

    pub(crate) fn access(&self) -> Access {
        Access::resolve(&self.build(), &self.snapshot()).unwrap()
    }
}
