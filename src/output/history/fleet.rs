//! Writes who changed access in several clusters.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::cluster::{History, time};
use crate::model::text_safety::{count, printable, some_of};
use crate::model::{ClusterArn, Version, Width};
use crate::output::json::write_json;
use crate::output::{table, write_fitted};

/// If a cluster's last scan is this much older than another's, scans no longer reach it.
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(48);

pub(crate) struct FleetHistory {
    clusters: Vec<History>,
    /// The clusters that may be selected but cannot be shown, each with the reason.
    left_out: Vec<(ClusterArn, String)>,
    since: Option<Timestamp>,
    last_scanned: Option<Timestamp>,
}

impl FleetHistory {
    pub(crate) fn new(
        mut clusters: Vec<History>,
        left_out: Vec<(ClusterArn, String)>,
        since: Option<Timestamp>,
    ) -> Self {
        let last_scanned = clusters.iter().filter_map(|history| history.last_scanned).max();
        let stale_before = last_scanned.and_then(|at| at.checked_sub(STALE_AFTER).ok());
        clusters.retain(|history| history.deleted_at.is_none_or(|at| Some(at) >= since));
        for history in &mut clusters {
            history.expect_scan_after(stale_before);
        }
        Self { clusters, left_out, since, last_scanned }
    }

    fn is_complete(&self) -> bool {
        self.left_out.is_empty() && self.clusters.iter().all(|history| history.caveats.is_empty())
    }

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let left_out =
            self.left_out.iter().map(|(cluster, why)| json!({"cluster": cluster, "cause": why}));
        let document = json!({
            "schema_version": Version::<1>,
            "since": self.since,
            "is_complete": self.is_complete(),
            "clusters": self.clusters.iter().map(History::json).collect_vec(),
            "left_out": left_out.collect_vec(),
        });
        write_json(&document, out)
    }

    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        write_fitted(width, out, |out| {
            self.write_summary(out)?;
            self.clusters.iter().try_for_each(|history| write_changes(history, width, out))?;
            self.write_caveats(out)?;
            let mut all = self.clusters.iter().flat_map(|history| &history.events);
            if all.any(|event| event.is_routine) {
                let advice = "To see routine events too, such as those of nodes, name one cluster.";
                writeln!(out, "\n{advice}")?;
            }
            Ok(())
        })
    }

    fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let has_change = |history: &&History| history.events.iter().any(|event| !event.is_routine);
        let changed = self.clusters.iter().filter(has_change).count();
        let total = count(self.clusters.len(), "cluster");
        let since = self.since.map(|at| format!(" since {at:.0}")).unwrap_or_default();
        writeln!(out, "Changes of access were seen in {changed} of {total}{since}.")?;
        self.last_scanned
            .iter()
            .try_for_each(|at| writeln!(out, "The last scan was at {at:.0}."))?;
        if !self.is_complete() {
            writeln!(out, "Some changes may be missing. See \"Not seen\".")?;
        }
        Ok(())
    }

    fn write_caveats(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.is_complete() {
            return Ok(());
        }
        writeln!(out, "\nNot seen")?;
        for (cluster, why) in &self.left_out {
            writeln!(out, "  {cluster} is left out: {}", printable(why))?;
        }
        let mut by_caveat = BTreeMap::<_, Vec<_>>::new();
        for History { cluster, caveats, .. } in &self.clusters {
            for caveat in caveats {
                by_caveat.entry(caveat).or_default().push(cluster.to_string());
            }
        }
        for (caveat, clusters) in by_caveat {
            writeln!(out, "  {caveat}\n    In {}.", some_of(&clusters))?;
        }
        Ok(())
    }
}

fn write_changes(history: &History, width: Width, out: &mut dyn Write) -> io::Result<()> {
    let changes = history.events.iter().filter(|event| !event.is_routine);
    let rows = changes.map(|event| vec![time(Some(event.seen_at)), event.text()]).collect_vec();
    if rows.is_empty() {
        return Ok(());
    }
    write!(out, "\n{}\n{}", history.heading(), table::render(&["SEEN", "WHAT"], &rows, width))
}
