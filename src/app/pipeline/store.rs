//! The state folder or prefix: one object for each cluster, and a few for the fleet.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::times::SharedTimes;
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::{Cause, ClusterArn, Unread};
use crate::state::{ClusterState, FleetState};

/// Bounds memory as well as connections to the store.
pub(crate) const STATES_AT_ONCE: usize = 48;
/// For reading and for writing, so that what is written can be read back.
pub(super) const MAX_STATE_BYTES: u64 = 256 << 20;

pub(crate) struct Store<'a> {
    pub(super) storage: &'a Storage,
    /// `None` without `--state`: every state then loads empty, and none is saved.
    pub(super) root: Option<&'a Location>,
    deadline: Option<Instant>,
    pub(super) times: SharedTimes,
}

pub(crate) trait Stored: Clone + Serialize + DeserializeOwned {
    /// Whether a scan can make all of it again, so that a damaged one may be replaced.
    const IS_DERIVED: bool = false;

    /// Its path under the root.
    fn key(&self) -> String;

    /// The cluster whose patch of times applies to it.
    fn cluster(&self) -> Option<&ClusterArn> {
        None
    }
}

pub(super) fn cluster_key(ClusterArn { partition, account, region, name }: &ClusterArn) -> String {
    format!("clusters/{partition}/{account}/{region}/{name}.json")
}

impl Stored for ClusterState {
    fn key(&self) -> String {
        cluster_key(&self.cluster)
    }

    fn cluster(&self) -> Option<&ClusterArn> {
        Some(&self.cluster)
    }
}

impl Stored for FleetState {
    fn key(&self) -> String {
        "fleet.json".to_owned()
    }
}

impl<'a> Store<'a> {
    pub(crate) fn new(storage: &'a Storage, root: Option<&'a Location>) -> Self {
        Self { storage, root, deadline: None, times: SharedTimes::default() }
    }

    pub(super) fn until(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    /// Every cluster that has state, deleted ones too.
    pub(crate) async fn clusters(&self) -> Result<Vec<ClusterArn>, StorageError> {
        let Some(folder) = self.root.map(|root| root.join("clusters")) else {
            return Ok(Vec::new());
        };
        let files = self.in_time(&folder, self.storage.list(&folder)).await?;
        let arn = |file: &Location| {
            let path = file.to_string();
            let parts: Vec<_> = path.strip_suffix(".json")?.rsplitn(5, ['/', '\\']).collect();
            let [name, region, account, partition, _] = parts[..] else { return None };
            format!("arn:{partition}:eks:{region}:{account}:cluster/{name}").parse().ok()
        };
        Ok(files.iter().filter_map(arn).collect())
    }

    pub(super) async fn delete(&self, state: &impl Stored) -> Result<(), StorageError> {
        let Some(file) = self.root.map(|root| root.join(&state.key())) else { return Ok(()) };
        self.in_time(&file, self.storage.delete(&file)).await
    }

    pub(super) async fn in_time<T>(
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
}
