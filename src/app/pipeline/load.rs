//! Step 1: loading the stored state.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use futures::{StreamExt, stream};

use super::store::{MAX_STATE_BYTES, STATES_AT_ONCE, Store, Stored};
use crate::aws::collect::{PreviousRead, PreviousScan};
use crate::aws::storage::{Expected, StorageError};
use crate::model::{AccountId, ClusterArn, FormatError, SignInLog, Snapshot, from_versioned_json};
use crate::state::times::TimePatch;
use crate::state::{AbsenceReason, ClusterState, FleetState};

pub(crate) struct Loaded<T> {
    /// Empty if there is none, and also if it is unusable: a repeated alert is better than a lost one.
    pub(super) state: T,
    pub(super) empty: T,
    /// The condition for writing it back, or why it must not be overwritten.
    pub(super) expected: Result<Expected, StorageError>,
    /// The patch of times that its cluster had, whether or not it applied.
    pub(super) patch: Option<TimePatch>,
}

impl<T> Loaded<T> {
    pub(super) fn error(&self) -> Option<&StorageError> {
        self.expected.as_ref().err()
    }

    pub(crate) fn into_result(self) -> Result<T, StorageError> {
        self.expected.map(|_| self.state)
    }
}

/// The little that a scan needs of the state, which as a whole would not fit in memory.
#[derive(Default)]
pub(super) struct Previous {
    pub scan: PreviousScan,
    pub sign_ins: BTreeMap<ClusterArn, SignInLog>,
    /// Those whose IAM it takes to resolve the open findings.
    pub iam_accounts: BTreeSet<AccountId>,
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
    pub(crate) async fn load<T: Stored>(&self, empty: T) -> Loaded<T> {
        let patch = match empty.cluster() {
            Some(cluster) => self.patch(cluster, None).await.unwrap_or_default(),
            None => None,
        };
        self.load_patched(empty, patch).await
    }

    pub(super) async fn load_patched<T: Stored>(
        &self,
        empty: T,
        patch: Option<TimePatch>,
    ) -> Loaded<T> {
        let (state, expected) = match self.read(&empty.key(), patch.as_ref()).await {
            Ok((state, expected)) => (state, Ok(expected)),
            Err(error) => (None, Err(error)),
        };
        Loaded { state: state.unwrap_or_else(|| empty.clone()), empty, expected, patch }
    }

    async fn read<T: Stored>(
        &self,
        key: &str,
        patch: Option<&TimePatch>,
    ) -> Result<(Option<T>, Expected), StorageError> {
        let Some(file) = self.root.map(|root| root.join(key)) else {
            return Ok((None, Expected::Nothing));
        };
        let object = self.in_time(&file, self.storage.read(&file, MAX_STATE_BYTES)).await?;
        let Some(object) = object else { return Ok((None, Expected::Nothing)) };
        let fix =
            "It is left as it is. Restore an earlier version, or delete it to take a new baseline.";
        let patched = patch.and_then(|patch| patch.apply(&object.bytes));
        match from_versioned_json::<T>(patched.as_ref().unwrap_or(&object.bytes)) {
            Ok(state) if state.key() == key => Ok((Some(state), Expected::Bytes(object))),
            Ok(_) => Err(StorageError::unusable(&file, &"it is the state of another cluster", fix)),
            Err(error @ FormatError::Damaged(_)) if T::IS_DERIVED => {
                tracing::warn!("ignoring {file} until a full scan replaces it: {error}");
                Ok((None, Expected::Bytes(object)))
            }
            Err(error) => Err(StorageError::unusable(&file, &error, fix)),
        }
    }

    /// Without it, the scan tries every endpoint and searches audit logs from their start.
    pub(super) async fn previous_scan(&self, plan: &Snapshot) -> Previous {
        let (fleet, stored) = tokio::join!(self.load(FleetState::default()), self.clusters());
        let needed = stored
            .into_iter()
            .flatten()
            .filter(|arn| plan.accounts.contains_key(&arn.account) && plan.wanted(arn));
        let states = stream::iter(needed).map(|arn| self.load(ClusterState::new(arn)));
        let mut states = pin!(states.buffer_unordered(STATES_AT_ONCE));
        let mut previous = Previous::default();
        previous.scan.go_first = fleet.state.go_first;
        while let Some(Loaded { state, .. }) = states.next().await {
            let (created_at, aws_auth) = (state.created_at, state.last_aws_auth());
            previous.iam_accounts.extend(state.open_findings.iam_accounts());
            previous.sign_ins.extend(state.sign_ins.map(|log| (state.cluster.clone(), log)));
            let read = PreviousRead { created_at, probe: state.probe, aws_auth };
            previous.scan.clusters.insert(state.cluster, read);
        }
        previous
    }
}

impl Unscanned {
    /// `stored` have state. Those in accounts that are not `own` are left to other shards.
    pub(super) fn of(
        stored: Result<Vec<ClusterArn>, StorageError>,
        fleet: &Snapshot,
        is_own: impl Fn(AccountId) -> bool,
    ) -> Self {
        let scanned: BTreeSet<_> = fleet.clusters.iter().map(|cluster| &cluster.arn).collect();
        let mut unscanned = Self { error: stored.as_ref().err().cloned(), ..Self::default() };
        for arn in stored.into_iter().flatten().filter(|arn| !scanned.contains(arn)) {
            let reason = AbsenceReason::of(&arn, fleet);
            if matches!(reason, None | Some(AbsenceReason::Unread)) {
                unscanned.may_exist.push(arn.clone());
            }
            unscanned.absent.extend(reason.filter(|_| is_own(arn.account)).map(|why| (arn, why)));
        }
        unscanned
    }
}
