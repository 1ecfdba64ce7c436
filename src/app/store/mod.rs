//! Loads and saves the objects in the state folder or S3 prefix.
//!
//! Runs may overlap, so every write is conditional: it succeeds only if the object is still as this
//! run loaded it.

mod keys;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use hyper::body::Bytes;
use jiff::Timestamp;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

use self::keys::Stored;
use crate::aws::storage::{Expected, Location, Object, Storage, StorageError, Written};
use crate::model::{Cause, ClusterArn, FormatError, Unread, from_versioned_json};
use crate::state::upgrade::SavedTimes;

/// How many clusters' states a run loads or saves at once. Each takes a connection to S3.
pub(crate) const STATES_AT_ONCE: usize = 48;
/// The limit holds for writing too, so that whatever is written can be read back.
const MAX_STATE_BYTES: u64 = 256 << 20;
/// A save gives up after it has met this many conflicts.
const MAX_CONFLICTS: usize = 12;

#[derive(Clone)]
pub(crate) struct Store<'a> {
    storage: &'a Storage,
    /// Without `--state` this is `None`. Every object then loads empty, and none is saved.
    root: Option<&'a Location>,
    deadline: Option<Instant>,
    saved_times: Arc<OnceCell<Result<SavedTimes, StorageError>>>,
}

/// An object as a run loaded it.
pub(crate) struct Loaded<T> {
    /// The state is empty if none is stored. It is also empty if the stored one is unusable,
    /// because a repeated alert is better than a lost one.
    pub state: T,
    empty: T,
    /// The condition for writing the object back, or why it must not be overwritten.
    expected: Result<Expected, StorageError>,
}

impl<T> Loaded<T> {
    pub(crate) fn error(&self) -> Option<&StorageError> {
        self.expected.as_ref().err()
    }

    pub(crate) fn into_result(self) -> Result<T, StorageError> {
        self.expected.map(|_| self.state)
    }
}

/// What a successful [`Store::save`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Saved {
    Written,
    /// Nothing had changed, or there is no state folder. So another run may have written the
    /// object since it was loaded.
    Skipped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum IfDamaged {
    Fail,
    Replace,
}

impl<'a> Store<'a> {
    pub(crate) fn new(storage: &'a Storage, root: Option<&'a Location>) -> Self {
        Self { storage, root, deadline: None, saved_times: Arc::default() }
    }

    /// The same store, whose calls fail once `deadline` has passed.
    pub(crate) fn until(&self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Lists every cluster that has state, including the deleted ones.
    pub(crate) async fn clusters(&self) -> Result<Vec<ClusterArn>, StorageError> {
        let Some(folder) = self.location(keys::CLUSTERS) else { return Ok(Vec::new()) };
        let files = self.in_time(&folder, self.storage.list(&folder)).await?;
        Ok(files.iter().filter_map(keys::cluster_of).collect())
    }

    /// Loads the object that has the same key as `empty`.
    pub(crate) async fn load<T: Stored>(&self, empty: T) -> Loaded<T> {
        self.load_with(empty, IfDamaged::Fail).await
    }

    /// Like [`Self::load`], for a caller that rebuilds the whole object. A damaged object loads
    /// empty, and may be replaced.
    pub(crate) async fn load_to_rebuild<T: Stored>(&self, empty: T) -> Loaded<T> {
        self.load_with(empty, IfDamaged::Replace).await
    }

    async fn load_with<T: Stored>(&self, empty: T, if_damaged: IfDamaged) -> Loaded<T> {
        let (state, expected) = match self.read(&empty, if_damaged).await {
            Ok((state, expected)) => (state, Ok(expected)),
            Err(error) => (None, Err(error)),
        };
        Loaded { state: state.unwrap_or_else(|| empty.clone()), empty, expected }
    }

    /// Applies `change` and writes the new state. If another run wrote first, this reloads the
    /// object and applies `change` again. The last result of `change` is returned even if nothing
    /// could be saved.
    ///
    /// `change` gets a time that was taken after the load. With an earlier time, what an
    /// overlapping run has saved would seem to lie in the future.
    pub(crate) async fn save<T: Stored, R>(
        &self,
        mut loaded: Loaded<T>,
        change: impl Fn(T, Timestamp) -> (T, R),
    ) -> (R, Result<Saved, StorageError>) {
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Duration::from_secs(1))
            .with_max_times(MAX_CONFLICTS)
            .with_jitter()
            .build();
        loop {
            let Loaded { state, empty, expected } = loaded;
            let (state, result) = change(state, Timestamp::now());
            let (file, expected) = match (self.location(&empty.key()), expected) {
                (Some(file), Ok(expected)) => (file, expected),
                (_, expected) => return (result, expected.map(|_| Saved::Skipped)),
            };
            let encoded = encode(&state, &file);
            // The state can be large, and only its bytes are needed from here on.
            drop(state);
            let bytes = match encoded {
                Ok(bytes) if expected.holds(&bytes) => return (result, Ok(Saved::Skipped)),
                Ok(bytes) => bytes,
                Err(error) => return (result, Err(error)),
            };
            let write = self.storage.write_if(&file, &expected, bytes.clone());
            match (self.in_time(&file, write).await, delays.next()) {
                (Ok(Written::Done), _) => return (result, Ok(Saved::Written)),
                (Ok(Written::Conflict), Some(delay)) => tokio::time::sleep(delay).await,
                (Ok(Written::Conflict), None) => {
                    let cause = "other runs keep writing it";
                    let error = StorageError::unusable(&file, &cause, "Run fewer at once.");
                    return (result, Err(error));
                }
                (Err(error), _) => return (result, Err(error)),
            }
            loaded = self.load(empty).await;
            match &loaded.expected {
                // A write whose reply was lost is retried, and the retry conflicts with that write.
                Ok(found) if found.holds(&bytes) => return (result, Ok(Saved::Written)),
                Ok(_) => {}
                Err(error) => return (result, Err(error.clone())),
            }
        }
    }

    /// Loads, changes and saves the object that has the same key as `empty`.
    pub(crate) async fn update<T: Stored, R>(
        &self,
        empty: T,
        change: impl Fn(&mut T) -> R,
    ) -> Result<R, StorageError> {
        let saving = self.save(self.load(empty).await, |mut state, _| {
            let result = change(&mut state);
            (state, result)
        });
        let (result, saved) = Box::pin(saving).await;
        saved.map(|_| result)
    }

    pub(crate) async fn delete(&self, state: &impl Stored) -> Result<(), StorageError> {
        let Some(file) = self.location(&state.key()) else { return Ok(()) };
        self.in_time(&file, self.storage.delete(&file)).await
    }

    /// Why `times.json` could not be read, if a load needed it.
    pub(crate) fn saved_times_error(&self) -> Option<&StorageError> {
        self.saved_times.get()?.as_ref().err()
    }

    /// Runs `work` on `location`, and fails if the deadline passes first.
    pub(crate) async fn in_time<T>(
        &self,
        location: &Location,
        work: impl Future<Output = Result<T, StorageError>>,
    ) -> Result<T, StorageError> {
        let Some(deadline) = self.deadline else { return work.await };
        let late = || {
            let fix = "Raise the function's timeout, or scan in shards.";
            StorageError::new("reach", location, Unread::new(Cause::OutOfTime, "time ran out", fix))
        };
        if Instant::now() >= deadline {
            return Err(late());
        }
        timeout_at(deadline, work).await.unwrap_or_else(|_| Err(late()))
    }

    fn location(&self, key: &str) -> Option<Location> {
        self.root.map(|root| root.join(key))
    }

    async fn fetch(&self, file: &Location) -> Result<Option<Object>, StorageError> {
        self.in_time(file, self.storage.read(file, MAX_STATE_BYTES)).await
    }

    async fn read<T: Stored>(
        &self,
        empty: &T,
        if_damaged: IfDamaged,
    ) -> Result<(Option<T>, Expected), StorageError> {
        const FIX: &str =
            "It is left as it is. Restore an earlier version, or delete it to take a new baseline.";
        let Some(file) = self.location(&empty.key()) else { return Ok((None, Expected::Nothing)) };
        let Some(object) = self.fetch(&file).await? else { return Ok((None, Expected::Nothing)) };
        let with_times = match empty.cluster() {
            Some(cluster) => {
                self.saved_times().await.and_then(|times| times.apply(cluster, &object.bytes))
            }
            None => None,
        };
        match from_versioned_json::<T>(with_times.as_ref().unwrap_or(&object.bytes)) {
            Ok(mut state) if state.key() == empty.key() => {
                state.upgrade();
                Ok((Some(state), Expected::Bytes(object)))
            }
            Ok(_) => Err(StorageError::unusable(&file, &"it is the state of another cluster", FIX)),
            Err(error @ FormatError::Damaged(_)) if if_damaged == IfDamaged::Replace => {
                tracing::warn!("rebuilding {file}: {error}");
                Ok((None, Expected::Bytes(object)))
            }
            Err(error) => Err(StorageError::unusable(&file, &error, FIX)),
        }
    }

    /// Reads `times.json` once. Without it, each cluster has the earlier times of its own object,
    /// which is better than having no state. A damaged file will never be of use, so it is ignored.
    async fn saved_times(&self) -> Option<&SavedTimes> {
        let read = async || {
            let Some(file) = self.location(keys::SAVED_TIMES) else {
                return Ok(SavedTimes::default());
            };
            let Some(object) = self.fetch(&file).await? else { return Ok(SavedTimes::default()) };
            let times = from_versioned_json(&object.bytes);
            Ok(times
                .inspect_err(|error| tracing::warn!("ignoring {file}: {error}"))
                .unwrap_or_default())
        };
        self.saved_times.get_or_init(|| Box::pin(read())).await.as_ref().ok()
    }
}

fn encode(state: &impl Stored, file: &Location) -> Result<Bytes, StorageError> {
    let bytes = serde_json::to_vec(state)
        .map_err(|error| StorageError::unusable(file, &error, "Report this as a bug."))?;
    if bytes.len() as u64 > MAX_STATE_BYTES {
        let fix = "The earlier state is kept. Acknowledge or fix the cluster's findings, and \
            report this as a bug.";
        return Err(StorageError::unusable(
            file,
            &"the new state is too large to be read back",
            fix,
        ));
    }
    Ok(bytes.into())
}
