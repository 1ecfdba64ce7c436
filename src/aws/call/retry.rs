//! Retries a call, within a deadline.
//!
//! The SDK's own retries are turned off. They draw on a token bucket that a fleet's calls would
//! empty, and they bypass the rate limits. They also notice neither missing fields nor the failed
//! entries of a batch.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::Instant;

use super::error::{CallError, Classified, ErrorClass};

const MAX_DELAY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub(crate) struct RetryPolicy {
    pub attempts: u32,
    /// How many attempts may fail for a reason other than throttling.
    pub max_errors: u32,
    pub first_delay: Duration,
    pub deadline: Option<Instant>,
}

impl RetryPolicy {
    /// With eight attempts, if one attempt in ten fails, one scan of 100,000 calls in a thousand
    /// has a gap.
    pub(super) const DEFAULT: Self = Self {
        attempts: 8,
        max_errors: u32::MAX,
        first_delay: Duration::from_millis(50),
        deadline: None,
    };

    /// Returns this policy with a deadline no later than `limit` from now.
    pub(crate) fn at_most(self, limit: Duration) -> Self {
        let end = Instant::now() + limit;
        Self { deadline: Some(self.deadline.map_or(end, |deadline| deadline.min(end))), ..self }
    }

    pub(crate) fn is_expired(self) -> bool {
        !self.has_time_for(Duration::ZERO)
    }

    fn has_time_for(self, delay: Duration) -> bool {
        self.deadline.is_none_or(|end| delay < end.saturating_duration_since(Instant::now()))
    }

    /// Runs `work` until the deadline. If the deadline has passed, `work` is not started.
    pub(crate) async fn in_time<T>(self, work: impl Future<Output = T>) -> Result<T, CallError> {
        match self.deadline {
            None => Ok(work.await),
            Some(_) if self.is_expired() => Err(CallError::OutOfTime),
            Some(end) => tokio::time::timeout_at(end, work).await.map_err(|_| CallError::OutOfTime),
        }
    }

    pub(crate) async fn run<T, E, F>(self, attempt: impl FnMut() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: Classified,
    {
        let delays = ExponentialBuilder::new()
            .with_min_delay(self.first_delay)
            .with_max_delay(MAX_DELAY)
            .with_max_times(self.attempts.saturating_sub(1) as usize)
            .with_jitter();
        let mut errors = 0;
        let mut times_unreachable = 0;
        let should_retry = move |error: &E| {
            errors += u32::from(!matches!(error.class(), ErrorClass::Throttled { .. }));
            times_unreachable += u32::from(error.class() == ErrorClass::Unreachable);
            error.class().is_retryable() && errors < self.max_errors && times_unreachable < 2
        };
        let delay = move |error: &E, backoff: Option<Duration>| match error.class() {
            ErrorClass::Throttled { retry_after: Some(asked) } => {
                Some(backoff?.max(asked)).filter(|delay| self.has_time_for(*delay))
            }
            _ => backoff,
        };
        let retried = attempt.retry(delays).when(should_retry).adjust(delay);
        self.in_time(retried).await.unwrap_or_else(|_| Err(E::OUT_OF_TIME()))
    }
}
