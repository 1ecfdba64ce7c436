//! The state folder or prefix: one object for each cluster, and one for the fleet.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::aws::storage::{Expected, Location, Storage, StorageError, Written};
use crate::model::{Cause, ClusterArn, Unread, from_versioned_json};
use crate::state::{ClusterState, FleetState};

const MAX_STATE_BYTES: u64 = 256 << 20;
const MAX_CONFLICTS: usize = 12;

#[derive(Clone, Copy)]
pub(crate) struct Store<'a> {
    storage: &'a Storage,
    root: &'a Location,
    deadline: Option<Instant>,
}

/// An update that was not saved. `result` is there if the state could at least be read.
pub(crate) struct Unsaved<R> {
    pub error: StorageError,
    pub result: Option<R>,
}

impl<'a> Store<'a> {
    pub(crate) fn new(storage: &'a Storage, root: &'a Location) -> Self {
        Self { storage, root, deadline: None }
    }

    pub(super) fn until(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    fn place_of(self, ClusterArn { partition, account, region, name }: &ClusterArn) -> Location {
        self.root.join(&format!("clusters/{partition}/{account}/{region}/{name}.json"))
    }

    fn fleet_place(self) -> Location {
        self.root.join("fleet.json")
    }

    /// Every cluster that has state, deleted ones too.
    pub(crate) async fn clusters(self) -> Result<Vec<ClusterArn>, StorageError> {
        let folder = self.root.join("clusters");
        let files = self.in_time(&folder, self.storage.list(&folder)).await?;
        let arn = |file: &Location| {
            let path = file.to_string();
            let parts: Vec<_> = path.strip_suffix(".json")?.rsplitn(5, ['/', '\\']).collect();
            let [name, region, account, partition, _] = parts[..] else { return None };
            format!("arn:{partition}:eks:{region}:{account}:cluster/{name}").parse().ok()
        };
        Ok(files.iter().filter_map(arn).collect())
    }

    pub(crate) async fn cluster(
        self,
        arn: &ClusterArn,
    ) -> Result<Option<ClusterState>, StorageError> {
        Ok(self.load(&self.place_of(arn), |state: &ClusterState| state.cluster == *arn).await?.0)
    }

    pub(crate) async fn fleet(self) -> Result<Option<FleetState>, StorageError> {
        Ok(self.load(&self.fleet_place(), |_| true).await?.0)
    }

    pub(crate) async fn update_cluster<R>(
        self,
        arn: &ClusterArn,
        change: impl AsyncFn(&mut ClusterState) -> R,
    ) -> Result<R, Unsaved<R>> {
        let is_right = |state: &ClusterState| state.cluster == *arn;
        self.update(&self.place_of(arn), || ClusterState::new(arn.clone()), is_right, change).await
    }

    pub(super) async fn update_fleet<R>(
        self,
        change: impl AsyncFn(&mut FleetState) -> R,
    ) -> Result<R, Unsaved<R>> {
        self.update(&self.fleet_place(), FleetState::default, |_| true, change).await
    }

    async fn load<T: DeserializeOwned>(
        self,
        place: &Location,
        is_right: impl Fn(&T) -> bool,
    ) -> Result<(Option<T>, Expected), StorageError> {
        let Some(object) = self.in_time(place, self.storage.read(place, MAX_STATE_BYTES)).await?
        else {
            return Ok((None, Expected::Nothing));
        };
        let fix = "It is left as it is. Restore an earlier version, or delete it to start afresh.";
        match from_versioned_json(&object.bytes) {
            Ok(state) if is_right(&state) => Ok((Some(state), Expected::Bytes(object))),
            Ok(_) => Err(StorageError::unusable(place, &"it is the state of another cluster", fix)),
            Err(error) => Err(StorageError::unusable(place, &error, fix)),
        }
    }

    /// Reads, changes and writes back. If another run wrote meanwhile, starts again from its state.
    async fn update<T: Serialize + DeserializeOwned, R>(
        self,
        place: &Location,
        fresh: impl Fn() -> T,
        is_right: impl Fn(&T) -> bool,
        change: impl AsyncFn(&mut T) -> R,
    ) -> Result<R, Unsaved<R>> {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Duration::from_secs(1))
            .with_max_times(MAX_CONFLICTS)
            .with_jitter()
            .build();
        let mut refused: Option<(Vec<u8>, R)> = None;
        loop {
            let loaded = self.load(place, &is_right).await;
            let (state, expected) = loaded.map_err(|error| Unsaved { error, result: None })?;
            // A write whose reply was lost is retried, and then conflicts with itself.
            if let Some((bytes, result)) = refused.take()
                && expected.holds(&bytes)
            {
                return Ok(result);
            }
            let mut state = state.unwrap_or_else(&fresh);
            let result = change(&mut state).await;
            let bytes = serde_json::to_vec(&state).map_err(|error| Unsaved {
                error: StorageError::unusable(place, &error, "Report this as a bug."),
                result: None,
            })?;
            if expected.holds(&bytes) {
                return Ok(result);
            }
            let written = self.storage.swap(place, &expected, bytes.clone());
            let error = match (self.in_time(place, written).await, pauses.next()) {
                (Ok(Written::Done), _) => return Ok(result),
                (Ok(Written::Conflict), Some(pause)) => {
                    refused = Some((bytes, result));
                    tokio::time::sleep(pause).await;
                    continue;
                }
                (Ok(Written::Conflict), None) => StorageError::unusable(
                    place,
                    &"other runs keep writing it",
                    "Run fewer at once.",
                ),
                (Err(error), _) => error,
            };
            return Err(Unsaved { error, result: Some(result) });
        }
    }

    async fn in_time<T>(
        self,
        place: &Location,
        work: impl Future<Output = Result<T, StorageError>>,
    ) -> Result<T, StorageError> {
        let Some(deadline) = self.deadline else { return work.await };
        let late = || {
            let fix = "Raise the function's timeout, or scan in shards.";
            StorageError::new("reach", place, Unread::new(Cause::OutOfTime, "time ran out", fix))
        };
        if Instant::now() >= deadline {
            return Err(late());
        }
        timeout_at(deadline, work).await.unwrap_or_else(|_| Err(late()))
    }
}
