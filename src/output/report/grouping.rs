//! Lookups and groups that several formats need.

use std::collections::BTreeMap;

use crate::model::report::{ClusterSummary, Report};
use crate::model::{ClusterArn, Finding, Gap};

/// Everything that the report holds about one cluster.
#[derive(Default)]
pub(super) struct ClusterGroup<'a> {
    /// Missing for a deleted cluster, whose findings are resolved.
    pub summary: Option<&'a ClusterSummary>,
    /// Active ones first, then worst first.
    pub findings: Vec<&'a Finding>,
    pub gaps: usize,
}

impl ClusterGroup<'_> {
    pub(super) fn active(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().copied().filter(|finding| finding.is_active())
    }
}

/// `None` holds the findings about files.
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
    report.active().chain(report.findings.iter().filter(|finding| !finding.is_active()))
}

/// Gaps that differ only in their place.
pub(super) struct GapGroup<'a> {
    pub first: &'a Gap,
    pub locations: Vec<String>,
}

impl GapGroup<'_> {
    /// The first few locations, and how many more there are.
    pub(super) fn some_locations(&self) -> (&[String], usize) {
        let shown = self.locations.len().min(5);
        (&self.locations[..shown], self.locations.len() - shown)
    }
}

/// Those that hide who has access come first, and accepted ones last.
pub(super) fn gap_groups(report: &Report) -> Vec<GapGroup<'_>> {
    let mut groups = BTreeMap::new();
    for gap in &report.gaps {
        let key = (&gap.accepted, !gap.essential, gap.source, gap.kind, &gap.cause, &gap.fix);
        let group = groups.entry(key).or_insert(GapGroup { first: gap, locations: Vec::new() });
        group.locations.push(gap.location());
    }
    groups.into_values().collect()
}
