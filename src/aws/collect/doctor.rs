//! `doctor`: one scan, listed as what works and what does not.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::cluster_log::{self, ClusterLog};
use super::{Collector, PreviousScan, cloudtrail};
use crate::access::trust::Trust;
use crate::model::{Account, AccountId, Cause, Cluster, OptionalSource, Snapshot, Source, Unread};

const ACCOUNTS_AT_ONCE: usize = 32;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Check {
    pub subject: String,
    /// The account, Region or cluster, for a check that is made in each.
    pub place: Option<String>,
    /// Why it does not work. If it does and has no place, what it showed.
    pub outcome: Result<String, Unread>,
    /// Whether a failure hides who has access.
    pub essential: bool,
}

impl Check {
    pub(crate) fn once(subject: &str, outcome: Result<String, Unread>) -> Self {
        Self { subject: subject.to_owned(), place: None, outcome, essential: true }
    }

    fn at(place: &impl ToString, subject: &str, essential: bool, failure: Option<&Unread>) -> Self {
        let outcome = failure.cloned().map_or_else(|| Ok(String::new()), Err);
        Self { subject: subject.to_owned(), place: Some(place.to_string()), outcome, essential }
    }
}

impl Collector {
    /// Checks everything that a scan and attribution need. Optional sources that the settings
    /// skip are left out.
    pub(crate) async fn doctor(&self) -> Vec<Check> {
        let snapshot = self.scan(self.plan().await, PreviousScan::default(), None, |_| ()).await;
        let (partition, account) = self.identity();
        let valid = format!("valid, for account {account} in partition {partition}");
        let mut checks = vec![Check::once("credentials", Ok(valid))];
        if let Some(organization) = &snapshot.organization {
            let members = organization.current().map(|it| it.map_or(0, |it| it.members.len()));
            let listed = members.map(|members| format!("accounts listed: {members}"));
            checks.push(Check::once("organization", listed.map_err(Unread::clone)));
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
        checks.extend(Box::pin(self.check_review_sources(&snapshot)).await);
        checks
    }

    /// Those that the settings turn on. One role stands for all of Identity Center's.
    async fn check_review_sources(&self, snapshot: &Snapshot) -> Vec<Check> {
        let is_wanted =
            |it: &&Cluster| self.scope.unused_after.is_some() && it.details.value().is_some();
        let logs = stream::iter(snapshot.clusters.iter().filter(is_wanted)).map(async |cluster| {
            let failure = self.check_sign_ins(cluster).await.err();
            Check::at(&cluster.arn.short(), "authenticator log", false, failure.as_ref())
        });
        let mut checks: Vec<_> = logs.buffered(ACCOUNTS_AT_ONCE).collect().await;
        if let Some(account) = self.scope.identity_center {
            let mut roles = Trust::exhaustive(snapshot).identity_center_roles();
            roles.truncate(1);
            let failure = self.read_directory(account, &roles, None).await.err();
            checks.push(Check::at(&account, "Identity Center", false, failure.as_ref()));
        }
        checks
    }

    async fn check_account(&self, snapshot: &Snapshot, id: AccountId) -> Vec<Check> {
        let Some(account) = snapshot.accounts.get(&id) else { return Vec::new() };
        let mut checks = vec![Check::at(&id, "account", true, account.unread.as_ref())];
        if account.unread.is_some() {
            return checks;
        }
        checks.extend(check_regions(id, account));
        checks.push(Check::at(&id, "IAM", false, account.iam.current().err()));
        let clusters: Vec<_> = snapshot.clusters.iter().filter(|c| c.arn.account == id).collect();
        checks.extend(Box::pin(self.check_attribution(id, &clusters)).await);
        checks.extend(clusters.into_iter().flat_map(check_cluster));
        checks
    }

    /// A scan without state uses neither permission, so each is tried on one of the account's
    /// clusters.
    async fn check_attribution(&self, id: AccountId, clusters: &[&Cluster]) -> Vec<Check> {
        let retry = self.sessions.retry_until(None).at_most(LOOKUP_TIMEOUT);
        let wanted = |source| !self.scope.skip.contains(&source);
        let check = |source, outcome: Result<(), Unread>| {
            Check::at(&id, source, false, outcome.as_ref().err())
        };
        let mut checks = Vec::new();
        let logged = clusters.iter().find(|c| c.details.value().is_some_and(|d| d.audit_logging));
        if let Some(cluster) = logged.filter(|_| wanted(OptionalSource::AuditLog)) {
            let search = async {
                let session = self.sessions.enter(id, retry).await?;
                ClusterLog::new(&session, &cluster.arn)
                    .newest(Timestamp::now() - jiff::SignedDuration::from_secs(1), None)
                    .await
                    .map_err(cluster_log::explain)?;
                Ok(())
            };
            checks.push(check("audit logs", search.await));
        }
        if let Some(cluster) = clusters.first().filter(|_| wanted(OptionalSource::Cloudtrail)) {
            let search = async {
                let session = self.sessions.enter(id, retry).await?;
                cloudtrail::look_up(&session, &cluster.arn.region, Timestamp::now()).await?;
                Ok(())
            };
            checks.push(check("CloudTrail", search.await));
        }
        checks
    }
}

fn check_regions(id: AccountId, account: &Account) -> Vec<Check> {
    let regions =
        account.regions_unread.iter().map(|why| Check::at(&id, "Regions", true, Some(why)));
    let listings = account.regions.iter().map(|(region, listing)| {
        Check::at(&format!("{id}/{region}"), "cluster listing", true, listing.current().err())
    });
    regions.chain(listings).collect()
}

fn check_cluster(cluster: &Cluster) -> Vec<Check> {
    let rbac_failure = cluster.rbac.current().err();
    let applies = |source| match (source, cluster.mode()) {
        (Source::Cluster, _) => true,
        (_, None) => false,
        (Source::AccessEntries | Source::Capabilities, Some(mode)) => mode.uses_entries(),
        // With the same cause as aws-auth, it has the same fix.
        (Source::Rbac, _) => {
            rbac_failure.is_none() || rbac_failure != cluster.aws_auth.current().err()
        }
        _ => true,
    };
    let checks = cluster.sources().filter(|status| applies(status.source)).map(|status| {
        let essential = cluster.is_essential(status.source);
        Check::at(&cluster.arn.short(), status.label, essential, status.unread)
    });
    checks.collect()
}
