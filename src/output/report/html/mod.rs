//! Writes the report as one self-contained HTML page. All the content is in the markup, so the page
//! is readable without its script, which only filters and pages the lists.

mod gaps;
mod overview;
mod places;
#[cfg(test)]
mod tests;
mod totals;
mod trend;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, Write};

use askama::Template;
use askama::filters::{Escaper, Html};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use sha2::{Digest, Sha256};
use strum::VariantArray;

use self::places::Places;
use self::totals::{Segment, Totals};
use super::grouping::{ByCluster, active_first, by_cluster};
use super::{RuleDoc, excerpt, wording};
use crate::model::report::{ClusterSummary, Compliance, PolicySummary, Report, Stage, Trend};
use crate::model::text_safety::printable;
use crate::model::{Finding, Severity};
use crate::output::causes::{self, RankedCause};

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

pub(super) fn write(report: &Report, rules: &[RuleDoc], out: &mut dyn Write) -> io::Result<()> {
    let fired: BTreeSet<_> = report.findings.iter().map(|finding| finding.rule.as_str()).collect();
    let rules = rules.iter().filter(|rule| fired.contains(rule.id)).collect();
    let places = Places::of(report);
    let totals = Totals::of(report, &places);
    let ranked = causes::rank(report.open());
    let leading = (1..).zip(ranked.iter().take(causes::LEADING));
    let cause_numbers = leading
        .flat_map(|(number, cause)| cause.findings.iter().map(move |it| (it.id.as_str(), number)))
        .collect();
    let groups = by_cluster(report);
    Page { report, fired, rules, groups, places, totals, ranked, cause_numbers }.write_into(out)
}

#[derive(Template)]
#[template(path = "page.html", config = "src/output/report/html/askama.toml")]
struct Page<'a> {
    report: &'a Report,
    /// The IDs of the rules that have a finding in this report.
    fired: BTreeSet<&'a str>,
    rules: Vec<&'a RuleDoc>,
    groups: ByCluster<'a>,
    places: Places<'a>,
    totals: Totals,
    ranked: Vec<RankedCause<'a>>,
    /// The place of each finding's cause among the leading ones, by the finding's ID.
    cause_numbers: BTreeMap<&'a str, usize>,
}

impl Page<'_> {
    /// Returns a policy that lets the page use its own style sheet and script, and load nothing
    /// else.
    fn content_security_policy() -> String {
        let [style, script] =
            [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
             base-uri 'none'; form-action 'none'"
        )
    }

    fn cause_number(&self, finding: &Finding) -> Option<usize> {
        self.cause_numbers.get(finding.id.as_str()).copied()
    }

    /// Returns the segments of the bar that shows a policy's results.
    fn results(policy: &PolicySummary) -> Vec<Segment> {
        totals::stack([
            (Compliance::Pass, policy.pass),
            (Compliance::Fail, policy.fail),
            (Compliance::Unknown, policy.unknown),
        ])
    }

    /// Returns the levels of access that occur in the roster.
    fn levels(&self) -> BTreeSet<&str> {
        let rows = self.report.clusters.iter().flat_map(|cluster| &cluster.roster.holders);
        rows.map(|row| &*row.level).collect()
    }

    /// Says where the roster may be missing someone.
    fn roster_limits(&self) -> String {
        let Report { clusters, gaps, .. } = self.report;
        let short = clusters.iter().filter(|cluster| !cluster.roster.missing.is_empty()).count();
        let within = (short > 0)
            .then(|| format!("It may be incomplete in {}.", wording::count(short, "cluster")));
        let unlisted = (gaps.iter().any(|gap| gap.essential && gap.cluster.is_none()))
            .then(|| "It lacks the clusters of accounts or Regions that were not read.".to_owned());
        within.into_iter().chain(unlisted).join(" ")
    }

    /// Says how many open findings and gaps the cluster has.
    fn tally(&self, cluster: &ClusterSummary) -> String {
        let group = self.groups.get(&Some(&cluster.arn));
        let (findings, gaps) = group.map_or((0, 0), |group| (group.open().count(), group.gaps));
        match (findings, gaps) {
            (_, 0) => wording::count(findings, "finding"),
            (0, _) => wording::count(gaps, "gap"),
            _ => {
                format!("{}, {}", wording::count(findings, "finding"), wording::count(gaps, "gap"))
            }
        }
    }

    fn left_to_do(cluster: &ClusterSummary) -> String {
        let blockers = &cluster.migration.blockers;
        match (blockers.iter().filter(|blocker| blocker.needs_decision).count(), blockers.len()) {
            (_, 0) => String::new(),
            (0, all) => format!("{all} to do before API mode"),
            (decisions, _) => format!("{decisions} to decide"),
        }
    }

    /// Returns the clusters, with those that need a decision first and those that are migrated
    /// last.
    fn clusters(&self) -> Vec<&ClusterSummary> {
        let mut clusters: Vec<_> = self.report.clusters.iter().collect();
        clusters.sort_by_key(|cluster| {
            let stage = cluster.migration.stage;
            (stage != Stage::NeedsDecision, Reverse(stage))
        });
        clusters
    }
}

/// Escapes every value in the templates, so that no value can bypass `printable`.
#[derive(Clone, Copy)]
struct Printable;

impl Escaper for Printable {
    fn write_escaped_str<W: fmt::Write>(&self, dest: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(dest, &printable(text))
    }
}
