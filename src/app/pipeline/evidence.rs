//! Writing reports and snapshots out.

use std::io::{self, Write};

use super::Pipeline;
use crate::app::failure::Failure;
use crate::aws::storage::{Location, Storage};
use crate::model::report::Report;
use crate::model::{Snapshot, Width};
use crate::output::report::{self, Format, RuleDoc};
use crate::rules::Rule;

/// Follows the time of the scan in the name of each snapshot among the stored reports.
pub(crate) const STORED_SNAPSHOT: &str = "snapshot.json";

/// Renders a report, with the explanations of the rules.
pub(crate) fn render(
    report: &Report,
    format: Format,
    width: Width,
    out: &mut dyn Write,
) -> io::Result<()> {
    let doc =
        |rule: &&Rule| RuleDoc { id: rule.id, title: rule.title, explanation: rule.explanation() };
    report::render(report, format, &Rule::all().iter().map(doc).collect::<Vec<_>>(), width, out)
}

pub(crate) async fn save_snapshot(
    storage: &Storage,
    location: &Location,
    snapshot: &Snapshot,
) -> Result<(), Failure> {
    storage
        .write(location, |out| Ok(serde_json::to_writer(out, snapshot)?))
        .await
        .map_err(Failure::storage)
}

impl Pipeline<'_> {
    fn stored_as(&self, fleet: &Snapshot, name: &str) -> Option<Location> {
        let stem = fleet.taken_at.strftime("%Y/%m/%d/%Y%m%dT%H%M%S%.3fZ");
        Some(self.settings.reports.as_ref()?.join(&format!("{stem}-{name}")))
    }

    /// Of the HTML report. A rescan's has another name, since it is no evidence of the whole fleet.
    pub(super) fn report_location(&self, fleet: &Snapshot) -> Option<Location> {
        self.stored_as(fleet, if self.is_full() { "report.html" } else { "rescan.html" })
    }

    /// Stores the HTML report and, unless it is a rescan's, the JSON report and the snapshot.
    pub(super) async fn keep_evidence(
        &self,
        report: &Report,
        fleet: &Snapshot,
    ) -> Result<(), Failure> {
        let Some(root) = &self.settings.reports else { return Ok(()) };
        let of_full_scan = |name| self.stored_as(fleet, name).filter(|_| self.is_full());
        let keep = async {
            for (format, location) in [
                (Format::Json, of_full_scan("report.json")),
                (Format::Html, self.report_location(fleet)),
            ] {
                let Some(location) = location else { continue };
                let written = self
                    .storage
                    .write(&location, |out| render(report, format, Width::default(), out))
                    .await;
                written.map_err(Failure::storage)?;
            }
            let Some(location) = of_full_scan(STORED_SNAPSHOT) else { return Ok(()) };
            save_snapshot(self.storage, &location, fleet).await
        };
        let Some(deadlines) = self.deadlines else { return keep.await };
        let late =
            |_| Err(Failure::storage(format!("time ran out while writing reports to {root}")));
        tokio::time::timeout_at(deadlines.end, keep).await.unwrap_or_else(late)
    }
}
