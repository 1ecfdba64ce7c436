//! Marks open findings as known, for `ack --baseline`, and forgets that when they get worse.

use serde::{Deserialize, Serialize};

use super::{OpenFinding, OpenFindings};
use crate::model::{Finding, KnownNote, Severity, Status, is_default};

/// The form in which a finding is known. The severity is the rule's, before the config changes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Known {
    note: KnownNote,
    severity: Severity,
    #[serde(default, skip_serializing_if = "is_default")]
    sequence: u64,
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
}

impl OpenFindings {
    /// Lists the open findings, with the status `known` where that applies.
    pub(crate) fn shown(&self) -> impl Iterator<Item = Finding> {
        self.findings.values().map(OpenFinding::shown)
    }

    /// Whether the finding is about a change that some destination has yet to hear of.
    pub(crate) fn is_unannounced(&self, finding: &Finding) -> bool {
        let is_unrouted = self.unrouted.0.iter().any(|seen| seen.finding.id == finding.id);
        finding.is_about_a_change()
            && (self.has_unsent_update(&finding.id) || (is_unrouted && self.has_destinations()))
    }

    /// Marks these findings as known. One that is known already keeps its first reason.
    pub(in crate::state) fn mark_known(&mut self, findings: &[Finding], note: &KnownNote) {
        for finding in findings {
            let Some(open) = self.findings.get_mut(&finding.id) else { continue };
            let known = Known {
                note: note.clone(),
                severity: open.finding.severity,
                sequence: open.sequence,
            };
            open.known.get_or_insert(Box::new(known));
            open.is_held = false;
            self.unrouted.remove(&open.finding);
        }
    }
}
