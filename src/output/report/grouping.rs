//! Groups a report's findings and gaps in the ways that several formats need.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::model::report::{ClusterSummary, Report};
use crate::model::{ClusterArn, Finding, Gap};

/// Everything that the report holds about one cluster.
#[derive(Default)]
pub(super) struct ClusterGroup<'a> {
    /// The summary is `None` for a deleted cluster, whose findings are resolved.
    pub summary: Option<&'a ClusterSummary>,
    /// The active findings and then the others, each with the most urgent first.
    pub findings: Vec<&'a Finding>,
    pub gaps: usize,
}

impl ClusterGroup<'_> {
    pub(super) fn open(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().copied().filter(|finding| finding.is_open())
    }
}

/// The groups by cluster. The key `None` holds the findings about files.
pub(super) type ByCluster<'a> = BTreeMap<Option<&'a ClusterArn>, ClusterGroup<'a>>;

pub(super) fn by_cluster(report: &Report) -> ByCluster<'_> {
    let mut groups = ByCluster::new();
    for cluster in &report.clusters {
        groups.entry(Some(&cluster.arn)).or_default().summary = Some(cluster);
    }
    for finding in active_first(report) {
        groups.entry(finding.cluster.as_ref()).or_default().findings.push(finding);
    }
    for cluster in report.gaps.iter().filter_map(|gap| gap.cluster.as_ref()) {
        groups.entry(Some(cluster)).and_modify(|group| group.gaps += 1);
    }
    groups
}

pub(super) fn active_first(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().sorted_by_cached_key(|finding| (!finding.is_open(), finding.rank()))
}

/// The gaps that have the same cause, whatever their source and location.
pub(super) struct GapGroup<'a> {
    /// The gap that represents the group. If any gap hides who has access, this one does.
    pub first: &'a Gap,
    all: Vec<&'a Gap>,
}

impl GapGroup<'_> {
    pub(super) fn sources(&self) -> String {
        self.all.iter().map(|gap| gap.source).sorted().dedup().join(", ")
    }

    /// Returns one gap for each distinct location.
    pub(super) fn places(&self) -> Vec<&Gap> {
        let mut seen = BTreeSet::new();
        self.all.iter().copied().filter(|gap| seen.insert(gap.location())).collect()
    }

    /// Returns the first gap's fix, and says so if the other fixes differ. They differ when each
    /// names its own VPC or security group.
    pub(super) fn fix(&self) -> String {
        let is_for_all = self.all.iter().all(|gap| gap.fix == self.first.fix);
        let lead = if is_for_all { "" } else { "(for the first) " };
        format!("{lead}{}", self.first.fix)
    }
}

/// Groups the gaps by cause. Groups that hide who has access come first, and accepted groups last.
/// Within those, accounts and Regions come before clusters, and larger groups before smaller.
pub(super) fn gap_groups(report: &Report) -> Vec<GapGroup<'_>> {
    let mut gaps: Vec<_> = report.gaps.iter().collect();
    gaps.sort_by_key(|gap| !gap.essential);
    // One cause may hide who has access in one cluster, and only limit the checks in another.
    let essential = gaps.iter().filter(|gap| gap.essential);
    let hidden: BTreeSet<_> = essential.map(|gap| (gap.location(), &gap.cause)).collect();
    let mut groups = BTreeMap::new();
    for gap in gaps {
        let is_hidden = hidden.contains(&(gap.location(), &gap.cause));
        let key = (&gap.accepted, gap.kind, &gap.cause, is_hidden);
        groups.entry(key).or_insert(GapGroup { first: gap, all: Vec::new() }).all.push(gap);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_cached_key(|group| {
        // An unread account or Region may hide any number of clusters.
        let Gap { accepted, essential, cluster, source, .. } = group.first;
        (accepted.is_some(), !essential, cluster.is_some(), Reverse(group.places().len()), *source)
    });
    groups
}
