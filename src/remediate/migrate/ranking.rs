//! The fleet, with the clusters that are nearest to `API` first.

use serde::Serialize;

use super::Plan;
use crate::model::report::{Migration, Verdict};
use crate::model::{Cluster, ClusterArn, Gap, Mode, Selected, Snapshot};

#[derive(Debug)]
pub(crate) struct Ranking {
    pub clusters: Vec<RankedCluster>,
    /// Accounts and Regions whose clusters could not even be listed.
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Serialize)]
pub(crate) struct RankedCluster {
    pub arn: ClusterArn,
    pub authentication_mode: Option<Mode>,
    pub migration: Migration,
    /// Null if missing evidence allows no plan.
    pub left: Option<Work>,
}

/// Ordered by effort: a decision costs more than any number of scripted steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Work {
    /// Losses to accept or work around, and steps to take by hand.
    pub decisions: usize,
    pub entries: usize,
    pub steps: usize,
}

impl RankedCluster {
    fn of(cluster: &Cluster, fleet: &Snapshot) -> Self {
        let (migration, left) = match Plan::make(cluster, fleet) {
            Ok(plan) => {
                let work = Work {
                    decisions: plan.losses().count() + plan.by_hand.len() + plan.unknowns.len(),
                    entries: plan.new_entries.len(),
                    steps: plan.steps().len(),
                };
                (plan.today, Some(work))
            }
            Err(refusal) => (refusal.today, None),
        };
        Self { arn: cluster.arn.clone(), authentication_mode: cluster.mode(), migration, left }
    }
}

impl Ranking {
    pub(crate) fn of(selected: Selected<'_>, fleet: &Snapshot) -> Self {
        let mut clusters: Vec<_> =
            selected.clusters.iter().map(|c| RankedCluster::of(c, fleet)).collect();
        clusters.sort_by_key(|it| {
            let verdict = it.migration.verdict;
            (verdict == Verdict::Done, verdict != Verdict::Ready, it.left.is_none(), it.left)
        });
        let gaps = selected.gaps.into_iter().filter(|gap| gap.essential).collect();
        Self { clusters, gaps }
    }
}
