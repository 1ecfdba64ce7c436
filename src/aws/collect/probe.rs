//! Backing off from an endpoint that no scan has been able to reach.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};

use crate::model::{ClusterDetails, Probe, stable_id};

const FIRST_REST: SignedDuration = SignedDuration::from_mins(30);
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(24);

/// Where this process runs. One place's failures say nothing about another's chances.
static VANTAGE: LazyLock<String> = LazyLock::new(|| {
    let named = ["AWS_LAMBDA_FUNCTION_NAME", "HOSTNAME", "COMPUTERNAME"].map(std::env::var);
    let name = named.into_iter().find_map(Result::ok);
    name.or_else(|| std::fs::read_to_string("/etc/hostname").ok()).unwrap_or_default()
});

/// Changes whenever something does that could open a path.
pub(super) fn route(cluster: &ClusterDetails) -> String {
    let network = serde_json::to_string(&cluster.network).unwrap_or_default();
    stable_id(&[VANTAGE.trim(), cluster.endpoint.as_deref().unwrap_or_default(), &network])
}

impl Probe {
    pub(super) fn is_resting(&self, route: &str, now: Timestamp) -> bool {
        self.route.as_deref() == Some(route) && self.retry_at.is_some_and(|time| now < time)
    }

    /// One failure may be a blip, so the rests begin with the second.
    pub(super) fn record_no_path(&mut self, route: String, now: Timestamp) {
        let earlier = if self.route.as_ref() == Some(&route) { self.failures } else { 0 };
        let rest = earlier.checked_sub(1).map(|doublings| {
            FIRST_REST.saturating_mul(2_i32.saturating_pow(doublings)).min(LONGEST_REST)
        });
        self.failures = earlier.saturating_add(1);
        self.retry_at = rest.and_then(|rest| now.checked_add(rest).ok());
        self.route = Some(route);
    }

    pub(super) fn record_answer(&mut self) {
        (self.failures, self.retry_at, self.route) = (0, None, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rests_start_at_the_second_failure_and_grow_to_a_day() {
        let (mut probe, now) = (Probe::default(), Timestamp::UNIX_EPOCH);
        let mut fail = || {
            probe.record_no_path("a".to_owned(), now);
            probe.retry_at.map(|time| time.as_second() / 60)
        };
        let minutes: Vec<_> = (0..100).map(|_| fail()).collect();
        assert_eq!(minutes[..4], [None, Some(30), Some(60), Some(120)]);
        assert_eq!(minutes[99], Some(24 * 60));

        assert!(probe.is_resting("a", now));
        assert!(!probe.is_resting("a", now + LONGEST_REST));
        assert!(!probe.is_resting("b", now));
        probe.record_no_path("b".to_owned(), now);
        assert_eq!((probe.failures, probe.retry_at), (1, None));
    }
}
