//! Step 8: storing the reports and the snapshot under the `reports` location.

use std::io::{self, Write};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::context::RunContext;
use super::result::ShardResult;
use super::route_reports::RouteReport;
use crate::app::failure::Failure;
use crate::app::snapshots;
use crate::aws::storage::{Location, StorageError};
use crate::model::report::Report;
use crate::model::{FleetOutline, Snapshot};
use crate::output::message::Locations;
use crate::output::report::{self, Format, Layout, RuleDoc};
use crate::rules::Rule;
use crate::state::{FleetState, FleetTraces, StoredReport, scope_id};

const TIME_IN_NAME: &str = "%Y%m%dT%H%M%S%.3fZ";
const REPORTS_AT_ONCE: usize = 4;

/// Renders a report, with the explanations of the rules.
pub(crate) fn render(
    report: &Report,
    format: Format,
    layout: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let doc =
        |rule: &&Rule| RuleDoc { id: rule.id, title: rule.title, explanation: rule.explanation() };
    report::render(report, format, &Rule::all().iter().map(doc).collect::<Vec<_>>(), layout, out)
}

fn location(cx: &RunContext<'_>, outline: &FleetOutline, name: &str) -> Option<Location> {
    let at = outline.taken_at;
    let path = format!("{}/{}-{name}", at.strftime("%Y/%m/%d"), at.strftime(TIME_IN_NAME));
    Some(cx.settings.reports.as_ref()?.join(&path))
}

fn narrowed_snapshot_name(outline: &FleetOutline) -> String {
    format!("narrowed-{}.json", scope_id(outline))
}

/// Reads what the `reports` location shows of the fleet that it stands for.
pub(super) async fn add_traces(
    cx: &RunContext<'_>,
    outline: &FleetOutline,
    traces: &mut FleetTraces,
) -> Result<(), StorageError> {
    let Some(reports) = &cx.settings.reports else { return Ok(()) };
    let files = cx.storage.list(reports).await?;
    let Some(latest) = snapshots::latest(&files) else { return Ok(()) };
    let latest = snapshots::read(cx.storage, latest).await?.outline();
    let ending = format!("-{}", narrowed_snapshot_name(outline));
    let time = |file: &Location| {
        let time = DateTime::strptime(TIME_IN_NAME, snapshots::name(file).strip_suffix(&ending)?);
        TimeZone::UTC.to_timestamp(time.ok()?).ok()
    };
    traces.narrowed_since = files.iter().filter_map(time).filter(|at| *at > latest.taken_at).min();
    traces.latest_snapshot = Some(latest);
    Ok(())
}

/// Where a run's HTML reports go. Messages name these places before the reports are stored.
pub(super) struct ReportFiles<'a> {
    speaks_for_fleet: bool,
    /// This is `None` unless `reports` is set.
    html: Option<Location>,
    routes: Vec<RouteReport<'a>>,
}

impl<'a> ReportFiles<'a> {
    /// The reports of a rescan or a narrowed scan have other names, because they are no evidence
    /// about the whole fleet.
    pub(super) fn plan(
        cx: &RunContext<'a>,
        result: &ShardResult,
        report: &Report,
        speaks_for_fleet: bool,
    ) -> Self {
        let run = if cx.is_rescan() { "rescan" } else { "narrowed" };
        let (name, prefix) =
            if speaks_for_fleet { ("report", String::new()) } else { (run, format!("{run}-")) };
        let file = |name: &str| location(cx, &result.outline, &format!("{name}.html"));
        let mut routes =
            RouteReport::all(cx, result, report, |route| file(&format!("{prefix}route-{route}")));
        routes.retain(|route| speaks_for_fleet || !route.part.clusters.is_empty());
        Self { speaks_for_fleet, html: file(name), routes }
    }

    /// Returns the places that one destination's messages point to.
    pub(super) fn locations(
        &self,
        cx: &RunContext<'_>,
        outline: &FleetOutline,
        destination: &str,
    ) -> Locations {
        let config = &cx.settings.config;
        let html = self.html.as_ref().filter(|_| config.routing.hears_of_any_cluster(destination));
        let routes = self.routes.iter().filter(|route| route.destinations.contains(destination));
        Locations {
            state: config.state.clone(),
            report: html.map(Location::absolute),
            routes: routes.map(|route| route.link(outline)).collect(),
        }
    }

    /// Stores the HTML reports if a message links to one, or if a scan's reports are due. A scan of
    /// the fleet also stores its JSON report. Any scan but a rescan gets back the place for its
    /// snapshot.
    pub(super) async fn store(
        self,
        cx: &RunContext<'_>,
        report: &Report,
        outline: &FleetOutline,
        is_linked: bool,
        last_report: Option<&StoredReport>,
    ) -> Result<Option<DueSnapshot>, Failure> {
        let Self { speaks_for_fleet, html: Some(html), routes } = self else { return Ok(None) };
        let this_report = StoredReport { at: outline.taken_at, digest: report.digest() };
        let limit = cx.settings.report_every.zip(last_report);
        let is_due = limit.is_none_or(|(every, last)| this_report.is_due_after(last, every));
        if !(is_linked || (is_due && !cx.is_rescan())) {
            return Ok(None);
        }
        let json = location(cx, outline, "report.json").filter(|_| speaks_for_fleet);
        for (format, file) in [(Format::Json, json), (Format::Html, Some(html))] {
            let Some(file) = file else { continue };
            write(cx, &file, |out| render(report, format, Layout::default(), out)).await?;
        }
        let stored = stream::iter(&routes).map(|route| {
            write(cx, &route.file, |out| {
                let own = report.of_part(&route.part, outline, &cx.settings.config);
                render(&own, Format::Html, Layout::default(), out)
            })
        });
        stored.buffer_unordered(REPORTS_AT_ONCE).try_collect::<()>().await?;
        let name = if speaks_for_fleet {
            snapshots::STORED_NAME.to_owned()
        } else {
            narrowed_snapshot_name(outline)
        };
        let file = location(cx, outline, &name).filter(|_| !cx.is_rescan());
        Ok(file.map(|file| DueSnapshot { file, report: speaks_for_fleet.then_some(this_report) }))
    }
}

/// The place for a run's snapshot, beside its stored reports. The caller stores the snapshot, so
/// that a sharded scan can free its report before it loads the snapshots of all its shards.
pub(crate) struct DueSnapshot {
    file: Location,
    /// This is `None` for a narrowed scan.
    report: Option<StoredReport>,
}

impl DueSnapshot {
    /// Stores the snapshot, and then records that this run's evidence is complete.
    pub(crate) async fn store(
        self,
        cx: &RunContext<'_>,
        snapshot: &Snapshot,
    ) -> Result<(), Failure> {
        write(cx, &self.file, |out| Ok(serde_json::to_writer(out, snapshot)?)).await?;
        if cx.settings.report_every.is_none() || self.report.is_none() {
            return Ok(());
        }
        let record = |state: &mut FleetState| state.last_report.clone_from(&self.report);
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
