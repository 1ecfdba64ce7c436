//! The times that tests use unless they give their own.

use jiff::{SignedDuration, Timestamp};

use super::suite::now;

/// Roles and users date from 1 January 2025.
pub(crate) const PRINCIPALS_CREATED: Timestamp = Timestamp::constant(1_735_689_600, 0);
/// Clusters and their access entries date from 1 June 2025.
pub(crate) const CLUSTERS_CREATED: Timestamp = Timestamp::constant(1_748_736_000, 0);

pub(crate) fn time(rfc_3339: &str) -> Timestamp {
    rfc_3339.parse().expect("an RFC 3339 time")
}

pub(crate) fn days_ago(days: i64) -> Timestamp {
    now() - SignedDuration::from_hours(days * 24)
}
