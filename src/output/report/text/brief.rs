//! Writes the text report on several clusters, which fits two screens: the coverage, the leading
//! causes, the leading gaps and the progress of the migration.

use std::io;

use itertools::Itertools;

use super::{BOLD, INDENT, Page, severity_style};
use crate::model::report::{Report, counts};
use crate::model::text_safety::printable;
use crate::model::{Confidence, Status};
use crate::output::causes::{self, LEADING, RankedCause};
use crate::output::report::grouping::gap_groups;
use crate::output::report::wording::{self, count};

const GAPS_SHOWN: usize = 3;
const NOTES_SHOWN: usize = 3;

impl Page<'_> {
    pub(super) fn brief(&mut self, report: &Report) -> io::Result<()> {
        let coverage = [Some(wording::coverage(report)), wording::gaps(report)];
        self.line(&format!("{}\n", coverage.into_iter().flatten().join(" ")))?;

        let causes = causes::rank(report.open());
        let has_earlier_scan = report.open().any(|finding| finding.status != Status::New);
        for (number, cause) in (1..).zip(causes.iter().take(LEADING)) {
            self.cause(number, cause, has_earlier_scan)?;
        }
        let gaps = gap_groups(report);
        if !gaps.is_empty() {
            self.heading("Not read")?;
            gaps.iter().take(GAPS_SHOWN).try_for_each(|group| self.gap(group))?;
        }
        let stages = counts(report.clusters.iter().map(|cluster| cluster.migration.stage));
        let stages =
            stages.iter().map(|(stage, clusters)| format!("{}: {clusters}", stage.label()));
        self.paragraph("", "Migration to access entries: ", &format!("{}.", stages.format(", ")))?;
        report
            .notes
            .iter()
            .take(NOTES_SHOWN)
            .try_for_each(|note| self.paragraph("", "note: ", note))?;
        self.next_steps(report)?;

        let left_out = [
            (causes.len().saturating_sub(LEADING), "more cause"),
            (gaps.iter().skip(GAPS_SHOWN).map(|group| group.places().len()).sum(), "more gap"),
            (report.notes.len().saturating_sub(NOTES_SHOWN), "more note"),
        ];
        let left_out = left_out.into_iter().filter(|(number, _)| *number > 0);
        let left_out = left_out.map(|(number, noun)| count(number, noun)).join(", ");
        let also = if left_out.is_empty() { String::new() } else { format!(", and {left_out}") };
        self.line(&format!("\n--all lists every finding and cluster{also}."))?;
        self.outcome(report)
    }

    fn cause(
        &mut self,
        number: usize,
        cause: &RankedCause<'_>,
        counts_new: bool,
    ) -> io::Result<()> {
        let lead = cause.lead;
        let (severity, style) = (lead.severity, severity_style(lead.severity));
        let title = cause.title();
        self.line(&format!(
            "{number:>2}. {style}{severity}{style:#} {BOLD}{}{BOLD:#}",
            printable(&title)
        ))?;
        let rules = cause.findings.iter().map(|finding| &finding.rule).unique().join(", ");
        let mut facts = vec![format!("{} ({rules})", count(cause.findings.len(), "finding"))];
        facts.extend(
            (lead.confidence < Confidence::High).then(|| format!("{} confidence", lead.confidence)),
        );
        let new = cause.findings.iter().filter(|finding| finding.status == Status::New).count();
        facts.extend((counts_new && new > 0).then(|| format!("{new} new")));
        facts.extend((lead.status == Status::Known).then(|| "known".to_owned()));
        self.paragraph(INDENT, "in ", &format!("{}: {}", cause.places(), facts.join(", ")))?;
        let opening = cause.fix_is_for().map(|arn| format!("(for {}) ", arn.name));
        self.fix(lead, &opening.unwrap_or_default())?;
        self.line("")
    }
}
