//! Writes CloudWatch metrics as a log line in the embedded metric format.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::model::Severity;
use crate::model::report::Report;

/// The metrics of one Lambda invocation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Metrics {
    /// Whether a scan of the whole fleet succeeded.
    pub completed: bool,
    pub failed: bool,
    pub delivery_failures: usize,
    pub seconds: f64,
    /// Only a scan of the whole fleet has these. The lower counts of a partial scan would look
    /// like a recovery.
    pub fleet: Option<FleetMetrics>,
    pub watch: Option<WatchMetrics>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct FleetMetrics([(&'static str, usize); 5]);

impl FleetMetrics {
    pub(crate) fn of(report: &Report) -> Self {
        Self([
            ("ClustersScanned", report.coverage.clusters),
            ("Gaps", report.gaps.iter().filter(|gap| gap.accepted.is_none()).count()),
            ("OpenFindings", report.active().count()),
            ("CriticalFindings", report.active_at(Severity::Critical)),
            ("HighFindings", report.active_at(Severity::High)),
        ])
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WatchMetrics {
    /// Whether the watch pass checked at least half of its clusters, and delivered its alerts.
    pub completed: bool,
    pub unchecked: usize,
}

pub(crate) fn metrics_line(function_name: &str, at: Timestamp, metrics: &Metrics) -> String {
    let mut counts = vec![
        ("ScanCompleted", usize::from(metrics.completed)),
        ("ScanFailed", usize::from(metrics.failed)),
        ("DeliveryFailures", metrics.delivery_failures),
    ];
    counts.extend(metrics.fleet.into_iter().flat_map(|fleet| fleet.0));
    if let Some(WatchMetrics { completed, unchecked }) = metrics.watch {
        counts.extend([("WatchCompleted", usize::from(completed)), ("WatchUnchecked", unchecked)]);
    }
    // A watch pass reports no duration, because twelve short passes an hour would hide a scan's.
    let seconds =
        metrics.watch.is_none().then(|| ("ScanSeconds", "Seconds", json!(metrics.seconds)));
    let values = counts.into_iter().map(|(name, count)| (name, "Count", json!(count)));

    let mut line = Map::new();
    let mut definitions = Vec::new();
    for (name, unit, value) in values.chain(seconds) {
        definitions.push(json!({ "Name": name, "Unit": unit }));
        line.insert(name.into(), value);
    }
    let directive = json!({
        "Namespace": "EksAccessAuditor",
        "Dimensions": [["FunctionName"]],
        "Metrics": definitions,
    });
    line.insert("FunctionName".into(), function_name.into());
    line.insert(
        "_aws".into(),
        json!({ "Timestamp": at.as_millisecond(), "CloudWatchMetrics": [directive] }),
    );
    Value::Object(line).to_string()
}
