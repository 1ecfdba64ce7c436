//! One self-contained page. All content is markup, so it reads without its script, which only
//! filters and pages the lists.

mod chart;

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Write};

use askama::Template;
use askama::filters::{Escaper, Html};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use strum::VariantArray;

use self::chart::Chart;
use super::grouping::{ByCluster, active_first, by_cluster, gap_groups};
use super::{RuleDoc, excerpt, wording};
use crate::model::report::{ClusterSummary, Report, Verdict};
use crate::model::text_safety::printable;
use crate::model::{ClusterArn, Severity};

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

pub(super) fn write(report: &Report, rules: &[RuleDoc], out: &mut dyn Write) -> io::Result<()> {
    let fired: BTreeSet<_> = report.findings.iter().map(|finding| finding.rule.as_str()).collect();
    let rules = rules.iter().filter(|rule| fired.contains(rule.id)).collect();
    let page = Page { report, fired, rules, groups: by_cluster(report), chart: Chart::of(report) };
    page.write_into(out)
}

#[derive(Template)]
#[template(path = "page.html", config = "src/output/report/html/askama.toml")]
struct Page<'a> {
    report: &'a Report,
    fired: BTreeSet<&'a str>,
    rules: Vec<&'a RuleDoc>,
    groups: ByCluster<'a>,
    chart: Chart,
}

/// A line of the coverage summary.
struct Share {
    label: &'static str,
    read: usize,
    total: usize,
}

impl Page<'_> {
    /// Lets the page run its own style and script, and load nothing.
    fn policy() -> String {
        let [style, script] = [STYLE, SCRIPT].map(|t| BASE64_STANDARD.encode(Sha256::digest(t)));
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
             base-uri 'none'; form-action 'none'"
        )
    }

    fn shares(&self) -> impl Iterator<Item = Share> {
        let coverage = &self.report.coverage;
        [
            ("Accounts", coverage.accounts_read, coverage.accounts),
            ("Regions", coverage.regions_read, coverage.regions),
            ("Clusters", coverage.clusters_read, coverage.clusters),
            ("Files", coverage.files, coverage.files),
        ]
        .into_iter()
        .map(|(label, read, total)| Share { label, read, total })
        .filter(|share| share.total > 0)
    }

    fn account(&self, arn: &ClusterArn) -> String {
        let cluster = self.groups.get(&Some(arn)).and_then(|group| group.summary);
        cluster.map_or_else(|| arn.account.to_string(), wording::account)
    }

    /// How many active findings and gaps the cluster has.
    fn tally(&self, cluster: &ClusterSummary) -> String {
        let group = self.groups.get(&Some(&cluster.arn));
        let (findings, gaps) = group.map_or((0, 0), |group| (group.active().count(), group.gaps));
        match (findings, gaps) {
            (_, 0) => wording::count(findings, "finding"),
            (0, _) => wording::count(gaps, "gap"),
            _ => {
                format!("{}, {}", wording::count(findings, "finding"), wording::count(gaps, "gap"))
            }
        }
    }

    /// Those with the most left to do come first.
    fn clusters(&self) -> Vec<&ClusterSummary> {
        let mut clusters: Vec<_> = self.report.clusters.iter().collect();
        clusters.sort_by_key(|cluster| match cluster.migration.verdict {
            Verdict::Blocked => 0,
            Verdict::Unknown => 1,
            Verdict::Ready => 2,
            Verdict::Done => 3,
        });
        clusters
    }
}

/// The escaper of every value in the templates, so that none can miss `printable`.
#[derive(Clone, Copy)]
struct Printable;

impl Escaper for Printable {
    fn write_escaped_str<W: fmt::Write>(&self, dest: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(dest, &printable(text))
    }
}
