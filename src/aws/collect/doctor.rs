//! Runs one scan for `doctor`, and lists which reads work and which do not.

use std::time::Duration;

use futures::{StreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;

use super::cloudtrail;
use super::cluster_log::{self, ClusterLog};
use super::collector::Collector;
use super::context::PreviousScan;
use crate::access::Graph;
use crate::model::{
    Account, AccountId, Cause, Cluster, ClusterApi, OptionalSource, Snapshot, Source, Unread,
};

const ACCOUNTS_AT_ONCE: usize = 32;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Check {
    pub subject: String,
    /// The account, Region or cluster that was checked. It is `None` for a check made only once.
    pub place: Option<String>,
    /// The reason for a failure. A check that passed and has no place says what it found.
    pub outcome: Result<String, Unread>,
    /// Whether a failure hides who has access.
    pub essential: bool,
}

impl Check {
    pub(crate) fn once(subject: &str, outcome: Result<String, Unread>) -> Self {
        Self { subject: subject.to_owned(), place: None, outcome, essential: true }
    }

    fn at(place: &impl ToString, source: Source, failure: Option<&Unread>) -> Self {
        let outcome = failure.cloned().map_or_else(|| Ok(String::new()), Err);
        Self {
            subject: source.label().to_owned(),
            place: Some(place.to_string()),
            outcome,
            essential: source.is_essential(),
        }
    }
}

impl Collector {
    /// Checks everything that a scan and attribution need. Optional sources that the settings
    /// skip are left out.
    pub(crate) async fn doctor(&self, has_emergency_roles: bool) -> Vec<Check> {
        let plan = self.plan().await;
        let mut snapshot = self.scan(plan, PreviousScan::default(), None, |_| ()).await;
        Box::pin(self.try_pod_identities(&mut snapshot)).await;
        let (partition, account) = self.identity();
        let valid = format!("valid, for account {account} in partition {partition}");
        let mut checks = vec![Check::once("credentials", Ok(valid))];
        if let Some(organization) = &snapshot.organization {
            let members = organization
                .live()
                .map(|read| read.map_or(0, |organization| organization.members.len()));
            let listed = members.map(|members| format!("accounts listed: {members}"));
            checks.push(Check::once(Source::Organization.label(), listed.map_err(Unread::clone)));
        }
        if let Some(names) = &snapshot.unit_names {
            checks.push(Check::at(&account, Source::UnitNames, names.live().err()));
        }
        if let Some(policies) = &snapshot.control_policies {
            checks.push(Check::at(&account, Source::ControlPolicies, policies.live().err()));
        }
        checks.extend(
            self.contexts.check_used().err().map(|why| Check::once("kubeconfig", Err(why))),
        );
        let ids: Vec<_> = snapshot.accounts.keys().copied().collect();
        let accounts = stream::iter(ids).map(|id| self.check_account(&snapshot, id));
        checks.extend(accounts.buffered(ACCOUNTS_AT_ONCE).concat().await);
        checks.retain(|check| {
            check.essential || !check.outcome.as_ref().is_err_and(|why| why.kind == Cause::Skipped)
        });
        checks.extend(Box::pin(self.check_review_sources(&snapshot, has_emergency_roles)).await);
        checks
    }

    /// Reads the associations that a scan would, and those of one cluster in every other account.
    /// A scan needs the permission there as soon as someone maps a role that pods use.
    async fn try_pod_identities(&self, snapshot: &mut Snapshot) {
        self.add_pod_identities(snapshot, None).await;
        let untried = (snapshot.clusters.iter_mut())
            .filter(|cluster| cluster.details.live().is_ok() && cluster.pod_identities.is_none())
            .unique_by(|cluster| cluster.arn.account);
        self.read_pod_identities(untried.collect(), None).await;
    }

    /// Checks the authenticator log and Identity Center, if the settings turn them on. Looking up
    /// one Identity Center role is enough to test the permissions.
    async fn check_review_sources(
        &self,
        snapshot: &Snapshot,
        has_emergency_roles: bool,
    ) -> Vec<Check> {
        let is_wanted = |cluster: &&Cluster| {
            (self.scope.unused_after.is_some() || has_emergency_roles)
                && cluster.details.value().is_some()
        };
        let logs = stream::iter(snapshot.clusters.iter().filter(is_wanted)).map(async |cluster| {
            let failure = self.check_sign_ins(cluster).await.err();
            Check::at(&cluster.arn.short(), Source::SignIns, failure.as_ref())
        });
        let mut checks: Vec<_> = logs.buffered(ACCOUNTS_AT_ONCE).collect().await;
        if let Some(account) = self.scope.identity_center {
            let mut roles = Graph::new(snapshot).identity_center_roles();
            roles.truncate(1);
            let failure = self.read_directory(account, &roles, &[], None).await.err();
            checks.push(Check::at(&account, Source::IdentityCenter, failure.as_ref()));
        }
        checks
    }

    async fn check_account(&self, snapshot: &Snapshot, id: AccountId) -> Vec<Check> {
        let Some(account) = snapshot.accounts.get(&id) else { return Vec::new() };
        let mut checks = vec![Check::at(&id, Source::Account, account.unread.as_ref())];
        if account.unread.is_some() {
            return checks;
        }
        checks.extend(check_regions(id, account));
        checks.push(Check::at(&id, Source::Iam, account.iam.live().err()));
        if account.iam.live().is_ok() {
            checks.push(Check::at(
                &id,
                Source::IdentityPolicies,
                account.identity_policies.live().err(),
            ));
        }
        let clusters: Vec<_> =
            snapshot.clusters.iter().filter(|cluster| cluster.arn.account == id).collect();
        checks.extend(Box::pin(self.check_attribution(id, &clusters)).await);
        checks.extend(clusters.into_iter().flat_map(check_cluster));
        checks
    }

    /// Tries the audit log and CloudTrail on one of the account's clusters, because a scan without
    /// state reads neither.
    async fn check_attribution(&self, id: AccountId, clusters: &[&Cluster]) -> Vec<Check> {
        let retry = self.sessions.retry_until(None).at_most(LOOKUP_TIMEOUT);
        let wanted = |source| !self.scope.skip.contains(&source);
        let check =
            |source, outcome: Result<(), Unread>| Check::at(&id, source, outcome.as_ref().err());
        let mut checks = Vec::new();
        let logged = clusters
            .iter()
            .find(|cluster| cluster.details.value().is_some_and(|details| details.audit_logging));
        if let Some(cluster) = logged.filter(|_| wanted(OptionalSource::AuditLog)) {
            let search = async {
                let session = self.sessions.enter(id, retry).await?;
                ClusterLog::new(&session, &cluster.arn)
                    .newest(Timestamp::now() - jiff::SignedDuration::from_secs(1), None)
                    .await
                    .map_err(cluster_log::explain)?;
                Ok(())
            };
            checks.push(check(Source::AuditLog, search.await));
        }
        if let Some(cluster) = clusters.first().filter(|_| wanted(OptionalSource::Cloudtrail)) {
            let search = async {
                let session = self.sessions.enter(id, retry).await?;
                cloudtrail::look_up(&session, &cluster.arn.region, Timestamp::now()).await?;
                Ok(())
            };
            checks.push(check(Source::Cloudtrail, search.await));
        }
        checks
    }
}

fn check_regions(id: AccountId, account: &Account) -> Vec<Check> {
    let regions =
        account.regions_unread.iter().map(|why| Check::at(&id, Source::Regions, Some(why)));
    let listings = account.regions.iter().map(|(region, listing)| {
        Check::at(&format!("{id}/{region}"), Source::Region, listing.live().err())
    });
    regions.chain(listings).collect()
}

fn check_cluster(cluster: &Cluster) -> Vec<Check> {
    let aws_auth_failure = cluster.aws_auth.live().err();
    let applies = |source: Source, failure: Option<&Unread>| match (source, cluster.mode()) {
        (Source::Cluster, _) | (Source::AwsAuth, Some(_)) => true,
        (_, None) => false,
        (_, Some(mode)) => match source.cluster_api() {
            Some(ClusterApi::EksWithEntries) => mode.uses_entries(),
            // A failure that aws-auth shares has the same fix, so it is listed once.
            Some(ClusterApi::Kubernetes) => failure.is_none() || failure != aws_auth_failure,
            Some(ClusterApi::Eks) | None => true,
        },
    };
    let tried = cluster.sources().filter(|status| applies(status.source, status.unread));
    let checks = tried.map(|status| Check {
        essential: cluster.is_essential(status.source),
        ..Check::at(&cluster.arn.short(), status.source, status.unread)
    });
    checks.collect()
}
