//! Saving the times of unchanged clusters in one write, in the same order as if each were written.
//!
//! A patch and its state are two objects, so no one condition covers both. Each writer therefore
//! writes its own and then looks at the other: [`Store::commit`] at the state, and [`Store::save`]
//! at the patch. Of two that overlap, at least one sees the other, and evaluates again.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::store::{Store, Stored, cluster_key};
use crate::aws::storage::{Expected, StorageError};
use crate::model::ClusterArn;
use crate::state::times::{FleetTimes, PatchUpdate, TimePatch};

const KEY: &str = "times.json";

impl Stored for FleetTimes {
    const IS_DERIVED: bool = true;

    fn key(&self) -> String {
        KEY.to_owned()
    }
}

/// Read when the first cluster is loaded.
#[derive(Default)]
pub(super) struct SharedTimes(Mutex<Option<Known>>);

struct Known {
    times: Result<Arc<FleetTimes>, StorageError>,
    /// `None` if there is no such object.
    tag: Option<String>,
    /// No change before this is missing.
    checked_at: Instant,
}

/// A save that is not in force until it is committed.
#[derive(Serialize, Deserialize)]
pub(super) struct Deferred {
    #[serde(flatten)]
    pub update: PatchUpdate,
    /// Of the stored state that the patch is for.
    pub tag: Option<String>,
}

impl Store<'_> {
    /// The cluster's patch, with every commit before `as_of`. If the times cannot be read, a scan
    /// writes each state itself, and [`Self::times_error`] says why.
    pub(super) async fn patch(
        &self,
        cluster: &ClusterArn,
        as_of: Option<Instant>,
    ) -> Result<Option<TimePatch>, StorageError> {
        let mut shared = self.times.0.lock().await;
        let checked_at = Instant::now();
        let is_current = match &mut *shared {
            Some(known) if known.times.is_err() || Some(known.checked_at) > as_of => true,
            Some(known) => {
                known.checked_at = checked_at;
                self.times_tag().await.is_ok_and(|tag| tag == known.tag)
            }
            None => false,
        };
        let known = match &mut *shared {
            Some(known) if is_current => known,
            stale => stale.insert(self.read_times(checked_at).await),
        };
        known.times.clone().map(|times| times.of(cluster).cloned())
    }

    pub(super) async fn times_error(&self) -> Option<StorageError> {
        self.times.0.lock().await.as_ref()?.times.clone().err()
    }

    async fn read_times(&self, checked_at: Instant) -> Known {
        let loaded = self.load_patched(FleetTimes::default(), None).await;
        let tag = loaded.expected.as_ref().ok().and_then(Expected::tag);
        Known { times: loaded.into_result().map(Arc::new), tag, checked_at }
    }

    async fn times_tag(&self) -> Result<Option<String>, StorageError> {
        let Some(file) = self.root.map(|root| root.join(KEY)) else { return Ok(None) };
        Ok(self.in_time(&file, self.storage.tags(&file)).await?.remove(&file))
    }

    /// Returns the clusters that another run has saved in the meantime, so that this run's
    /// readings of them are not in the state.
    pub(super) async fn commit(
        &self,
        deferred: &[Deferred],
    ) -> Result<BTreeSet<ClusterArn>, StorageError> {
        let Some(root) = self.root.filter(|_| !deferred.is_empty()) else {
            return Ok(BTreeSet::new());
        };
        let update_all = |times: &mut FleetTimes| {
            deferred.iter().map(|it| times.update(&it.update)).collect::<Vec<_>>()
        };
        let accepted = self.update(FleetTimes::default(), update_all).await?;
        let folder = root.join("clusters/");
        let tags = self.in_time(&folder, self.storage.tags(&folder)).await?;
        let is_lost = |(Deferred { update, tag }, is_accepted): &(&Deferred, bool)| {
            let found = tags.get(&root.join(&cluster_key(&update.cluster)));
            update.patch.is_some() && !(*is_accepted && found == tag.as_ref())
        };
        let lost = deferred.iter().zip(accepted).filter(is_lost);
        Ok(lost.map(|(it, _)| it.update.cluster.clone()).collect())
    }
}
