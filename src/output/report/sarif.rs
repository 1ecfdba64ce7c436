//! Writes the report as SARIF 2.1.0, using only the parts that GitHub code scanning reads.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{RuleDoc, wording};
use crate::model::report::{ClusterSummary, Coverage, Report};
use crate::model::text_safety::printable;
use crate::model::{ClusterArn, Excerpt, Finding, Gap, Severity};
use crate::output::json::{v1, write_json};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [SarifRun<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifRun<'a> {
    tool: Value,
    column_kind: &'static str,
    invocations: [Invocation<'a>; 1],
    #[serde(serialize_with = "results")]
    results: &'a Report,
    properties: RunProperties<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Invocation<'a> {
    execution_successful: bool,
    end_time_utc: String,
    #[serde(serialize_with = "notifications")]
    tool_execution_notifications: &'a Report,
}

#[derive(Serialize)]
struct RunProperties<'a> {
    coverage: &'a Coverage,
    clusters: &'a [ClusterSummary],
}

pub(super) fn write(report: &Report, rules: &[RuleDoc], out: &mut dyn Write) -> io::Result<()> {
    let run = SarifRun {
        tool: json!({ "driver": {
            "name": env!("CARGO_PKG_NAME"),
            "semanticVersion": env!("CARGO_PKG_VERSION"),
            "rules": rule_table(report, rules),
        }}),
        column_kind: "unicodeCodePoints",
        invocations: [Invocation {
            // GitHub refuses the whole upload if this is false (github/codeql-action#1732).
            execution_successful: has_read_anything(report),
            end_time_utc: format!("{:.0}", report.generated_at),
            tool_execution_notifications: report,
        }],
        results: report,
        properties: RunProperties { coverage: &report.coverage, clusters: &report.clusters },
    };
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    write_json(&Log { schema, version: "2.1.0", runs: [run] }, out)
}

fn has_read_anything(report: &Report) -> bool {
    let Coverage { regions_read, files, .. } = report.coverage;
    regions_read + files > 0 || !report.gaps.iter().any(Gap::blocks_all_clear)
}

fn rule_table(report: &Report, rules: &[RuleDoc]) -> Vec<Value> {
    // GitHub takes the security severity from the rule and not from the result. So each rule gets
    // the severity of its worst finding.
    let mut worst = BTreeMap::new();
    for finding in report.active() {
        let severity = worst.entry(finding.rule.as_str()).or_insert(finding.severity);
        *severity = finding.severity.max(*severity);
    }
    let describe = |rule: &RuleDoc| {
        let mut described = json!({
            "id": rule.id,
            "shortDescription": { "text": rule.title },
            "fullDescription": { "text": rule.title },
            "help": { "text": rule.explanation, "markdown": rule.explanation },
            "properties": { "tags": ["security"] },
        });
        if let Some(&severity) = worst.get(rule.id) {
            described["properties"]["security-severity"] = score(severity).into();
        }
        described
    };
    rules.iter().map(describe).collect()
}

/// Returns a score in GitHub's range for the severity of the same name. To GitHub, zero means that
/// there is no security severity.
fn score(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low => "2.0",
        Severity::Info => "0.0",
    }
}

fn results<S: Serializer>(report: &Report, serializer: S) -> Result<S::Ok, S::Error> {
    // Code scanning closes an alert when its result is gone, so resolved findings are left out. It
    // ignores `suppressions` (github/codeql-action#1230), so muted findings are left out too.
    serializer.collect_seq(report.active().map(result))
}

fn result(finding: &Finding) -> Value {
    let evidence =
        finding.evidence.iter().map(|evidence| format!("{}: {}", evidence.source, evidence.text));
    let author = finding.changed_by.iter().map(|author| format!("Changed by {author}"));
    let lines = [finding.summary.clone()]
        .into_iter()
        .chain(evidence)
        .chain(author)
        .chain([format!("Fix: {}", finding.fix.text)])
        .chain(finding.fix.commands.clone());
    json!({
        "ruleId": finding.rule,
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low | Severity::Info => "note",
        },
        "message": message(lines),
        "locations": [location(finding)],
        // GitHub reads only this fingerprint.
        "partialFingerprints": { "primaryLocationLineHash": finding.id },
        "fingerprints": { "findingId/v1": finding.id },
        "suppressions": [],
        "properties": {
            "severity": finding.severity,
            "confidence": finding.confidence,
            "status": finding.status,
            "principal": finding.principal,
        },
    })
}

/// Joins and escapes the lines of a SARIF message, in which brackets would make a link and braces a
/// placeholder.
fn message(lines: impl IntoIterator<Item = String>) -> Value {
    let escape = |line: String| {
        let line = printable(&line).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
        line.replace('{', "{{").replace('}', "}}")
    };
    json!({ "text": lines.into_iter().map(escape).join("\n") })
}

fn location(finding: &Finding) -> Value {
    let mut excerpts = finding.evidence.iter().filter_map(|evidence| evidence.excerpt.as_ref());
    let in_file = excerpts.find_map(|excerpt| Some((excerpt.file.as_ref()?, excerpt)));
    // GitHub refuses a result without a physical location, so a cluster gets a made-up path.
    let (path, region) = match (in_file, &finding.cluster) {
        (Some((file, excerpt)), _) => (file.clone(), region(excerpt)),
        (None, Some(ClusterArn { account, region, name, .. })) => {
            (format!("eks/{account}/{region}/{name}"), json!({ "startLine": 1 }))
        }
        (None, None) => ("aws-auth".to_owned(), json!({ "startLine": 1 })),
    };
    let mut location = json!({ "physicalLocation": { "artifactLocation": { "uri": uri(&path) }, "region": region } });
    if let Some(cluster) = &finding.cluster {
        location["logicalLocations"] =
            json!([{ "name": cluster.name, "fullyQualifiedName": cluster, "kind": "resource" }]);
    }
    location
}

fn region(excerpt: &Excerpt) -> Value {
    let column = excerpt.column.max(1);
    json!({
        "startLine": excerpt.line.max(1),
        "startColumn": column,
        "endColumn": column.saturating_add(excerpt.length),
    })
}

fn uri(path: &str) -> String {
    let path = path.replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), ESCAPED_IN_PATHS))
}

fn notifications<S: Serializer>(report: &Report, serializer: S) -> Result<S::Ok, S::Error> {
    let gaps = report.gaps.iter().map(|gap| {
        let heading = format!(
            "Not read: {} in {} ({}).",
            gap.source,
            gap.location(),
            wording::gap_effect(gap)
        );
        json!({
            "level": if gap.blocks_all_clear() { "error" } else { "warning" },
            "message": message([heading, gap.cause.clone(), gap.fix.replace('\n', " ")]),
            "properties": v1::Gap::from(gap),
        })
    });
    let notes = report
        .notes
        .iter()
        .map(|note| json!({ "level": "note", "message": message([note.clone()]) }));
    serializer.collect_seq(gaps.chain(notes))
}
