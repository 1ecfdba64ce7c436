//! Step 1: loading the stored state.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use futures::{StreamExt, stream};

use super::store::{MAX_STATE_BYTES, STATES_AT_ONCE, Store, Stored};
use crate::aws::collect::{PreviousRead, PreviousScan};
use crate::aws::storage::{Expected, StorageError};
use crate::model::{ClusterArn, FormatError, SignInLog, Snapshot, from_versioned_json};
use crate::state::{AbsenceReason, ClusterState, FleetState};

pub(crate) struct Loaded<T> {
    /// Empty if there is none, and also if it is unusable: a repeated alert is better than a lost one.
    pub(super) state: T,
    pub(super) empty: T,
    /// The condition for writing it back, or why it must not be overwritten.
    pub(super) expected: Result<Expected, StorageError>,
}

impl<T> Loaded<T> {
    pub(super) fn error(&self) -> Option<&StorageError> {
        self.expected.as_ref().err()
    }

    pub(crate) fn into_result(self) -> Result<T, StorageError> {
        self.expected.map(|_| self.state)
    }
}

/// The clusters that have state but are not in a scan.
#[derive(Default)]
pub(super) struct Unscanned {
    /// Those in the scope of the scan.
    pub absent: Vec<(ClusterArn, AbsenceReason)>,
    /// Those outside its scope, or in an account or Region that it could not read.
    pub may_exist: Vec<ClusterArn>,
    pub error: Option<StorageError>,
}

impl Store<'_> {
    /// Loads the state that has the same key as `empty`.
    pub(crate) async fn load<T: Stored>(self, empty: T) -> Loaded<T> {
        let (state, expected) = match self.read(&empty.key()).await {
            Ok((state, expected)) => (state, Ok(expected)),
            Err(error) => (None, Err(error)),
        };
        Loaded { state: state.unwrap_or_else(|| empty.clone()), empty, expected }
    }

    async fn read<T: Stored>(self, key: &str) -> Result<(Option<T>, Expected), StorageError> {
        let Some(file) = self.root.map(|root| root.join(key)) else {
            return Ok((None, Expected::Nothing));
        };
        let object = self.in_time(&file, self.storage.read(&file, MAX_STATE_BYTES)).await?;
        let Some(object) = object else { return Ok((None, Expected::Nothing)) };
        let fix =
            "It is left as it is. Restore an earlier version, or delete it to take a new baseline.";
        match from_versioned_json::<T>(&object.bytes) {
            Ok(state) if state.key() == key => Ok((Some(state), Expected::Bytes(object))),
            Ok(_) => Err(StorageError::unusable(&file, &"it is the state of another cluster", fix)),
            Err(error @ FormatError::Damaged(_)) if T::IS_DERIVED => {
                tracing::warn!("ignoring {file} until a full scan replaces it: {error}");
                Ok((None, Expected::Bytes(object)))
            }
            Err(error) => Err(StorageError::unusable(&file, &error, fix)),
        }
    }

    /// The little that a scan of `plan` needs, since a fleet's whole state would not fit in memory.
    /// Without it, the scan tries every endpoint and searches audit logs from their start.
    pub(super) async fn previous_scan(
        self,
        plan: &Snapshot,
    ) -> (PreviousScan, BTreeMap<ClusterArn, SignInLog>) {
        let (fleet, stored) = tokio::join!(self.load(FleetState::default()), self.clusters());
        let needed = stored
            .into_iter()
            .flatten()
            .filter(|arn| plan.accounts.contains_key(&arn.account) && plan.wanted(arn));
        let clusters = stream::iter(needed).map(async |arn| {
            let state = self.load(ClusterState::new(arn)).await.state;
            let (created_at, aws_auth) = (state.created_at, state.last_aws_auth());
            (
                state.cluster,
                PreviousRead { created_at, probe: state.probe, aws_auth },
                state.sign_ins,
            )
        });
        let mut clusters = pin!(clusters.buffer_unordered(STATES_AT_ONCE));
        let mut previous =
            PreviousScan { go_first: fleet.state.go_first, clusters: BTreeMap::new() };
        let mut logs = BTreeMap::new();
        while let Some((arn, read, sign_ins)) = clusters.next().await {
            logs.extend(sign_ins.map(|log| (arn.clone(), log)));
            previous.clusters.insert(arn, read);
        }
        (previous, logs)
    }

    pub(super) async fn unscanned(self, fleet: &Snapshot) -> Unscanned {
        let scanned: BTreeSet<_> = fleet.clusters.iter().map(|cluster| &cluster.arn).collect();
        let stored = self.clusters().await;
        let mut unscanned =
            Unscanned { error: stored.as_ref().err().cloned(), ..Unscanned::default() };
        for arn in stored.into_iter().flatten().filter(|arn| !scanned.contains(arn)) {
            let reason = AbsenceReason::of(&arn, fleet);
            if matches!(reason, None | Some(AbsenceReason::Unread)) {
                unscanned.may_exist.push(arn.clone());
            }
            unscanned.absent.extend(reason.map(|reason| (arn, reason)));
        }
        unscanned
    }
}
