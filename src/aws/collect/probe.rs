//! Backs off from an endpoint that scans have never reached.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};

use super::context::PreviousScan;
use super::kubernetes::https_proxy;
use crate::model::{ClusterArn, ClusterDetails, Probe, stable_id};

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_mins(30);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_hours(24);

/// Identifies where this process runs. An endpoint that one host cannot reach may be reachable from
/// another.
static HOST: LazyLock<String> = LazyLock::new(|| {
    let named = ["AWS_LAMBDA_FUNCTION_NAME", "HOSTNAME", "COMPUTERNAME"].map(std::env::var);
    let name = named.into_iter().find_map(Result::ok);
    let name = name.or_else(|| std::fs::read_to_string("/etc/hostname").ok()).unwrap_or_default();
    format!("{}{}", name.trim(), if https_proxy().is_some() { " with a proxy" } else { "" })
});

/// Hashes what decides whether the endpoint is reachable: this host, and the network settings that
/// EKS shows.
pub(super) fn route(cluster: &ClusterDetails) -> String {
    let network = serde_json::to_string(&cluster.network).unwrap_or_default();
    stable_id(&[&HOST, cluster.endpoint.as_deref().unwrap_or_default(), &network])
}

impl PreviousScan {
    /// Makes the scan try the endpoints of these clusters, however often they failed before.
    pub(crate) fn end_backoff(&mut self, clusters: &BTreeSet<ClusterArn>) {
        for (_, previous) in self.clusters.iter_mut().filter(|(arn, _)| clusters.contains(arn)) {
            previous.probe.record_answer();
        }
    }
}

impl Probe {
    /// An endpoint that has answered by this route is tried in every scan.
    pub(super) fn is_backing_off(&self, route: &str, now: Timestamp) -> bool {
        self.answered_route.as_deref() != Some(route)
            && self.route.as_deref() == Some(route)
            && self.retry_at.is_some_and(|time| now < time)
    }

    /// One failure may be transient, so the backoff begins with the second.
    pub(super) fn record_unreachable(&mut self, route: String, now: Timestamp) {
        let earlier = if self.route.as_ref() == Some(&route) { self.failures } else { 0 };
        let backoff = earlier.checked_sub(1).map(|doublings| {
            FIRST_BACKOFF.saturating_mul(2_i32.saturating_pow(doublings)).min(MAX_BACKOFF)
        });
        self.failures = earlier.saturating_add(1);
        self.retry_at = backoff.and_then(|backoff| now.checked_add(backoff).ok());
        self.route = Some(route);
    }

    pub(super) fn record_answer(&mut self) {
        self.failures = 0;
        self.retry_at = None;
        self.route = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_starts_at_the_second_failure_and_grows_to_a_day() {
        let mut probe = Probe::default();
        let now = Timestamp::UNIX_EPOCH;
        let mut fail = || {
            probe.record_unreachable("a".to_owned(), now);
            probe.retry_at.map(|time| time.as_second() / 60)
        };
        let minutes: Vec<_> = (0..100).map(|_| fail()).collect();
        assert_eq!(minutes[..4], [None, Some(30), Some(60), Some(120)]);
        assert_eq!(minutes[99], Some(24 * 60));

        assert!(probe.is_backing_off("a", now));
        assert!(!probe.is_backing_off("a", now + MAX_BACKOFF));
        assert!(!probe.is_backing_off("b", now));
        probe.record_unreachable("b".to_owned(), now);
        assert_eq!((probe.failures, probe.retry_at), (1, None));
    }

    #[test]
    fn there_is_no_backoff_on_a_route_that_has_answered() {
        let now = Timestamp::UNIX_EPOCH;
        let mut probe = Probe { answered_route: Some("a".to_owned()), ..Probe::default() };
        for (route, backs_off) in [("a", false), ("b", true)] {
            (0..5).for_each(|_| probe.record_unreachable(route.to_owned(), now));
            assert_eq!(probe.is_backing_off(route, now), backs_off);
        }
    }
}
