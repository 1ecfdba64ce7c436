//! Uses the findings of earlier scans to judge what this scan sees: whether a new namespace breaks
//! a policy, whether lost access was forbidden, and whether an admin had been unused.

use std::collections::BTreeSet;

use super::{ClusterState, Context};
use crate::access::ClusterAnalysis;
use crate::access::listing::Level;
use crate::drift::changes::{Changes, Observation, QuietKind, Watched};
use crate::model::{Binding, Consequence, Finding, Principal, PrincipalKey, Selects, Severity};
use crate::rules::UNUSED;
use crate::rules::policy::{Assessment, Requirement, Violation};

/// The findings of these rules say that a principal must not have its access.
const FORBIDDING: [&str; 2] = ["node-role-elevated", "policy-violation"];

impl ClusterState {
    pub(super) fn accept_new_namespaces(
        &mut self,
        analysis: &ClusterAnalysis<'_>,
        policies: &[Assessment<'_>],
    ) {
        let open = &self.open_findings;
        let breaks_policy = |key: &PrincipalKey, binding: &Binding| {
            let in_scope = policies.iter().filter(|it| it.scope == Selects::Yes);
            let mut all =
                in_scope.flat_map(|it| it.violations.iter().map(move |own| (it.policy, own)));
            all.any(|(policy, violation)| {
                let Violation::Access { row, .. } = violation else { return false };
                let is_known = |finding: &Finding| {
                    let is_of_policy = finding.policy.as_ref() == Some(&policy.id);
                    is_of_policy && finding.is_about(violation.subject())
                };
                let is_given_by_binding = match &policy.requirement {
                    Requirement::Access(Level::Can(action), _) => action.is_allowed_by(binding),
                    _ => false,
                };
                row.identity.iam().is_some_and(|who| who.key() == *key)
                    && (is_given_by_binding || !open.findings().any(is_known))
            })
        };
        let has_new_route = |key: &PrincipalKey| {
            let is_known = |finding: &Finding| {
                finding.consequence() == Consequence::Admin
                    && finding.principal_key().as_ref() == Some(key)
            };
            analysis.row_of(key).is_some_and(|row| row.escalation.route().is_some())
                && !open.findings().any(is_known)
        };
        let changes =
            self.changes.get_or_insert_with(|| Changes::starting_in(analysis.access().mode));
        changes.observe_namespaces(Observation::new(analysis, None), &|key, binding| {
            breaks_policy(key, binding) || has_new_route(key)
        });
    }

    /// Marks the new changes of principals that had access which they must not have. A muted
    /// finding is an exception that someone chose, and an emergency role needs its access.
    pub(super) fn mark_forbidden_losses(&mut self, context: Context<'_>) {
        let labels = self.labels();
        let Some(changes) = &mut self.changes else { return };
        let new =
            changes.principals.iter_mut().filter(|(_, it)| it.seen_at == context.fleet.taken_at);
        for (key, change) in new.filter(|(_, it)| !context.is_emergency_role(&it.principal)) {
            change.was_forbidden = self.open_findings.findings().any(|finding| {
                FORBIDDING.contains(&&*finding.rule)
                    && finding.principal_key().as_ref() == Some(key)
                    && finding.first_seen < Some(change.seen_at)
                    && context.config.overrides.mute_for(finding, &labels, context.now).is_none()
            });
        }
    }

    pub(super) fn record_sign_ins(&mut self, seen: Observation<'_>, context: Context<'_>) {
        let unused = self.open_findings.findings().filter(|finding| finding.rule == UNUSED);
        let unused: &BTreeSet<_> = &unused.filter_map(Finding::principal_key).collect();
        let is_emergency_role = |who: &Principal| context.is_emergency_role(who);
        let has_roles = !context.config.overrides.emergency_roles.is_empty();
        let watched =
            Watched { is_emergency_role: has_roles.then_some(&is_emergency_role), unused };
        if let Some(changes) = &mut self.changes {
            changes.observe_sign_ins(seen, watched);
        }
    }

    /// Has the next summary name the changes that came and went without a message.
    pub(super) fn record_undone_changes(&mut self, context: Context<'_>) {
        let labels = self.labels();
        let Some(changes) = &mut self.changes else { return };
        let overrides = &context.config.overrides;
        for finding in self.open_findings.undone_in_silence() {
            if overrides.severity_of(finding, &labels) >= Severity::Medium
                && overrides.mute_for(finding, &labels, context.now).is_none()
            {
                let what = format!("this change has ended: {}", finding.summary);
                let name = format!("{} in {}", finding.headline(), self.cluster.name);
                changes.timeline.record_quiet(
                    context.fleet.taken_at,
                    &what,
                    QuietKind::UndoneChange,
                    &name,
                );
            }
        }
    }
}
