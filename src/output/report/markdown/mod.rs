//! Writes the report as GitHub's Markdown, for a pull request comment, a job summary or a wiki.

mod escape;

use std::io::{self, Write};

use itertools::Itertools;

use self::escape::{code, code_block, prose};
use super::grouping::{GapGroup, gap_groups};
use super::{excerpt, wording};
use crate::model::report::{ClusterSummary, Report};
use crate::model::{Finding, Severity};

/// The items of a comment may take this many bytes. GitHub refuses a comment of over 65,536
/// characters, and the difference leaves room for the lines that say what was left out, and for
/// whatever a workflow adds.
const COMMENT_BUDGET: usize = 60_000;
/// Each section can use at least this many bytes, however long the earlier sections are.
const SECTION_RESERVE: usize = 4_000;
const SECTIONS: usize = 6;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let is_comment = report.changes.is_some();
    let title = if is_comment { "EKS access: plan check" } else { "EKS access audit" };
    write!(out, "## {title}\n\n**{}**\n\n", wording::outcome(report))?;
    let room = if is_comment { COMMENT_BUDGET - SECTIONS * SECTION_RESERVE } else { usize::MAX };
    let mut page = Page { out, room };

    let (headers, changes) = wording::change_table(report.changes.as_deref().unwrap_or_default());
    if is_comment && changes.is_empty() {
        write!(page.out, "{}\n\n", wording::no_changes(report))?;
    }
    let (full, brief): (Vec<_>, Vec<_>) = report
        .findings
        .iter()
        .partition(|finding| finding.is_open() && finding.severity > Severity::Info);
    // A plan check has no policy results, so `SECTIONS` does not count these two sections.
    if !report.policies.is_empty() {
        let policies = report
            .policies
            .iter()
            .map(|policy| row(wording::policy_row(policy).iter().map(|cell| prose(cell))));
        page.section("Policies", &table_head(&wording::POLICY_HEADERS), policies)?;
        let unknown = wording::unknown_results(report).into_iter();
        page.section(
            "Unknown results",
            "",
            unknown.map(|line| format!("- Policy {}\n", prose(&line))),
        )?;
    }
    page.section("Findings", "", full.into_iter().map(in_full))?;
    page.section("Not read", "", gap_groups(report).iter().map(gap))?;
    let changes = changes.iter().map(|cells| row(cells.iter().map(|cell| prose(cell))));
    page.section("Changes in access", &table_head(headers), changes)?;
    page.section("Info, muted and resolved", "", brief.into_iter().map(in_one_line))?;
    let head = table_head(&["Cluster", "Region", "Account", "Mode", "Migration", "Notes"]);
    page.section(
        "Clusters",
        &head,
        report.clusters.iter().map(|cluster| cluster_row(cluster, report)),
    )?;
    page.section("Notes", "", report.notes.iter().map(|note| format!("- Note: {}\n", prose(note))))
}

struct Page<'a> {
    out: &'a mut dyn Write,
    /// The number of bytes left. GitHub counts characters, and a text never has more characters
    /// than bytes.
    room: usize,
}

impl Page<'_> {
    /// Writes the items that fit, and says how many did not.
    fn section(
        &mut self,
        heading: &str,
        table_head: &str,
        items: impl ExactSizeIterator<Item = String>,
    ) -> io::Result<()> {
        self.room = self.room.saturating_add(SECTION_RESERVE);
        let total = items.len();
        if total == 0 {
            return Ok(());
        }
        write!(self.out, "### {heading}\n\n{table_head}")?;
        let mut left_out = 0;
        let mut ends_in_blank_line = false;
        for item in items {
            if let Some(room) = self.room.checked_sub(item.len()) {
                self.room = room;
                ends_in_blank_line = item.ends_with("\n\n");
                self.out.write_all(item.as_bytes())?;
            } else {
                left_out += 1;
            }
        }
        if !ends_in_blank_line {
            writeln!(self.out)?;
        }
        if left_out > 0 {
            let advice = "`--format text` shows them all";
            write!(self.out, "**{left_out} of {total} left out** to fit a comment; {advice}.\n\n")?;
        }
        Ok(())
    }
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", cells.into_iter().join(" | "))
}

fn table_head(headers: &[&str]) -> String {
    row(headers.iter().map(ToString::to_string)) + &row(headers.iter().map(|_| "---".to_owned()))
}

/// Lists the finding's cluster, any unusual status or confidence, and its ID.
fn particulars(finding: &Finding) -> String {
    let cluster = finding.cluster.iter().map(|arn| code(&arn.to_string()));
    let id = format!("ID {}", code(&finding.id));
    cluster.chain(wording::qualifiers(finding)).chain([id]).join(", ")
}

fn in_one_line(finding: &Finding) -> String {
    let severity = finding.severity;
    let rule = code(&finding.rule);
    let summary = prose(&finding.summary);
    let mute = wording::silenced(finding).map(|why| format!("; {}", prose(&why)));
    let mute = mute.unwrap_or_default();
    let particulars = particulars(finding);
    format!("- {severity} {rule}: {summary} ({particulars}{mute})\n")
}

fn in_full(finding: &Finding) -> String {
    let mut blocks = vec![
        format!("#### {} {}\n\n", finding.severity, code(&finding.rule)),
        format!("{}\n\n", prose(&finding.summary)),
    ];
    for evidence in &finding.evidence {
        blocks.push(format!("**{}:** {}\n\n", evidence.source, prose(&evidence.text)));
        blocks.extend(evidence.excerpt.iter().map(|place| code_block(&excerpt::plain(place))));
    }
    if let Some(author) = &finding.changed_by {
        blocks.push(format!("**Changed by:** {}\n\n", prose(&author.to_string())));
    }
    blocks.push(format!("**Fix:** {}\n\n", prose(&finding.fix.text)));
    blocks.push(code_block(&finding.fix.commands));
    blocks.push(format!("{}\n\n", particulars(finding)));
    blocks.concat()
}

fn gap(group: &GapGroup<'_>) -> String {
    const SHOWN: usize = 5;
    let gap = group.first;
    let places = group.places();
    let more = places.len().saturating_sub(SHOWN);
    let locations = places.iter().take(SHOWN).map(|gap| prose(&gap.location()));
    let locations = locations.chain((more > 0).then(|| format!("and {more} more"))).join("; ");
    let ending = match &gap.accepted {
        Some(note) => format!("**Accepted** {}\n\n", prose(&wording::mute(note))),
        None => format!("**Fix:** {}\n\n", prose(&group.fix())),
    };
    let source = group.sources();
    let kind = gap.kind;
    let effect = wording::gap_effect(gap);
    let cause = prose(&gap.cause);
    format!(
        "#### `{source}` ({kind}, {effect})\n\nIn {locations}.\n\n**Cause:** {cause}\n\n{ending}"
    )
}

fn cluster_row(cluster: &ClusterSummary, report: &Report) -> String {
    let migration = &cluster.migration;
    let blockers = migration.blockers.iter().map(|blocker| match &blocker.principal {
        Some(principal) => format!("{}: {}", code(principal), prose(&blocker.reason)),
        None => prose(&blocker.reason),
    });
    let unknowns = migration.unknowns.iter().map(|unknown| prose(unknown));
    let copy =
        cluster.aws_auth_copy.iter().map(|copy| prose(&wording::copy(copy, report.generated_at)));
    row([
        code(&cluster.arn.name),
        code(&cluster.arn.region),
        prose(&wording::account(cluster)),
        code(&wording::mode(cluster)),
        wording::migration(migration),
        blockers.chain(unknowns).chain(copy).join("<br>"),
    ])
}
