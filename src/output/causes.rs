//! Ranks the causes of findings. Every report and digest takes its order from here.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::model::text_safety::count;
use crate::model::{ClusterArn, Consequence, Finding};

/// Reports and digests describe this many causes, and count the others.
pub(crate) const LEADING: usize = 10;
const CLUSTERS_NAMED: usize = 3;

/// One thing to do, with the findings that it ends.
pub(crate) struct RankedCause<'a> {
    pub id: String,
    /// The most urgent finding, whose severity, confidence and fix stand for the cause.
    pub lead: &'a Finding,
    /// All the findings, the most urgent first.
    pub findings: Vec<&'a Finding>,
    pub clusters: BTreeSet<&'a ClusterArn>,
}

/// Groups findings by cause, and returns the most urgent cause first. Of two that are as urgent,
/// the one in more clusters comes first. Guesses and known findings form causes of their own, so
/// that they neither rise nor sink with the others.
pub(crate) fn rank<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<RankedCause<'a>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let key = (finding.cause_id(), finding.is_guess(), finding.is_active());
        grouped.entry(key).or_default().push(finding);
    }
    let causes = grouped.into_iter().map(|((id, ..), mut findings)| {
        findings.sort_by_cached_key(|it| (it.rank(), &it.cluster, &it.rule, &it.id));
        let clusters = findings.iter().filter_map(|finding| finding.cluster.as_ref()).collect();
        RankedCause { id, lead: findings[0], findings, clusters }
    });
    let mut causes: Vec<_> = causes.collect();
    causes.sort_by_cached_key(|it| (it.lead.rank(), Reverse(it.clusters.len()), &it.lead.summary));
    causes
}

/// Returns the headline of `lead`, and counts the other principals of whom `all` say the same.
pub(crate) fn headline<'a>(lead: &Finding, all: impl Iterator<Item = &'a Finding>) -> String {
    let (headline, predicate) = (lead.headline(), lead.predicate());
    let alike = all.filter(|it| it.is_open() == lead.is_open() && it.predicate() == predicate);
    match alike.filter_map(Finding::common_name).unique().count() {
        0 | 1 => headline,
        all => format!("{headline}, and the same goes for {}", count(all - 1, "other principal")),
    }
}

impl RankedCause<'_> {
    pub(crate) fn title(&self) -> String {
        if self.lead.consequence() == Consequence::Migration && self.clusters.len() > 1 {
            return "The move from aws-auth to access entries is unfinished".to_owned();
        }
        headline(self.lead, self.findings.iter().copied())
    }

    /// Names the first clusters, beginning with the one that the fix is for.
    pub(crate) fn places(&self) -> String {
        let all = self.findings.iter().filter_map(|finding| finding.cluster.as_ref()).unique();
        let named = all.take(CLUSTERS_NAMED).map(|arn| &arn.name).join(", ");
        match self.clusters.len() {
            ..=CLUSTERS_NAMED => named,
            number => format!("{named} and {}", count(number - CLUSTERS_NAMED, "more cluster")),
        }
    }

    /// Returns the cluster that the lead's fix is for, if its commands differ in the others.
    pub(crate) fn fix_is_for(&self) -> Option<&ClusterArn> {
        let differs = self.findings.iter().any(|it| it.fix.commands != self.lead.fix.commands);
        self.lead
            .cluster
            .as_ref()
            .filter(|_| differs && self.clusters.len() > 1 && !self.lead.fix.commands.is_empty())
    }
}
