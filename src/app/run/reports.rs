//! Step 8: storing the reports and the snapshot under the `reports` location.

use std::io::{self, Write};

use super::context::RunContext;
use crate::app::failure::Failure;
use crate::app::snapshots;
use crate::aws::storage::Location;
use crate::model::report::Report;
use crate::model::{FleetOutline, Snapshot, Width};
use crate::output::report::{self, Format, RuleDoc};
use crate::rules::Rule;
use crate::state::{FleetState, StoredReport};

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

/// Where the run's HTML report goes. A rescan's report has another name, because it is no evidence
/// about the whole fleet.
pub(super) fn html_location(cx: &RunContext<'_>, outline: &FleetOutline) -> Option<Location> {
    location(cx, outline, if cx.is_rescan() { "rescan.html" } else { "report.html" })
}

fn location(cx: &RunContext<'_>, outline: &FleetOutline, name: &str) -> Option<Location> {
    let stem = outline.taken_at.strftime("%Y/%m/%d/%Y%m%dT%H%M%S%.3fZ");
    Some(cx.settings.reports.as_ref()?.join(&format!("{stem}-{name}")))
}

/// Stores the HTML report if a message links to it, or if a full scan's reports are due. A full
/// scan also stores its JSON report, and gets back the place for its snapshot.
pub(super) async fn store(
    cx: &RunContext<'_>,
    report: &Report,
    outline: &FleetOutline,
    is_linked: bool,
    last_report: Option<StoredReport>,
) -> Result<Option<DueSnapshot>, Failure> {
    let Some(html) = html_location(cx, outline) else { return Ok(None) };
    let this_report = StoredReport { at: outline.taken_at, digest: report.digest() };
    let limit = cx.settings.report_every.zip(last_report);
    let is_due = limit.is_none_or(|(every, last)| this_report.is_due_after(&last, every));
    if !(is_linked || (is_due && !cx.is_rescan())) {
        return Ok(None);
    }
    let of_full_scan = |name| location(cx, outline, name).filter(|_| !cx.is_rescan());
    for (format, file) in [(Format::Json, of_full_scan("report.json")), (Format::Html, Some(html))]
    {
        let Some(file) = file else { continue };
        write(cx, &file, |out| render(report, format, Width::default(), out)).await?;
    }
    Ok(of_full_scan(snapshots::STORED_NAME).map(|file| DueSnapshot { file, report: this_report }))
}

/// The place for a run's snapshot, beside its stored reports. The caller stores the snapshot, so
/// that a sharded scan can free its report before it loads the snapshots of all its shards.
pub(crate) struct DueSnapshot {
    file: Location,
    report: StoredReport,
}

impl DueSnapshot {
    /// Stores the snapshot, and then records that this run's evidence is complete.
    pub(crate) async fn store(
        self,
        cx: &RunContext<'_>,
        snapshot: &Snapshot,
    ) -> Result<(), Failure> {
        write(cx, &self.file, |out| Ok(serde_json::to_writer(out, snapshot)?)).await?;
        if cx.settings.report_every.is_none() {
            return Ok(());
        }
        let record = |state: &mut FleetState| state.last_report = Some(self.report.clone());
        let store = cx.store_until(|deadlines| deadlines.end);
        let saved = store.update(FleetState::default(), record).await;
        saved.map_err(Failure::storage)
    }
}

async fn write(
    cx: &RunContext<'_>,
    file: &Location,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let store = cx.store_until(|deadlines| deadlines.end);
    store.in_time(file, cx.storage.write(file, fill)).await.map_err(Failure::storage)
}
