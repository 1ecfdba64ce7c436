//! Assesses the policies for one cluster, and ends the violations of those that no longer apply to
//! it.

use super::{ClusterState, Context};
use crate::access::ClusterAnalysis;
use crate::model::report::{Compliance, PolicyResult};
use crate::model::{Closure, Labels, Selects};
use crate::rules::policy::{Assessment, assess};

impl ClusterState {
    /// Assesses each policy in the config. Scopes use the organizational units that were last read,
    /// so that an unread organization changes no result. If the cluster was not described, its tags
    /// may have changed, so they count as unknown.
    pub(super) fn assess<'a>(
        &self,
        analysis: Option<&ClusterAnalysis<'_>>,
        Context { config, now, .. }: Context<'a>,
    ) -> Vec<Assessment<'a>> {
        let tags = self.labels().tags.filter(|_| analysis.is_some());
        assess(config.policies(), &Labels { tags, ..self.labels() }, analysis, now)
    }

    /// Returns the results for the report. A policy does not pass while one of its violations is
    /// open.
    pub(super) fn policy_results(&self, assessments: &[Assessment<'_>]) -> Vec<PolicyResult> {
        let mut results: Vec<_> = assessments.iter().filter_map(Assessment::result).collect();
        for result in results.iter_mut().filter(|result| result.result == Compliance::Pass) {
            if self
                .open_findings
                .findings()
                .any(|open| open.policy.as_ref() == Some(&result.policy))
            {
                result.result = Compliance::Unknown;
                result
                    .unknowns
                    .push("a source that showed an open violation was not read".to_owned());
            }
        }
        results
    }

    /// Ends the violations of each policy that the config no longer has, or that no longer selects
    /// this cluster. Returns a note for each such policy.
    pub(super) fn end_violations(
        &mut self,
        assessments: &[Assessment<'_>],
        context: Context<'_>,
    ) -> Vec<String> {
        // A run by hand without `--config` must not resolve violations that the scheduled run will
        // raise again.
        if context.config.policies.is_none() {
            let has_violations =
                self.open_findings.findings().any(|finding| finding.policy.is_some());
            let note =
                "its policy violations are from an earlier run, since this one has no config.";
            return Vec::from_iter(has_violations.then(|| note.to_owned()));
        }
        self.policies = assessments.iter().map(|assessment| assessment.policy.id.clone()).collect();
        let mut notes = Vec::new();
        let violations = self.open_findings.findings();
        let violations: Vec<_> = violations
            .filter_map(|finding| Some((finding.id.clone(), finding.policy.clone()?)))
            .collect();
        for (id, policy) in violations {
            let scope = assessments
                .iter()
                .find(|assessment| assessment.policy.id == policy)
                .map(|assessment| &assessment.scope);
            let (closure, why) = match scope {
                Some(Selects::Yes | Selects::Unknown(_)) => continue,
                Some(Selects::No(why)) => (
                    Closure::OutOfScope,
                    format!("the cluster left the policy's scope, since {why}"),
                ),
                None => (Closure::PolicyRemoved, "the config no longer has the policy".to_owned()),
            };
            self.open_findings.end_unfixed(&id, closure, &why);
            let note = format!("the violations of policy {policy} ended without a fix: {why}.");
            if !notes.contains(&note) {
                if let Some(changes) = &mut self.changes {
                    changes.timeline.record_routine(context.fleet.taken_at, &note);
                }
                notes.push(note);
            }
        }
        notes
    }
}
