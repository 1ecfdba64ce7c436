//! Writing reports and snapshots out.

use std::io::{self, Write};

use super::Pipeline;
use crate::app::failure::Failure;
use crate::aws::storage::{Location, Storage};
use crate::model::Snapshot;
use crate::model::report::Report;
use crate::output::report::{self, Format, RuleDoc};
use crate::rules::Rule;

/// Renders a report, with the explanations of the rules.
pub(crate) fn render(report: &Report, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let doc =
        |rule: &&Rule| RuleDoc { id: rule.id, title: rule.title, explanation: rule.explanation() };
    report::render(report, format, &Rule::all().iter().map(doc).collect::<Vec<_>>(), out)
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
    /// Stores `YYYY/MM/DD/TIME-report.json`, `-report.html` and `-snapshot.json`.
    pub(super) async fn keep_evidence(
        &self,
        report: &Report,
        fleet: &Snapshot,
    ) -> Result<(), Failure> {
        let Some(root) = &self.settings.reports else { return Ok(()) };
        let stem = fleet.taken_at.strftime("%Y/%m/%d/%Y%m%dT%H%M%S%.3fZ");
        let location = |name: &str| root.join(&format!("{stem}-{name}"));
        let keep = async {
            for format in [Format::Json, Format::Html] {
                let location = location(&format!("report.{format}"));
                let written =
                    self.storage.write(&location, |out| render(report, format, out)).await;
                written.map_err(Failure::storage)?;
            }
            save_snapshot(self.storage, &location("snapshot.json"), fleet).await
        };
        let Some(deadlines) = self.deadlines else { return keep.await };
        let late =
            |_| Err(Failure::storage(format!("time ran out while writing reports to {root}")));
        tokio::time::timeout_at(deadlines.end, keep).await.unwrap_or_else(late)
    }
}
