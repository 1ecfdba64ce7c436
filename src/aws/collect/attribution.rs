//! Who made a change: the audit log for aws-auth, CloudTrail for entries and the mode.

use std::time::Duration;

use aws_sdk_cloudtrail::primitives::DateTime;
use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use jiff::Timestamp;

use super::Collector;
use super::audit_log::AuditLog;
use super::session::{Api, Session};
use crate::aws::call::{ActionError, CallError, required};
use crate::model::{Cluster, ClusterArn, OptionalSource, Unread};
use crate::parse::log_event::{self, Write};
use crate::state::LogQuery;

/// An alert must not wait long for its author.
const ATTRIBUTION_TIMEOUT: Duration = Duration::from_secs(30);

impl Collector {
    /// Oldest first. A log that cannot be read gives a warning and no writes.
    pub(crate) async fn read_logs(&self, cluster: &Cluster, query: LogQuery) -> Vec<Write> {
        let LogQuery { changed, since } = query;
        let (arn, skip) = (&cluster.arn, &self.scope.skip);
        let is_logged = cluster.details.value().is_some_and(|details| details.audit_logging);
        let read_audit_log =
            changed.aws_auth && is_logged && !skip.contains(&OptionalSource::AuditLog);
        let read_cloudtrail =
            changed.entries_or_mode && !skip.contains(&OptionalSource::Cloudtrail);
        let retry = self.sessions.retry_until(None).at_most(ATTRIBUTION_TIMEOUT);
        let from_log = async {
            if !read_audit_log {
                return Ok(Vec::new());
            }
            let session = self.sessions.enter(arn.account, retry).await?;
            let writes = AuditLog::new(&session, arn).writes(since).await?;
            Ok(writes.into_iter().map(Write::from).collect())
        };
        let from_trail = async {
            if !read_cloudtrail {
                return Ok(Vec::new());
            }
            let session = self.sessions.enter(arn.account, retry).await?;
            Ok(look_up(&session, arn, log_event::access_calls(), since).await?)
        };
        let mut writes = Vec::new();
        for outcome in <[_; 2]>::from(tokio::join!(Box::pin(from_log), Box::pin(from_trail))) {
            match outcome {
                Ok(mut found) => writes.append(&mut found),
                Err(Unread { cause, fix, .. }) => {
                    tracing::warn!(cluster = %arn, cause, cure = fix, "cannot tell who made a change");
                }
            }
        }
        writes.sort_by_key(|write| write.author.at);
        writes
    }
}

/// A lookup takes one filter. By source, it would page through every read of every scan.
pub(super) async fn look_up(
    session: &Session,
    cluster: &ClusterArn,
    calls: Vec<&'static str>,
    since: Timestamp,
) -> Result<Vec<Write>, ActionError> {
    const ACTION: &str = "cloudtrail:LookupEvents";
    let client = aws_sdk_cloudtrail::Client::new(&session.sdk_in(&cluster.region));
    let caller = session.rate_limited(Api::CloudTrail, &cluster.region);
    let mut writes = Vec::new();
    for call in calls {
        let named = LookupAttribute::builder().attribute_key(LookupAttributeKey::EventName);
        let named = named.attribute_value(call).build();
        let named =
            named.map_err(|_| ActionError { action: ACTION, error: CallError::Malformed })?;
        let request = client.lookup_events().lookup_attributes(named).max_results(50);
        let request = request.start_time(DateTime::from_secs(since.as_second()));
        let newest_first = caller.list(
            ACTION,
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let records =
                    required(page.events)?.into_iter().filter_map(|e| e.cloud_trail_event);
                let writes = records.filter_map(|r| log_event::access_write(&r, &cluster.name));
                Ok((writes.collect(), page.next_token))
            },
        );
        writes.extend(newest_first.await?.into_iter().rev());
    }
    Ok(writes)
}
