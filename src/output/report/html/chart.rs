//! Migration progress by account, as stacked bars.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use strum::VariantArray;

use crate::model::report::{ClusterSummary, Report, Verdict};
use crate::output::report::wording;

pub(super) struct Chart {
    pub fleet: Bar,
    /// Those with the most clusters left to move come first.
    pub accounts: Vec<Bar>,
    /// The length of the longest of `accounts`, which all share one scale.
    pub scale: usize,
}

pub(super) struct Bar {
    pub label: String,
    pub total: usize,
    /// One for each verdict, in order.
    pub segments: Vec<Segment>,
}

/// Measured in clusters.
pub(super) struct Segment {
    pub verdict: Verdict,
    pub start: usize,
    pub length: usize,
}

impl Chart {
    pub(super) fn of(report: &Report) -> Self {
        let mut by_account: BTreeMap<_, (String, Vec<_>)> = BTreeMap::new();
        for cluster in &report.clusters {
            let new_account = || (wording::account(cluster), Vec::new());
            by_account.entry(cluster.arn.account).or_insert_with(new_account).1.push(cluster);
        }
        let mut accounts: Vec<_> = by_account.into_values().collect();
        accounts.sort_by_cached_key(|(_, clusters)| {
            Reverse(clusters.len() - count(clusters, Verdict::Done))
        });
        let accounts: Vec<_> =
            accounts.into_iter().map(|(label, clusters)| Bar::of(label, &clusters)).collect();
        Self {
            fleet: Bar::of("All accounts".to_owned(), &report.clusters.iter().collect::<Vec<_>>()),
            scale: accounts.iter().map(|bar| bar.total).max().unwrap_or(1),
            accounts,
        }
    }
}

impl Bar {
    fn of(label: String, clusters: &[&ClusterSummary]) -> Self {
        let mut total = 0;
        let segments = Verdict::VARIANTS.iter().map(|&verdict| {
            let segment = Segment { verdict, start: total, length: count(clusters, verdict) };
            total += segment.length;
            segment
        });
        let segments = segments.collect();
        Self { label, total, segments }
    }
}

fn count(clusters: &[&ClusterSummary], verdict: Verdict) -> usize {
    clusters.iter().filter(|cluster| cluster.migration.verdict == verdict).count()
}
