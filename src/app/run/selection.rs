//! Narrows a run to the clusters that the selectors of `scan` or `audit` pick. The run still reads
//! the others, because a route into a selected cluster can begin in any of them.

use super::context::RunContext;
use super::states::StoredStates;
use crate::app::failure::Failure;
use crate::model::{FleetOutline, Snapshot};
use crate::state::ClusterState;

/// Returns the outline of what the run audits, or `None` if the run has no selectors.
pub(super) async fn outline(
    cx: &RunContext<'_>,
    snapshot: &Snapshot,
    states: &StoredStates,
) -> Result<Option<FleetOutline>, Failure> {
    let Some(selection) = cx.selection else { return Ok(None) };
    let mut part = selection.part_of(snapshot).map_err(Failure::input)?;
    let whole = snapshot.outline();
    // A selected cluster that is gone must be audited too, or its findings would never resolve.
    let stored = states.listed.iter().flatten();
    for arn in stored.filter(|arn| !whole.clusters.contains_key(arn) && whole.wanted(arn)) {
        let store = cx.store_until(|deadlines| deadlines.save);
        let stored = store.load(ClusterState::new(arn.clone())).await;
        if part.filter.matches(&stored.state.labels()) {
            part.clusters.insert(arn.clone());
        }
    }
    Ok(Some(whole.narrowed(&part)))
}
