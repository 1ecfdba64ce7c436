//! Writes the report as text for a person on call, with the most urgent first.
//!
//! Untrusted text goes through `printable` and never starts a line, so it cannot imitate a heading,
//! a finding or the last line.

mod brief;

use std::io::{self, Write};

use annotate_snippets::Renderer;
use anstyle::{AnsiColor, Style};

use super::grouping::{ClusterGroup, GapGroup, by_cluster, gap_groups};
use super::{excerpt, wording};
use crate::model::report::{ClusterSummary, Loaded, PlannedChange, Report};
use crate::model::text_safety::printable;
use crate::model::{ClusterArn, Finding, Gap, Severity, Width};
use crate::output::table;

const FIX: &str = "fix: ";
const INDENT: &str = "    ";
/// The table of clusters without findings has at most this many rows. A longer table would push the
/// findings off the screen, so one line of totals replaces it.
const MOST_QUIET_CLUSTERS: usize = 25;
/// Totals also replace that table if more than this many of its clusters have gaps, because the
/// section on gaps lists those clusters again.
const MOST_WITH_GAPS: usize = 10;
/// A list of more locations than this is shortened to a count and one example.
const PLACES_SHOWN: usize = 5;
const ABRIDGED: &str = "A long list of gaps shows only its first. --format csv lists every one.";

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const HEADING: Style = Style::new().bold().underline();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const COMMAND: Style = AnsiColor::Cyan.on_default();

pub(super) fn write(
    report: &Report,
    width: Width,
    lists_all: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut page = Page { width, out, is_abridged: false };
    if let Some(selection) = &report.selection {
        page.paragraph("", "", &format!("This report covers only the {selection}."))?;
    }
    // A plan check must show every reason why it fails.
    if report.clusters.len() > 1 && report.changes.is_none() && !lists_all {
        return page.brief(report);
    }
    page.clusters(report)?;
    page.policies(report)?;
    if let Some(changed) = &report.changes {
        page.changes(changed, report)?;
    }
    if !report.gaps.is_empty() {
        page.heading("Not read")?;
        gap_groups(report).iter().try_for_each(|group| page.gap(group))?;
    }
    let abridged = page.is_abridged.then_some(ABRIDGED);
    let notes: Vec<_> = report.notes.iter().map(String::as_str).chain(abridged).collect();
    notes.iter().try_for_each(|note| page.paragraph("", "note: ", note))?;
    page.next_steps(report)?;
    if !notes.is_empty() || !report.next_steps.is_empty() {
        page.line("")?;
    }
    if let Some(Loaded { roles, users, accounts }) = &report.loaded {
        let counts = [(roles.len(), "role"), (users.len(), "user"), (accounts.len(), "account")];
        let [roles, users, accounts] = counts.map(|(number, noun)| wording::count(number, noun));
        page.line(&format!("The authenticator loads {roles}, {users} and {accounts}."))?;
    }
    page.outcome(report)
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

/// Returns the finding's severity and rule, with its status and confidence if they are unusual.
fn title(finding: &Finding, style: Style) -> String {
    let severity = finding.severity;
    let rule = printable(&finding.rule);
    let title = format!("  {style}{severity}{style:#} {BOLD}{rule}{BOLD:#}");
    match wording::qualifiers(finding).join(", ") {
        usual if usual.is_empty() => title,
        qualifiers => format!("{title} ({qualifiers})"),
    }
}

struct Page<'a> {
    width: Width,
    out: &'a mut dyn Write,
    /// Whether the page has shown one cluster or account in place of a whole group.
    is_abridged: bool,
}

impl Page<'_> {
    /// Lists the locations if there are few. Otherwise it returns their number and the first one.
    fn some_places(&mut self, all: &[String], noun: &str) -> String {
        match all {
            [first, ..] if all.len() > PLACES_SHOWN => {
                self.is_abridged = true;
                format!("{}, such as {first}", wording::count(all.len(), noun))
            }
            _ => all.join(", "),
        }
    }

    /// Writes a line without escaping it, because it may contain colours. The caller must pass any
    /// untrusted text through `printable` first.
    fn line(&mut self, text: &str) -> io::Result<()> {
        write!(self.out, "{}", self.width.lines(&format!("{text}\n")))
    }

    fn outcome(&mut self, report: &Report) -> io::Result<()> {
        let style = if wording::is_incomplete(report) { WARNING } else { BOLD };
        self.line(&format!("{style}{}{style:#}", wording::outcome(report)))
    }

    fn next_steps(&mut self, report: &Report) -> io::Result<()> {
        report.next_steps.iter().try_for_each(|step| {
            self.paragraph("", "next: ", &step.text)?;
            self.commands(2, &step.commands)
        })
    }

    fn heading(&mut self, text: &str) -> io::Result<()> {
        self.line(&format!("{HEADING}{text}{HEADING:#}\n"))
    }

    fn paragraph(&mut self, indent: &str, label: &str, text: &str) -> io::Result<()> {
        write!(
            self.out,
            "{}",
            self.width.paragraph(&format!("{indent}{BOLD}{label}{BOLD:#}"), text)
        )
    }

    fn commands(&mut self, margin: usize, commands: &[String]) -> io::Result<()> {
        let mut lines = commands.iter().map(|command| printable(command));
        lines.try_for_each(|line| writeln!(self.out, "{:margin$}{COMMAND}{line}{COMMAND:#}", ""))
    }

    fn table(&mut self, heading: &str, headers: &[&str], rows: &[Vec<String>]) -> io::Result<()> {
        let headers: Vec<_> = headers.iter().map(|header| header.to_uppercase()).collect();
        let headers: Vec<_> = headers.iter().map(String::as_str).collect();
        self.heading(heading)?;
        let table = table::render(&headers, rows, self.width.less(2));
        writeln!(self.out, "{}", textwrap::indent(&table, "  "))
    }

    fn clusters(&mut self, report: &Report) -> io::Result<()> {
        let clusters = by_cluster(report);
        // A loud cluster has findings or a note, and gets a section. A quiet one gets a table row.
        let (mut loud, quiet): (Vec<_>, Vec<_>) = clusters.into_iter().partition(|(_, group)| {
            !group.findings.is_empty()
                || group.summary.is_some_and(|summary| summary.aws_auth_copy.is_some())
        });
        let follows_sections = !loud.is_empty();
        loud.sort_by_cached_key(|(_, group)| {
            let first = group.open().next();
            (first.is_none(), first.map(Finding::rank))
        });
        for (arn, group) in &loud {
            arn.iter().try_for_each(|arn| self.cluster_heading(arn, group, report))?;
            self.findings(&group.findings)?;
        }
        let quiet: Vec<_> =
            quiet.iter().filter_map(|(_, group)| Some((group.summary?, group.gaps))).collect();
        self.quiet_clusters(&quiet, follows_sections)
    }

    fn cluster_heading(
        &mut self,
        arn: &ClusterArn,
        group: &ClusterGroup<'_>,
        report: &Report,
    ) -> io::Result<()> {
        let account = group.summary.map_or_else(|| arn.account.to_string(), wording::account);
        let account = printable(&account);
        let ClusterArn { name, region, .. } = arn;
        self.line(&format!("{HEADING}{name}{HEADING:#} in {region}, account {account}"))?;
        if let Some(cluster) = group.summary {
            let mode = wording::mode(cluster);
            let migration = wording::migration(&cluster.migration);
            let gaps = match group.gaps {
                0 => String::new(),
                gaps => format!(", {WARNING}{}{WARNING:#}", wording::count(gaps, "gap")),
            };
            self.line(&format!("mode {mode}, migration {migration}{gaps}"))?;
            if let Some(copy) = &cluster.aws_auth_copy {
                self.paragraph("", "note: ", &wording::copy(copy, report.generated_at))?;
            }
        }
        self.line("")
    }

    fn findings(&mut self, findings: &[&Finding]) -> io::Result<()> {
        let (full, brief): (Vec<&Finding>, Vec<_>) = findings
            .iter()
            .partition(|finding| finding.is_open() && finding.severity > Severity::Info);
        full.iter().try_for_each(|finding| self.in_full(finding))?;
        brief.iter().try_for_each(|finding| self.in_one_line(finding))?;
        if brief.is_empty() { Ok(()) } else { self.line("") }
    }

    fn in_one_line(&mut self, finding: &Finding) -> io::Result<()> {
        let mut excerpts = finding.evidence.iter().filter_map(|evidence| evidence.excerpt.as_ref());
        let in_file = excerpts.find(|excerpt| excerpt.file.is_some());
        let place = in_file.map(|excerpt| excerpt::location(excerpt) + ": ").unwrap_or_default();
        let mute = wording::silenced(finding).map(|why| format!(" ({why})"));
        let text = format!("{place}{}{}", finding.summary, mute.unwrap_or_default());
        let title = title(finding, DIM);
        let id = printable(&finding.id);
        self.line(&format!("{title}: {}  {DIM}id {id}{DIM:#}", printable(&text)))
    }

    fn in_full(&mut self, finding: &Finding) -> io::Result<()> {
        let title = title(finding, severity_style(finding.severity));
        self.line(&format!("{title}  {DIM}id {}{DIM:#}", printable(&finding.id)))?;
        self.paragraph(INDENT, "", &finding.summary)?;
        for evidence in &finding.evidence {
            self.paragraph(INDENT, "- ", &format!("{}: {}", evidence.source, evidence.text))?;
            if let Some(place) = &evidence.excerpt {
                self.line(&format!("{INDENT}  --> {}", excerpt::location(place)))?;
                let room = self.width.less(INDENT.len() + 2);
                for line in excerpt::draw(place, Renderer::styled(), room).lines() {
                    writeln!(self.out, "{INDENT}  {line}")?;
                }
            }
        }
        if let Some(author) = &finding.changed_by {
            self.paragraph(INDENT, "changed by: ", &author.to_string())?;
        }
        if let Some(known) = &finding.known {
            self.paragraph(INDENT, "known: ", &known.reason)?;
        }
        self.fix(finding, "")?;
        self.line("")
    }

    /// Writes a fix with each command on a line of its own, so that none is wrapped.
    fn fix(&mut self, finding: &Finding, opening: &str) -> io::Result<()> {
        let (ack, rest) = finding.split_fix();
        let margin = INDENT.len() + FIX.len();
        self.paragraph(INDENT, FIX, &format!("{opening}{}", rest.text))?;
        self.commands(margin, &rest.commands)?;
        let Some(ack) = ack else { return Ok(()) };
        self.paragraph(&" ".repeat(margin), "", &ack.text)?;
        self.commands(margin, &ack.commands)
    }

    fn quiet_clusters(
        &mut self,
        clusters: &[(&ClusterSummary, usize)],
        follows_sections: bool,
    ) -> io::Result<()> {
        if clusters.is_empty() {
            return Ok(());
        }
        // The heading does not say "without findings". That would sound like an all clear, and a
        // cluster that was not read has no findings either.
        let heading = if follows_sections { "Other clusters" } else { "Clusters" };
        let with_gaps = clusters.iter().filter(|(_, gaps)| *gaps > 0).count();
        if clusters.len() > MOST_QUIET_CLUSTERS || with_gaps > MOST_WITH_GAPS {
            let verdicts = wording::verdicts(
                &clusters.iter().map(|(cluster, _)| *cluster).collect::<Vec<_>>(),
            );
            let summary = format!("migration {verdicts}; --format markdown lists them");
            return self.line(&format!("{HEADING}{heading}{HEADING:#}: {summary}\n"));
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
        self.table(heading, &headers, &clusters.iter().map(row).collect::<Vec<_>>())
    }

    fn policies(&mut self, report: &Report) -> io::Result<()> {
        if report.policies.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> = report.policies.iter().map(wording::policy_row).collect();
        self.table("Policies", &wording::POLICY_HEADERS, &rows)?;
        let unknown = wording::unknown_results(report);
        unknown.iter().try_for_each(|line| self.paragraph("  ", "- ", line))?;
        if unknown.is_empty() { Ok(()) } else { self.line("") }
    }

    fn changes(&mut self, changes: &[PlannedChange], report: &Report) -> io::Result<()> {
        if changes.is_empty() {
            return self.line(&format!("{}\n", wording::no_changes(report)));
        }
        let (headers, rows) = wording::change_table(changes);
        self.table("Changes in access", headers, &rows)
    }

    fn gap(&mut self, group: &GapGroup<'_>) -> io::Result<()> {
        let gap = group.first;
        let places = group.places();
        let style = if gap.blocks_all_clear() { WARNING } else { DIM };
        let sources = group.sources();
        let kind = gap.kind;
        let effect = wording::gap_effect(gap);
        self.line(&format!("  {style}gap{style:#} {BOLD}{sources}{BOLD:#} ({kind}, {effect})"))?;
        let place = |gap: &&Gap| match (&gap.cluster, &gap.account, &gap.region) {
            _ if places.len() == 1 => gap.location(),
            (Some(cluster), ..) => cluster.short(),
            (None, Some(account), Some(region)) => format!("{account}/{region}"),
            _ => gap.location(),
        };
        let noun = match (&gap.cluster, &gap.region) {
            (Some(_), _) => "cluster",
            (None, Some(_)) => "Region",
            (None, None) => "account",
        };
        let places: Vec<_> = places.iter().map(place).collect();
        let places = self.some_places(&places, noun);
        self.paragraph(INDENT, "in ", &places)?;
        self.paragraph(INDENT, "cause: ", &gap.cause)?;
        match &gap.accepted {
            Some(note) => self.paragraph(INDENT, "accepted ", &wording::mute(note)),
            None => self.paragraph(INDENT, FIX, &group.fix()),
        }?;
        self.line("")
    }
}
