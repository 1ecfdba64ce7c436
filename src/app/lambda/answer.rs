//! What an invocation returns and logs about its run.

use serde_json::{Value, json};
use strum::VariantArray;

use crate::app::failure::{Failure, FailureKind};
use crate::app::run::Outcome;
use crate::model::report::Report;
use crate::model::{Severity, Status};
use crate::output::message::{FleetMetrics, WatchMetrics};

#[derive(Default)]
pub(super) struct InvocationResult {
    /// The function's response, unless there are failures.
    pub answer: Value,
    pub fleet: Option<FleetMetrics>,
    pub watch: Option<WatchMetrics>,
    /// Any of these fails the invocation.
    pub failures: Vec<Failure>,
}

impl InvocationResult {
    pub(super) fn answering(answer: Value) -> Self {
        Self { answer, ..Self::default() }
    }

    pub(super) fn failing(failure: Failure) -> Self {
        Self { failures: vec![failure], ..Self::default() }
    }

    /// A full scan that could list the clusters of no Region has failed.
    pub(super) fn of_full_scan(mut outcome: Outcome) -> Self {
        let report = &outcome.report;
        if report.coverage.regions_read == 0
            && let Some(gap) = report.gaps.iter().find(|gap| gap.essential)
        {
            let location = gap.location();
            let message =
                format!("nothing could be scanned; in {location}: {}. {}", gap.cause, gap.fix);
            outcome.failures.insert(0, Failure::new(FailureKind::NothingScanned, message));
        }
        Self { fleet: Some(FleetMetrics::of(&outcome.report)), ..Self::of_run(outcome) }
    }

    /// Builds the response, and logs the report's totals, notes and gaps.
    pub(super) fn of_run(Outcome { report, failures, .. }: Outcome) -> Self {
        log(&report);
        Self { failures, ..Self::answering(totals(&report)) }
    }
}

fn totals(report: &Report) -> Value {
    let with_status =
        |status| report.findings.iter().filter(|finding| finding.status == status).count();
    let by_severity = Severity::VARIANTS
        .iter()
        .map(|severity| (severity.to_string(), report.active_at(*severity).into()));
    json!({
        "schema_version": 1,
        "accounts": report.coverage.accounts,
        "accounts_read": report.coverage.accounts_read,
        "clusters": report.coverage.clusters,
        "clusters_read": report.coverage.clusters_read,
        "findings": report.active().count(),
        "by_severity": Value::Object(by_severity.collect()),
        "new": with_status(Status::New),
        "resolved": with_status(Status::Resolved),
        "known": with_status(Status::Known),
        "muted": with_status(Status::Muted),
        "gaps": report.gaps.len(),
    })
}

fn log(report: &Report) {
    for note in &report.notes {
        tracing::info!(note, "note");
    }
    tracing::info!(
        clusters = report.coverage.clusters,
        findings = report.active().count(),
        gaps = report.gaps.len(),
        "audited"
    );
    for gap in report.gaps.iter().filter(|gap| gap.is_worth_an_alert() && gap.accepted.is_none()) {
        let location = gap.location();
        tracing::warn!(location, source = %gap.source, cause = gap.cause, fix = gap.fix, "gap");
    }
}
