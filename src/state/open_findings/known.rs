//! Marks open findings as known, for `ack --baseline`.

use super::OpenFindings;
use super::record::{Known, OpenFinding};
use crate::model::{Finding, KnownNote};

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
