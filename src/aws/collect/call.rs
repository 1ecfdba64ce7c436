//! One call to AWS, or one paged listing: in turn, at a polite rate, retried and checked.

use std::collections::HashSet;
use std::error::Error;
use std::num::NonZeroU32;
use std::sync::Arc;

use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::{Mutex, Semaphore};

use super::failure::{CallError, Failure};
use super::retry::Patience;

/// Far more than the quotas allow any listing to need.
const MOST_PAGES: usize = 5_000;

/// A rate limit. The lock makes its callers queue, where they would all poll the limiter.
pub(super) struct Pace(Mutex<DefaultDirectRateLimiter>);

impl Pace {
    pub(super) fn new(per_second: NonZeroU32, burst: NonZeroU32) -> Self {
        Self(Mutex::new(RateLimiter::direct(Quota::per_second(per_second).allow_burst(burst))))
    }
}

/// The limits that calls to one API obey.
#[derive(Clone)]
pub(super) struct Lane {
    pub patience: Patience,
    /// Shared by every call in flight.
    pub slots: Arc<Semaphore>,
    pub pace: Option<Arc<Pace>>,
}

/// Some items, and the token for the rest.
pub(super) type Page<T> = (Vec<T>, Option<String>);

impl Lane {
    /// `read` takes what is needed from a reply. If it finds the reply garbled, the call is retried.
    pub(super) async fn call<T, Output, E, F>(
        &self,
        action: &'static str,
        send: impl Fn() -> F,
        read: impl Fn(Output) -> Result<T, Failure>,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<Output, SdkError<E>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let attempt = || async {
            let _slot = match &self.pace {
                // Waiting for the slot inside the lock keeps cleared calls from bunching up.
                Some(pace) => {
                    let limiter = pace.0.lock().await;
                    limiter.until_ready().await;
                    self.slots.acquire().await
                }
                None => self.slots.acquire().await,
            };
            // The SDK's futures are large. Boxed, they take memory only while they hold a slot.
            read(Box::pin(send()).await.map_err(|error| Failure::of_sdk(&error))?)
        };
        self.patience.retry(attempt).await.map_err(|failure| CallError { action, failure })
    }

    pub(super) async fn list<T, Output, E, F>(
        &self,
        action: &'static str,
        send: impl Fn(Option<String>) -> F,
        read: impl Fn(Output) -> Result<Page<T>, Failure>,
    ) -> Result<Vec<T>, CallError>
    where
        F: Future<Output = Result<Output, SdkError<E>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let (mut items, mut pager) = (Vec::new(), Pager::default());
        loop {
            let (mut page, next) = self.call(action, || send(pager.token()), &read).await?;
            items.append(&mut page);
            if !pager.turn(next).map_err(|failure| CallError { action, failure })? {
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

    /// Whether there is another page. A listing that would never end is a failure.
    pub(super) fn turn(&mut self, next: Option<String>) -> Result<bool, Failure> {
        self.token = next.filter(|token| !token.is_empty());
        let Some(token) = self.token() else { return Ok(false) };
        if self.seen.insert(token) && self.seen.len() < MOST_PAGES {
            Ok(true)
        } else {
            Err(Failure::Garbled)
        }
    }
}
