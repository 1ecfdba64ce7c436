//! The one layer that limits, retries and classifies calls, for collection, storage and alerts.

mod error;
mod explain;
mod retry;
mod sdk;

use std::collections::HashSet;
use std::error::Error;
use std::num::NonZeroU32;
use std::sync::Arc;

use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::{Mutex, Semaphore};

pub(super) use error::{
    ActionError, CallError, Classified, ErrorClass, Rejection, RejectionKind, required,
};
pub(super) use explain::out_of_time;
pub(super) use retry::RetryPolicy;
pub(super) use sdk::DEFAULT_REGION;
pub(crate) use sdk::Sdk;

/// Far more than the quotas allow any listing to need.
const MAX_PAGES: usize = 5_000;

/// The lock makes callers queue, where they would otherwise all poll the limiter.
pub(super) struct RateLimit(Mutex<DefaultDirectRateLimiter>);

impl RateLimit {
    pub(super) fn new(per_second: NonZeroU32, burst: NonZeroU32) -> Self {
        Self(Mutex::new(RateLimiter::direct(Quota::per_second(per_second).allow_burst(burst))))
    }
}

/// Makes the calls to one API, within its limits.
#[derive(Clone)]
pub(super) struct Caller {
    pub retry: RetryPolicy,
    /// One permit for each call in flight.
    pub slots: Arc<Semaphore>,
    pub rate_limit: Option<Arc<RateLimit>>,
}

/// Some items, and the token for the rest.
pub(super) type Page<T> = (Vec<T>, Option<String>);

impl Caller {
    pub(super) fn new(retry: RetryPolicy, concurrency: usize) -> Self {
        let slots = Arc::new(Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS)));
        Self { retry, slots, rate_limit: None }
    }

    /// Retries `attempt`, each time within the limits.
    pub(super) async fn run<T, E, F>(&self, attempt: impl Fn() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: Classified,
    {
        let limited = || async {
            let _slot = match &self.rate_limit {
                // Waiting for the slot inside the lock keeps permitted calls from forming a burst.
                Some(rate_limit) => {
                    let limiter = rate_limit.0.lock().await;
                    limiter.until_ready().await;
                    self.slots.acquire().await
                }
                None => self.slots.acquire().await,
            };
            // The SDK's futures are large. Boxed, they take memory only while they hold a slot.
            Box::pin(attempt()).await
        };
        self.retry.run(limited).await
    }

    /// One SDK call. `read` takes what is needed from the reply, and a malformed one is retried.
    pub(super) async fn call<T, Output, E, F>(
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

    pub(super) async fn list<T, Output, E, F>(
        &self,
        action: &'static str,
        send: impl Fn(Option<String>) -> F,
        read: impl Fn(Output) -> Result<Page<T>, CallError>,
    ) -> Result<Vec<T>, ActionError>
    where
        F: Future<Output = Result<Output, SdkError<E>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let (mut items, mut pager) = (Vec::new(), Pager::default());
        loop {
            let (mut page, next) = self.call(action, || send(pager.token()), &read).await?;
            items.append(&mut page);
            if !pager.advance(next).map_err(|error| ActionError { action, error })? {
                return Ok(items);
            }
        }
    }
}

/// A position in a listing.
#[derive(Default)]
pub(super) struct Pager {
    token: Option<String>,
    seen: HashSet<String>,
}

impl Pager {
    pub(super) fn token(&self) -> Option<String> {
        self.token.clone()
    }

    /// Whether there is another page. A listing that would never end is an error.
    pub(super) fn advance(&mut self, next: Option<String>) -> Result<bool, CallError> {
        self.token = next.filter(|token| !token.is_empty());
        let Some(token) = self.token() else { return Ok(false) };
        let is_new = self.seen.insert(token) && self.seen.len() < MAX_PAGES;
        required(is_new.then_some(true))
    }
}
