//! Writes the answer of `who` for a terminal.

use std::cmp::Reverse;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::brief::{grouped, several};
use super::not_seen::{unseen, write_lines, write_unseen};
use crate::access::graph::{Assumer, AssumerKind, Origin};
use crate::access::listing::AccessRow;
use crate::access::who::Answer;
use crate::access::{Decision, LastUse, Route};
use crate::model::text_safety::{printable, some_of};
use crate::model::{Principal, Width};
use crate::output::write_fitted;

const HEADING: Style = Style::new().bold();
const ADMIN: Style = AnsiColor::Red.on_default().bold();
/// The text lists at most this many assumers of a role. JSON and CSV list them all.
const ASSUMERS_SHOWN: usize = 12;
/// A principal's access to more clusters than this is summed up by role.
const CLUSTERS_SHOWN: usize = 10;

impl Answer {
    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        write_fitted(width, out, |out| self.write_access(out))?;
        out.write_all(self.why_not(width).as_bytes())?;
        write_fitted(width, out, |out| match self.asked_for {
            Some(_) => write_unseen(&self.not_covered, &self.gaps, out),
            None => write_lines(unseen(&self.not_covered, &self.gaps), out),
        })?;
        writeln!(out, "\nAs of {:.0}.", self.as_of)
    }

    fn write_access(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(name) = self.unknown_name() {
            writeln!(out, "Nobody is named {name:?}, in what was read.")?;
        }
        if let Some(part) = &self.part_of_name {
            writeln!(out, "Nobody is named {part:?}, so these are the names that contain it.\n")?;
        }
        self.write_rows(&self.access, details, out)?;
        if self.access.is_empty() {
            writeln!(out, "No access matches, in what was read.\n")?;
        }
        if !self.indirect.is_empty() {
            writeln!(out, "{HEADING}Possibly, or in another way{HEADING:#}\n")?;
            self.write_rows(&self.indirect, indirect_details, out)?;
        }
        Ok(())
    }

    fn write_rows(
        &self,
        rows: &[AccessRow],
        lines: fn(&AccessRow) -> Vec<String>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let by_cluster = || rows.chunk_by(|left, right| left.cluster == right.cluster);
        if self.asked_for.is_some() && by_cluster().count() > CLUSTERS_SHOWN {
            return write_by_role(rows, out);
        }
        for rows in by_cluster() {
            writeln!(out, "{HEADING}{}{HEADING:#}", rows[0].cluster)?;
            for row in rows {
                writeln!(out, "  {}  {}", printable(&row.title()), standing(row))?;
                for line in lines(row) {
                    writeln!(out, "      {}", printable(&line))?;
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// Writes each role's name once for each level that it has, with the clusters in which it has it.
/// The roles of one name or permission set in several accounts count as one.
fn write_by_role(rows: &[AccessRow], out: &mut dyn Write) -> io::Result<()> {
    let heading = |row: &&AccessRow| {
        let set = row.identity.iam().and_then(Principal::permission_set);
        let name = set.map_or_else(|| row.identity.short(), |set| format!("permission set {set}"));
        format!("{}  {}", printable(&name), standing(row))
    };
    let rows = rows.iter().sorted_by_key(|row| Reverse((row.admin(), row.escalation.decision())));
    for same in grouped(rows, heading) {
        let clusters = several("cluster", same.iter().map(|row| row.cluster.short()).dedup());
        writeln!(out, "{}\n    in {clusters}", heading(&same[0]))?;
    }
    writeln!(out, "--cluster NAME shows the details, and --format csv lists every cluster.\n")
}

/// Says whether the identity is admin or can become it, in colour.
fn standing(row: &AccessRow) -> String {
    let style = if row.escalation.decision() == Decision::Yes { ADMIN } else { Style::new() };
    let route = row.escalation.route().map_or("", |_| ", but can become admin");
    let doubt =
        if row.can == Some(Decision::Unknown) { "; the answer to --can is unknown" } else { "" };
    format!("{style}{}{route}{style:#}{doubt}", row.level())
}

fn details(row: &AccessRow) -> Vec<String> {
    let last_use = (row.last_use != LastUse::Unknown).then(|| row.last_use.to_string());
    row.all_reasons().into_iter().chain(last_use).chain(assumer_lines(row)).collect()
}

fn indirect_details(row: &AccessRow) -> Vec<String> {
    let steps = row.escalation.route().into_iter().flat_map(Route::numbered);
    row.reasons.iter().take(1).cloned().chain(steps).chain(assumer_lines(row)).collect()
}

/// Returns a line for each assumer of the role. A group's members are listed on the group's line,
/// unless the user asked about those people.
fn assumer_lines(row: &AccessRow) -> Vec<String> {
    let is_in = |person: &Assumer, group: &Assumer| {
        person.role() == group.role() && person.group() == Some(&group.name)
    };
    let groups: Vec<_> =
        row.assumers().filter(|assumer| assumer.kind == AssumerKind::Group).collect();
    // The row's first reason names the administrators of an account.
    let is_folded = |assumer: &Assumer| {
        let is_member = matches!(assumer.origin, Origin::Administrator(_));
        !row.is_assumed && (is_member || groups.iter().any(|group| is_in(assumer, group)))
    };
    let shown = row.assumable_by.iter().filter(|(assumer, _)| !is_folded(assumer));
    let more = shown.clone().count().saturating_sub(ASSUMERS_SHOWN);
    let mut lines: Vec<_> = shown
        .take(ASSUMERS_SHOWN)
        .map(|(assumer, last_use)| {
            let mut parts = vec![assumer.label()];
            if assumer.kind == AssumerKind::Group && !row.is_assumed {
                let members = row
                    .assumers()
                    .filter(|member| is_in(member, assumer) && member.can_assume != Decision::No);
                let names: Vec<_> = members.map(|member| member.name.clone()).collect();
                let names = if names.is_empty() { "nobody".into() } else { some_of(&names) };
                parts[0] = format!("{} ({names})", parts[0]);
            }
            let via = assumer.via();
            parts.extend((!via.is_empty()).then(|| format!("through {}", via.join(", then "))));
            parts.extend(assumer.conditions());
            let is_own = assumer.kind == AssumerKind::Person && *last_use != LastUse::Unknown;
            parts.extend(is_own.then(|| last_use.to_string()));
            let verb = match (assumer.can_assume, assumer.kind) {
                _ if matches!(assumer.origin, Origin::Administrator(_)) => "includes",
                (Decision::No, AssumerKind::Person) => "assigned to",
                (Decision::No, _) => "not assumable by",
                _ => "assumable by",
            };
            format!("{verb} {}", parts.join("; "))
        })
        .collect();
    lines.extend((more > 0).then(|| format!("and {more} more, which --sign-off lists")));
    lines
}
