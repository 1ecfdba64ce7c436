//! Step 4: saving state by a conditional write.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::Timestamp;

use super::load::Loaded;
use super::store::{MAX_STATE_BYTES, Store, Stored};
use crate::aws::storage::{StorageError, Written};

const MAX_CONFLICTS: usize = 12;

impl Store<'_> {
    /// Applies `change` and writes the new state. If another run wrote first, reloads and applies
    /// it again, which is why `change` cannot be async. Its last result is returned even if
    /// nothing could be saved.
    ///
    /// `change` gets a time taken after the load. By an earlier one, what an overlapping run has
    /// saved since would seem to come from a wrong clock.
    pub(super) async fn save<T: Stored, R>(
        self,
        mut loaded: Loaded<T>,
        change: impl Fn(T, Timestamp) -> (T, R),
    ) -> (R, Option<StorageError>) {
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Duration::from_secs(1))
            .with_max_times(MAX_CONFLICTS)
            .with_jitter()
            .build();
        loop {
            let (state, result) = change(loaded.state, Timestamp::now());
            let (Some(root), Ok(expected)) = (self.root, &loaded.expected) else {
                return (result, loaded.expected.err());
            };
            let file = root.join(&state.key());
            let unusable = |cause: &str, fix| Some(StorageError::unusable(&file, &cause, fix));
            let bytes = match serde_json::to_vec(&state) {
                Ok(bytes) if expected.holds(&bytes) => return (result, None),
                Ok(bytes) if bytes.len() as u64 > MAX_STATE_BYTES => {
                    let fix = "The earlier state is kept. Acknowledge or fix the cluster's \
                        findings, and report this as a bug.";
                    return (result, unusable("the new state is too large to be read back", fix));
                }
                Ok(bytes) => bytes,
                Err(error) => {
                    return (result, unusable(&error.to_string(), "Report this as a bug."));
                }
            };
            let written =
                self.in_time(&file, self.storage.write_if(&file, expected, bytes.clone())).await;
            match (written, delays.next()) {
                (Ok(Written::Conflict), Some(delay)) => tokio::time::sleep(delay).await,
                (Ok(Written::Conflict), None) => {
                    return (result, unusable("other runs keep writing it", "Run fewer at once."));
                }
                (written, _) => return (result, written.err()),
            }
            loaded = self.load(loaded.empty).await;
            // A write whose reply was lost is retried, and then conflicts with itself.
            if loaded.expected.as_ref().map_or(true, |found| found.holds(&bytes)) {
                return (result, loaded.expected.err());
            }
        }
    }

    /// Loads, changes and saves the state that has the same key as `empty`.
    pub(crate) async fn update<T: Stored, R>(
        self,
        empty: T,
        change: impl Fn(&mut T) -> R,
    ) -> Result<R, StorageError> {
        let saved = self.save(self.load(empty).await, |mut state, _| {
            let result = change(&mut state);
            (state, result)
        });
        let (result, error) = Box::pin(saved).await;
        error.map_or(Ok(result), Err)
    }
}
