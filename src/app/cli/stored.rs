//! Finds and loads the stored states that the selectors select, for `history` and `ack`.

use futures::{StreamExt, stream};

use crate::app::failure::Failure;
use crate::app::settings::ConfigOption;
use crate::app::store::{STATES_AT_ONCE, Store};
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::{ClusterArn, Selection, Selects, WILDCARDS};
use crate::state::ClusterState;
use crate::state::config::Overrides;

pub(super) const NO_SUCH_CLUSTER: &str =
    "the state has no such cluster; check --state and the selectors, or scan first";

/// The location of the state, for the commands that read no cluster.
#[derive(Clone, clap::Args)]
pub(super) struct StateOption {
    /// The state that scans keep: a folder or `s3://bucket/prefix`.
    #[arg(long, env = "AUDITOR_STATE", value_name = "PATH")]
    state: Option<Location>,
    #[command(flatten)]
    config: ConfigOption,
}

impl StateOption {
    pub(super) async fn resolve(self, storage: &Storage) -> Result<(Location, Overrides), Failure> {
        let (in_file, overrides) = self.config.state(storage).await?;
        let missing =
            || Failure::configuration("give --state, with the same location that the scans use");
        Ok((self.state.or(in_file).ok_or_else(missing)?, overrides))
    }
}

pub(super) struct SelectedStates<T> {
    /// What was taken from each selected state, in the order of the clusters.
    pub found: Vec<T>,
    /// The clusters that may be selected, and whose state could not be loaded.
    pub unreadable: Vec<(ClusterArn, StorageError)>,
    /// The clusters whose state does not show whether they are selected, each with the reason.
    pub undecided: Vec<(ClusterArn, &'static str)>,
}

/// Calls `take` with each selected state, so that the whole fleet's are never in memory at once. A
/// name without wildcards must name exactly one cluster.
pub(super) async fn select<T>(
    store: &Store<'_>,
    selection: &Selection,
    take: impl Fn(ClusterState) -> T,
) -> Result<SelectedStates<T>, Failure> {
    let filter = selection.filter().map_err(Failure::input)?;
    let mut clusters = store.clusters().await.map_err(Failure::storage)?;
    clusters.retain(|arn| filter.may_match(arn));
    clusters.sort();
    for name in selection.clusters.iter().filter(|name| !name.contains(WILDCARDS)) {
        ClusterArn::select(&clusters, name).map_err(Failure::input)?;
    }
    let mut states = stream::iter(clusters)
        .map(async |arn| (store.load(ClusterState::new(arn.clone())).await, arn))
        .buffered(STATES_AT_ONCE);
    let mut selected =
        SelectedStates { found: Vec::new(), unreadable: Vec::new(), undecided: Vec::new() };
    while let Some((loaded, arn)) = states.next().await {
        match loaded.into_result().map(|state| (filter.selects(&state.labels()), state)) {
            Ok((Selects::Yes, state)) => selected.found.push(take(state)),
            Ok((Selects::No(_), _)) => {}
            Ok((Selects::Unknown(why), _)) => selected.undecided.push((arn, why)),
            Err(error) => selected.unreadable.push((arn, error)),
        }
    }
    Ok(selected)
}
