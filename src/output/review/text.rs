//! Writes the result of `diff` for people.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::changes::{Access, Change, What};
use super::comparison::{Comparison, Review, RowResult};
use crate::model::text_safety::{count, some_of};
use crate::model::{ClusterArn, Gap, Width};
use crate::output::who::ReviewLevel;

const HEADING: Style = Style::new().bold();

struct Page<'a> {
    text: String,
    width: Width,
    /// The names that several of the clusters have.
    shared_names: BTreeSet<&'a str>,
}

impl Comparison {
    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        let shared_names = self.clusters.iter().map(|arn| &*arn.name).duplicates().collect();
        let mut page = Page { text: String::new(), width, shared_names };
        let earlier = if self.review.is_some() { "the sheet" } else { "the scan" };
        let date = self.before.map(|at| format!(" of {at:.0}")).unwrap_or_default();
        let clusters = count(self.clusters.len(), "cluster");
        page.line(
            "",
            &format!("Compared {clusters}: {earlier}{date} with the scan of {:.0}.", self.after),
        );
        if let Some(review) = &self.review {
            page.rows("Rejected access that remains", &review.rejected_remaining);
            page.rows("Rejected access that may remain", &review.rejected_unverified);
            page.rows("Rows with no decision", &review.undecided);
            page.changes("New since the sheet", &self.gained);
            page.changes("Other rights than on the sheet", &self.changed);
            page.rows("Rejected access that is gone", &review.rejected_removed);
        } else {
            page.changes("Gained", &self.gained);
            page.changes("Lost", &self.lost);
            page.changes("Other rights at the same level", &self.changed);
            page.changes("Seen for the first time, and perhaps not new", &self.first_seen);
            page.unseen_holders(&self.no_longer_seen);
        }
        page.gaps("Not read in the earlier scan", &self.gaps_before);
        page.gaps(
            if self.review.is_some() { "Not read" } else { "Not read in the later scan" },
            &self.gaps,
        );
        page.text.push('\n');
        self.notes.iter().for_each(|note| page.line("note: ", note));
        page.line("", &self.outcome());
        out.write_all(page.text.as_bytes())
    }

    fn outcome(&self) -> String {
        let holders = |changes: &[Change]| changes.iter().map(|it| &it.who).unique().count();
        let mut counts = vec![("gained access", holders(&self.gained))];
        counts.push(("lost access", holders(&self.lost)));
        counts.push(("got other rights", holders(&self.changed)));
        counts.push(("showed up for the first time", holders(&self.first_seen)));
        counts.retain(|(_, number)| *number > 0);
        let counts = counts.iter().map(|(what, number)| format!("{number} {what}")).join(", ");
        let limit = if self.is_incomplete() { " in what could be read" } else { "" };
        let changes = match (&self.review, counts.is_empty()) {
            (Some(_), true) => format!("No access is new{limit}."),
            (None, true) => format!("Nobody gained or lost access{limit}."),
            (_, false) => format!("People, pipelines and roles: {counts}."),
        };
        let incomplete =
            self.is_incomplete().then(|| "INCOMPLETE: not everything was read.".to_owned());
        self.review.iter().map(Review::outcome).chain([changes]).chain(incomplete).join(" ")
    }
}

impl Review {
    fn outcome(&self) -> String {
        let open = self.rejected_remaining.iter().map(|it| it.row).collect::<BTreeSet<_>>();
        let unverified =
            self.rejected_unverified.iter().map(|it| it.row).filter(|it| !open.contains(it));
        let unverified: BTreeSet<_> = unverified.collect();
        let removed = self.rejected_removed.iter().map(|it| it.row);
        let removed = removed.filter(|it| !open.contains(it) && !unverified.contains(it)).count();
        let counts = [
            (open.len(), "rejected and still there"),
            (unverified.len(), "rejected and not verified"),
            (removed, "rejected and gone"),
            (self.kept, "kept"),
            (self.undecided.len(), "with no decision"),
        ];
        let counts = counts.iter().filter(|(number, _)| *number > 0);
        match counts.map(|(number, what)| format!("{number} {what}")).join(", ") {
            none if none.is_empty() => "The sheet has no row for these clusters.".to_owned(),
            counts => format!("Rows: {counts}."),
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

    fn rows(&mut self, heading: &str, rows: &[RowResult]) {
        self.heading(heading, rows.is_empty());
        for RowResult { row, row_id, who, level, clusters, through, reasons, .. } in rows {
            let clusters = self.clusters(clusters);
            self.line(
                &format!("  row {row}: "),
                &format!("{who}, {level} in {clusters} ({row_id})"),
            );
            self.through(through);
            reasons.iter().for_each(|reason| self.line("      ", reason));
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
        let levels = |all: &[Access]| all.iter().map(|it| it.level).join(" and ");
        let (old, new) = (levels(before), levels(after));
        let is_replaced = !old.is_empty() && !new.is_empty();
        let levels = match () {
            () if is_replaced && old != new => format!("from {old} to {new}"),
            () if new.is_empty() => old,
            () => new,
        };
        self.line("    ", &format!("{levels} in {}", self.clusters(clusters)));
        for (lead, all) in [("      had: ", before), ("      has: ", after)] {
            let rights = all.iter().filter(|it| it.level != ReviewLevel::Admin);
            let rights = rights.flat_map(|it| &it.rights).join("; ");
            if !rights.is_empty() {
                self.line(lead, &rights);
            }
        }
        if let Some(doubt) = doubt {
            self.line("      ", &format!("In the earlier scan, {doubt}."));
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
            self.line("      ", &format!("In the later scan, {}.", doubt.unwrap_or_default()));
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
            self.line("  ", &format!("{sources} in {places}: {cause}. {fix}"));
        }
    }
}
