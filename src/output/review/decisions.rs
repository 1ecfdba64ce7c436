//! Finds what became of each row of a signed sheet.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::evidence::Evidence;
use super::holding::Holding;
use super::names::holder_id;
use super::signed::{SignedRow, SignedSheet, Verdict};
use crate::access::graph::AssumerKind;
use crate::model::{ClusterArn, FleetPart, Snapshot};
use crate::output::who::ReviewLevel;

#[derive(Default, Serialize)]
pub(super) struct Decisions {
    pub kept: usize,
    pub rejected_remaining: Vec<RowResult>,
    pub rejected_unverified: Vec<RowResult>,
    pub rejected_removed: Vec<RowResult>,
    pub undecided: Vec<RowResult>,
}

#[derive(Serialize)]
pub(super) struct RowResult {
    pub row: usize,
    pub row_id: String,
    pub who: String,
    pub level: ReviewLevel,
    pub reviewer: String,
    /// The clusters of the row that have this result.
    pub clusters: BTreeSet<ClusterArn>,
    /// What gives the access that remains.
    pub through: BTreeSet<String>,
    /// Why the removal cannot be verified, or what has taken the place of the rejected access.
    pub reasons: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Kept,
    Undecided,
    Remaining,
    Unverified,
    Removed,
}

/// What a rejected row is held against.
pub(super) struct Check<'a> {
    pub listed: &'a Evidence<'a>,
    pub after: &'a Evidence<'a>,
    pub fleet: &'a Snapshot,
}

impl Check<'_> {
    pub(super) fn decisions(&self, sheet: &SignedSheet, part: &FleetPart) -> Decisions {
        let is_allowed = |row: &SignedRow| row.decision != Some(Verdict::Revoke);
        let allowed = Evidence::of_sheet(sheet, is_allowed).with_names_of(self.fleet);
        let mut decisions = Decisions::default();
        for row in &sheet.rows {
            for (outcome, result) in self.results(row, part, &allowed) {
                match outcome {
                    Outcome::Kept => decisions.kept += 1,
                    Outcome::Undecided => decisions.undecided.push(result),
                    Outcome::Remaining => decisions.rejected_remaining.push(result),
                    Outcome::Unverified => decisions.rejected_unverified.push(result),
                    Outcome::Removed => decisions.rejected_removed.push(result),
                }
            }
        }
        decisions
    }

    /// A row of a short sheet can have another outcome in each of its clusters.
    fn results(
        &self,
        row: &SignedRow,
        part: &FleetPart,
        allowed: &Evidence<'_>,
    ) -> BTreeMap<Outcome, RowResult> {
        let mut results = BTreeMap::new();
        for signed in row.holdings.iter().filter(|it| part.clusters.contains(&it.cluster)) {
            let (outcome, through, reason) = match row.decision {
                None => (Outcome::Undecided, Vec::new(), None),
                Some(Verdict::Keep) => (Outcome::Kept, Vec::new(), None),
                Some(Verdict::Revoke) => self.of_rejected(signed, allowed),
            };
            let result = results.entry(outcome).or_insert_with(|| RowResult {
                row: row.number,
                row_id: row.id.to_string(),
                who: signed.title(),
                level: signed.level,
                reviewer: row.reviewer.clone(),
                clusters: BTreeSet::new(),
                through: BTreeSet::new(),
                reasons: BTreeSet::new(),
            });
            result.clusters.insert(signed.cluster.clone());
            result.through.extend(through);
            result.reasons.extend(reason);
        }
        results
    }

    /// Returns the outcome, what gives any access that remains, and a sentence that explains it.
    fn of_rejected(
        &self,
        signed: &Holding,
        allowed: &Evidence<'_>,
    ) -> (Outcome, Vec<String>, Option<String>) {
        let mut rejected = signed.members_or_itself();
        for holding in &mut rejected {
            holding.follow_rename(self.fleet.people());
        }
        let (listed, now) =
            (self.listed.holdings(&signed.cluster), self.after.holdings(&signed.cluster));
        let is_the_group = |name: &String| {
            holder_id(AssumerKind::Group, name, None, &signed.cluster) == signed.holder
        };
        let of_group =
            |it: &&Holding| it.level == signed.level && it.details.groups.iter().any(is_the_group);
        // A member of a rejected group may keep the same access through a row that is kept.
        let mut unwanted = rejected.iter().filter(|it| allowed.same_as(it).is_none());
        let same =
            unwanted.find_map(|it| self.after.same_as(it)).or_else(|| now.iter().find(of_group));
        if let Some(same) = same {
            return (Outcome::Remaining, same.through().collect(), None);
        }
        let mut unlisted = now.iter().filter(|it| self.listed.same_as(it).is_none());
        if let Some(new) = unlisted.find(|it| rejected.iter().any(|own| it.replaces(own))) {
            let reason = format!("It is now listed as {}, {}.", new.title(), new.level);
            return (Outcome::Remaining, new.through().collect(), Some(reason));
        }
        match rejected.iter().find_map(|it| self.after.doubt(it, listed)) {
            Some(doubt) => (Outcome::Unverified, Vec::new(), Some(format!("The scan {doubt}."))),
            None => (Outcome::Removed, Vec::new(), None),
        }
    }
}

impl Holding {
    /// Whether this gives the rejected holder, or some of its callers, as much as was rejected. A
    /// route to admin gives as much as admin.
    fn replaces(&self, rejected: &Self) -> bool {
        let is_a_role = rejected.kind == AssumerKind::Role || rejected.is_unresolved();
        self.level >= rejected.level.min(ReviewLevel::CanBecomeAdmin)
            && (self.holder == rejected.holder
                || self.includes(rejected)
                || rejected.includes(self)
                || (!self.is_unresolved() && self.may_include(rejected))
                || (is_a_role && self.shares_a_role_with(rejected)))
    }
}
