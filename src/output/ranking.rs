//! Writes the ranking of clusters by their remaining migration work, as text, JSON or CSV.

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::json;

use super::json::{v1, write_json};
use super::table::{self, Sheet};
use super::write_fitted;
use crate::model::text_safety::{count, printable};
use crate::model::{Gap, Version, Width};
use crate::remediate::migrate::{RankedCluster, Ranking, Work};

impl Ranking {
    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let gaps: Vec<v1::Gap<'_>> = v1::list(&self.gaps);
        let document = json!({
            "schema_version": Version::<1>,
            "clusters": self.clusters,
            "totals": self.totals(),
            "gaps": gaps,
        });
        write_json(&document, out)
    }

    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        write_fitted(width, out, |out| self.write_lines(width, out))
    }

    fn write_lines(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        let headers =
            ["CLUSTER", "MODE", "STATUS", "STEPS LEFT", "ENTRIES TO CREATE", "DECISIONS NEEDED"];
        let row = |labels: [String; 3], left| [labels, work_cells(left, "?")].concat();
        let mut rows: Vec<_> = (self.clusters.iter())
            .map(|cluster| {
                let stage = cluster.migration.stage.label().to_owned();
                row([cluster.arn.to_string(), cluster.mode("?"), stage], cluster.left)
            })
            .collect();
        let totals = self.totals();
        rows.push(row(["Total", "", ""].map(str::to_owned), Some(totals.left)));
        writeln!(out, "{}", table::render(&headers, &rows, width))?;
        let stages = totals
            .stages
            .iter()
            .map(|(stage, clusters)| format!("{}: {clusters}", stage.label()))
            .join(", ");
        let stages = if stages.is_empty() { stages } else { format!(" ({stages})") };
        writeln!(out, "{}{stages}.", count(totals.clusters, "cluster"))?;
        if totals.without_plan > 0 {
            let clusters = count(totals.without_plan, "cluster");
            writeln!(
                out,
                "A ? marks missing evidence. The total leaves out {clusters} with no plan."
            )?;
        }
        for gap in &self.gaps {
            writeln!(out, "{}", printable(&describe_gap(gap)))?;
        }
        writeln!(out, "Add --cluster NAME for a cluster's steps.")
    }

    /// The CSV has no row of totals, because a spreadsheet's sum would then count everything twice.
    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::new(
            out,
            [
                "cluster",
                "account",
                "region",
                "mode",
                "status",
                "steps_left",
                "entries_to_create",
                "decisions_needed",
                "notes",
                "organizational_units",
                "tags",
            ],
        )?;
        for cluster in &self.clusters {
            let [steps, entries, decisions] = work_cells(cluster.left, "");
            let to_decide =
                cluster.migration.blockers.iter().filter(|blocker| blocker.needs_decision);
            let mut notes = to_decide
                .map(|blocker| blocker.reason.clone())
                .chain(cluster.migration.unknowns.clone());
            sheet.row([
                &cluster.arn.to_string(),
                &cluster.arn.account.to_string(),
                &cluster.arn.region,
                &cluster.mode(""),
                cluster.migration.stage.label(),
                &steps,
                &entries,
                &decisions,
                &notes.join(" | "),
                &cluster.organizational_units.join(" "),
                &cluster.tags.as_ref().map(table::tags).unwrap_or_default(),
            ])?;
        }
        for gap in &self.gaps {
            let account = gap.account.map(|id| id.to_string()).unwrap_or_default();
            let region = gap.region.as_deref().unwrap_or_default();
            sheet.row([
                "",
                &account,
                region,
                "",
                "not seen",
                "",
                "",
                "",
                &describe_gap(gap),
                "",
                "",
            ])?;
        }
        sheet.finish()
    }
}

impl RankedCluster {
    fn mode(&self, unknown: &str) -> String {
        self.authentication_mode.map_or(unknown.to_owned(), |mode| mode.to_string())
    }
}

/// Returns the numbers of steps, entries and decisions, or `unknown` for each if there is no plan.
fn work_cells(left: Option<Work>, unknown: &str) -> [String; 3] {
    left.map_or([unknown; 3].map(str::to_owned), |work| {
        [work.steps, work.entries, work.decisions].map(|count| count.to_string())
    })
}

fn describe_gap(gap: &Gap) -> String {
    format!("Clusters may be missing from {}: {}", gap.location(), gap.cause)
}
