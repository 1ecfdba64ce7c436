//! Runs the simulation: builds the baseline, applies the plan, and resolves access in each phase.

use std::borrow::Cow;

use jiff::Timestamp;

use super::apply::apply;
use super::{Baseline, ClusterPlan, Phase, Simulation};
use crate::access::{Access, Assumed, Existence};
use crate::model::{Cluster, Snapshot, Unread};

pub(crate) struct Simulated<'a> {
    pub baseline: Baseline,
    /// The snapshot that says which roles and users exist. It is empty if the user gave none.
    pub iam: Cow<'a, Snapshot>,
    /// The phase after the apply for each version of the baseline, followed by the phases during
    /// the apply.
    pub phases: Vec<Result<Simulation<'a>, Unread>>,
}

/// Applies a plan to its cluster, and resolves access before and after.
pub(crate) fn simulate<'a>(
    target: &ClusterPlan<'a>,
    fleet: Option<&'a Snapshot>,
    now: Timestamp,
) -> Simulated<'a> {
    let baseline = Baseline::of(target, now);
    let runs: Vec<_> =
        baseline.versions().map(|version| apply(version, baseline.mode, target)).collect();
    let iam = fleet.map_or_else(|| Cow::Owned(Snapshot::empty(now)), Cow::Borrowed);
    let scanned =
        target.live.zip(fleet).and_then(|(live, fleet)| Access::resolve(live, fleet).ok());
    let resolve =
        |cluster: &Cluster, planned: Assumed| resolve(cluster, &iam, scanned.as_ref(), planned);
    let after = runs.iter().map(|run| (run, Phase::AfterApply, &run.after));
    let during =
        runs.iter().filter_map(|run| Some((run, Phase::DuringApply, run.during.as_ref()?)));
    let phases = after.chain(during).map(|(run, phase, cluster)| {
        let before = resolve(&run.before, Assumed::new())?;
        let after = resolve(cluster, target.iam_after(&before, now))?;
        Ok(Simulation::new(target, &baseline, run, phase, cluster, before, after))
    });
    Simulated { phases: phases.collect(), baseline, iam }
}

/// Resolves the access of a simulated cluster, and fails if a source of access is unknown.
///
/// A principal that only the plan mentions must not count as deleted, because it may have been
/// created since the snapshot, or by this plan.
fn resolve(
    cluster: &Cluster,
    iam: &Snapshot,
    scanned: Option<&Access>,
    planned: Assumed,
) -> Result<Access, Unread> {
    let access = Access::resolve(cluster, iam)?;
    access.complete().map_err(Unread::clone)?;
    let mut assumed = planned;
    for who in access.principals() {
        let key = who.principal.key();
        let existence = match (scanned.and_then(|scanned| scanned.get(&key)), &who.existence) {
            (Some(known), _) => known.existence.clone(),
            (None, Existence::Deleted) => Existence::Unknown,
            (None, existence) => existence.clone(),
        };
        if existence != who.existence {
            assumed.entry(key).or_insert(existence);
        }
    }
    Ok(if assumed.is_empty() { access } else { access.assuming(&assumed, cluster, iam) })
}
