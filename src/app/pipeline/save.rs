//! Step 4: saving state by a conditional write.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use hyper::body::Bytes;
use jiff::Timestamp;
use tokio::time::Instant;

use super::load::Loaded;
use super::store::{MAX_STATE_BYTES, Store, Stored};
use super::times::Deferred;
use crate::aws::storage::{Expected, StorageError, Written};
use crate::model::from_versioned_json;
use crate::state::times::{PatchUpdate, TimePatch};

const MAX_CONFLICTS: usize = 12;

/// What to do with a cluster's state in which only times have changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnlyTimes {
    Write,
    /// The caller has to [`Store::commit`] them.
    Defer,
}

impl Store<'_> {
    /// Applies `change` and writes the new state. If another run wrote first, reloads and applies
    /// it again, which is why `change` cannot be async. Its last result is returned even if
    /// nothing could be saved.
    ///
    /// `change` gets a time taken after the load. By an earlier one, what an overlapping run has
    /// saved since would seem to come from a wrong clock.
    pub(super) async fn save<T: Stored, R>(
        &self,
        mut loaded: Loaded<T>,
        only_times: OnlyTimes,
        change: impl Fn(T, Timestamp) -> (T, R),
    ) -> (R, Result<Option<Deferred>, StorageError>) {
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Duration::from_secs(1))
            .with_max_times(MAX_CONFLICTS)
            .with_jitter()
            .build();
        loop {
            let Loaded { state, empty, expected, patch } = loaded;
            let (state, result) = change(state, Timestamp::now());
            let (root, expected) = match (self.root, expected) {
                (Some(root), Ok(expected)) => (root, expected),
                (_, expected) => return (result, expected.map(|_| None)),
            };
            let file = root.join(&empty.key());
            let unusable = |cause: &str, fix| Err(StorageError::unusable(&file, &cause, fix));
            let bytes = match serde_json::to_vec(&state) {
                Ok(bytes) if expected.holds(&bytes) => return (result, Ok(None)),
                Ok(bytes) if bytes.len() as u64 > MAX_STATE_BYTES => {
                    let fix = "The earlier state is kept. Acknowledge or fix the cluster's \
                        findings, and report this as a bug.";
                    return (result, unusable("the new state is too large to be read back", fix));
                }
                Ok(bytes) => Bytes::from(bytes),
                Err(error) => {
                    return (result, unusable(&error.to_string(), "Report this as a bug."));
                }
            };
            drop(state);
            let defer = |new: Option<TimePatch>| {
                let cluster = empty.cluster().filter(|_| new != patch)?.clone();
                let update = PatchUpdate {
                    cluster,
                    replaces: patch.as_ref().map(TimePatch::id),
                    patch: new,
                };
                Some(Deferred { update, tag: expected.tag() })
            };
            let stored = expected.bytes().filter(|_| empty.cluster().is_some());
            if let new @ Some(_) = stored.and_then(|stored| TimePatch::between(stored, &bytes))
                && (new == patch
                    || (only_times == OnlyTimes::Defer && self.times_error().await.is_none()))
            {
                return (result, Ok(defer(new)));
            }

            let write = self.storage.write_if(&file, &expected, bytes.clone());
            match (self.in_time(&file, write).await, delays.next()) {
                (Ok(Written::Done), _) => {}
                (Ok(Written::Conflict), Some(delay)) => {
                    tokio::time::sleep(delay).await;
                    loaded = self.load(empty.clone()).await;
                    match &loaded.expected {
                        // A write whose reply was lost is retried, and then conflicts with itself.
                        Ok(found) if found.holds(&bytes) => {}
                        Ok(_) => continue,
                        Err(error) => return (result, Err(error.clone())),
                    }
                }
                (Ok(Written::Conflict), None) => {
                    return (result, unusable("other runs keep writing it", "Run fewer at once."));
                }
                (Err(error), _) => return (result, Err(error)),
            }
            match Box::pin(self.missed_times(&empty, &expected, patch.as_ref(), &bytes)).await {
                Some(again) => loaded = again,
                None => return (result, Ok(defer(None))),
            }
        }
    }

    /// After `written` has replaced a state: that state with the times that another run committed
    /// for it meanwhile, to be evaluated again. `None` if there are none, or if yet another write
    /// has followed.
    async fn missed_times<T: Stored>(
        &self,
        empty: &T,
        replaced: &Expected,
        applied: Option<&TimePatch>,
        written: &[u8],
    ) -> Option<Loaded<T>> {
        let (cluster, replaced) = (empty.cluster()?, replaced.bytes()?);
        let patch = self.patch(cluster, Some(Instant::now())).await.ok()?;
        let missed = patch.filter(|it| Some(it) != applied)?;
        let state = from_versioned_json(&missed.apply(replaced)?).ok()?;
        let found = self.load(empty.clone()).await;
        found.expected.as_ref().ok()?.holds(written).then_some(Loaded { state, ..found })
    }

    /// Loads, changes and saves the state that has the same key as `empty`.
    pub(crate) async fn update<T: Stored, R>(
        &self,
        empty: T,
        change: impl Fn(&mut T) -> R,
    ) -> Result<R, StorageError> {
        let saved = self.save(self.load(empty).await, OnlyTimes::Write, |mut state, _| {
            let result = change(&mut state);
            (state, result)
        });
        let (result, saved) = Box::pin(saved).await;
        saved.map(|_| result)
    }
}
