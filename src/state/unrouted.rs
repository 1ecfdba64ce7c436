//! Keeps the changes that a run saw while it lacked some destinations, as when someone scans by
//! hand. A later run sends them to those destinations, even if they have been undone by then.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::outbox::DESTINATION_EXPIRY;
use crate::model::Finding;

const MAX_CHANGES: usize = 1_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Unrouted(pub Vec<SeenChange>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct SeenChange {
    pub finding: Finding,
    pub sequence: u64,
    pub at: Timestamp,
    /// The destinations of the runs that have already routed this change.
    pub routed_for: BTreeSet<String>,
}

impl Unrouted {
    /// Adds a change that no run has routed yet.
    pub(super) fn add(&mut self, finding: Finding, sequence: u64, at: Timestamp) {
        self.0.push(SeenChange { finding, sequence, at, routed_for: BTreeSet::new() });
    }

    /// Drops the change that this finding describes, and keeps its earlier forms.
    pub(super) fn remove(&mut self, finding: &Finding) {
        self.0.retain(|seen| {
            seen.finding.id != finding.id || seen.finding.evidence != finding.evidence
        });
    }

    /// Records that a run with the `present` destinations has routed every change. A change is kept
    /// while one of the `known` destinations may still lack it. Returns a note if there were too
    /// many changes to keep.
    pub(super) fn mark_routed(
        &mut self,
        present: &BTreeSet<String>,
        known: &BTreeSet<String>,
        now: Timestamp,
    ) -> Option<String> {
        self.0.retain_mut(|change| {
            change.routed_for.extend(present.iter().cloned());
            (known.is_empty() || !known.is_subset(&change.routed_for))
                && now.duration_since(change.at) <= DESTINATION_EXPIRY
        });
        let count = self.0.drain(..self.0.len().saturating_sub(MAX_CHANGES)).count();
        (count > 0 && !known.is_empty()).then(|| {
            format!(
                "this run lacks a destination, and too many changes are waiting for it. The oldest \
                will be sent there only if they stay open: {count}."
            )
        })
    }
}
