//! Makes the calls to one API, within its limits on rate and concurrency.

use std::error::Error;
use std::num::NonZeroU32;
use std::sync::Arc;

use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::{Mutex, Semaphore};

use super::error::{ActionError, CallError, Classified};
use super::pager::{Page, Pager};
use super::retry::RetryPolicy;

/// A limit on calls per second. The lock makes callers queue instead of all polling the limiter.
pub(crate) struct RateLimit(Mutex<DefaultDirectRateLimiter>);

impl RateLimit {
    pub(crate) fn new(per_second: NonZeroU32, burst: NonZeroU32) -> Self {
        Self(Mutex::new(RateLimiter::direct(Quota::per_second(per_second).allow_burst(burst))))
    }
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub retry: RetryPolicy,
    /// Each call in flight holds one of these permits.
    pub slots: Arc<Semaphore>,
    pub rate_limit: Option<Arc<RateLimit>>,
}

impl Caller {
    pub(crate) fn new(retry: RetryPolicy, concurrency: usize) -> Self {
        let slots = Arc::new(Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS)));
        Self { retry, slots, rate_limit: None }
    }

    /// Runs `attempt` with retries. Every attempt waits for the rate limit and for a slot.
    pub(crate) async fn run<T, E, F>(&self, attempt: impl Fn() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: Classified,
    {
        let limited = || async {
            let _slot = match &self.rate_limit {
                // The slot is acquired inside the lock. Otherwise the calls that had passed the
                // limiter could pile up and start in a burst.
                Some(rate_limit) => {
                    let limiter = rate_limit.0.lock().await;
                    limiter.until_ready().await;
                    self.slots.acquire().await
                }
                None => self.slots.acquire().await,
            };
            // The SDK's futures are large. A boxed one takes memory only while it holds a slot.
            Box::pin(attempt()).await
        };
        self.retry.run(limited).await
    }

    /// Makes one SDK call. `read` takes what is needed from the reply. If `read` finds the reply
    /// malformed, the call is retried.
    pub(crate) async fn call<T, Output, E, F>(
        &self,
        action: &'static str,
        send: impl Fn() -> F,
        read: impl Fn(Output) -> Result<T, CallError>,
    ) -> Result<T, ActionError>
    where
        F: Future<Output = Result<Output, SdkError<E>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let attempt = || async { read(send().await?) };
        self.run(attempt).await.map_err(|error| ActionError { action, error })
    }

    /// Makes a paginated SDK call, and returns the items of all its pages.
    pub(crate) async fn list<T, Output, E, F>(
        &self,
        action: &'static str,
        send: impl Fn(Option<String>) -> F,
        read: impl Fn(Output) -> Result<Page<T>, CallError>,
    ) -> Result<Vec<T>, ActionError>
    where
        F: Future<Output = Result<Output, SdkError<E>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let mut items = Vec::new();
        let mut pager = Pager::default();
        loop {
            let (mut page, next) = self.call(action, || send(pager.token()), &read).await?;
            items.append(&mut page);
            if !pager.advance(next).map_err(|error| ActionError { action, error })? {
                return Ok(items);
            }
        }
    }
}
