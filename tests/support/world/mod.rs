//! Everything that the fake services know.

mod account;
mod audit_log;
mod conditions;
mod directory;
mod paging;
mod sign_ins;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

pub(crate) use account::{Account, Principal};
pub(crate) use directory::Directory;
pub(crate) use paging::Paging;

use super::aws::s3::Bucket;
use super::aws::security_hub::SecurityHub;
use super::aws::sns::Topic;
use super::builders::policies::{Policies, Scp, permit};
use super::builders::{Cluster, ClusterId, HUB, PRINCIPALS_CREATED, account_of, principal_name};

#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub(crate) struct World {
    pub home_region: String,
    /// False makes Organizations answer `AWSOrganizationsNotInUseException`.
    pub has_organization: bool,
    pub accounts: BTreeMap<String, Account>,
    /// `None` if the organization has SCPs turned off.
    pub scps: Option<Vec<Scp>>,
    pub directory: Directory,
    pub topics: BTreeMap<String, Topic>,
    pub buckets: BTreeMap<String, Bucket>,
    pub secrets: BTreeMap<String, String>,
    pub slack: BTreeMap<String, Vec<Value>>,
    pub security_hub: SecurityHub,
    pub paging: Paging,
    /// Added to every call.
    pub latency: Duration,
    pub log_calls: bool,
    /// One TLS listener and CA for all clusters, told apart by a path prefix. For large fleets.
    pub share_api_server: bool,
    /// `aws eks get-token` signs for `AWS_ENDPOINT_URL`, which a real cluster would refuse.
    pub accept_tokens_for_own_endpoint: bool,
}

impl World {
    pub(crate) fn new(home_region: &str) -> Self {
        let mut world = Self {
            home_region: home_region.to_owned(),
            has_organization: true,
            accounts: BTreeMap::new(),
            scps: Some(vec![Scp::full_access()]),
            directory: Directory::default(),
            topics: BTreeMap::new(),
            buckets: BTreeMap::new(),
            secrets: BTreeMap::new(),
            slack: BTreeMap::new(),
            security_hub: SecurityHub::default(),
            paging: Paging::default(),
            latency: Duration::ZERO,
            log_calls: true,
            share_api_server: false,
            accept_tokens_for_own_endpoint: false,
        };
        world.account(HUB);
        world
    }

    /// Creates the account if it is new.
    pub(crate) fn account(&mut self, id: &str) -> &mut Account {
        self.accounts.entry(id.to_owned()).or_insert_with(|| Account::new(id, &self.home_region))
    }

    /// Creates the bucket if it is new.
    pub(crate) fn bucket(&mut self, name: &str) -> &mut Bucket {
        self.buckets.entry(name.to_owned()).or_default()
    }

    pub(crate) fn cluster(&mut self, id: &ClusterId) -> Option<&mut Cluster> {
        self.accounts.get_mut(&id.account)?.regions.get_mut(&id.region)?.clusters.get_mut(&id.name)
    }

    pub(crate) fn add(&mut self, cluster: Cluster) -> ClusterId {
        let id = cluster.id.clone();
        self.account(&id.account);
        for arn in cluster.principals().chain([cluster.creator.as_str()]) {
            if let Some(account) = self.accounts.get_mut(account_of(arn)) {
                account.imply_principal(arn);
            }
        }
        self.account(&id.account).region(&id.region).clusters.insert(id.name.clone(), cluster);
        id
    }

    /// Creates a role or user, or recreates it with this path and time.
    pub(crate) fn create_principal(&mut self, arn: &str, created: Timestamp) {
        self.account(account_of(arn)).set_principal(arn, Some(created));
    }

    /// Creates a role with a trust policy of these statements, from the `trust` module.
    pub(crate) fn trust(&mut self, role: &str, statements: &[Value]) {
        self.create_principal(role, PRINCIPALS_CREATED);
        let policies = &mut self.account(account_of(role)).trust_policies;
        policies.insert(principal_name(role).to_owned(), super::trust::policy(statements));
    }

    /// Replaces the policies of a role or user, which is created if it is new.
    pub(crate) fn permit(&mut self, arn: &str, policies: Policies) {
        let account = self.account(account_of(arn));
        account.imply_principal(arn);
        account.policies.insert(arn.to_owned(), policies);
    }

    /// Lets a role or user assume any role that trusts it.
    pub(crate) fn let_assume(&mut self, arn: &str) {
        self.permit(arn, Policies::of(&[permit("sts:AssumeRole", "*")]));
    }

    /// The role or user stays deleted, whatever still names it.
    pub(crate) fn delete_principal(&mut self, arn: &str) {
        self.account(account_of(arn)).set_principal(arn, None);
    }
}
