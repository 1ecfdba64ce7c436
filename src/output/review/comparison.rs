//! Compares a snapshot with an earlier snapshot, or with a signed sheet.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::changes::{Change, Changes, by_holder};
use super::evidence::Evidence;
use super::holding::Holding;
use super::sheet::Form;
use super::signed::{SignedRow, SignedSheet, Verdict};
use crate::access::Decision;
use crate::access::graph::AssumerKind;
use crate::access::who::Question;
use crate::model::text_safety::spreadsheet_safe;
use crate::model::{AccountId, ClusterArn, FleetPart, Gap, Snapshot, Version};
use crate::output::json::v1;
use crate::output::who::ReviewLevel;

/// The result of `diff`. This is its public JSON, so fields may be added, but never renamed.
#[derive(Serialize)]
pub(crate) struct Comparison {
    schema_version: Version<1>,
    /// When each scan began. A sheet does not say if the row that records it was deleted.
    pub(super) before: Option<Timestamp>,
    pub(super) after: Timestamp,
    pub(super) clusters: BTreeSet<ClusterArn>,
    #[serde(flatten)]
    pub(super) review: Option<Review>,
    pub(super) gained: Vec<Change>,
    pub(super) lost: Vec<Change>,
    /// Other rights at the same level.
    pub(super) changed: Vec<Change>,
    /// Access that the earlier snapshot could not have shown.
    pub(super) first_seen: Vec<Change>,
    /// Access that the later snapshot could not have shown.
    pub(super) no_longer_seen: Vec<Change>,
    pub notes: Vec<String>,
    /// The gaps of the earlier snapshot that hide who had access.
    #[serde(serialize_with = "public_gaps")]
    pub gaps_before: Vec<Gap>,
    #[serde(serialize_with = "public_gaps")]
    pub gaps: Vec<Gap>,
}

fn public_gaps<S: Serializer>(gaps: &[Gap], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(gaps.iter().map(v1::Gap::from))
}

/// What became of a sheet's rows.
#[derive(Default, Serialize)]
pub(super) struct Review {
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
    /// Why the removal cannot be verified, or what has taken the place of the rejected level.
    pub reasons: BTreeSet<String>,
}

impl Comparison {
    fn new(before: Option<Timestamp>, after: Evidence<'_>, part: &FleetPart) -> Self {
        Self {
            schema_version: Version,
            before,
            after: after.fleet.taken_at,
            clusters: part.clusters.clone(),
            review: None,
            gained: Vec::new(),
            lost: Vec::new(),
            changed: Vec::new(),
            first_seen: Vec::new(),
            no_longer_seen: Vec::new(),
            notes: Vec::new(),
            gaps_before: Vec::new(),
            gaps: after.gaps,
        }
    }

    pub(crate) fn of_snapshots(before: &Snapshot, after: &Snapshot, part: &FleetPart) -> Self {
        let [before, after] =
            [before, after].map(|fleet| Evidence::new(fleet, part, &Question::default(), false));
        let [mut gained, mut lost, mut changed, mut first_seen, mut no_longer_seen] =
            std::array::from_fn(|_| Changes::default());
        for cluster in &part.clusters {
            let (had, has) = (before.holdings(cluster), after.holdings(cluster));
            for [old, new] in by_holder(had, has) {
                let gone = only_in(&old, has, |id| after.has_policies_of(id));
                let added = only_in(&new, had, |id| before.has_policies_of(id));
                let [top_gone, top_added] =
                    [&gone, &added].map(|all| all.iter().max_by_key(|it| it.level));
                let is_gain = top_added.map(|it| it.level) > top_gone.map(|it| it.level);
                if let Some(top) = top_added.filter(|_| is_gain) {
                    let doubt = before.doubt(top, has);
                    if doubt.is_some() { &mut first_seen } else { &mut gained }
                        .add(&gone, &added, doubt);
                } else if let Some(top) = top_gone {
                    let doubt = after.doubt(top, had);
                    if doubt.is_some() { &mut no_longer_seen } else { &mut lost }
                        .add(&gone, &added, doubt);
                }
                for (old, new) in old.iter().cartesian_product(&new) {
                    if old.level == new.level && old.details.rights != new.details.rights {
                        changed.add(&[old], &[new], None);
                    }
                }
            }
        }
        Self {
            gained: gained.into_vec(),
            lost: lost.into_vec(),
            changed: changed.into_vec(),
            first_seen: first_seen.into_vec(),
            no_longer_seen: no_longer_seen.into_vec(),
            gaps_before: before.gaps.into_iter().filter(|gap| gap.essential).collect(),
            ..Self::new(Some(before.fleet.taken_at), after, part)
        }
    }

    /// `question` is the one that the sheet answers.
    pub(crate) fn of_sheet(
        sheet: &SignedSheet,
        after: &Snapshot,
        part: &FleetPart,
        question: &Question,
    ) -> Self {
        let after = Evidence::new(after, part, question, sheet.form == Form::Short);
        let listed = sheet.rows.iter().flat_map(|row| &row.holdings);
        let listed = listed.filter(|it| it.has_it != Decision::No).cloned();
        let listed = listed.into_group_map_by(|it| it.cluster.clone());
        let listed = |cluster: &ClusterArn| listed.get(cluster).map_or(&[][..], Vec::as_slice);
        let mut review = Review::default();
        for row in &sheet.rows {
            let holdings = row.holdings.iter().filter(|it| part.clusters.contains(&it.cluster));
            review.add(row, holdings.map(|it| (it, listed(&it.cluster))), &after);
        }
        let (mut gained, mut changed) = (Changes::default(), Changes::default());
        for cluster in &part.clusters {
            for [old, new] in by_holder(listed(cluster), after.holdings(cluster)) {
                gained.add(&[], &only_in(&new, listed(cluster), |_| false), None);
                for (old, new) in old.iter().cartesian_product(&new).filter(|(a, b)| a.is_same(b)) {
                    for member in unlisted(&new.details.people, &old.details.people) {
                        gained.add(&[], &[&new.of_member(member)], None);
                    }
                    let has_rights = !old.details.rights.is_empty();
                    if has_rights
                        && unlisted(&new.details.rights, &old.details.rights).next().is_some()
                    {
                        changed.add(&[old], &[new], None);
                    }
                }
            }
        }
        Self {
            review: Some(review),
            gained: gained.into_vec(),
            changed: changed.into_vec(),
            ..Self::new(sheet.scope.as_ref().map(|scope| scope.as_of), after, part)
        }
    }

    pub(crate) fn has_rejected_access(&self) -> bool {
        self.review.as_ref().is_some_and(|review| !review.rejected_remaining.is_empty())
    }

    /// Whether something that was not read leaves the result open.
    pub(crate) fn is_incomplete(&self) -> bool {
        self.review.as_ref().is_some_and(|review| !review.rejected_unverified.is_empty())
            || !self.no_longer_seen.is_empty()
            || self.gaps.iter().chain(&self.gaps_before).any(Gap::blocks_all_clear)
    }
}

/// Returns those of one holder's holdings that the other side lacks. `theirs` are all of that side's
/// holdings in the cluster, and `has_policies_of` says whose IAM policies it read.
///
/// A role that stands for itself is no difference if the other side has that role at that level.
/// One side then only knows more about who is behind it.
fn only_in<'a>(
    ours: &[&'a Holding],
    theirs: &[Holding],
    has_policies_of: impl Fn(AccountId) -> bool,
) -> Vec<&'a Holding> {
    let is_in_theirs = |own: &Holding| {
        let is_the_role = match own.kind {
            AssumerKind::Role => own.standing_role.is_none() && own.details.via.is_empty(),
            AssumerKind::Account => own.trusted_account.is_some_and(&has_policies_of),
            kind => kind == AssumerKind::Unknown,
        };
        let mut alike = theirs.iter().filter(|it| it.level == own.level);
        alike.any(|it| it.holder == own.holder || (is_the_role && it.shares_a_role_with(own)))
    };
    ours.iter().copied().filter(|own| !is_in_theirs(own)).collect()
}

/// Lists the texts that a sheet's cell lacks. A cell has quotes before what could be a formula.
fn unlisted<'a, T: AsRef<str>>(
    texts: &'a BTreeSet<T>,
    cell: &BTreeSet<T>,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let plain = |text: &T| spreadsheet_safe(text.as_ref()).replace('\'', "").to_lowercase();
    let listed: BTreeSet<_> = cell.iter().map(plain).collect();
    texts.iter().filter(move |text| !listed.contains(&plain(text)))
}

impl Review {
    /// Each of the row's `holdings` comes with all that the sheet lists for its cluster.
    fn add<'a>(
        &mut self,
        row: &SignedRow,
        holdings: impl Iterator<Item = (&'a Holding, &'a [Holding])>,
        after: &Evidence<'_>,
    ) {
        let mut results = BTreeMap::<_, RowResult>::new();
        for (signed, listed) in holdings {
            let (mut through, mut reason) = (Vec::new(), None);
            let outcome = match row.decision {
                None => Outcome::Undecided,
                Some(Verdict::Keep) => Outcome::Kept,
                Some(Verdict::Revoke) => match remaining(signed, listed, after) {
                    Some(now) => {
                        through.extend(now.through());
                        reason = (!now.is_same(signed))
                            .then(|| format!("it is now listed as {}, {}", now.title(), now.level));
                        Outcome::Remaining
                    }
                    None => {
                        reason = after.doubt(signed, listed);
                        if reason.is_some() { Outcome::Unverified } else { Outcome::Removed }
                    }
                },
            };
            let result = results.entry(outcome).or_insert_with(|| RowResult {
                row: row.number,
                row_id: row.id.to_string(),
                who: signed.kind.label(&signed.who),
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
        for (outcome, result) in results {
            match outcome {
                Outcome::Kept => self.kept += 1,
                Outcome::Undecided => self.undecided.push(result),
                Outcome::Remaining => self.rejected_remaining.push(result),
                Outcome::Unverified => self.rejected_unverified.push(result),
                Outcome::Removed => self.rejected_removed.push(result),
            }
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Kept,
    Undecided,
    Remaining,
    Unverified,
    Removed,
}

/// Finds the rejected access. It also remains if it has turned into a holding that the sheet does
/// not list, and that gives as much: another level, or other callers of a rejected role. A route to
/// admin gives as much as admin.
fn remaining<'a>(
    rejected: &Holding,
    listed: &[Holding],
    after: &'a Evidence<'_>,
) -> Option<&'a Holding> {
    let all = after.holdings(&rejected.cluster);
    let is_a_role = rejected.kind == AssumerKind::Role || rejected.is_unresolved();
    let has_taken_its_place = |now: &&Holding| {
        now.level >= rejected.level.min(ReviewLevel::CanBecomeAdmin)
            && (now.holder == rejected.holder || (is_a_role && now.shares_a_role_with(rejected)))
            && !listed.iter().any(|it| it.is_same(now))
    };
    all.iter().find(|now| now.is_same(rejected)).or_else(|| all.iter().find(has_taken_its_place))
}
