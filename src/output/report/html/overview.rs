//! Builds the first screen of the HTML report: a summary in one sentence.

use std::collections::BTreeSet;

use crate::model::Severity;
use crate::model::report::{Compliance, Report, Stage};
use crate::output::report::wording::{self, count};

/// Sums up the serious findings, the policy results and the progress of the migration.
pub(super) fn sentence(report: &Report) -> String {
    if report.clusters.is_empty() {
        return wording::findings(report);
    }
    let limit = if wording::is_incomplete(report) { " in what could be read" } else { "" };
    let serious =
        [Severity::Critical, Severity::High].map(|severity| (report.open_at(severity), severity));
    let serious = serious.iter().filter(|(number, _)| *number > 0);
    let serious: Vec<_> =
        serious.map(|(number, severity)| format!("{number} {severity}")).collect();
    let affected = || report.open().filter(|finding| finding.severity >= Severity::High);
    let findings = match affected().count() {
        0 => format!("No critical or high findings{limit}"),
        number => {
            let clusters: BTreeSet<_> = affected().map(|finding| &finding.cluster).collect();
            let noun = if number == 1 { "finding" } else { "findings" };
            format!("{} {noun} in {}", serious.join(" and "), count(clusters.len(), "cluster"))
        }
    };
    // A cluster counts once, under its worst policy result.
    let worst = |result| {
        let all = report
            .clusters
            .iter()
            .map(|cluster| cluster.policies.iter().map(|policy| policy.result).max());
        all.filter(|worst| *worst == Some(result)).count()
    };
    let policies = match [Compliance::Fail, Compliance::Unknown, Compliance::Pass].map(worst) {
        [0, 0, 0] => String::new(),
        [0, 0, _] if report.gaps.iter().any(|gap| gap.essential) => {
            "; every policy passes where it could be checked".to_owned()
        }
        [0, 0, _] => "; every policy passes".to_owned(),
        [0, unknown, _] => format!("; compliance is unknown in {}", count(unknown, "cluster")),
        [1, ..] => "; 1 cluster fails a policy".to_owned(),
        [failing, ..] => format!("; {failing} clusters fail a policy"),
    };
    let done =
        report.clusters.iter().filter(|cluster| cluster.migration.stage == Stage::Done).count();
    format!("{findings}{policies}; {done} of {} migrated.", count(report.clusters.len(), "cluster"))
}
