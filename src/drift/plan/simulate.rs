//! Applies a whole plan to a snapshot: first the rows and entries, and then everything else.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::apply::{Applied, apply};
use super::baseline::Baseline;
use super::cluster_plan::ClusterPlan;
use super::iam_changes::{Concern, IamChanges};
use super::unapplied::Unapplied;
use crate::access::{mapped_principals, node_uses};
use crate::drift::declared::Home;
use crate::model::{Cluster, Principal, PrincipalKey, Reading, Snapshot, Source};

/// Something at three points of an apply.
#[derive(Clone, Copy)]
pub(crate) struct Stages<T> {
    pub before: T,
    /// With only the changes that a reviewer can read in the plan: the modes, rows and entries, and
    /// the new roles and users that those name. What the plan destroys in IAM is gone too.
    pub mapped: T,
    pub after: T,
}

impl<T> Stages<T> {
    pub(crate) fn map<'a, U>(&'a self, mut change: impl FnMut(&'a T) -> U) -> Stages<U> {
        let Self { before, mapped, after } = self;
        Stages { before: change(before), mapped: change(mapped), after: change(after) }
    }
}

pub(crate) struct Simulated<'a> {
    pub fleet: Stages<Snapshot>,
    /// One run for each of the plan's clusters, in their order.
    pub runs: Vec<ClusterRun>,
    pub concerns: Vec<Concern<'a>>,
    /// The changes to IAM that could not be applied.
    pub unapplied: Vec<Unapplied>,
}

pub(crate) struct ClusterRun {
    pub baseline: Baseline,
    /// The result for each version of the baseline. The snapshots have the first.
    pub versions: Vec<Applied>,
}

impl Applied {
    pub(crate) fn stages(&self) -> Stages<&Cluster> {
        Stages { before: &self.before, mapped: &self.mapped, after: &self.after }
    }
}

/// `home` is the account of the clusters whose ARN is not known.
pub(crate) fn simulate<'a>(
    targets: &[ClusterPlan<'a>],
    iam: &IamChanges<'a>,
    fleet: &Snapshot,
    home: &Home,
    plan_is_newer: bool,
    now: Timestamp,
) -> Simulated<'a> {
    let read_at = fleet.clusters.iter().flat_map(|cluster| cluster.read_until.values().copied());
    let now = read_at.chain([fleet.taken_at]).fold(now, Timestamp::max);
    let applied_at = now.checked_add(SignedDuration::from_secs(1)).unwrap_or(now);
    let run = |target| {
        let baseline = Baseline::of(target, home, now);
        let versions = baseline.versions().map(|mut version| {
            read_again(&mut version, applied_at);
            apply(version, baseline.mode, target)
        });
        ClusterRun { versions: versions.collect(), baseline }
    };
    let runs: Vec<_> = targets.iter().map(run).collect();
    let versions = || runs.iter().flat_map(|run| &run.versions);
    let with_clusters = |fleet: &Snapshot, stage: fn(&Applied) -> &Cluster| {
        let mut fleet = fleet.clone();
        for applied in runs.iter().filter_map(|run| run.versions.first()) {
            put(&mut fleet, stage(applied).clone());
        }
        fleet
    };

    let mut before = with_clusters(fleet, |applied| &applied.before);
    before.clusters.iter_mut().for_each(|cluster| read_again(cluster, applied_at));
    let planned = versions().flat_map(|applied| [&applied.before, &applied.after]);
    let others = if iam.changes_anything() { &before.clusters[..] } else { &[] };
    let named = planned.chain(others).flat_map(|cluster| named_in(cluster, fleet)).collect();
    let newer = targets.iter().zip(&runs).flat_map(|(target, run)| unscanned(target, run, fleet));
    iam.add_known(&mut before, &named, &newer.collect::<Vec<_>>(), plan_is_newer, now);

    let newly_mapped: BTreeSet<_> = versions().flat_map(|it| it.newly_mapped(fleet)).collect();
    // A role that takes the place of one with the same name has that one's rows.
    let is_shown =
        |who: &Principal| newly_mapped.contains(&who.key()) || iam.deletion_of(who).is_some();
    let mut mapped = with_clusters(&before, |applied| &applied.mapped);
    iam.replace_identities(&mut mapped, is_shown, applied_at);

    let mut after = with_clusters(&before, |applied| &applied.after);
    iam.replace_identities(&mut after, |_| true, applied_at);
    iam.update_identities(&mut after);
    let (mut concerns, unapplied) = iam.change_permissions(&mut after);
    concerns.extend(iam.concerns());
    Simulated { fleet: Stages { before, mapped, after }, runs, concerns, unapplied }
}

impl Applied {
    fn newly_mapped(&self, fleet: &Snapshot) -> BTreeSet<PrincipalKey> {
        let keys = |cluster| named_in(cluster, fleet).map(|who| who.key()).collect::<BTreeSet<_>>();
        &keys(&self.after) - &keys(&self.before)
    }
}

/// Lists the principals that may be newer than the snapshot: the roles of new nodes, and those that
/// only the plan's prior state maps.
fn unscanned(target: &ClusterPlan<'_>, run: &ClusterRun, fleet: &Snapshot) -> Vec<Principal> {
    let scanned = target.live.into_iter().flat_map(|live| named_in(live, fleet));
    let scanned: BTreeSet<_> = scanned.map(|who| who.key()).collect();
    let prior = run.versions.iter().flat_map(|applied| named_in(&applied.before, fleet));
    let of_nodes = target.new_nodes().map(|(role, _)| role.clone());
    prior.chain(of_nodes).filter(|who| !scanned.contains(&who.key())).collect()
}

/// Lists the roles and users that a cluster maps or runs as.
fn named_in(cluster: &Cluster, fleet: &Snapshot) -> impl Iterator<Item = Principal> + use<> {
    let mapped = mapped_principals(cluster, fleet).into_iter().map(|(who, _)| who);
    let of_nodes = node_uses(cluster).into_values().flatten().map(|used| used.role);
    mapped.chain(of_nodes).filter(|who| who.name != "*")
}

/// An entry is judged against a recreated role only if it was read after the role was made.
fn read_again(cluster: &mut Cluster, at: Timestamp) {
    cluster.read_until.insert(Source::AccessEntries, at);
}

fn put(fleet: &mut Snapshot, cluster: Cluster) {
    let arn = &cluster.arn;
    let listing =
        fleet.accounts.get_mut(&arn.account).and_then(|it| it.regions.get_mut(&arn.region));
    if let Some(Reading::Read { value: names, .. }) = listing {
        names.insert(arn.name.clone());
    }
    match fleet.clusters.binary_search_by(|other| other.arn.cmp(arn)) {
        Ok(position) => fleet.clusters[position] = cluster,
        Err(position) => fleet.clusters.insert(position, cluster),
    }
}
