//! Writing reports and snapshots out.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::value::RawValue;
use tokio::runtime::Handle;

use super::Pipeline;
use super::inputs::MAX_SNAPSHOT_BYTES;
use crate::app::failure::{Failure, FailureKind};
use crate::aws::storage::{Location, Storage};
use crate::model::report::Report;
use crate::model::{Snapshot, Width};
use crate::output::report::{self, Format, RuleDoc};
use crate::rules::Rule;
use crate::state::{FleetState, StoredReport};

/// Follows the time of the scan in the name of each snapshot among the stored reports.
pub(crate) const STORED_SNAPSHOT: &str = "snapshot.json";

/// Where a scan's snapshot is.
#[derive(Clone, Copy)]
pub(super) enum Evidence<'a> {
    Whole,
    /// Its accounts and clusters are in these snapshots.
    Shards(&'a [Location]),
}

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

    /// A rescan's report is only for the messages that may refer to it.
    pub(super) fn is_report_due(&self, this: &StoredReport, last: Option<&StoredReport>) -> bool {
        let limit = self.settings.report_every.zip(last);
        self.is_full() && limit.is_none_or(|(every, last)| this.is_due_after(last, every))
    }

    /// Stores the HTML report and, unless it is a rescan's, the JSON report and the snapshot.
    pub(super) async fn keep_evidence(
        &self,
        report: &Report,
        fleet: &Snapshot,
        evidence: Evidence<'_>,
        stored: StoredReport,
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
            match (of_full_scan(STORED_SNAPSHOT), evidence) {
                (None, _) => Ok(()),
                (Some(location), Evidence::Whole) => {
                    save_snapshot(self.storage, &location, fleet).await
                }
                (Some(location), Evidence::Shards(parts)) => {
                    let joined = self.storage.write(&location, |out| self.join(fleet, parts, out));
                    joined.await.map_err(Failure::storage)
                }
            }
        };
        let late =
            |_| Err(Failure::storage(format!("time ran out while writing reports to {root}")));
        match self.deadlines {
            Some(by) => tokio::time::timeout_at(by.end, keep).await.unwrap_or_else(late),
            None => keep.await,
        }?;
        if self.is_full() && self.settings.report_every.is_some() {
            let record = |state: &mut FleetState| state.last_report = Some(stored.clone());
            let saved = self.store(|by| by.end).update(FleetState::default(), record).await;
            saved.map_err(|error| Failure::new(FailureKind::StateUnusable, error))?;
        }
        Ok(())
    }

    /// Writes `outline` with the accounts and clusters of `parts`, of which it holds one at a time.
    fn join(&self, outline: &Snapshot, parts: &[Location], out: &mut dyn Write) -> io::Result<()> {
        let head = serde_json::to_value(outline.without_accounts())?;
        let mut head = head.as_object().cloned().unwrap_or_default();
        head.retain(|key, _| !LISTS.iter().any(|(list, ..)| key == list));
        let head = serde_json::to_vec(&head)?;
        out.write_all(head.strip_suffix(b"}").unwrap_or_default())?;
        for (list, open, close) in LISTS {
            write!(out, ",\"{list}\":{open}")?;
            let mut separator = "";
            for part in parts {
                let store = self.store(|by| by.end);
                let read = store.in_time(part, self.storage.require(part, MAX_SNAPSHOT_BYTES));
                let bytes = Handle::current().block_on(read).map_err(io::Error::other)?.bytes;
                let fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(&bytes)?;
                let items = fields
                    .get(list)
                    .and_then(|it| it.get().strip_prefix(open)?.strip_suffix(close));
                let items =
                    items.ok_or_else(|| io::Error::other(format!("{part} has no {list}")))?;
                if !items.is_empty() {
                    write!(out, "{}{items}", std::mem::replace(&mut separator, ","))?;
                }
            }
            write!(out, "{close}")?;
        }
        write!(out, "}}")
    }
}

/// The fields of a snapshot that shards divide, with their brackets.
const LISTS: [(&str, char, char); 2] = [("accounts", '{', '}'), ("clusters", '[', ']')];
