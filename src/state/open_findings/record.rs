//! What the state records about one open finding.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::text_safety::clip;
use crate::model::{
    Consequence, Finding, KnownNote, Severity, Source, Status, Worsening, is_default,
};
use crate::rules::SourcesSeen;
use crate::state::outbox::Notified;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct OpenFinding {
    /// The finding as its rule raised it. Each run applies the config's mutes and severities to a
    /// copy.
    pub finding: Finding,
    /// The sources that a scan must read before it can resolve the finding.
    #[serde(rename = "footing")]
    pub sources_seen: SourcesSeen,
    #[serde(rename = "told")]
    pub notified: Notified,
    /// The sequence number of the change that the finding is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: u64,
    /// Whether the first alert is held back, because a log may yet show that a trusted writer made
    /// the change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_held: bool,
    /// Earlier releases stored no consequence, so their findings may only seem to become graver.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_consequence: bool,
    /// The finding as `ack --baseline` saw it, until it gets worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Box<Known>>,
    /// Whether this run raised the finding, raised its severity, stopped holding it back, or found
    /// that its change went further.
    #[serde(skip)]
    pub is_updated: bool,
    /// The destinations that were told of the finding before an outage hid it.
    #[serde(skip)]
    pub heard_by: BTreeSet<String>,
    /// People who know the change as of this sequence number need no message about its later steps.
    #[serde(skip)]
    pub minor_steps_after: Option<u64>,
}

/// The form in which a finding is known. The severity is the rule's, before the config changes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Known {
    pub note: KnownNote,
    pub severity: Severity,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: u64,
}

/// What is kept of a finding that an outage has hidden.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Hidden {
    /// The ID of the outage's finding.
    pub outage: String,
    pub since: Timestamp,
    pub severity: Severity,
    pub summary: String,
    pub first_seen: Option<Timestamp>,
    pub known: Option<Box<Known>>,
    pub told: BTreeSet<String>,
}

impl OpenFinding {
    /// Returns the finding as a report shows it, before the config's mutes and severities.
    pub(super) fn shown(&self) -> Finding {
        let mut finding = self.finding.clone();
        if let Some(known) = &self.known {
            finding.status = Status::Known;
            finding.known = Some(Box::new(known.note.clone()));
        }
        finding
    }

    pub(super) fn forget_known_if_worse(&mut self) {
        let severity = self.finding.severity;
        self.known.take_if(|known| severity > known.severity || self.sequence > known.sequence);
        if let Some(known) = &mut self.known {
            known.severity = severity;
        }
    }

    /// Gives a finding back what was recorded before an outage hid it, unless it is now worse.
    pub(super) fn restore(&mut self, hidden: Hidden) {
        // A change that comes back has a new sequence number, so its words are compared instead.
        let is_same = !self.finding.is_about_a_change() || self.finding.summary == hidden.summary;
        if self.finding.severity <= hidden.severity && is_same {
            self.finding.first_seen = hidden.first_seen;
            self.known =
                hidden.known.map(|known| Box::new(Known { sequence: self.sequence, ..*known }));
            self.heard_by = hidden.told;
        }
    }

    /// Stores the finding's new form, and notes how it is worse than the old one, if it is.
    pub(super) fn replace(&mut self, new: Finding, is_further: bool, at: Timestamp) {
        let old = &self.finding;
        let is_graver =
            self.has_consequence && (new.consequence() > old.consequence() || !old.interrupts());
        let has_spread =
            new.consequence() == Consequence::Outage && node_uses(&new) > node_uses(old);
        let has_become_urgent = new.interrupts() && (is_graver || has_spread);
        // A change has its own sequence numbers, and a higher severity alerts by itself.
        if has_become_urgent && new.severity <= old.severity && !new.is_about_a_change() {
            self.sequence = self.sequence.saturating_add(1);
        }
        let worsening = if is_further || has_become_urgent || new.severity > old.severity {
            Some(Box::new(Worsening { at, what: worsening(old, &new) }))
        } else {
            old.worsening.clone()
        };
        self.has_consequence = true;
        self.finding =
            Finding { status: Status::Open, first_seen: old.first_seen, worsening, ..new };
    }
}

/// Counts the node groups and Fargate profiles that the evidence names.
fn node_uses(finding: &Finding) -> usize {
    let sources = finding.evidence.iter().map(|evidence| evidence.source);
    sources.filter(|source| matches!(source, Source::NodeGroups | Source::FargateProfiles)).count()
}

/// Says what is worse about the `new` form of a finding.
fn worsening(old: &Finding, new: &Finding) -> String {
    let severity =
        (new.severity > old.severity).then(|| format!("Its severity was {}.", old.severity));
    let before = (new.summary != old.summary)
        .then(|| format!("Before: {}.", old.summary.trim_end_matches('.')));
    let mut added =
        new.evidence.iter().filter(|it| old.evidence.iter().all(|known| known.text != it.text));
    let added = added.next().map(|evidence| format!("New evidence: {}.", evidence.text));
    let sentences: Vec<_> = [severity, added, before].into_iter().flatten().collect();
    clip(&sentences.join(" "), 1_000)
}
