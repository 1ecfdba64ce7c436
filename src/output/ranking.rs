//! The fleet's ranking by what is left of its migration, as text, JSON and CSV.

use std::io::{self, Write};

use serde_json::json;

use super::json::{v1, write_json};
use super::message::count;
use super::table::{self, Sheet};
use super::write_fitted;
use crate::model::text_safety::printable;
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
        let row = |labels: [String; 3], left| [labels, work(left, "?")].concat();
        let mut rows: Vec<_> = (self.clusters.iter())
            .map(|it| {
                let stage = it.migration.stage.label().to_owned();
                row([it.arn.to_string(), it.mode("?"), stage], it.left)
            })
            .collect();
        let totals = self.totals();
        rows.push(row(["Total", "", ""].map(str::to_owned), Some(totals.left)));
        writeln!(out, "{}", table::render(&headers, &rows, width))?;
        let stages = totals.stages.iter().map(|(stage, n)| format!("{}: {n}", stage.label()));
        let stages = stages.collect::<Vec<_>>().join(", ");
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
            writeln!(out, "{}", printable(&missing(gap)))?;
        }
        writeln!(out, "Add --cluster NAME for a cluster's steps.")
    }

    /// It has no row of totals, which would be counted twice in a spreadsheet.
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
        for it in &self.clusters {
            let [steps, entries, decisions] = work(it.left, "");
            let to_decide = it.migration.blockers.iter().filter(|it| it.needs_decision);
            let notes = to_decide.map(|it| it.reason.clone()).chain(it.migration.unknowns.clone());
            sheet.row([
                &it.arn.to_string(),
                &it.arn.account.to_string(),
                &it.arn.region,
                &it.mode(""),
                it.migration.stage.label(),
                &steps,
                &entries,
                &decisions,
                &notes.collect::<Vec<_>>().join(" | "),
                &it.organizational_units.join(" "),
                &it.tags.as_ref().map(table::tags).unwrap_or_default(),
            ])?;
        }
        for gap in &self.gaps {
            let account = gap.account.map(|id| id.to_string()).unwrap_or_default();
            let region = gap.region.as_deref().unwrap_or_default();
            sheet.row(["", &account, region, "", "not seen", "", "", "", &missing(gap), "", ""])?;
        }
        sheet.finish()
    }
}

impl RankedCluster {
    fn mode(&self, unknown: &str) -> String {
        self.authentication_mode.map_or(unknown.to_owned(), |mode| mode.to_string())
    }
}

fn work(left: Option<Work>, unknown: &str) -> [String; 3] {
    left.map_or([unknown; 3].map(str::to_owned), |work| {
        [work.steps, work.entries, work.decisions].map(|count| count.to_string())
    })
}

fn missing(gap: &Gap) -> String {
    format!("Clusters may be missing from {}: {}", gap.location(), gap.cause)
}
