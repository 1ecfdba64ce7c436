//! Finds the calls that changed access in a Region, in CloudTrail's event history.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_cloudtrail::operation::lookup_events::LookupEventsOutput;
use aws_sdk_cloudtrail::primitives::DateTime;
use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use jiff::{SignedDuration, Timestamp};

use super::session::{Api, Session, Sessions};
use crate::aws::call::{ActionError, CallError, Page, RetryPolicy, required};
use crate::drift::changes::{Search, before};
use crate::model::{AccountId, ClusterArn, Unread};
use crate::parse::log_event::{self, LATE_DELIVERY, Write};

const ACTION: &str = "cloudtrail:LookupEvents";
/// The clusters of a Region were last read within one scan of each other. A lookup starts this much
/// earlier than its first cluster needs, so that it also serves the others.
const LONGEST_SCAN: SignedDuration = SignedDuration::from_mins(15);

/// A write, with the name of the cluster that it changed.
type RegionWrite = (String, Write);

struct Lookup {
    from: Timestamp,
    at: Timestamp,
    found: Result<Vec<RegionWrite>, Unread>,
}

type SharedLookup = Arc<tokio::sync::Mutex<Option<Lookup>>>;

/// Lets the clusters of one scan share a lookup. A lookup covers a whole Region, and CloudTrail
/// allows only two calls a second.
#[derive(Default)]
pub(super) struct TrailCache(Mutex<HashMap<(AccountId, String), SharedLookup>>);

impl TrailCache {
    pub(super) fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn lookup_for(&self, cluster: &ClusterArn) -> SharedLookup {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(all.entry((cluster.account, cluster.region.clone())).or_default())
    }

    /// Returns a cluster's writes from `since` on.
    pub(super) async fn search(
        &self,
        sessions: &Sessions,
        arn: &ClusterArn,
        since: Timestamp,
        retry: RetryPolicy,
    ) -> Result<Search, Unread> {
        let shared = self.lookup_for(arn);
        let mut lookup = shared.lock().await;
        let Lookup { at, found, .. } =
            if let Some(done) = lookup.as_ref().filter(|done| done.from <= since) {
                done
            } else {
                let from = before(since, LONGEST_SCAN);
                let at = Timestamp::now();
                let session = sessions.enter(arn.account, retry).await?;
                let found = look_up(&session, &arn.region, from).await.map_err(Unread::from);
                lookup.insert(Lookup { from, at, found })
            };
        // CloudTrail's times are whole seconds.
        let is_wanted = |(name, write): &&RegionWrite| {
            *name == arn.name && write.at.as_second() >= since.as_second()
        };
        let own = found.as_ref().map_err(Unread::clone)?.iter().filter(is_wanted);
        let writes = own.map(|(_, write)| write.clone()).collect();
        Ok(Search {
            from: since,
            to: *at,
            complete_to: before(*at, LATE_DELIVERY),
            writes,
            window: None,
        })
    }
}

/// Returns the writes to access in a Region from `since` on.
///
/// A lookup takes only one filter. Filtering by event source would page through every read that any
/// scan has made, so the first call asks for all writes. If those fill more than one page, each
/// call that can change access is looked up by name instead.
pub(super) async fn look_up(
    session: &Session,
    region: &str,
    since: Timestamp,
) -> Result<Vec<RegionWrite>, ActionError> {
    let client = aws_sdk_cloudtrail::Client::new(&session.sdk_in(region));
    let caller = session.rate_limited(Api::CloudTrail, region);
    let request = |key, value| {
        let filter = LookupAttribute::builder().attribute_key(key).attribute_value(value).build();
        let filter =
            filter.map_err(|_| ActionError { action: ACTION, error: CallError::Malformed })?;
        let request = client.lookup_events().lookup_attributes(filter).max_results(50);
        Ok(request.start_time(DateTime::from_secs(since.as_second())))
    };
    let any_write = request(LookupAttributeKey::ReadOnly, "false")?;
    let (mut writes, more) = caller.call(ACTION, || any_write.clone().send(), writes_in).await?;
    if more.is_some_and(|token| !token.is_empty()) {
        writes.clear();
        for call in log_event::access_calls() {
            let named = request(LookupAttributeKey::EventName, call)?;
            writes.extend(
                caller
                    .list(ACTION, |token| named.clone().set_next_token(token).send(), writes_in)
                    .await?,
            );
        }
    }
    // CloudTrail lists the newest event first.
    writes.reverse();
    Ok(writes)
}

fn writes_in(page: LookupEventsOutput) -> Result<Page<RegionWrite>, CallError> {
    let records = required(page.events)?.into_iter().filter_map(|event| event.cloud_trail_event);
    Ok((records.filter_map(|record| log_event::access_write(&record)).collect(), page.next_token))
}
