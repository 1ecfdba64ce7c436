//! Finds the writes between two readings of a cluster. The audit log has the writes to aws-auth
//! and RBAC, and CloudTrail has those to access entries and to the authentication mode.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::cluster_log::{self, ClusterLog};
use super::collector::Collector;
use crate::aws::call::RetryPolicy;
use crate::drift::changes::{LogQuery, Logs, Search, Span};
use crate::model::{Cause, Cluster, ClusterArn, Gap, OptionalSource, Source, Unread};

/// The logs only add the author to an alert, so they must not hold the alert up for long.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What the search of a log found, and why the search is incomplete.
type Answer = (Option<Search>, Option<Unread>);

impl Collector {
    pub(crate) async fn read_logs(
        &self,
        cluster: &Cluster,
        query: LogQuery,
        deadline: Option<Instant>,
    ) -> Logs {
        let arn = &cluster.arn;
        let retry = self.sessions.retry_until(deadline).at_most(TIMEOUT);
        let is_wanted = |source| !self.scope.skip.contains(&source);
        let from_log = async {
            match query.audit_log.filter(|_| is_wanted(OptionalSource::AuditLog)) {
                Some(span) => self.read_audit_log(arn, span, retry).await,
                None => (None, None),
            }
        };
        let from_trail = async {
            let Some(since) = query.cloudtrail.filter(|_| is_wanted(OptionalSource::Cloudtrail))
            else {
                return (None, None);
            };
            match self.trail.search(&self.sessions, arn, since, retry).await {
                Ok(search) => (Some(search), None),
                Err(why) => failed(why, since, None),
            }
        };
        // This search only names an author, and the next scan repeats it if it fails.
        let of_rbac = async {
            let span = query.rbac.filter(|_| is_wanted(OptionalSource::AuditLog))?;
            let session = self.sessions.enter(arn.account, retry).await.ok()?;
            ClusterLog::new(&session, arn).rbac_writes(span).await
        };
        let ((audit_log, log_unread), (cloudtrail, trail_unread), rbac) =
            tokio::join!(Box::pin(from_log), Box::pin(from_trail), Box::pin(of_rbac));
        let gaps = [
            log_unread.map(|why| Gap::in_cluster(arn, Source::AuditLog, &why)),
            trail_unread
                .map(|why| Gap { cluster: None, ..Gap::in_cluster(arn, Source::Cloudtrail, &why) }),
        ];
        let gaps = gaps.into_iter().flatten().collect();
        Logs { audit_log, cloudtrail, rbac, events: Vec::new(), gaps }
    }

    async fn read_audit_log(&self, arn: &ClusterArn, span: Span, retry: RetryPolicy) -> Answer {
        let session = match self.sessions.enter(arn.account, retry).await {
            Ok(session) => session,
            Err(why) => return failed(why, span.from, span.window),
        };
        match ClusterLog::new(&session, arn).replay(span).await {
            (search, Some(error)) if search.to == span.from => {
                match cluster_log::unsearchable(&error) {
                    Some(why) => (None, Some(why)),
                    None => failed(error.into(), span.from, span.window),
                }
            }
            (search, error) => {
                let slow = (search.to < span.to).then(|| {
                    let cause = format!(
                        "the audit log is slow, and has been searched only up to {:.0}",
                        search.to
                    );
                    Unread::new(Cause::Stale, cause, "The next scans go on from there.")
                });
                (Some(search), error.map(cluster_log::explain).or(slow))
            }
        }
    }
}

/// Builds the answer for a log that could not be searched. Unless access was denied, the log may
/// answer next time, so the result is a search that has covered nothing yet.
fn failed(why: Unread, from: Timestamp, window: Option<u32>) -> Answer {
    let nothing = Search { from, to: from, complete_to: from, writes: Vec::new(), window };
    ((why.kind != Cause::Denied).then_some(nothing), Some(why))
}
