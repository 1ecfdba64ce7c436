//! The fleet, with the clusters that are nearest to `API` first.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Plan;
use crate::model::report::{Migration, Stage, Verdict, counts};
use crate::model::{Cluster, ClusterArn, Gap, Labels, Mode, Selected, Snapshot};

#[derive(Debug)]
pub(crate) struct Ranking {
    pub clusters: Vec<RankedCluster>,
    /// Accounts and Regions whose clusters could not even be listed.
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Serialize)]
pub(crate) struct RankedCluster {
    pub arn: ClusterArn,
    pub organizational_units: Vec<String>,
    /// Null if the cluster could not be described.
    pub tags: Option<BTreeMap<String, String>>,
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

#[derive(Debug, Serialize)]
pub(crate) struct Totals {
    pub clusters: usize,
    pub stages: BTreeMap<Stage, usize>,
    /// Of the clusters that have a plan.
    pub left: Work,
    pub without_plan: usize,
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
        let Labels { units, tags, .. } = Labels::of(cluster, fleet);
        Self {
            arn: cluster.arn.clone(),
            organizational_units: units,
            tags: tags.map(|tags| tags.known),
            authentication_mode: cluster.mode(),
            migration,
            left,
        }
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

    pub(crate) fn totals(&self) -> Totals {
        let planned = || self.clusters.iter().filter_map(|cluster| cluster.left);
        let sum = |of: fn(Work) -> usize| planned().map(of).sum();
        Totals {
            clusters: self.clusters.len(),
            stages: counts(self.clusters.iter().map(|cluster| cluster.migration.stage)),
            left: Work {
                decisions: sum(|work| work.decisions),
                entries: sum(|work| work.entries),
                steps: sum(|work| work.steps),
            },
            without_plan: self.clusters.len() - planned().count(),
        }
    }
}
