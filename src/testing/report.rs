//! Renders reports and alerts as the user sees them.

use serde_json::Value;

use super::Output;
use crate::access::who::Answer;
use crate::access::{ClusterAnalysis, Graph};
use crate::drift::declared::Declared;
use crate::model::AlertEvent;
use crate::model::report::Report;
use crate::model::{Cluster, Finding, Gap, Severity, Snapshot};
use crate::output::message::{Locations, digest, email};
use crate::output::report::{Format, Layout, render};
use crate::output::review::{Form, SheetScope, write_sheet};
use crate::output::summary::ClusterReport;
use crate::rules::RuleContext;
use crate::state::{Config, Evaluation};

/// Builds the report of a scan of one cluster.
pub(crate) fn of_scan(evaluation: Evaluation<'_>, fleet: &Snapshot, config: &Config) -> Report {
    let mut report = Report::empty(fleet.taken_at);
    report.add_cluster(ClusterReport::new(evaluation, &Graph::new(fleet), config, false));
    report.finish(&fleet.outline(), config, true);
    report
}

/// Returns what the rules find when there is no stored state.
pub(crate) fn findings(
    cluster: &Cluster,
    fleet: &Snapshot,
    declared: Option<&Declared>,
) -> Vec<Finding> {
    let graph = Graph::new(fleet);
    let analysis = ClusterAnalysis::new(cluster, &graph).unwrap();
    let raised = RuleContext { declared, ..RuleContext::new(&analysis) }.evaluate();
    raised.into_iter().map(|raised| raised.finding).collect()
}

/// Renders the text report, without its colours.
pub(crate) fn text(report: &Report) -> String {
    let coloured = rendered(report, Format::Text);
    let mut pieces = coloured.split("\u{1b}[");
    let start = pieces.next().unwrap();
    let rest = pieces.map(|piece| piece.split_once('m').unwrap().1);
    std::iter::once(start).chain(rest).collect()
}

pub(crate) fn json(report: &Report) -> Value {
    serde_json::from_str(&rendered(report, Format::Json)).unwrap()
}

/// Renders the JSON report, with the exit code that the default `--fail-on` gives.
pub(crate) fn output(report: &Report) -> Output {
    let gaps = if report.gaps.iter().any(Gap::blocks_all_clear) { 3 } else { 0 };
    let code = if report.has_finding_at(Severity::High) { 1 } else { gaps };
    printed(rendered(report, Format::Json), code)
}

pub(crate) fn printed(stdout: String, code: i32) -> Output {
    Output::new(Some(code), stdout, String::new())
}

fn rendered(report: &Report, format: Format) -> String {
    let mut out = Vec::new();
    render(report, format, &[], Layout::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Groups the alerts into messages, and returns the body of each email.
pub(crate) fn emails(pending: &[AlertEvent], state: Option<String>) -> Vec<String> {
    let locations =
        Locations { state, report: Some("s3://audit/report.html".to_owned()), routes: Vec::new() };
    digest::messages(pending, &locations)
        .iter()
        .map(|message| email::message(message).body)
        .collect()
}

/// Writes the long form of the sign-off sheet for an answer.
pub(crate) fn sheet(answer: &Answer, fleet: &Snapshot) -> String {
    let (scope, mut out) = (SheetScope { flags: String::new(), as_of: fleet.taken_at }, Vec::new());
    write_sheet(answer, fleet, Form::Long, &scope, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}
