//! Ranks the fleet's clusters by how little work they need to reach `API` mode.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Plan;
use crate::model::report::{Migration, Stage, Verdict, counts};
use crate::model::{Cluster, ClusterArn, Gap, Labels, Mode, Selected, Snapshot};

#[derive(Debug)]
pub(crate) struct Ranking {
    pub clusters: Vec<RankedCluster>,
    /// The gaps of the accounts and Regions whose clusters could not be listed.
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Serialize)]
pub(crate) struct RankedCluster {
    pub arn: ClusterArn,
    pub organizational_units: Vec<String>,
    /// The cluster's tags, or `None` if the cluster could not be described.
    pub tags: Option<BTreeMap<String, String>>,
    pub authentication_mode: Option<Mode>,
    pub migration: Migration,
    /// The remaining work, or `None` if too much evidence is missing to make a plan.
    pub left: Option<Work>,
}

/// The work that a migration still needs. The order of the fields sets the ranking: one decision
/// costs more than any number of entries or scripted steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Work {
    /// The number of losses to accept or work around, steps to take by hand, and pieces of missing
    /// evidence.
    pub decisions: usize,
    pub entries: usize,
    pub steps: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct Totals {
    pub clusters: usize,
    pub stages: BTreeMap<Stage, usize>,
    /// The remaining work of the clusters that have a plan.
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
            selected.clusters.iter().map(|cluster| RankedCluster::of(cluster, fleet)).collect();
        clusters.sort_by_key(|cluster| {
            let verdict = cluster.migration.verdict;
            (
                verdict == Verdict::Done,
                verdict != Verdict::Ready,
                cluster.left.is_none(),
                cluster.left,
            )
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
