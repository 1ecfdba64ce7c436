//! Queues one cluster's alerts, and decides which of them go in the digest of a first scan.

use std::collections::BTreeSet;

use super::open_findings::{AlertContext, Queued};
use super::{ClusterState, Context};
use crate::access::ClusterAnalysis;
use crate::model::{AlertKind, Labels, Subject};
use crate::rules::{Incidents, RuleContext, is_revised_since};

/// The rules and policies that a cluster has been checked against.
pub(super) struct Checks {
    rules_version: u32,
    /// Whether the identity policies of the cluster's account had been read.
    has_iam_policies: bool,
    policies: BTreeSet<String>,
}

impl Checks {
    /// Whether an alert may be due only to a rule, source or policy that has been added since these
    /// checks. `now` are the checks that the cluster has had by now.
    fn would_have_missed(&self, kind: AlertKind, subject: &Subject, now: &Self) -> bool {
        let Subject::Finding(finding) = subject else { return false };
        let is_from_new_policy = kind == AlertKind::New
            && finding.policy.as_ref().is_some_and(|id| !self.policies.contains(id));
        // The rules of version 3 are those that read identity policies.
        let is_source_new = !self.has_iam_policies && now.has_iam_policies;
        let version = if is_source_new { self.rules_version.min(2) } else { self.rules_version };
        let is_from_new_rules = kind != AlertKind::Resolved
            && (is_source_new || self.rules_version < now.rules_version)
            && is_revised_since(version, &finding.rule);
        is_from_new_policy || is_from_new_rules
    }
}

impl ClusterState {
    pub(super) fn checks(&self) -> Checks {
        let has_iam_policies = self
            .changes
            .as_ref()
            .is_some_and(|changes| changes.iam.has_baseline(self.cluster.account));
        Checks {
            rules_version: self.rules_version,
            has_iam_policies,
            policies: self.policies.clone(),
        }
    }

    /// Queues the alerts that each destination has not had. `earlier_checks` are the checks from
    /// before this run.
    pub(super) fn queue_alerts(
        &mut self,
        analysis: Option<&ClusterAnalysis<'_>>,
        labels: &Labels,
        earlier_checks: &Checks,
        Context { fleet, config, now }: Context<'_>,
    ) -> Queued {
        // A problem that a new rule or policy finds, or rates higher, was there all along. So it is
        // announced in one digest, like the findings of a first scan, unless an edit has just caused it.
        let checks = self.checks();
        let is_first = |kind, subject: &Subject, has_incident: bool| {
            self.first_scan
                || (!has_incident && earlier_checks.would_have_missed(kind, subject, &checks))
        };
        let incidents = |alerts: &[(AlertKind, &Subject)]| {
            let (Some(analysis), Some(changes)) =
                (analysis, self.changes.as_ref().filter(|_| !self.first_scan))
            else {
                return Vec::new();
            };
            let cx = RuleContext {
                changes: Some(changes),
                state: config.state.as_deref(),
                ..RuleContext::new(analysis)
            };
            Incidents::new(&cx, changes, fleet.taken_at).of(alerts)
        };
        let context = AlertContext {
            config,
            now,
            scanned_at: fleet.taken_at,
            cluster: labels,
            routing_labels: &|_| self.routing_labels.clone(),
            account_name: &|id| fleet.accounts.get(&id)?.name.clone(),
        };
        self.open_findings.queue_alerts(context, is_first, incidents)
    }
}
