//! The watch pass makes one call for each cluster, to learn whether its aws-auth has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::cluster_log::{self, ClusterLog};
use super::collector::Collector;
use super::context::crashed;
use super::kubernetes::{self, ApiServer, Route, Target};
use super::scan::ENDPOINTS_AT_ONCE;
use super::session::Sessions;
use crate::aws::call::RetryPolicy;
use crate::drift::changes::before;
use crate::model::{ClusterArn, Unread};
use crate::parse::log_event::{AwsAuthWrite, WriteResult};
use crate::state::watch::{Answer, Check};

/// A search goes back far enough to cover the longest interval between two passes, plus the time
/// that an event may take to arrive.
const LOOK_BACK: SignedDuration = SignedDuration::from_mins(30);

impl Collector {
    /// Returns whether each cluster's aws-auth has changed, or why that is unknown.
    pub(crate) async fn watch(
        &self,
        checks: Vec<(ClusterArn, Check)>,
        deadline: Option<Instant>,
    ) -> BTreeMap<ClusterArn, Result<bool, Unread>> {
        let retry = self.sessions.retry_until(deadline);
        let slots = Arc::new(Semaphore::new(ENDPOINTS_AT_ONCE.min(self.scope.concurrency.get())));
        let mut results = BTreeMap::new();
        let mut tasks = JoinSet::new();
        for (arn, check) in checks {
            results.insert(arn.clone(), Err(crashed()));
            let Ok(slot) = Arc::clone(&slots).acquire_owned().await else { break };
            let sessions = Arc::clone(&self.sessions);
            tasks.spawn(async move {
                let result = Box::pin(has_changed(&sessions, &arn, check, retry)).await;
                drop(slot);
                (arn, result)
            });
        }
        while let Some(finished) = tasks.join_next().await {
            results.extend(finished);
        }
        results
    }
}

async fn has_changed(
    sessions: &Sessions,
    arn: &ClusterArn,
    check: Check,
    retry: RetryPolicy,
) -> Result<bool, Unread> {
    match check {
        Check::Kubernetes { endpoint, identity, relay_vpc, answer, .. } => {
            let session = sessions.enter(arn.account, retry).await?;
            let route = relay_vpc.as_deref().map_or(Route::Direct, |vpc| Route::Relay { vpc });
            let target = Target { arn, endpoint: &endpoint, identity: &identity };
            let server = ApiServer::new(target, route, &session).await?;
            let now = match server.aws_auth().await {
                Ok(Some(config_map)) => Answer::Version(config_map.resource_version),
                Ok(None) => Answer::Absent,
                Err(error) if kubernetes::refusal(&error).is_some() => Answer::Refused,
                Err(error) => return Err(error.explain("the Kubernetes request for aws-auth")),
            };
            Ok(now != answer)
        }
        Check::AuditLog { known_to, resource_version, window, unchecked_since } => {
            let session = sessions.enter(arn.account, retry).await?;
            let now = Timestamp::now();
            let start = before(unchecked_since.map_or(now, |since| since.min(now)), LOOK_BACK);
            let log = ClusterLog::new(&session, arn);
            let newest = log.newest(known_to.map_or(start, |known| known.max(start)), window).await;
            let is_new = |write: AwsAuthWrite| {
                let version = match write.result {
                    WriteResult::Held(config_map) => config_map.resource_version,
                    WriteResult::Deleted | WriteResult::NotLogged => None,
                };
                Some(write.at) > known_to && (version.is_none() || version != resource_version)
            };
            Ok(newest.map_err(cluster_log::explain)?.is_some_and(is_new))
        }
        Check::Impossible | Check::Needless => Ok(false),
    }
}
