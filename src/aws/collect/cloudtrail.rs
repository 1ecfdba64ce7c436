//! The calls that changed access in a Region, from CloudTrail's event history.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_cloudtrail::operation::lookup_events::LookupEventsOutput;
use aws_sdk_cloudtrail::primitives::DateTime;
use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use jiff::{SignedDuration, Timestamp};

use super::Collector;
use super::session::{Api, Session};
use crate::aws::call::{ActionError, CallError, Page, RetryPolicy, required};
use crate::drift::changes::{Search, before};
use crate::model::{AccountId, ClusterArn, Unread};
use crate::parse::log_event::{self, LATE_DELIVERY, Write};

const ACTION: &str = "cloudtrail:LookupEvents";
/// The clusters of a Region were last read within one scan's length of each other.
const LONGEST_SCAN: SignedDuration = SignedDuration::from_mins(15);

/// With the name of its cluster.
type RegionWrite = (String, Write);

struct Lookup {
    from: Timestamp,
    at: Timestamp,
    found: Result<Vec<RegionWrite>, Unread>,
}

type SharedLookup = Arc<tokio::sync::Mutex<Option<Lookup>>>;

/// A lookup covers a whole Region, at two calls a second. So the clusters of one scan share it.
#[derive(Default)]
pub(super) struct TrailCache(Mutex<HashMap<(AccountId, String), SharedLookup>>);

impl TrailCache {
    pub(super) fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn of(&self, cluster: &ClusterArn) -> SharedLookup {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(all.entry((cluster.account, cluster.region.clone())).or_default())
    }
}

impl Collector {
    pub(super) async fn read_trail(
        &self,
        arn: &ClusterArn,
        since: Timestamp,
        retry: RetryPolicy,
    ) -> Result<Search, Unread> {
        let shared = self.trail.of(arn);
        let mut lookup = shared.lock().await;
        let Lookup { at, found, .. } =
            if let Some(done) = lookup.as_ref().filter(|done| done.from <= since) {
                done
            } else {
                let (from, at) = (before(since, LONGEST_SCAN), Timestamp::now());
                let session = self.sessions.enter(arn.account, retry).await?;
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

/// A lookup takes one filter. By source it would page through every read of every scan, so it asks
/// for all writes. Where those fill more than a page, it asks for each of our calls by name.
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
    // Each list is newest first.
    writes.reverse();
    Ok(writes)
}

fn writes_in(page: LookupEventsOutput) -> Result<Page<RegionWrite>, CallError> {
    let records = required(page.events)?.into_iter().filter_map(|event| event.cloud_trail_event);
    Ok((records.filter_map(|record| log_event::access_write(&record)).collect(), page.next_token))
}
