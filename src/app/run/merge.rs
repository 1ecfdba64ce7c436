//! Step 4: merging the results of all clusters into one report.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::context::RunContext;
use super::inputs::Inputs;
use super::result::ShardResult;
use crate::drift::declared;
use crate::model::report::Report;
use crate::model::{ClusterArn, Gap, Source};
use crate::state::FleetState;

/// Moves each cluster's findings and gaps out of `result`, and adds the gaps above the clusters.
pub(super) fn report(
    cx: &RunContext<'_>,
    result: &mut ShardResult,
    inputs: &Inputs,
    fleet_state: &FleetState,
) -> Report {
    let ShardResult { outline, audit, .. } = result;
    let now = Timestamp::now();
    let mut report = Report::empty(now);
    report.team_tag.clone_from(&cx.settings.team_tag);
    report.selection = cx.selection.and_then(|it| Some(it.filter().ok()?.to_string()));
    report.notes = inputs.notes(outline);
    report.gaps.extend(outline.gaps.iter().chain(&inputs.gaps).cloned());
    report.gaps.extend(audit.state_errors.iter().map(|why| Gap::new(Source::State, why)));

    // Only now is every cluster's name known, so this describes a gap better than a shard can.
    let bindings = declared::bind(&inputs.declared(fleet_state), outline, &audit.unscanned);
    let described: BTreeSet<_> = bindings.gaps.iter().map(Gap::id).collect();
    let of_shards = audit.declared_gaps.drain(..).filter(|gap| !described.contains(&gap.id()));
    let of_shards: BTreeSet<_> = of_shards.collect();
    report.gaps.extend(bindings.gaps.into_iter().chain(of_shards));
    report.notes.extend(bindings.notes);

    audit.clusters.sort_unstable_by(|a, b| a.arn.cmp(&b.arn));
    for cluster in &mut audit.clusters {
        report.add_cluster(std::mem::take(&mut cluster.report));
        let state_gap = |why| Gap::in_cluster(&cluster.arn, Source::State, why);
        report.gaps.extend(cluster.state_error.as_ref().map(state_gap));
    }

    let accept = |gap: &mut Gap| cx.settings.config.overrides.accept(gap, now);
    outline.accept_and_merge_gaps(&mut report.gaps, accept, |gap| {
        let is_there = |arn: &ClusterArn| {
            Some(arn.account) == gap.account && Some(&arn.region) == gap.region.as_ref()
        };
        gap.source == Source::Region && audit.unscanned.iter().any(is_there)
    });
    report
}
