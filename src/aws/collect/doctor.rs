//! `doctor`: one scan, listed as what works and what does not.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::cluster_log::{self, ClusterLog};
use super::{Collector, PreviousScan, cloudtrail};
use crate::access::trust::Trust;
use crate::model::{
    Account, AccountId, Cause, Cluster, OptionalSource, Reading, Snapshot, Source, Unread,
};

const ACCOUNTS_AT_ONCE: usize = 32;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Check {
    pub subject: String,
    /// What works, or why it does not.
    pub outcome: Result<String, Unread>,
    /// Whether a failure hides who has access.
    pub essential: bool,
}

impl Check {
    fn of<T>(subject: String, essential: bool, reading: &Reading<T>, works: &str) -> Self {
        let outcome = reading.current().map(|_| works.to_owned()).map_err(Unread::clone);
        Self { subject, outcome, essential }
    }
}

impl Collector {
    /// Checks everything that a scan and attribution need. Optional sources that the settings
    /// skip are left out.
    pub(crate) async fn doctor(&self) -> Vec<Check> {
        let snapshot = self.scan(self.plan().await, PreviousScan::default(), None, |_| ()).await;
        let (partition, account) = self.identity();
        let mut checks = vec![Check {
            subject: "credentials".to_owned(),
            outcome: Ok(format!("valid, for account {account} in partition {partition}")),
            essential: true,
        }];
        if let Some(organization) = &snapshot.organization {
            let members = organization.value().map_or(0, |found| found.members.len());
            let works = format!("accounts listed: {members}");
            checks.push(Check::of("organization".to_owned(), true, organization, &works));
        }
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
        let check = |subject, outcome: Result<(), Unread>| Check {
            subject,
            outcome: outcome.map(|()| "can be read".to_owned()),
            essential: false,
        };
        let is_wanted =
            |it: &&Cluster| self.scope.unused_after.is_some() && it.details.value().is_some();
        let logs = stream::iter(snapshot.clusters.iter().filter(is_wanted)).map(async |cluster| {
            check(format!("{}: authenticator log", cluster.arn), self.check_sign_ins(cluster).await)
        });
        let mut checks: Vec<_> = logs.buffered(ACCOUNTS_AT_ONCE).collect().await;
        if let Some(account) = self.scope.identity_center {
            let mut roles = Trust::exhaustive(snapshot).identity_center_roles();
            roles.truncate(1);
            let outcome = self.read_directory(account, &roles, None).await.map(drop);
            checks.push(check(format!("account {account}: Identity Center"), outcome));
        }
        checks
    }

    async fn check_account(&self, snapshot: &Snapshot, id: AccountId) -> Vec<Check> {
        let Some(account) = snapshot.accounts.get(&id) else { return Vec::new() };
        let access = if id == self.sessions.own_account {
            "the auditor's own account needs no role".to_owned()
        } else {
            format!("{} trusts the auditor", self.sessions.role_arn(id))
        };
        let outcome = account.unread.clone().map_or(Ok(access), Err);
        let mut checks = vec![Check { subject: format!("account {id}"), outcome, essential: true }];
        if account.unread.is_some() {
            return checks;
        }
        checks.extend(check_regions(id, account));
        let iam = "roles and users can be listed";
        checks.push(Check::of(format!("account {id}: IAM"), false, &account.iam, iam));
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
        let check = |source: &str, outcome: Result<(), Unread>| Check {
            subject: format!("account {id}: {source}"),
            outcome: outcome.map(|()| "can be searched for who made a change".to_owned()),
            essential: false,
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
    let failed = |part: &str, why: &Unread| Check {
        subject: format!("account {id}: {part}"),
        outcome: Err(why.clone()),
        essential: true,
    };
    let mut checks: Vec<_> =
        account.regions_unread.iter().map(|why| failed("Regions", why)).collect();
    let mut listed = 0;
    for (region, listing) in &account.regions {
        match listing.current() {
            Ok(_) => listed += 1,
            Err(why) => checks.push(failed(region, why)),
        }
    }
    if listed > 0 {
        let outcome = Ok(format!("Regions in which they can be listed: {listed}"));
        checks.push(Check { subject: format!("account {id}: clusters"), outcome, essential: true });
    }
    checks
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
        let works = match status.source {
            Source::AwsAuth => "the endpoint is reachable and the auditor may read it",
            _ => "can be read",
        };
        Check {
            subject: format!("{}: {}", cluster.arn, status.label),
            outcome: status.unread.cloned().map_or_else(|| Ok(works.to_owned()), Err),
            essential: cluster.is_essential(status.source),
        }
    });
    checks.collect()
}
