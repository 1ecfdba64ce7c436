//! Accepts a change when someone runs `ack`, or when the change has been open for `lapse_after`,
//! and marks findings as known.

use jiff::Timestamp;

use super::{ClusterState, Context};
use crate::drift::changes::Topic;
use crate::model::{Finding, KnownNote, Severity};

impl ClusterState {
    /// Accepts each `chosen` change as the last scan saw it, and returns the findings of those
    /// changes. The next run reports them as resolved.
    pub(crate) fn acknowledge(
        &mut self,
        chosen: impl Fn(&Finding) -> bool,
        reason_note: &str,
        at: Timestamp,
    ) -> Vec<Finding> {
        let findings = self.accept_changes(chosen, &format!("acknowledged{reason_note}"), at);
        for finding in &findings {
            self.open_findings.end_acknowledged(&finding.id);
        }
        findings
    }

    /// Marks each `chosen` finding that is not known yet as known, and returns those findings.
    pub(crate) fn mark_known(
        &mut self,
        chosen: impl Fn(&Finding) -> bool,
        note: &KnownNote,
    ) -> Vec<Finding> {
        let findings: Vec<_> =
            self.open_findings.shown().filter(|it| it.known.is_none() && chosen(it)).collect();
        self.open_findings.mark_known(&findings, note);
        if let Some(changes) = self.changes.as_mut().filter(|_| !findings.is_empty()) {
            let what =
                format!("open findings marked as known ({}): {}", note.reason, findings.len());
            changes.timeline.record_routine(note.since, &what);
        }
        findings
    }

    /// Accepts the changes of medium severity or less that have been open for `lapse_after`. Call
    /// this before the readings are recorded, so that it accepts only what has been reported.
    pub(super) fn accept_lapsed(&mut self, context: Context<'_>) {
        let config = context.config;
        let (Some(period), Some(changes)) = (config.lapse_after, &self.changes) else { return };
        let now = context.fleet.taken_at.min(context.now);
        let labels = self.labels();
        let has_lapsed = |finding: &&Finding| {
            // If the access has changed again, the period starts again.
            let changed_at =
                finding.principal_key().and_then(|key| Some(changes.principals.get(&key)?.seen_at));
            config.overrides.severity_of(finding, &labels) <= Severity::Medium
                && !self.open_findings.has_unsent_update(&finding.id)
                && finding
                    .first_seen
                    .max(changed_at)
                    .is_some_and(|at| now.duration_since(at) > period)
        };
        let lapsed: Vec<_> = self
            .open_findings
            .findings()
            .filter(has_lapsed)
            .map(|finding| finding.id.clone())
            .collect();
        for finding in self.accept_changes(|finding| lapsed.contains(&finding.id), "lapsed", now) {
            self.open_findings.end_without_alert(&finding.id, &config.routing);
        }
    }

    fn accept_changes(
        &mut self,
        chosen: impl Fn(&Finding) -> bool,
        verb: &str,
        at: Timestamp,
    ) -> Vec<Finding> {
        let Some(changes) = &mut self.changes else { return Vec::new() };
        let open = self.open_findings.findings().filter(|finding| finding.is_about_a_change());
        let findings: Vec<_> = open.filter(|finding| chosen(finding)).cloned().collect();
        for finding in &findings {
            finding.acceptance().inspect(|accept| accept(changes, finding));
            changes.timeline.record(at, Topic::Note, &format!("{verb}: {}", finding.summary));
        }
        findings
    }
}
