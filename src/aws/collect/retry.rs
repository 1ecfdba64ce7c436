//! Trying again, and stopping in time.
//!
//! The SDK's own retries are off for a scan. They draw on a token bucket that a fleet's worth of
//! calls would empty, bypass the rate limits, and accept a reply that lacks its fields.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::Instant;

use super::failure::Failure;

/// If one call in ten fails, a scan of 100,000 calls then has a gap one time in a thousand.
pub(super) const DEFAULT_ATTEMPTS: u32 = 8;
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(50);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub(super) struct Patience {
    pub attempts: u32,
    pub deadline: Option<Instant>,
}

impl Patience {
    /// The same, but giving up after `limit` at the latest.
    pub(super) fn at_most(self, limit: Duration) -> Self {
        let end = Instant::now() + limit;
        Self { deadline: Some(self.deadline.map_or(end, |deadline| deadline.min(end))), ..self }
    }

    pub(super) fn is_spent(self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Starts nothing after the deadline, and drops what is still running at it.
    pub(super) async fn in_time<T>(self, work: impl Future<Output = T>) -> Result<T, Failure> {
        match self.deadline {
            None => Ok(work.await),
            Some(_) if self.is_spent() => Err(Failure::OutOfTime),
            Some(end) => tokio::time::timeout_at(end, work).await.map_err(|_| Failure::OutOfTime),
        }
    }

    pub(super) async fn retry<T, F>(self, attempt: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .with_max_times(self.attempts.saturating_sub(1) as usize)
            .with_jitter();
        let mut dead_ends = 0;
        let worth_retrying = move |failure: &Failure| {
            // Each of these may have cost a whole timeout, so they get one more chance only.
            dead_ends += u32::from(failure.is_no_path());
            failure.may_pass() && dead_ends < 2
        };
        self.in_time(attempt.retry(pauses).when(worth_retrying)).await?
    }
}
