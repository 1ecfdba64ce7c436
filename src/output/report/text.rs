//! The report for a person on call: worst first, grouped by cluster.
//!
//! Outside text goes through `printable` and never starts a line, so it cannot pass for a heading,
//! a finding or the last line.

use std::cmp::Reverse;
use std::io::{self, Write};

use annotate_snippets::Renderer;
use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};

use super::grouping::{ClusterGroup, GapGroup, by_cluster, gap_groups};
use super::{excerpt, wording};
use crate::model::report::{ClusterSummary, Loaded, PlannedChange, Report};
use crate::model::text_safety::printable;
use crate::model::{ClusterArn, Finding, Severity};
use crate::output::table;

const WIDTH: usize = 100;
const FIX: &str = "fix: ";
const INDENT: &str = "    ";
/// Beyond this, a table of clusters with nothing to say would push the findings off the screen.
const MOST_QUIET_CLUSTERS: usize = 25;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const HEADING: Style = Style::new().bold().underline();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const COMMAND: Style = AnsiColor::Cyan.on_default();

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (mut loud, quiet): (Vec<_>, Vec<_>) = by_cluster(report).into_iter().partition(|(_, g)| {
        !g.findings.is_empty() || g.summary.is_some_and(|s| s.aws_auth_copy.is_some())
    });
    loud.sort_by_cached_key(|(_, group)| {
        Reverse(group.active().map(|finding| finding.severity).collect::<Vec<_>>())
    });
    for (arn, group) in &loud {
        if let Some(arn) = arn {
            cluster_heading(arn, group, report, out)?;
        }
        findings(&group.findings, out)?;
    }
    let quiet: Vec<_> = quiet.iter().filter_map(|(_, g)| Some((g.summary?, g.gaps))).collect();
    quiet_clusters(&quiet, !loud.is_empty(), out)?;
    policies(report, out)?;
    if let Some(changed) = &report.changes {
        changes(changed, report, out)?;
    }
    if !report.gaps.is_empty() {
        writeln!(out, "{HEADING}Not read{HEADING:#}\n")?;
        gap_groups(report).iter().try_for_each(|group| gap(group, out))?;
    }
    if !report.notes.is_empty() {
        report.notes.iter().try_for_each(|note| paragraph("", "note: ", note, out))?;
        writeln!(out)?;
    }
    if let Some(Loaded { roles, users, accounts }) = &report.loaded {
        let counts = [(roles.len(), "role"), (users.len(), "user"), (accounts.len(), "account")];
        let [roles, users, accounts] = counts.map(|(number, noun)| wording::count(number, noun));
        writeln!(out, "The authenticator loads {roles}, {users} and {accounts}.")?;
    }
    let style = if wording::is_incomplete(report) { WARNING } else { BOLD };
    writeln!(out, "{style}{}{style:#}", wording::outcome(report))
}

fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => AnsiColor::BrightRed.on_default().bold().invert(),
        Severity::High => AnsiColor::BrightRed.on_default().bold(),
        Severity::Medium => WARNING,
        Severity::Low => AnsiColor::Cyan.on_default().bold(),
        Severity::Info => Style::new(),
    }
}

fn cluster_heading(
    arn: &ClusterArn,
    group: &ClusterGroup<'_>,
    report: &Report,
    out: &mut dyn Write,
) -> io::Result<()> {
    let account = group.summary.map_or_else(|| arn.account.to_string(), wording::account);
    let ClusterArn { name, region, .. } = arn;
    writeln!(out, "{HEADING}{name}{HEADING:#} in {region}, account {}", printable(&account))?;
    if let Some(cluster) = group.summary {
        let (mode, migration) = (wording::mode(cluster), wording::migration(&cluster.migration));
        write!(out, "mode {mode}, migration {migration}")?;
        if group.gaps > 0 {
            write!(out, ", {WARNING}{}{WARNING:#}", wording::count(group.gaps, "gap"))?;
        }
        writeln!(out)?;
        if let Some(copy) = &cluster.aws_auth_copy {
            paragraph("", "note: ", &wording::copy(copy, report.generated_at), out)?;
        }
    }
    writeln!(out)
}

fn findings(findings: &[&Finding], out: &mut dyn Write) -> io::Result<()> {
    let (full, brief): (Vec<&Finding>, Vec<_>) =
        findings.iter().partition(|f| f.is_active() && f.severity > Severity::Info);
    full.iter().try_for_each(|finding| in_full(finding, out))?;
    brief.iter().try_for_each(|finding| in_one_line(finding, out))?;
    if brief.is_empty() { Ok(()) } else { writeln!(out) }
}

/// Severity, rule and whatever is unusual about the finding.
fn title(finding: &Finding, style: Style) -> String {
    let (severity, rule) = (finding.severity, printable(&finding.rule));
    let title = format!("  {style}{severity}{style:#} {BOLD}{rule}{BOLD:#}");
    match wording::qualifiers(finding).join(", ") {
        usual if usual.is_empty() => title,
        qualifiers => format!("{title} ({qualifiers})"),
    }
}

fn in_one_line(finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{}: ", title(finding, DIM))?;
    let mut excerpts = finding.evidence.iter().filter_map(|evidence| evidence.excerpt.as_ref());
    if let Some(in_file) = excerpts.find(|excerpt| excerpt.file.is_some()) {
        write!(out, "{}: ", excerpt::location(in_file))?;
    }
    write!(out, "{}", printable(&finding.summary))?;
    if let Some(mute) = &finding.mute {
        write!(out, " (muted {})", printable(&wording::mute(mute)))?;
    }
    writeln!(out, "  {DIM}id {}{DIM:#}", printable(&finding.id))
}

fn in_full(finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    let title = title(finding, severity_style(finding.severity));
    writeln!(out, "{title}  {DIM}id {}{DIM:#}", printable(&finding.id))?;
    paragraph(INDENT, "", &finding.summary, out)?;
    for evidence in &finding.evidence {
        paragraph(INDENT, "- ", &format!("{}: {}", evidence.source, evidence.text), out)?;
        if let Some(place) = &evidence.excerpt {
            writeln!(out, "{INDENT}  --> {}", excerpt::location(place))?;
            for line in excerpt::draw(place, Renderer::styled()).lines() {
                writeln!(out, "{INDENT}  {line}")?;
            }
        }
    }
    if let Some(author) = &finding.changed_by {
        paragraph(INDENT, "changed by: ", &author.to_string(), out)?;
    }
    paragraph(INDENT, FIX, &finding.fix.text, out)?;
    let margin = INDENT.len() + FIX.len();
    for command in &finding.fix.commands {
        writeln!(out, "{:margin$}{COMMAND}{}{COMMAND:#}", "", printable(command))?;
    }
    writeln!(out)
}

/// Wraps at spaces only, so that an ARN can be copied.
fn paragraph(indent: &str, label: &str, text: &str, out: &mut dyn Write) -> io::Result<()> {
    let margin = indent.len() + label.len();
    let options =
        Options::new(WIDTH - margin).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    for (index, line) in textwrap::wrap(&printable(text), options).iter().enumerate() {
        match index {
            0 => writeln!(out, "{indent}{BOLD}{label}{BOLD:#}{line}"),
            _ => writeln!(out, "{:margin$}{line}", ""),
        }?;
    }
    Ok(())
}

fn quiet_clusters(
    clusters: &[(&ClusterSummary, usize)],
    follow_others: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    if clusters.is_empty() {
        return Ok(());
    }
    // Not "clusters without findings": an unread cluster has none either.
    let heading = if follow_others { "Other clusters" } else { "Clusters" };
    if clusters.len() > MOST_QUIET_CLUSTERS {
        let verdicts = wording::verdicts(&clusters.iter().map(|(c, _)| *c).collect::<Vec<_>>());
        let advice = "--format markdown lists them";
        return writeln!(
            out,
            "{HEADING}{heading}{HEADING:#}\n\n  migration {verdicts}; {advice}\n"
        );
    }
    let row = |&(cluster, gaps): &(&ClusterSummary, usize)| {
        vec![
            cluster.arn.name.clone(),
            cluster.arn.region.clone(),
            wording::account(cluster),
            wording::mode(cluster),
            wording::migration(&cluster.migration),
            gaps.to_string(),
        ]
    };
    let headers = ["CLUSTER", "REGION", "ACCOUNT", "MODE", "MIGRATION", "GAPS"];
    titled_table(heading, &headers, &clusters.iter().map(row).collect::<Vec<_>>(), out)
}

fn policies(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    if report.policies.is_empty() {
        return Ok(());
    }
    let rows: Vec<_> = report.policies.iter().map(wording::policy_row).collect();
    titled_table("Policies", &wording::POLICY_HEADERS, &rows, out)?;
    let unknown = wording::unknown_results(report);
    unknown.iter().try_for_each(|line| paragraph("  ", "- ", line, out))?;
    if unknown.is_empty() { Ok(()) } else { writeln!(out) }
}

fn changes(changes: &[PlannedChange], report: &Report, out: &mut dyn Write) -> io::Result<()> {
    if changes.is_empty() {
        return writeln!(out, "{}\n", wording::no_changes(report));
    }
    let (headers, rows) = wording::change_table(changes);
    titled_table("Changes in access", headers, &rows, out)
}

fn titled_table(
    heading: &str,
    headers: &[&str],
    rows: &[Vec<String>],
    out: &mut dyn Write,
) -> io::Result<()> {
    let headers: Vec<_> = headers.iter().map(|header| header.to_uppercase()).collect();
    let headers: Vec<_> = headers.iter().map(String::as_str).collect();
    writeln!(out, "{HEADING}{heading}{HEADING:#}\n")?;
    writeln!(out, "{}", textwrap::indent(&table::render(&headers, rows), "  "))
}

fn gap(group: &GapGroup<'_>, out: &mut dyn Write) -> io::Result<()> {
    let gap = group.first;
    let style = if gap.blocks_all_clear() { WARNING } else { DIM };
    let (source, kind, weight) = (gap.source, gap.kind, wording::gap_weight(gap));
    writeln!(out, "  {style}gap{style:#} {BOLD}{source}{BOLD:#} ({kind}, {weight})")?;
    let (locations, more) = group.some_locations();
    for location in locations {
        writeln!(out, "{INDENT}in {}", printable(location))?;
    }
    if more > 0 {
        writeln!(out, "{INDENT}and in {more} more, which --format csv lists")?;
    }
    paragraph(INDENT, "cause: ", &gap.cause, out)?;
    match &gap.accepted {
        Some(note) => paragraph(INDENT, "accepted ", &wording::mute(note), out),
        None => paragraph(INDENT, FIX, &gap.fix, out),
    }?;
    writeln!(out)
}
