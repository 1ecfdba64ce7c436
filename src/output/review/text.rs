//! Writes the result of `diff` for people.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::changes::{Access, Change, Differences, What};
use super::comparison::Comparison;
use super::decisions::{Decisions, RowResult};
use super::signed::row_numbers;
use crate::model::text_safety::{NAMES_SHOWN, count, some_of};
use crate::model::{ClusterArn, Gap, Width};
use crate::output::who::ReviewLevel;

const HEADING: Style = Style::new().bold();

struct Page<'a> {
    text: String,
    width: Width,
    /// The names that several of the clusters have.
    shared_names: BTreeSet<&'a str>,
    /// What the later scan is compared with.
    earlier: &'static str,
}

impl Comparison {
    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        let shared_names = self.clusters.iter().map(|arn| &*arn.name).duplicates().collect();
        let earlier = if self.decisions.is_some() { "sheet" } else { "earlier scan" };
        let mut page = Page { text: String::new(), width, shared_names, earlier };
        let date = self.before.map(|at| format!(" of {at:.0}")).unwrap_or_default();
        let (clusters, after) = (count(self.clusters.len(), "cluster"), self.after);
        page.line(
            "",
            &format!("Compared the {earlier}{date} with the scan of {after:.0}, in {clusters}."),
        );
        let Differences { gained, lost, changed, first_seen, no_longer_seen } = &self.differences;
        if let Some(rows) = &self.decisions {
            page.rows("Rejected access that remains", &rows.rejected_remaining);
            page.rows("Rejected access that may remain", &rows.rejected_unverified);
            page.rows("Rows with no decision", &rows.undecided);
            page.changes("New since the sheet", gained);
            page.changes("Not on the sheet, and perhaps not new", first_seen);
            page.changes("Other rights than on the sheet", changed);
            page.rows("Rejected access that is gone", &rows.rejected_removed);
            page.gaps("Not read", &self.gaps);
        } else {
            page.changes("Gained", gained);
            page.changes("Lost", lost);
            page.changes("Other rights at the same level", changed);
            page.changes("Seen for the first time, and perhaps not new", first_seen);
            page.unseen_holders(no_longer_seen);
            page.gaps("Not read in the earlier scan", &self.gaps_before);
            page.gaps("Not read in the later scan", &self.gaps);
        }
        page.text.push('\n');
        self.notes.iter().for_each(|note| page.line("note: ", note));
        page.line("", &self.outcome());
        out.write_all(page.text.as_bytes())
    }

    fn outcome(&self) -> String {
        let Differences { gained, lost, changed, first_seen, .. } = &self.differences;
        let all = [
            (gained, "gained access"),
            (lost, "lost access"),
            (changed, "got other rights"),
            (first_seen, "showed up for the first time"),
        ];
        let counts =
            all.iter().filter(|(changes, _)| !changes.is_empty()).map(|(changes, what)| {
                match changes.iter().map(|it| &it.who).unique().count() {
                    1 => format!("1 identity {what}."),
                    number => format!("{number} identities {what}."),
                }
            });
        let limit = if self.is_incomplete() { " in what could be read" } else { "" };
        let nothing =
            all.iter().all(|(changes, _)| changes.is_empty()).then(|| match self.decisions {
                Some(_) => format!("No access is new{limit}."),
                None => format!("Nobody gained or lost access{limit}."),
            });
        let incomplete =
            self.is_incomplete().then(|| "INCOMPLETE: not everything was read.".to_owned());
        self.decisions
            .iter()
            .map(Decisions::outcome)
            .chain(counts)
            .chain(nothing)
            .chain(incomplete)
            .join(" ")
    }
}

impl Decisions {
    /// Counts each row once, by the worst result in any of its clusters.
    fn outcome(&self) -> String {
        let mut seen = BTreeSet::new();
        let mut rows = |all: &[RowResult]| all.iter().filter(|it| seen.insert(it.row)).count();
        let counts = [
            (rows(&self.rejected_remaining), "rejected and still there"),
            (rows(&self.rejected_unverified), "rejected and not verified"),
            (rows(&self.rejected_removed), "rejected and gone"),
            (self.kept, "kept"),
            (self.undecided.len(), "with no decision"),
        ];
        let total = count(counts.iter().map(|(number, _)| number).sum(), "row");
        let counts = counts.iter().filter(|(number, _)| *number > 0);
        match counts.map(|(number, what)| format!("{number} {what}")).join(", ") {
            none if none.is_empty() => "The sheet has no row for these clusters.".to_owned(),
            counts => format!("The sheet has {total}: {counts}."),
        }
    }
}

impl Page<'_> {
    fn line(&mut self, lead: &str, text: &str) {
        self.text.push_str(&self.width.paragraph(lead, text));
    }

    fn heading(&mut self, heading: &str, is_empty: bool) {
        if !is_empty {
            self.text.extend([format!("\n{HEADING}{heading}{HEADING:#}\n")]);
        }
    }

    fn cluster(&self, arn: &ClusterArn) -> String {
        if self.shared_names.contains(&*arn.name) { arn.short() } else { arn.name.clone() }
    }

    fn clusters(&self, clusters: &BTreeSet<ClusterArn>) -> String {
        some_of(&clusters.iter().map(|arn| self.cluster(arn)).sorted().collect_vec())
    }

    fn through(&mut self, through: &BTreeSet<String>) {
        if !through.is_empty() {
            self.line("      through ", &some_of(&through.iter().cloned().collect_vec()));
        }
    }

    /// Names together the holders whose rows have the same level and clusters.
    fn rows(&mut self, heading: &str, rows: &[RowResult]) {
        self.heading(heading, rows.is_empty());
        let mut alike = BTreeMap::<_, Vec<&RowResult>>::new();
        for ((_, level), own) in rows.iter().into_group_map_by(|it| (&it.who, it.level)) {
            let clusters: BTreeSet<_> =
                own.iter().flat_map(|it| it.clusters.iter().cloned()).collect();
            alike.entry((level, clusters)).or_default().extend(own);
        }
        alike.values_mut().for_each(|rows| rows.sort_by_key(|it| it.row));
        for ((level, clusters), rows) in alike.into_iter().sorted_by_key(|(_, rows)| rows[0].row) {
            let who = rows.iter().map(|it| &it.who).unique().join(", ");
            let (numbers, clusters) =
                (row_numbers(rows.iter().map(|it| it.row)), self.clusters(&clusters));
            self.line("  ", &who);
            let id =
                rows.iter().exactly_one().map(|it| format!(", {}", it.row_id)).unwrap_or_default();
            self.line("    ", &format!("{level} in {clusters} ({numbers}{id})"));
            self.through(&rows.iter().flat_map(|it| it.through.iter().cloned()).collect());
            for reason in rows.iter().flat_map(|it| &it.reasons).unique().take(NAMES_SHOWN) {
                self.line("      ", reason);
            }
        }
    }

    /// Names together the holders whose differences are all the same.
    fn changes(&mut self, heading: &str, changes: &[Change]) {
        self.heading(heading, changes.is_empty());
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for own in changes.chunk_by(|a, b| a.who == b.who) {
            let key: Vec<_> = own.iter().map(|it| (&it.what, &it.clusters, &it.through)).collect();
            alike.entry(key).or_default().push(&own[0]);
        }
        let highest = |what: &What| what.before.iter().chain(&what.after).map(|it| it.level).max();
        let alike = alike.into_iter().sorted_by_key(|(own, holders)| {
            let level = own.iter().map(|(what, ..)| highest(what)).max();
            (std::cmp::Reverse(level), holders[0].kind, &holders[0].who)
        });
        for (own, holders) in alike {
            self.line("  ", &holders.iter().map(|it| &it.who).join(", "));
            for (what, clusters, through) in own {
                self.change(what, clusters);
                self.through(through);
            }
        }
    }

    fn change(&mut self, What { before, after, doubt }: &What, clusters: &BTreeSet<ClusterArn>) {
        let level = |all: &[Access]| {
            let top = all.iter().max_by_key(|it| it.level)?;
            Some(format!("{}{}", top.level, if top.is_certain { "" } else { " (not certain)" }))
        };
        let clusters = self.clusters(clusters);
        let line = match (level(before), level(after)) {
            (Some(old), Some(new)) if old != new => format!("was {old}, now {new}, in {clusters}"),
            (old, new) => format!("{} in {clusters}", new.or(old).unwrap_or_default()),
        };
        self.line("    ", &line);
        for (lead, all) in [("      had: ", before), ("      has: ", after)] {
            let rights = all.iter().filter(|it| it.level != ReviewLevel::Admin);
            let rights = rights.flat_map(|it| &it.rights).join("; ");
            if !rights.is_empty() {
                self.line(lead, &rights);
            }
        }
        if let Some(doubt) = doubt {
            self.line("      ", &format!("The {} {doubt}.", self.earlier));
        }
    }

    /// Lists the holders by the reason why they cannot be seen, because none of them is news.
    fn unseen_holders(&mut self, changes: &[Change]) {
        self.heading("No longer seen, and perhaps still there", changes.is_empty());
        let by_doubt = changes.iter().into_group_map_by(|it| it.what.doubt.as_deref());
        for (doubt, changes) in by_doubt.into_iter().sorted_by_key(|(doubt, _)| *doubt) {
            let clusters = changes.iter().flat_map(|it| it.clusters.iter().cloned()).collect();
            let holders = changes.iter().map(|it| it.who.clone()).unique().collect_vec();
            self.line("  ", &format!("{} in {}", some_of(&holders), self.clusters(&clusters)));
            self.line("      ", &format!("The later scan {}.", doubt.unwrap_or_default()));
        }
    }

    /// Describes each cause once, with all its sources and places.
    fn gaps(&mut self, heading: &str, gaps: &[Gap]) {
        self.heading(heading, gaps.is_empty());
        let alike = gaps.iter().into_group_map_by(|gap| (&gap.cause, &gap.fix));
        for ((cause, fix), gaps) in alike.into_iter().sorted() {
            let sources = gaps.iter().map(|gap| gap.source.label()).unique().join(" and ");
            let place = |gap: &&Gap| {
                gap.cluster.as_ref().map_or_else(|| gap.location(), |arn| self.cluster(arn))
            };
            let places = some_of(&gaps.iter().map(place).unique().collect_vec());
            let cause = cause.trim_end_matches('.');
            let has_place = gaps.iter().any(|gap| gap.account.is_some());
            let what = if has_place { format!("{sources} in {places}") } else { sources };
            self.line("  ", &format!("{what}: {cause}. {fix}"));
        }
    }
}
