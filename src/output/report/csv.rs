//! Writes the report as CSV. Gaps and policy results get rows as findings do, so that a spreadsheet
//! never hides a gap.

use std::io::{self, Write};

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::grouping::by_cluster;
use super::{excerpt, wording};
use crate::model::report::{ClusterSummary, PolicyResult, Report};
use crate::model::text_safety::spreadsheet_safe;
use crate::model::{ClusterArn, Finding, Gap};
use crate::output::table;

/// Declares `Row` and `HEADER` from one list. The `csv` crate could derive the header from the
/// first row, but a report with no rows needs a header too.
macro_rules! columns {
    ($($column:ident),*) => {
        #[derive(Default, Serialize)]
        struct Row { $($column: Cell),* }

        const HEADER: &[&str] = &[$(stringify!($column)),*];
    };
}

columns!(
    kind,
    id,
    rule,
    severity,
    confidence,
    status,
    account,
    account_name,
    region,
    cluster,
    authentication_mode,
    verdict,
    principal,
    source,
    summary,
    evidence,
    fix,
    changed_by,
    first_seen,
    last_seen,
    muted,
    policy,
    organizational_units,
    tags
);

/// A cell that is escaped when it is written, so that a spreadsheet cannot run it as a formula.
#[derive(Default)]
struct Cell(String);

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&spreadsheet_safe(&self.0))
    }
}

fn cell(value: &(impl ToString + ?Sized)) -> Cell {
    Cell(value.to_string())
}

fn optional(value: Option<impl ToString>) -> Cell {
    value.map(|value| cell(&value)).unwrap_or_default()
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let clusters = by_cluster(report);
    let location = |arn: Option<&ClusterArn>| {
        location(arn, clusters.get(&arn).and_then(|cluster| cluster.summary))
    };
    let mut csv = csv::WriterBuilder::new()
        .has_headers(false)
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(out);
    let findings = report
        .findings
        .iter()
        .map(|finding| finding_row(finding, location(finding.cluster.as_ref())));
    let gaps = report.gaps.iter().map(|gap| gap_row(gap, location(gap.cluster.as_ref())));
    let results = report.clusters.iter().flat_map(|cluster| {
        cluster.policies.iter().map(|result| policy_row(result, location(Some(&cluster.arn))))
    });
    csv.write_record(HEADER).map_err(io_error)?;
    findings.chain(gaps).chain(results).try_for_each(|row| csv.serialize(row)).map_err(io_error)?;
    csv.flush()
}

/// Converts the error and keeps its kind, which callers use to recognise a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

/// Returns a row in which only the columns that describe the cluster are filled.
fn location(arn: Option<&ClusterArn>, cluster: Option<&ClusterSummary>) -> Row {
    Row {
        account: optional(arn.map(|arn| arn.account)),
        account_name: optional(cluster.and_then(|cluster| cluster.account_name.as_ref())),
        region: optional(arn.map(|arn| &arn.region)),
        cluster: optional(arn),
        authentication_mode: optional(cluster.map(wording::mode)),
        verdict: optional(cluster.map(|cluster| cluster.migration.verdict)),
        organizational_units: optional(
            cluster.map(|cluster| cluster.organizational_units.join(" ")),
        ),
        tags: optional(cluster.and_then(|cluster| cluster.tags.as_ref()).map(table::tags)),
        ..Row::default()
    }
}

fn finding_row(finding: &Finding, location: Row) -> Row {
    let mut evidence = finding.evidence.iter().map(|evidence| match &evidence.excerpt {
        Some(at) => format!("{} ({}): {}", evidence.source, excerpt::location(at), evidence.text),
        None => format!("{}: {}", evidence.source, evidence.text),
    });
    Row {
        kind: cell("finding"),
        id: cell(&finding.id),
        rule: cell(&finding.rule),
        policy: optional(finding.policy.as_ref()),
        severity: cell(&finding.severity),
        confidence: cell(&finding.confidence),
        status: cell(&finding.status),
        principal: optional(finding.principal.as_ref()),
        summary: cell(&finding.summary),
        evidence: Cell(evidence.join(" | ")),
        fix: Cell(finding.fix.one_line()),
        changed_by: optional(finding.changed_by.as_ref()),
        first_seen: optional(finding.first_seen),
        last_seen: optional(finding.last_seen),
        muted: optional(finding.mute.as_deref().map(wording::mute)),
        ..location
    }
}

fn gap_row(gap: &Gap, location: Row) -> Row {
    Row {
        kind: cell("gap"),
        id: Cell(gap.id()),
        status: cell(if gap.accepted.is_some() { "accepted" } else { "open" }),
        account: optional(gap.account),
        region: optional(gap.region.as_ref()),
        source: cell(&gap.source),
        summary: cell(&gap.cause),
        evidence: Cell(format!("{}, {}", gap.kind, wording::gap_effect(gap))),
        fix: Cell(gap.fix.replace('\n', " ")),
        muted: optional(gap.accepted.as_ref().map(wording::mute)),
        ..location
    }
}

fn policy_row(result: &PolicyResult, location: Row) -> Row {
    Row {
        kind: cell("policy"),
        policy: cell(&result.policy),
        status: cell(&result.result),
        evidence: Cell(result.unknowns.join(" | ")),
        ..location
    }
}
