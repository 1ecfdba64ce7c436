//! The answer of `who` for a terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::access::listing::AccessRow;
use crate::access::trust::{Assumer, AssumerKind};
use crate::access::who::{Answer, NoAccess, NotCovered};
use crate::access::{Decision, LastUse, Route};
use crate::model::text_safety::{printable, some_of};
use crate::model::{Gap, Width};
use crate::output::message::count;
use crate::output::write_fitted;

const HEADING: Style = Style::new().bold();
const ADMIN: Style = AnsiColor::Red.on_default().bold();
/// JSON and CSV have them all.
const ASSUMERS_SHOWN: usize = 12;
const MISSES_SHOWN: usize = 5;

impl Answer {
    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        write_fitted(width, out, |out| self.write_lines(out))
    }

    fn write_lines(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(part) = &self.part_of_name {
            writeln!(out, "Nobody is named {part:?}, so these are the names that contain it.\n")?;
        }
        write_rows(&self.access, details, out)?;
        if self.access.is_empty() {
            writeln!(out, "No access matches, in what was read.\n")?;
        }
        if !self.indirect.is_empty() {
            writeln!(out, "{HEADING}Possibly, or in another way{HEADING:#}\n")?;
            write_rows(&self.indirect, other_way, out)?;
        }
        write_no_access(&self.no_access, out)?;
        write_unseen(&self.not_covered, &self.gaps, out)?;
        writeln!(out, "\nAs of {:.0}.", self.as_of)
    }
}

pub(in crate::output) fn write_unseen(
    not_covered: &[NotCovered],
    gaps: &[Gap],
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{HEADING}Not seen{HEADING:#}")?;
    for (place, what) in super::unseen(not_covered, gaps) {
        let separator = if place.is_empty() { "" } else { ": " };
        writeln!(out, "  {}{separator}{}", printable(&place), printable(&what))?;
    }
    Ok(())
}

fn write_rows(
    rows: &[AccessRow],
    lines: fn(&AccessRow) -> Vec<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for rows in rows.chunk_by(|a, b| a.cluster == b.cluster) {
        writeln!(out, "{HEADING}{}{HEADING:#}", rows[0].cluster)?;
        for row in rows {
            let style =
                if row.escalation.decision() == Decision::Yes { ADMIN } else { Style::new() };
            let route = row.escalation.route().map_or("", |_| ", but can become admin");
            let doubt =
                if row.can == Some(Decision::Unknown) { "; unknown whether it can" } else { "" };
            writeln!(
                out,
                "  {}  {style}{}{route}{style:#}{doubt}",
                printable(&row.principal),
                row.level()
            )?;
            for line in lines(row) {
                writeln!(out, "      {}", printable(&line))?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

fn details(row: &AccessRow) -> Vec<String> {
    let last_use = (row.last_use != LastUse::Unknown).then(|| row.last_use.to_string());
    row.all_reasons().into_iter().chain(last_use).chain(assumer_lines(row)).collect()
}

fn other_way(row: &AccessRow) -> Vec<String> {
    let steps = row.escalation.route().into_iter().flat_map(Route::numbered);
    row.reasons.iter().take(1).cloned().chain(steps).chain(assumer_lines(row)).collect()
}

/// A group's members share its line, unless the question is about them.
fn assumer_lines(row: &AccessRow) -> Vec<String> {
    let is_in = |person: &Assumer, group: &Assumer| {
        person.role == group.role && person.group.as_ref() == Some(&group.name)
    };
    let groups: Vec<_> = row.assumers().filter(|it| it.kind == AssumerKind::Group).collect();
    let is_folded = |it: &Assumer| !row.is_assumed && groups.iter().any(|group| is_in(it, group));
    let shown = row.assumable_by.iter().filter(|(it, _)| !is_folded(it));
    let mut lines: Vec<_> = shown
        .map(|(assumer, last_use)| {
            let mut parts = vec![assumer.kind.label(&assumer.name)];
            if assumer.kind == AssumerKind::Group && !row.is_assumed {
                let members =
                    row.assumers().filter(|it| is_in(it, assumer) && it.can_assume != Decision::No);
                let names: Vec<_> = members.map(|it| it.name.clone()).collect();
                let names = if names.is_empty() { "nobody".into() } else { some_of(&names) };
                parts[0] = format!("{} ({names})", parts[0]);
            }
            parts.extend(
                (!assumer.via.is_empty())
                    .then(|| format!("through {}", assumer.via.join(", then "))),
            );
            parts.extend(assumer.conditions.iter().cloned());
            let is_own = assumer.kind == AssumerKind::Person && *last_use != LastUse::Unknown;
            parts.extend(is_own.then(|| last_use.to_string()));
            let verb =
                if assumer.can_assume == Decision::No { "assigned to" } else { "assumable by" };
            format!("{verb} {}", parts.join("; "))
        })
        .collect();
    if lines.len() > ASSUMERS_SHOWN {
        let more = lines.split_off(ASSUMERS_SHOWN).len();
        lines.push(format!("and {more} more, which --sign-off lists"));
    }
    lines
}

/// In a large fleet, most clusters have the same reason and nothing near.
fn write_no_access(all: &[NoAccess], out: &mut dyn Write) -> io::Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    writeln!(out, "{HEADING}Why not{HEADING:#}")?;
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|it| it.nearest_miss.is_none());
    let (shown, rest) = all.split_at(all.len().min(MISSES_SHOWN));
    for NoAccess { cluster, has_access, reason, nearest_miss } in shown {
        writeln!(out, "  {cluster}  {has_access}: {}", printable(reason))?;
        if let Some(miss) = nearest_miss {
            writeln!(out, "      nearest miss: {}", printable(miss))?;
        }
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for it in rest {
        *counts.entry(it.has_access).or_default() += 1;
    }
    for (has_access, clusters) in counts {
        let clusters = count(clusters, "more cluster");
        writeln!(out, "  {clusters}  {has_access}; --cluster NAME gives the reason")?;
    }
    writeln!(out)
}
