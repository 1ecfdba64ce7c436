//! Compares a snapshot with an earlier snapshot, or with a signed sheet.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::changes::Differences;
use super::decisions::{Check, Decisions};
use super::evidence::Evidence;
use super::signed::SignedSheet;
use crate::access::who::Question;
use crate::model::{ClusterArn, FleetPart, Gap, Snapshot, Version};
use crate::output::json::v1;

/// The result of `diff`. This is its public JSON, so fields may be added, but never renamed.
#[derive(Serialize)]
pub(crate) struct Comparison {
    schema_version: Version<1>,
    /// When each scan began. A sheet does not say if the row that records it was deleted.
    pub(super) before: Option<Timestamp>,
    pub(super) after: Timestamp,
    pub(super) clusters: BTreeSet<ClusterArn>,
    #[serde(flatten)]
    pub(super) decisions: Option<Decisions>,
    #[serde(flatten)]
    pub(super) differences: Differences,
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

impl Comparison {
    pub(crate) fn of_snapshots(earlier: &Snapshot, later: &Snapshot, part: &FleetPart) -> Self {
        let [before, after] =
            [earlier, later].map(|fleet| Evidence::of_snapshot(fleet, part, &Question::default()));
        let before = before.with_names_of(later);
        Self {
            schema_version: Version,
            before: Some(earlier.taken_at),
            after: later.taken_at,
            clusters: part.clusters.clone(),
            decisions: None,
            differences: Differences::between(&before, &after, &part.clusters),
            notes: Vec::new(),
            gaps_before: before.gaps.into_iter().filter(|gap| gap.essential).collect(),
            gaps: after.gaps,
        }
    }

    /// `question` is the one that the sheet answers.
    pub(crate) fn of_sheet(
        sheet: &SignedSheet,
        fleet: &Snapshot,
        part: &FleetPart,
        question: &Question,
    ) -> Self {
        let listed = Evidence::of_sheet(sheet, |_| true).with_names_of(fleet);
        let after = Evidence::of_snapshot(fleet, part, question);
        let mut differences = Differences::between(&listed, &after, &part.clusters);
        // A review asks only about the losses that it ordered. A lower level may have other rights.
        let lowered = std::mem::take(&mut differences.lost).into_iter();
        differences.changed.extend(lowered.filter(|it| !it.what.after.is_empty()));
        differences.changed.sort_by(|a, b| (a.kind, &a.who).cmp(&(b.kind, &b.who)));
        differences.no_longer_seen.clear();
        Self {
            schema_version: Version,
            before: sheet.scope.as_ref().map(|scope| scope.as_of),
            after: fleet.taken_at,
            clusters: part.clusters.clone(),
            decisions: Some(Check { listed: &listed, after: &after, fleet }.decisions(sheet, part)),
            differences,
            notes: Vec::new(),
            gaps_before: Vec::new(),
            gaps: after.gaps,
        }
    }

    pub(crate) fn has_rejected_access(&self) -> bool {
        self.decisions.as_ref().is_some_and(|rows| !rows.rejected_remaining.is_empty())
    }

    /// Whether something that was not read leaves the result open.
    pub(crate) fn is_incomplete(&self) -> bool {
        self.decisions.as_ref().is_some_and(|rows| !rows.rejected_unverified.is_empty())
            || !self.differences.no_longer_seen.is_empty()
            || self.gaps.iter().chain(&self.gaps_before).any(Gap::blocks_all_clear)
    }
}
